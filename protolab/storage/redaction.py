"""Removal of directory names from the text in a database that is to be shared."""

import json
import re
from functools import lru_cache
from sqlite3 import Connection

from protolab.audio.io.files import AUDIO_SUFFIXES

_ROOT = r"(?:file:/*)?(?:(?:[A-Za-z]:|~)[\\/]|[\\/]{1,2}(?=[^\s\\/][^\\/\n]*[\\/]\w))"
_ABSOLUTE_PATH = re.compile(_ROOT)
_EMBEDDED_DIRECTORY = re.compile(
    rf"(?<![^\s\"'(\[=+]){_ROOT}(?:[^\\/\n]*[\\/])*(?:[\w-]++(?![\w .-]*\.\w))?"
)
_DIRECTORY_HEADER = re.compile(
    r"(?!.*wind).*(folder|dir|directory)[ _]?(name|path)?", re.IGNORECASE
)
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,7}$")
_REGION_TABLES = ("annotations", "validations", "detections")


def redact_directories(connection: Connection) -> None:
    """Reduce the paths in notes, imported columns, errors and run settings to file names."""
    columns = [
        *((table, "notes", _redact_text) for table in _REGION_TABLES),
        *((table, "extra_columns", _redact_extra_columns) for table in _REGION_TABLES),
        ("scan_coverage", "error", _redact_text),
        ("scan_runs", "settings", _redact_run_settings),
    ]
    for table, column, redact in columns:
        connection.create_function("redact", 1, redact)
        connection.execute(f"UPDATE {table} SET {column} = redact({column}) WHERE {column} != ''")


def _redact_text(text: str) -> str:
    return _EMBEDDED_DIRECTORY.sub("", text)


def _redact_extra_columns(encoded_pairs: str) -> str:
    pairs = ((header, _redact_cell(header, cell)) for header, cell in json.loads(encoded_pairs))
    return json.dumps([(header, cell) for header, cell in pairs if cell])


@lru_cache(maxsize=4096)
def _redact_cell(header: str, cell: str) -> str:
    """A cell that is a path keeps only its file name. One that names a directory is emptied."""
    if _DIRECTORY_HEADER.fullmatch(header):
        return ""
    name = _get_last_component(cell)
    suffix = _FILE_SUFFIX.search(name)
    if suffix and (suffix[0].lower() in AUDIO_SUFFIXES or "path" in header.lower()):
        return name
    if _ABSOLUTE_PATH.match(cell):
        return name if suffix else ""
    return _redact_text(cell)


def _redact_run_settings(encoded_settings: str) -> str:
    settings = json.loads(encoded_settings)
    if isinstance(backbone := settings.get("backbone"), str):
        settings["backbone"] = "+".join(map(_get_last_component, backbone.split("+")))
    return json.dumps(settings)


def _get_last_component(path: str) -> str:
    return re.split(r"[\\/]", path.rstrip("\\/"))[-1]
