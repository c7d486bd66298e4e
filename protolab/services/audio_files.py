"""Listing and decoding input files, with each failure recorded in a report."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from protolab.audio.dsp.envelope import find_out_of_band_frequency
from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import find_audio_files
from protolab.audio.sound import Sound
from protolab.common.errors import AudioError
from protolab.common.report import Report
from protolab.domain.records import SPEED_RANGE


def list_audio_files(paths: Iterable[Path], report: Report[Any]) -> list[Path]:
    """Expand directories, without duplicates."""
    files: dict[Path, None] = {}
    for path in paths:
        found = list(find_audio_files([path]))
        if not found and path.is_dir():
            report.add_failure(path, "it contains no audio files")
        files |= dict.fromkeys(found)
    return list(files)


def read_sounds(files: Sequence[Path], report: Report[Any]) -> Iterator[tuple[int, Sound]]:
    """Yield the index and the audio of each readable file."""
    for index, file in enumerate(files):
        try:
            sound = decode_file(file)
        except AudioError as error:
            report.add_failure(file, error)
            continue
        if sound.lost_seconds:
            report.add_note(format_damage_note(file, sound.lost_seconds))
        yield index, sound


def suggest_speed(sound: Sound, max_frequency_hz: float, speed: float) -> float | None:
    """Return a speed that brings `sound` below `max_frequency_hz`, if `speed` does not."""
    frequency = find_out_of_band_frequency(sound, max_frequency_hz / speed)
    if frequency is None:
        return None
    while frequency * speed > 0.8 * max_frequency_hz and speed > SPEED_RANGE[0]:
        speed /= 2
    return max(speed, SPEED_RANGE[0])


def format_speed(speed: float) -> str:
    if speed == 1:
        return "Normal speed"
    return f"{1 / speed:.3g}× slower" if speed < 1 else f"{speed:.3g}× faster"


def format_damage_note(path: object, seconds: float) -> str:
    return f"{path}: {seconds:.2f} s of it is damaged, and was replaced by silence"


def format_speed_note(path: object, speed: float) -> str:
    return (
        f"{path}: its sound is too high for the clip classifier. "
        f"Set the speed to {speed:g} ({format_speed(speed)})"
    )
