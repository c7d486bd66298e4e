"""Synthesise short English words: one class each, one group for each voice."""

import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_WORD_COUNT = 700
_FLITE_VOICES = ("awb", "rms", "slt", "kal16")
_ESPEAK_ACCENTS = ("en-us", "en-gb", "en-gb-scotland", "en-029", "en-gb-x-rp", "en-us-nyc")
_ESPEAK_VARIANTS = ("m1", "m2", "m3", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "klatt2")
# The benchmark's words, and those that sound the same.
_BENCHMARK_WORDS = (
    "down go left no right stop up yes zero one two three four five six seven eight nine"
)
_EXCLUDED_WORDS = frozenset(f"{_BENCHMARK_WORDS} know write rite won to too for fore ate".split())


def synthesize_words(share_directory: Path, output_directory: Path) -> None:
    rng = random.Random(0)
    dictionary = (
        (share_directory / "dict/american-english-small").read_text(encoding="utf-8").split()
    )
    words = [
        w for w in dictionary if re.fullmatch(r"[a-z]{2,4}[a-rt-z]", w) and w not in _EXCLUDED_WORDS
    ]
    commands = []
    for word in rng.sample(words, _WORD_COUNT):
        directory = output_directory / "words" / word
        directory.mkdir(parents=True, exist_ok=True)
        for voice in _FLITE_VOICES:
            stretch = f"duration_stretch={rng.uniform(0.8, 1.4):.2f}"
            file = str(directory / f"{voice}__0.wav")
            commands.append(["flite", "-voice", voice, "--setf", stretch, "-t", word, "-o", file])
        for variant in rng.sample(_ESPEAK_VARIANTS, 3):
            voice = f"-v{rng.choice(_ESPEAK_ACCENTS)}+{variant}"
            prosody_options = [f"-s{rng.randint(120, 190)}", f"-p{rng.randint(25, 75)}"]
            file = str(directory / f"{variant}__0.wav")
            commands.append(
                ["espeak-ng", voice, *prosody_options, "-w", file, word + rng.choice(".!?")]
            )
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: subprocess.run(command, check=True), commands))
