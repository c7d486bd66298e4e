"""The downloadable models, by name. The window lists them before torch is imported."""

from dataclasses import dataclass

BUILT_IN = "built-in"
_MODEL_FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    files: tuple[str, ...]
    size_megabytes: int
    licence: str
    summary: str


def _define_whisper_model(size: str, size_megabytes: int, summary: str) -> HubModel:
    name = f"whisper-{size}"
    return HubModel(name, f"openai/{name}", _MODEL_FILES, size_megabytes, "Apache-2.0", summary)


CLAP = HubModel(
    "clap",
    "laion/clap-htsat-unfused",
    (*_MODEL_FILES, "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"),
    620,
    "Apache-2.0",
    "Everyday sounds, and classes described in words. Slow.",
)
BACKBONES = {
    model.name: model
    for model in (
        _define_whisper_model("tiny", 151, "Spoken words. Covers up to 8 kHz."),
        _define_whisper_model(
            "base", 290, "Spoken words, with fewer errors than tiny. Covers up to 8 kHz."
        ),
        _define_whisper_model(
            "small", 967, "The largest supported Whisper; slow. Covers up to 8 kHz."
        ),
        CLAP,
    )
}
SENTENCE_ENCODER = HubModel(
    "the text model",
    "sentence-transformers/all-MiniLM-L6-v2",
    (*_MODEL_FILES, "tokenizer.json", "tokenizer_config.json"),
    91,
    "Apache-2.0",
    "Embeds text descriptions.",
)
IMAGE_CLASSIFIER = HubModel(
    "the image model",
    "google/vit-base-patch16-224",
    _MODEL_FILES,
    346,
    "Apache-2.0",
    "Classifies images.",
)
