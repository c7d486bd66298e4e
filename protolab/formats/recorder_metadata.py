"""A recording's start time, site and time expansion, from its header or its file name."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, BinaryIO

import av
from guano import GuanoFile

_MAX_CHUNK_COUNT = 64
_MAX_CHUNK_BYTES = 2**18
_METADATA_CHUNK_IDS = (b"fmt ", b"ds64", b"guan", b"bext", b"LIST")
_BEXT_DATE_TIME = slice(320, 338)  # OriginationDate and OriginationTime in EBU Tech 3285
_MAX_SAMPLE_RATE = 768_000
_MAX_TIME_EXPANSION = 1000
_UNSET_CLOCK_YEAR = 1970

_AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(\.\d+)? (\d\d)/(\d\d)/(\d{4}) "
    r"\(UTC(?:([+-])(\d{1,2})(?::(\d\d))?)?\)"
)
_AUDIOMOTH_HEXADECIMAL_NAME = re.compile(r"([56][0-9A-F]{7})\.WAV")
_FILE_NAME_TIME = re.compile(
    r"""(?<!\d)(?P<year>(?:19|20)\d\d)(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)
    (?:(?P<iso>T)|[-_$ ]|\ at\ )?
    (?P<hour>\d\d)(?P<colon>[-_.:]?)(?P<minute>\d\d)
    (?:(?P=colon)(?P<second>\d\d)(?P<fraction>\.\d{1,6})?|(?(iso)|(?!)))(?!\d)
    (?P<zone>(?:Z|[_ ]?UTC)(?![A-Za-z+-])|(?:[_ ]?UTC)?(?:\+|(?(iso)-|(?<=UTC)-))
        (?:0\d|1[0-4])[-:]?(?:00|30|45)(?!\d))?""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class RecorderMetadata:
    """What a recorder states about one file.

    Attributes:
        start_time: Aware if the source states a UTC offset, otherwise naive.
        start_time_source: "GUANO", "AudioMoth comment", "BWF" or "file name".
        start_time_error: Why `start_time` is `None`; otherwise empty.
        time_expansion: Seconds in the file per second of real time.
    """

    start_time: datetime | None = None
    start_time_source: str = ""
    start_time_error: str = ""
    site: str = ""
    time_expansion: float = 1.0


def read_recorder_metadata(path: Path) -> RecorderMetadata:
    """Read the metadata without decoding audio. An unreadable header raises no error.

    The start time is the first valid one of GUANO, the AudioMoth comment, BWF and the file name.
    """
    errors = []
    try:
        chunks = _read_metadata_chunks(path)
    except (OSError, av.FFmpegError) as error:
        chunks = {}
        errors.append(f"the header cannot be read ({error.strerror})")
    texts = {chunk_id: data.decode("utf-8", "replace") for chunk_id, data in chunks.items()}
    guano_text = texts.get(b"guan", "")
    parsers: dict[str, Callable[[], datetime | None]] = {
        "GUANO": lambda: _parse_guano_time(guano_text),
        "AudioMoth comment": lambda: _parse_audiomoth_time(texts.get(b"LIST", "")),
        "BWF": lambda: _parse_bext_time(chunks.get(b"bext", b"")),
        "file name": lambda: _parse_file_name_time(path.name),
    }
    site = _parse_guano_site(guano_text)
    time_expansion = _parse_time_expansion(guano_text, chunks.get(b"fmt ", b""))
    for source, parse_time in parsers.items():
        try:
            start_time = parse_time()
        except ValueError as error:
            errors.append(f"the {source} time is invalid ({error})")
            continue
        if start_time and start_time.year <= _UNSET_CLOCK_YEAR:
            errors.append(f"the {source} time is in {start_time.year}, so the clock was not set")
        elif start_time:
            return RecorderMetadata(start_time, source, "", site, time_expansion)
    reason = "; ".join(errors) or "neither the header nor the file name states a start time"
    return RecorderMetadata(None, "", reason, site, time_expansion)


def _read_metadata_chunks(path: Path) -> dict[bytes, bytes]:
    """Return RIFF chunks by ID. The tags of a FLAC file stand in for the LIST chunk."""
    with path.open("rb") as file:
        signature = file.read(12)
        if signature[:4] in (b"RIFF", b"RF64", b"BW64"):
            return _read_riff_chunks(file)
        if signature[:4] != b"fLaC":
            return {}
        file.seek(0)
        with av.open(file, "r", format="flac") as container:
            return {b"LIST": "\n".join(container.metadata.values()).encode("utf-8", "replace")}


