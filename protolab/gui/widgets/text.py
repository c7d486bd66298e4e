"""Escaping for Qt, which must never interpret a user's text as markup."""

import html

NONE_OF_THESE = "None of these"


def format_tooltip(text: str) -> str:
    """Return `text` as HTML, since Qt otherwise guesses a tooltip's format."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def escape_mnemonics(text: str, max_length: int = 60) -> str:
    """Truncate `text` for a button or a menu, and escape the ampersands that mark mnemonics."""
    return (text if len(text) <= max_length else text[: max_length - 1] + "…").replace("&", "&&")
