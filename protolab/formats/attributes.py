"""Tables of class attributes: one row for each class, one column for each attribute."""

from pathlib import Path

from protolab.common.errors import LabelError
from protolab.formats.label import is_missing_value
from protolab.formats.numeric import NumberParser, is_numeric
from protolab.formats.tables import Row, find_table, read_text, unescape_formula

_CLASS_HEADERS = ("class", "name", "label")
_TOTAL_CAPTIONS = ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")


def read_attributes(path: Path) -> dict[str, dict[str, str]]:
    """Return each class's attribute values by class name. A total row is not a class."""
    table = find_table(read_text(path), _score_header_row)
    if table is None:
        raise LabelError(f"{path.name} needs a header such as: class,material,pitch")
    keys = [header.casefold() for header in table.headers]
    if duplicate := next((key for key in keys if key and keys.count(key) > 1), None):
        raise LabelError(f"{path.name} has more than one column named “{duplicate}”.")
    name_index = next((keys.index(key) for key in _CLASS_HEADERS if key in keys), 0)
    rows = [row for row in table.rows if not _is_total_row(row, name_index)]
    numeric_indexes = {
        index
        for index in range(len(keys))
        if all(is_numeric(c) or is_missing_value(c) for c in (r.get_cell(index) for r in rows))
        and any(is_numeric(row.get_cell(index)) for row in rows)
    }
    parser = NumberParser((r.get_cell(i) for r in rows for i in numeric_indexes), table.delimiter)
    classes: dict[str, dict[str, str]] = {}
    for row in rows:
        name = unescape_formula(row.get_cell(name_index))
        try:
            if len(row.cells) > len(keys) or not name or name in classes:
                raise LabelError(row.error or "expected a new class and one cell for each column")
            values = {
                header: _normalize_number(row.get_cell(index), header, parser)
                if index in numeric_indexes
                else unescape_formula(row.get_cell(index))
                for index, header in enumerate(table.headers)
                if index != name_index and header
            }
            classes[name] = {header: value for header, value in values.items() if value}
        except LabelError as error:
            raise LabelError(f"{path.name}, {row.location}: {error}.") from error
    return classes


def _score_header_row(names: list[str]) -> int:
    if not all(names[1:]):
        return 0
    return 2 if names[0].casefold() in _CLASS_HEADERS else 1


def _is_total_row(row: Row, name_index: int) -> bool:
    return row.get_cell(name_index).casefold().rstrip(":") in _TOTAL_CAPTIONS and all(
        not cell or is_numeric(cell) for index, cell in enumerate(row.cells) if index != name_index
    )


def _normalize_number(text: str, header: str, parser: NumberParser) -> str:
    """Return a cell of a numeric column in the notation that `float` accepts."""
    if is_missing_value(text):
        return ""
    if ":" in text or text.isdecimal() or not text[-1].isdigit():
        return text
    return f"{parser.parse_number(text, header, {}, ''):.15g}"
