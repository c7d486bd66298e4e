"""Locates shipped data: inside the package in a wheel, and beside it in a checkout."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def get_resource_path(*parts: str) -> Path:
    installed = _PACKAGE_DIRECTORY / "data"
    return (installed if installed.is_dir() else _PACKAGE_DIRECTORY.parent / "resources").joinpath(
        *parts
    )
