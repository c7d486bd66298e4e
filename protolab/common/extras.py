"""The optional dependency groups of the package."""

import sys


def format_install_hint(extra: str) -> str:
    """Return a sentence that says how to get `extra`."""
    if getattr(sys, "frozen", False):
        return f"The desktop app does not include the {extra} extra: install ProtoLab with uv."
    return (
        f"In ProtoLab's directory, run: uv sync --inexact --extra {extra} "
        f'(or: pip install -e ".[{extra}]")'
    )
