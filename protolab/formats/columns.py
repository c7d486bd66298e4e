"""A table's columns with their roles, and the choice among columns that share a role."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from protolab.common.errors import LabelError
from protolab.formats.headers import PARTIAL_MATCH_RANK, Header, Role, classify_header
from protolab.formats.label import is_missing_value
from protolab.formats.numeric import is_numeric
from protolab.formats.tables import Table, is_audio_name

_SAMPLE_SIZE = 200


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    header: Header
    cells: Sequence[str]

    @property
    def name(self) -> str:
        return self.header.name or f"column {self.index + 1}"

    @property
    def is_exact_match(self) -> bool:
        return self.header.rank < PARTIAL_MATCH_RANK

    @cached_property
    def sample_values(self) -> list[str]:
        """The first distinct values that are not missing."""
        present = (cell for cell in dict.fromkeys(self.cells) if not is_missing_value(cell))
        return list(islice(present, _SAMPLE_SIZE))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the values are numeric, which tolerates typing errors."""
        return 0 < len(self.sample_values) <= 2 * sum(map(is_numeric, self.sample_values))

    @cached_property
    def has_audio_names(self) -> bool:
        return 0 < len(self.sample_values) <= 2 * sum(map(is_audio_name, self.sample_values))


def build_columns(table: Table) -> list[Column]:
    return [
        Column(index, classify_header(name), cells)
        for index, (name, cells) in enumerate(zip(table.headers, table.columns, strict=True))
    ]


def filter_columns(columns: Sequence[Column], *roles: Role) -> list[Column]:
    return [column for column in columns if column.header.role in roles]


def choose_column(candidates: Sequence[Column], meaning: str) -> Column | None:
    """Return the candidate with the best header, preferring those that have values.

    Raises:
        LabelError: Equally ranked candidates have different cells.
    """
    if not candidates:
        return None
    candidates = [column for column in candidates if any(column.cells)] or candidates
    best_rank = min(column.header.rank for column in candidates)
    best, *others = [column for column in candidates if column.header.rank == best_rank]
    if any(other.cells != best.cells for other in others):
        raise LabelError(
            f"the {meaning} could be in {format_column_names([best, *others], 'or')}. "
            "Rename or remove the columns that do not apply."
        )
    return best


def format_column_names(columns: Sequence[Column], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(f"“{column.name}”" for column in columns[:8])