def _read_riff_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    """Seek from chunk to chunk, and keep what precedes any damage."""
    chunks: dict[bytes, bytes] = {}
    for _ in range(_MAX_CHUNK_COUNT):
        header = file.read(8)
        if header[:1] == b"\0":  # The padding after an odd size, which some writers omit
            header = header[1:] + file.read(1)
        if not re.fullmatch(rb"[ -~]{4}.{4}", header, re.DOTALL):
            break
        chunk_id, size = struct.unpack("<4sI", header)
        if chunk_id == b"data" and size == 0xFFFFFFFF and b"ds64" in chunks:
            size = int.from_bytes(chunks[b"ds64"][8:14], "little")
        next_offset = file.tell() + size
        if chunk_id in _METADATA_CHUNK_IDS:
            chunks[chunk_id] = chunks.get(chunk_id, b"") + file.read(min(size, _MAX_CHUNK_BYTES))
        file.seek(next_offset)
    return chunks


def _parse_guano_field(text: str, key: str) -> Any:
    """Parse one field on its own, so that another, malformed one does not hide it."""
    line = re.search(rf"^[ \t]*{key}[ \t]*:.*", text, re.MULTILINE)
    return GuanoFile.from_string(line[0], strict=True).get(key) if line else None


def _parse_guano_time(text: str) -> datetime | None:
    timestamp: datetime | None = _parse_guano_field(text, "Timestamp")
    if timestamp is None or (offset := timestamp.utcoffset()) is None:
        return timestamp
    return timestamp.replace(tzinfo=timezone(offset))


def _parse_guano_site(text: str) -> str:
    """Return "Site Name" or "Site" from any namespace."""
    match = re.search(r"^(?:[^:\n]*\|)?Site(?: Name)?:([^\n\0]*)", text, re.MULTILINE)
    return match[1].strip() if match else ""


def _parse_time_expansion(guano_text: str, format_chunk: bytes) -> float:
    try:
        factor = _parse_guano_field(guano_text, "TE")
    except ValueError:
        match = re.search(r"^TE: *(\d{1,4}\.\d+)\s*$", guano_text, re.MULTILINE)
        factor = float(match[1]) if match else None
    if factor is None or not 1 <= factor <= _MAX_TIME_EXPANSION:
        return 1.0
    # A tool that restores the real sample rate in the header may leave TE unchanged.
    sample_rate = int.from_bytes(format_chunk[4:8], "little")
    is_real_rate = re.search(rf"^Samplerate: *{sample_rate}\b", guano_text, re.MULTILINE)
    return 1.0 if is_real_rate and sample_rate * factor > _MAX_SAMPLE_RATE else float(factor)


def _parse_audiomoth_time(comment: str) -> datetime | None:
    if not (match := _AUDIOMOTH_COMMENT.search(comment)):
        return None
    time, fraction, day, month, year, sign, hours, minutes = match.groups("")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    local_time = datetime.fromisoformat(f"{year}-{month}-{day}T{time}{fraction}")
    return local_time.replace(tzinfo=timezone(-offset if sign == "-" else offset))


def _parse_bext_time(chunk: bytes) -> datetime | None:
    """The standard allows any separators, and has no time zone."""
    text = chunk[_BEXT_DATE_TIME].decode("ascii", "replace")
    if not re.search("[1-9]", text):
        return None
    if not (match := re.fullmatch(r"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)", text)):
        raise ValueError(f"expected yyyy-mm-dd and hh:mm:ss, got {text.strip(' \0')!r}")
    return datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))


def _parse_file_name_time(name: str) -> datetime | None:
    """Parse year-first times only: the order of day and month is ambiguous in other layouts."""
    if match := _AUDIOMOTH_HEXADECIMAL_NAME.fullmatch(name):
        return datetime.fromtimestamp(int(match[1], 16), UTC)
    times = set()
    for match in _FILE_NAME_TIME.finditer(name):
        fields = match.groupdict("")
        offset = re.search(r"([+-]\d\d)\D?(\d\d)", fields["zone"])
        fields["zone"] = "".join(offset.groups()) if offset else "Z" if fields["zone"] else ""
        fields["second"] = fields["second"] or "00"
        template = "{year}-{month}-{day}T{hour}:{minute}:{second}{fraction}{zone}"
        times.add(datetime.fromisoformat(template.format_map(fields)))
    if len(times) > 1:
        raise ValueError(f"it contains {len(times)} different times")
    return next(iter(times), None)
