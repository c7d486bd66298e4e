"""Loading from a transformers directory, without pickles, remote code or network access."""

from pathlib import Path
from typing import Any

from protolab.common.errors import ModelError


def load_pretrained(class_name: str, directory: Path) -> Any:
    """Load the transformers model, tokenizer or feature extractor class `class_name`."""
    try:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        load = getattr(transformers, class_name).from_pretrained
        if "Tokenizer" in class_name or "Extractor" in class_name:
            return load(directory, local_files_only=True, trust_remote_code=False)
        model = load(directory, local_files_only=True, use_safetensors=True)
    except Exception as error:  # transformers' exceptions have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The model in {directory} cannot be loaded ({cause}). If it is damaged, delete that "
            "directory and download it again."
        ) from error
    return model.float().eval().requires_grad_(False)
