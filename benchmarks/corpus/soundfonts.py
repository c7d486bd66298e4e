"""Render General MIDI instruments and drums: one class each, one group for each soundfont."""

import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mido
import numpy as np

from protolab.audio.io.wav import encode_wav
from protolab.audio.sound import Sound
from protolab.training.corpus import DESCRIPTION_FILENAME

_FONTS = {
    "fluid": "sounds/sf3/FluidR3Mono_GM.sf3",
    "musescore": "sounds/sf3/MuseScore_General_Lite.sf3",
    "tim": "sounds/sf2/TimGM6mb.sf2",
}
_SAMPLE_RATE = 32_000
_SLOT_SECONDS = 1.6
_CLIP_SECONDS = 1.4
_DRUM_CHANNEL = 9
_DRUM_KITS = (0, 8, 16, 32, 48)
_DRUMS = (
    "acoustic bass drum, bass drum, side stick, acoustic snare, hand clap, electric snare, "
    "low floor tom, closed hi-hat, high floor tom, pedal hi-hat, low tom, open hi-hat, "
    "low mid tom, high mid tom, crash cymbal, high tom, ride cymbal, chinese cymbal, ride bell, "
    "tambourine, splash cymbal, cowbell, crash cymbal, vibraslap, ride cymbal, high bongo, "
    "low bongo, muted conga, high conga, low conga, high timbale, low timbale, high agogo, "
    "low agogo, cabasa, maracas, short whistle, long whistle, short guiro, long guiro, claves, "
    "high wood block, low wood block, muted cuica, open cuica, muted triangle, open triangle"
)
# Playing ranges as MIDI notes, where 43 to 86 would be wrong.
_PITCH_RANGES = {
    **dict.fromkeys([*range(32, 40), 43, 58], (28, 57)),
    **dict.fromkeys(range(24, 32), (40, 79)),
    **dict.fromkeys([8, 9, 10, 72, 73, 74, 78, 79], (60, 96)),
    **dict.fromkeys([42, 57, 60, 67, 70], (36, 72)),
    **dict.fromkeys([56, 59, 64, 68, 71], (53, 88)),
    40: (55, 96),
    41: (48, 84),
    47: (36, 57),
    65: (49, 81),
    66: (44, 76),
}

Note = tuple[int, float]  # MIDI note, seconds
Slot = tuple[str, int, int, list[Note]]  # class directory, channel, program, notes


def render_soundfonts(share_directory: Path, output_directory: Path) -> None:
    for font, file in _FONTS.items():
        rng = random.Random(font)
        slots = list(_generate_slots(rng))
        samples = _synthesize_slots(share_directory / file, slots, rng)
        for index, (directory, *_) in enumerate(slots):
            start = index * _SLOT_SECONDS
            clip = Sound(samples, _SAMPLE_RATE).slice_seconds(start, start + _CLIP_SECONDS)
            if np.abs(clip.samples).max() > 1e-3:
                (output_directory / directory).mkdir(parents=True, exist_ok=True)
                (output_directory / directory / f"{font}__{index}.wav").write_bytes(
                    encode_wav(clip)
                )


def write_descriptions(share_directory: Path, output_directory: Path) -> None:
    """Name each instrument as the first soundfont does, and each drum as General MIDI does."""
    command = [
        "fluidsynth",
        "-nq",
        "-afile",
        "-oaudio.file.name=/dev/null",
        share_directory / _FONTS["fluid"],
    ]
    listing = subprocess.run(
        command, input="inst 1\nquit\n", capture_output=True, text=True, check=True
    )
    names = {
        f"instruments/program-{int(n)}": name
        for n, name in re.findall(r"000-(\d+) (.+)", listing.stdout)
    }
    names |= {f"drums/key-{key}": name for key, name in enumerate(_DRUMS.split(", "), 35)}
    for directory, name in names.items():
        if (output_directory / directory).exists():
            (output_directory / directory / DESCRIPTION_FILENAME).write_text(
                name.strip().lower(), encoding="utf-8"
            )


def _generate_slots(rng: random.Random) -> Iterator[Slot]:
    for program in range(128):
        low, high = _PITCH_RANGES.get(program, (43, 86))
        count = 4 if 80 <= program < 104 or program >= 120 else 14  # Fewer of the synthesisers
        for step in range(count):
            pitch = round(low + (high - low) * (step + rng.random()) / count)
            notes = [(pitch, rng.uniform(0.5, 1.4))]
            if rng.random() < 0.25:
                pitches = [min(high, max(low, pitch + rng.randint(-5, 5))) for _ in range(3)]
                notes = [(p, rng.uniform(0.15, 0.45)) for p in pitches]
            yield f"instruments/program-{program}", 0, program, notes
    for key in range(35, 82):
        for kit in _DRUM_KITS if key < 60 else _DRUM_KITS[:2]:
            yield f"drums/key-{key}", _DRUM_CHANNEL, kit, [(key, 1.0)]


def _synthesize_slots(font: Path, slots: list[Slot], rng: random.Random) -> np.ndarray:
    track = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=1_000_000)])
    for _, channel, program, notes in slots:
        track.append(mido.Message("program_change", channel=channel, program=program))
        remaining_ticks = round(_SLOT_SECONDS * 1000)
        for pitch, seconds in notes:
            velocity, ticks = rng.randint(45, 125), round(seconds * 1000)
            track.append(mido.Message("note_on", channel=channel, note=pitch, velocity=velocity))
            track.append(mido.Message("note_off", channel=channel, note=pitch, time=ticks))
            remaining_ticks -= ticks
        all_sound_off = mido.Message("control_change", channel=channel, control=120)
        track += [all_sound_off.copy(time=remaining_ticks - 100), all_sound_off.copy(time=100)]
    with tempfile.TemporaryDirectory() as directory:
        midi, raw = Path(directory, "notes.mid"), Path(directory, "notes.raw")
        mido.MidiFile(ticks_per_beat=1000, tracks=[track]).save(midi)
        options = f"-niq -R0 -C0 -g0.5 -r{_SAMPLE_RATE} -Traw -Ofloat".split()
        subprocess.run(["fluidsynth", *options, "-F", raw, font, midi], check=True)
        return np.fromfile(raw, np.float32).reshape(-1, 2).mean(axis=1)
