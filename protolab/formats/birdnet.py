"""Peculiarities of BirdNET's result files."""

import re
from functools import lru_cache

_SCORE = re.compile(r"[01](\.\d+)?")
_BINOMIAL = r"[A-Z][a-z]+ [a-z-]+"


@lru_cache(maxsize=4096)
def extract_common_name(text: str, separators: str = "_") -> str:
    """Reduce "Turdus merula_Eurasian Blackbird" and "Dog_Dog" to the name that the CSV has.

    Args:
        separators: Regular expression for what may separate the two names.
    """
    if match := re.fullmatch(rf"{_BINOMIAL}(?:{separators})(\S.*)", text):
        return match[1]
    match = re.fullmatch(rf"([A-Z][a-z -]{{1,40}})(?:{separators})\1", text)
    return match[1] if match else text


def rejoin_unquoted_cells(cells: list[str], keys: list[str]) -> list[str] | None:
    """Repair a row whose common name or path has unquoted commas, or return `None`.

    Args:
        keys: The table's header keys.
    """
    if "commonname" not in keys:
        return None
    name_index, last_index = keys.index("commonname"), len(keys) - 1
    if keys[name_index + 1 : name_index + 2] != ["confidence"]:
        return None
    for score_index in range(name_index + 1, len(cells)):
        if _SCORE.fullmatch(cells[score_index]):
            name = ", ".join(cells[name_index:score_index])
            cells = [*cells[:name_index], name, *cells[score_index:]]
            if len(cells) == len(keys) or keys[last_index] == "file":
                return [*cells[:last_index], ", ".join(cells[last_index:])]
            break
    return None
