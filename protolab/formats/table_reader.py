"""Reader for label tables with a header: Raven, BirdNET, Kaleidoscope and other CSV layouts."""

import re
from itertools import chain
from pathlib import PureWindowsPath

from protolab.common.errors import LabelError
from protolab.formats import birdnet, label_studio
from protolab.formats.columns import Column
from protolab.formats.headers import Role
from protolab.formats.label import Label, LabelStatus, ParseResult, is_missing_value
from protolab.formats.numeric import NumberParser
from protolab.formats.schema import TableSchema
from protolab.formats.statuses import (
    combine_statuses,
    is_model_name,
    parse_boolean,
    parse_doubt,
    parse_status,
    parse_status_word,
)
from protolab.formats.table_cleanup import check_title_has_no_unit, clean_table
from protolab.formats.tables import (
    Row,
    Table,
    unescape_formula,
)

_CHANNEL_NUMBERS = {"l": 1, "left": 1, "r": 2, "right": 2} | dict.fromkeys(
    ("all", "both", "mix", "mono", "stereo")
)
_JSON_START = re.compile(r"""\[\s*[{"'\]]|\{\s*["']""")
_CHANNEL_NUMBER = re.compile(r"(?:ch(?:annel)? ?)?(\d{1,3})(?:[.,]0+)?", re.IGNORECASE)


def parse_table(table: Table, label_column: str = "") -> ParseResult:
    """Parse `table`. Every row yields labels, an error or a note."""
    result = ParseResult()
    table = clean_table(table, label_column, result)
    schema = TableSchema(table, label_column, result)
    if schema.times and not schema.times.start.header.unit:
        check_title_has_no_unit(table.preamble)
    parser = _RowParser(table, schema, result)
    views_by_selection: dict[tuple[object, ...], tuple[int, set[str]]] = {}
    for row in table.rows:
        try:
            labels = parser.parse_row(row)
        except LabelError as error:
            result.add_error(row.location, error)
            continue
        view = _get_text(row, schema.view)
        if not view or len(labels) != 1:
            result.labels += labels
            continue
        # Raven repeats a selection in each view, and only spectrograms have its frequencies.
        label = labels[0]
        selection = _get_text(row, schema.selection)
        key = (selection, label.audio_path, label.start, label.end, label.channel, label.text)
        index, views = views_by_selection.setdefault(key, (len(result.labels), set()))
        if not views or view in views:
            result.labels.append(label)
        elif "spectrogram" in view.casefold():
            result.labels[index] = label
        views.add(view)
    if schema.is_raven and schema.times and not schema.times.file_offset:
        result.may_have_cumulative_times = len({x.audio_path for x in result.labels}) > 1
    return result


def _get_text(row: Row, column: Column | None) -> str:
    if column is None or column.index >= len(row.cells):
        return ""
    text = row.cells[column.index]
    return unescape_formula(text) if "'" in text else text


def _chain_cells(*columns: Column | None) -> chain[str]:
    return chain.from_iterable(column.cells for column in columns if column)


