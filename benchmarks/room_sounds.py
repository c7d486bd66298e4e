"""Foreground sounds for the room scenes: synthesised, spoken by a Piper voice, or recorded."""

import json
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download
from scipy import ndimage

from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import get_group_key

SAMPLE_RATE = 32_000
DOORBELL_NOTES_HZ = (659.3, 523.3, 587.3, 392.0)
_VOICE_REPOSITORY = "rhasspy/piper-voices"
_VOICE_FILE = "en/en_US/john/medium/en_US-john-medium.onnx"
_CHIME_PARTIALS = ((1.0, 1.0), (2.76, 0.35), (5.4, 0.12))  # Frequency ratio and amplitude


def read_samples(path: Path) -> np.ndarray:
    return decode_file(path).resample(SAMPLE_RATE)


def synthesize_chime(notes_hz: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Synthesise struck bars, 0.4 s apart."""
    times = np.arange(round(1.2 * SAMPLE_RATE)) / SAMPLE_RATE
    interval = round(0.4 * SAMPLE_RATE)
    samples = np.zeros(interval * (len(notes_hz) - 1) + len(times))
    for index, frequency in enumerate(notes_hz):
        note = sum(
            amplitude
            * np.exp(-3.5 * np.sqrt(ratio) * times)
            * np.sin(2 * np.pi * frequency * ratio * times + rng.uniform(0, 2 * np.pi))
            for ratio, amplitude in _CHIME_PARTIALS
        )
        attack = np.minimum(1, times / 0.004) * rng.uniform(0.85, 1)
        samples[index * interval :][: len(times)] += attack * note
    return samples


def synthesize_beeps(frequency_hz: float, beep_count: int, beep_seconds: float) -> np.ndarray:
    """Synthesise a piezo buzzer's beeps, separated by 0.1 s."""
    times = np.arange(round(beep_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    phase = 2 * np.pi * frequency_hz * times
    envelope = np.minimum(1, np.minimum(times, beep_seconds - times) / 0.003)
    beep = envelope * (np.sin(phase) + 0.2 * np.sin(3 * phase))
    return np.tile(np.pad(beep, (0, SAMPLE_RATE // 10)), beep_count)


def extract_barks(directory: Path) -> list[np.ndarray]:
    """Return the isolated barks of the source recording in `directory` that has the most."""
    barks = defaultdict(list)
    frame_length = SAMPLE_RATE // 100
    for path in sorted(directory.glob("*.opus")):
        samples = read_samples(path)
        frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
        energy = np.square(frames).mean(1)
        is_active = ndimage.binary_closing(energy > energy.max() / 300, np.ones(8))
        for (span,) in ndimage.find_objects(ndimage.label(is_active)[0]):
            if 12 <= span.stop - span.start <= 50 and energy[span].max() > energy.max() / 8:
                bark = frames[max(0, span.start - 1) : span.stop + 4].ravel()
                fade_out = np.minimum(1, np.arange(len(bark))[::-1] / (4 * frame_length))
                barks[get_group_key(path)].append(bark * fade_out)
    return max(barks.values(), key=len)


class SpeechSynthesizer:
    """A Piper voice, with phonemes from the `espeak-ng` program. Each utterance differs."""

    def __init__(self) -> None:
        onnxruntime.set_seed(0)
        config_path = Path(hf_hub_download(_VOICE_REPOSITORY, f"{_VOICE_FILE}.json"))
        self._config = json.loads(config_path.read_bytes())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model_path = hf_hub_download(_VOICE_REPOSITORY, _VOICE_FILE)
        self._session = onnxruntime.InferenceSession(model_path, options)

    def synthesize_text(self, text: str, rng: np.random.Generator) -> np.ndarray:
        command = ["espeak-ng", "-q", "--ipa", "-v", self._config["espeak"]["voice"], text]
        output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
        phonemes = unicodedata.normalize("NFD", " ".join(output.split()))
        id_map = self._config["phoneme_id_map"]
        symbols = "_".join(["^", *(symbol for symbol in phonemes if symbol in id_map), ".", "$"])
        ids = np.array([[id_map[symbol][0] for symbol in symbols]])
        scales = np.array([0.667, rng.uniform(0.95, 1.25), 0.8], np.float32)
        inputs = {"input": ids, "input_lengths": np.array([ids.size]), "scales": scales}
        samples = self._session.run(None, inputs)[0].ravel()
        return soxr.resample(samples, self._config["audio"]["sample_rate"], SAMPLE_RATE)
