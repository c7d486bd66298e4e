"""Encoding a sound as WAV. Stored files are named by a hash of these exact bytes."""

import struct

from protolab.audio.sound import Sound

_IEEE_FLOAT_FORMAT = 3


def encode_wav(sound: Sound) -> bytes:
    """Return mono 32-bit float WAV, from which the samples decode exactly."""
    data = sound.samples.astype("<f4").tobytes()
    sample_rate = sound.sample_rate
    format_fields = struct.pack(
        "<HHIIHH", _IEEE_FLOAT_FORMAT, 1, sample_rate, sample_rate * 4, 4, 32
    )
    chunks = b"fmt " + struct.pack("<I", len(format_fields)) + format_fields
    chunks += b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(chunks) + 4) + b"WAVE" + chunks