class _RowParser:
    def __init__(self, table: Table, schema: TableSchema, result: ParseResult) -> None:
        self._schema, self._result = schema, result
        times = schema.times.columns if schema.times else []
        others = (schema.low_frequency, schema.high_frequency, schema.score)
        self._time_parser = NumberParser(
            _chain_cells(*times), table.delimiter, _chain_cells(*others)
        )
        self._value_parser = NumberParser(
            _chain_cells(*others), table.delimiter, _chain_cells(*times)
        )
        self._are_scores_probabilities = self._check_score_range()
        self._first_channel_number = 1
        if (channel := schema.channel) and (
            schema.is_kaleidoscope
            or (
                re.search("index|idx|(0|zero)based|from0", channel.header.key)
                and not re.search("(1|one)based", channel.header.key)
            )
            or any(re.fullmatch(r"\D*0+([.,]0+)?", value) for value in channel.sample_values)
        ):
            self._first_channel_number = 0

    def parse_row(self, row: Row) -> list[Label]:
        schema = self._schema
        if row.error:
            raise LabelError(row.error)
        start, end = schema.times.parse_span(row, self._time_parser) if schema.times else (0, None)
        extra_columns = {c.name: cell for c in schema.extra_columns if (cell := _get_text(row, c))}
        text, status = self._parse_text_and_status(row, extra_columns)
        if text is None:
            return []
        label = Label(
            start,
            end,
            text,
            audio_path=self._parse_audio_path(row),
            status=status,
            confidence=self._parse_confidence(row, extra_columns),
            low_hz=self._parse_frequency(row, schema.low_frequency),
            high_hz=self._parse_frequency(row, schema.high_frequency),
            channel=self._parse_channel(row),
            origin=_get_text(row, schema.origin),
            annotator=_get_text(row, schema.annotator),
            notes=_get_text(row, schema.notes),
            extra_columns=extra_columns,
            is_in_samples=schema.times is not None and schema.times.is_in_samples,
            location=row.location,
        )
        if not schema.is_own_export and _JSON_START.match(text):
            return label_studio.expand_json_cell(label)
        return [label]

    def _parse_text_and_status(
        self, row: Row, extra_columns: dict[str, str]
    ) -> tuple[str | None, LabelStatus]:
        """Return the class name, or `None` if the row marks the absence of a sound."""
        schema = self._schema
        text, manual_text = _get_text(row, schema.label), _get_text(row, schema.manual_label)
        stated = combine_statuses(
            parse_status(column.header, cell)
            for column in schema.statuses
            # An empty status in ProtoLab's own layout is a row that was added by hand.
            if (cell := _get_text(row, column)) or not schema.is_own_export
        )
        if schema.manual_label and not is_missing_value(manual_text):
            verdict = parse_status_word(manual_text) or parse_boolean(manual_text) is not None
            if verdict and text and manual_text != text:
                status = parse_status(schema.manual_label.header, manual_text)
                stated = combine_statuses([stated, status])
            else:
                if schema.label and text and text != manual_text:
                    extra_columns[schema.label.name] = text
                    stated = None  # A verdict in the row is about the replaced label.
                text, stated = manual_text, stated or LabelStatus.CONFIRMED
        status = stated or self._infer_status(row)
        # An exported class may be named like a placeholder. R writes NA in every empty cell.
        is_exported = schema.is_own_export and stated and schema.low_frequency
        if is_exported and not (
            is_missing_value(text) and text and text == _get_text(row, schema.score)
        ):
            return text, status
        if status is LabelStatus.PREDICTED:
            text = birdnet.extract_common_name(text)
        return self._result.resolve_class_name(text, row.location), status

    def _infer_status(self, row: Row) -> LabelStatus:
        """Return the status of a row that states none: predicted, on any sign of a detector."""
        schema = self._schema
        has_score = schema.score and (_get_text(row, schema.score) or not schema.is_own_export)
        is_unreviewed = schema.manual_label and "correct" not in schema.manual_label.header.key
        is_predicted_label = schema.label and schema.label.header.role is Role.PREDICTED_LABEL
        if has_score or is_unreviewed or is_predicted_label:
            return LabelStatus.PREDICTED
        for column in (*schema.models, *schema.origins, schema.annotator):
            text = _get_text(row, column)
            if column and (
                is_model_name(text)
                or (
                    (column in schema.models and not is_missing_value(text))
                    and parse_status_word(text) is not LabelStatus.CONFIRMED
                )
            ):
                self._result.add_note(
                    f"read as a prediction, because “{column.name}” names a detector", row.location
                )
                return LabelStatus.PREDICTED
        if status := parse_doubt(_get_text(row, schema.notes)):
            self._result.add_note(f"read as {status}, because its notes say so", row.location)
            return status
        ratings = (parse_status_word(_get_text(row, column)) for column in schema.ratings)
        return combine_statuses(ratings) or LabelStatus.CONFIRMED

    def _parse_audio_path(self, row: Row) -> str:
        schema = self._schema
        path = _get_text(row, schema.file)
        if schema.file and is_missing_value(path):
            raise LabelError(f"“{schema.file.name}” does not name an audio file")
        for column in reversed(schema.directories):
            directory = _get_text(row, column).rstrip("/\\")
            if not is_missing_value(directory) and not PureWindowsPath(path).anchor:
                path = f"{directory}/{path}"
        return label_studio.parse_audio_url(path)

    def _check_score_range(self) -> bool:
        """Return whether all scores are between 0 and 1. Logits and distances are not."""
        column = self._schema.score
        if column is None:
            return True
        is_in_range = not re.search("logit|dist", column.header.key) and column.is_numeric
        for cell in set(column.cells) if is_in_range else ():
            try:
                score = self._value_parser.parse_score(cell, column.name, column.header.unit)
            except LabelError:
                continue  # Reported with its row.
            is_in_range = is_in_range and 0 <= score <= 1
        if not is_in_range and column.sample_values:
            self._result.add_note(
                f"“{column.name}” does not hold probabilities between 0 and 1, so its rows are "
                "predictions without a confidence; add “(%)” to the header for percentages"
            )
        return is_in_range

    def _parse_confidence(self, row: Row, extra_columns: dict[str, str]) -> float | None:
        column = self._schema.score
        text = _get_text(row, column)
        if column is None or is_missing_value(text):
            return None
        if self._are_scores_probabilities:
            return self._value_parser.parse_score(text, column.name, column.header.unit)
        extra_columns[column.name] = text
        return None

    def _parse_frequency(self, row: Row, column: Column | None) -> float | None:
        text = _get_text(row, column)
        if column is None or is_missing_value(text):
            return None
        return self._value_parser.parse_frequency(text, column.name, column.header.unit)

    def _parse_channel(self, row: Row) -> int | None:
        column = self._schema.channel
        text = _get_text(row, column)
        is_mixed = parse_boolean(_get_text(row, self._schema.mixed_channels))
        if column is None or is_mixed or is_missing_value(text):
            return None
        if match := _CHANNEL_NUMBER.fullmatch(text):
            return int(match[1]) + 1 - self._first_channel_number
        if text.casefold() in _CHANNEL_NUMBERS:
            return _CHANNEL_NUMBERS[text.casefold()]
        raise LabelError(f"“{column.name}” must be a number, left or right, got “{text[:40]}”")
