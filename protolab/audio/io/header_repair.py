"""Correction of the data size that an interrupted recorder leaves stale in a file header."""

from dataclasses import dataclass
from typing import BinaryIO, Literal

from protolab.audio.io.source import BytePatch

_MAX_CHUNK_COUNT = 256
_RF64_DATA_SIZE_OFFSET = 28
_METADATA_PREFIXES = (b"ID3", b"TAG", b"LIST", b"APET")


@dataclass(frozen=True)
class _ChunkLayout:
    """Sizes and offsets are in bytes."""

    first_chunk_offset: int
    id_length: int
    size_length: int
    byte_order: Literal["little", "big"]
    alignment: int
    data_id: bytes = b"data"
    size_includes_header: bool = False

    @property
    def header_length(self) -> int:
        return self.id_length + self.size_length


_RIFF = _ChunkLayout(12, 4, 4, "little", 2)
_LAYOUTS = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"BW64": _RIFF,
    b"RIFX": _ChunkLayout(12, 4, 4, "big", 2),
    b"FORM": _ChunkLayout(12, 4, 4, "big", 2, data_id=b"SSND"),
    b"riff": _ChunkLayout(40, 16, 8, "little", 8, size_includes_header=True),  # Wave64
    b"caff": _ChunkLayout(8, 4, 8, "big", 1),
}


def find_data_size_patch(file: BinaryIO, file_size: int) -> BytePatch | None:
    """Return a patch that extends the data chunk to the end of the file, if samples follow it.

    Covers WAV, RF64, Wave64, AIFF and CAF. Returns `None` for any other or a finalized file.
    """
    file.seek(0)
    header = file.read(_RF64_DATA_SIZE_OFFSET + 8)
    layout = _LAYOUTS.get(header[:4])
    if layout is None or (data_chunk := _find_data_chunk(file, layout, file_size)) is None:
        return None
    data_offset, data_size = data_chunk
    field_offset, field_length = data_offset - layout.size_length, layout.size_length
    if header[12:16] == b"ds64":
        field_offset, field_length = _RF64_DATA_SIZE_OFFSET, 8
        data_size = int.from_bytes(header[field_offset:], "little")
    data_end = data_offset + data_size
    # Some writers omit the padding after a chunk.
    next_offsets = {data_end, data_end + -data_end % layout.alignment}
    if any(_is_metadata_or_end(file, layout, offset, file_size) for offset in next_offsets):
        return None
    size = file_size - data_offset + (layout.header_length if layout.size_includes_header else 0)
    size = min(size, 256**field_length - 1)  # FFmpeg reads the maximum as "to the end".
    return BytePatch(field_offset, size.to_bytes(field_length, layout.byte_order))


def _read_chunk_header(file: BinaryIO, layout: _ChunkLayout, offset: int) -> tuple[bytes, int]:
    """Return the four-character ID and the payload size."""
    file.seek(offset)
    header = file.read(layout.header_length)
    size = int.from_bytes(header[layout.id_length :], layout.byte_order)
    return header[:4], max(0, size - layout.header_length) if layout.size_includes_header else size


def _find_data_chunk(
    file: BinaryIO, layout: _ChunkLayout, file_size: int
) -> tuple[int, int] | None:
    """Return the offset and the declared size of the sample data."""
    offset = layout.first_chunk_offset
    for _ in range(_MAX_CHUNK_COUNT):
        if offset + layout.header_length > file_size:
            break
        chunk_id, size = _read_chunk_header(file, layout, offset)
        if chunk_id == layout.data_id:
            return offset + layout.header_length, size
        offset += layout.header_length + size + -size % layout.alignment
    return None


def _is_metadata_or_end(file: BinaryIO, layout: _ChunkLayout, offset: int, file_size: int) -> bool:
    remaining_size = file_size - offset - layout.header_length
    if remaining_size < 0:
        return True
    chunk_id, size = _read_chunk_header(file, layout, offset)
    if chunk_id.upper().startswith(_METADATA_PREFIXES):
        return True
    # Samples can spell an ID, but their "size" then rarely ends at another ID or at the end.
    if not _is_chunk_id(chunk_id) or size > remaining_size:
        return False
    file.seek(offset + layout.header_length + size)
    following = file.read(layout.alignment + 3).lstrip(b"\0")
    return not following or _is_chunk_id(following[:3])


def _is_chunk_id(data: bytes) -> bool:
    return data.isascii() and data.decode().isprintable()
