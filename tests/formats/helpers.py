from protolab.formats.registry import parse_labels

RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
)
BIRDNET_HEADER = "Start (s),End (s),Scientific name,Common name,Confidence,File"


def parse_valid_labels(text, label_column=""):
    result = parse_labels(text, label_column)
    assert result.errors == []
    return result.labels


def parse_fields(text, *field_names):
    """Return one tuple for each label, or one value if a single field is named."""
    rows = [tuple(getattr(x, name) for name in field_names) for x in parse_valid_labels(text)]
    return [row[0] for row in rows] if len(field_names) == 1 else rows


def parse_spans(text):
    return parse_fields(text, "start", "end", "text")


def parse_error_locations(text):
    return [error.split(":")[0] for error in parse_labels(text).errors]
