import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab.common.errors import LabelError
from protolab.formats.label import AudioProperties, Label, LabelStatus
from protolab.formats.registry import (
    FORMAT_SUFFIXES,
    parse_labels,
    read_labels,
    render_label_files,
)
from tests.formats.helpers import BIRDNET_HEADER, RAVEN_HEADER, parse_valid_labels

AUDIO_PATH = "/x/a.wav"
STEREO = AudioProperties(duration_seconds=1000, sample_rate=16000, channel_count=2)


def render_labels(labels, format_name):
    (text,) = render_label_files(labels, {AUDIO_PATH: STEREO}, Path("out"), format_name).values()
    return text


def round_trip_labels(labels, format_name):
    return parse_valid_labels(render_labels(labels, format_name).replace("\r\n", "\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_unicode_file_is_read(tmp_path, encoding, newline):
    (tmp_path / "a.csv").write_bytes(f"start,end,label{newline}1,2,grå{newline}".encode(encoding))
    assert read_labels(tmp_path / "a.csv").labels == [Label(1, 2, "grå", location="line 2")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_ambiguous_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes("start,end,label\n1,2,grå\n".encode(encoding))
    with pytest.raises(LabelError, match="UTF-8"):
        read_labels(tmp_path / "a.csv")


@pytest.mark.parametrize("format_name", ["csv", "raven", "audacity"])
@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", '"=1+1"', " -A1"])
def test_spreadsheet_evaluates_no_cell(format_name, text):
    label = Label(0, 1, text, AUDIO_PATH, notes=text, annotator=text, extra_columns={text: text})
    lines = render_labels([label], format_name).splitlines()
    rows = csv.reader(lines, delimiter="," if format_name == "csv" else "\t")
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=@-+"))]


def test_csv_starts_with_documented_columns():
    text = render_labels([Label(0, 1, "a", AUDIO_PATH)], "csv")
    assert text.startswith("path,start,end,label,status,confidence,low_hz,high_hz,")


@pytest.mark.parametrize("format_name", ["csv", "raven"])
@pytest.mark.parametrize("channel", [None, 1, 2])
def test_table_round_trip_keeps_every_field(format_name, channel):
    label = Label(
        1,
        2,
        "wren",
        AUDIO_PATH,
        low_hz=100,
        high_hz=150,
        channel=channel,
        origin="drawn",
        annotator="AB",
        notes="=faint, far",
        location="line 2",
        extra_columns={"Sex": "m", "Confidence": "high", "det_prob": "0.3", "Species": "T. t."},
    )
    assert round_trip_labels([label], format_name) == [label]


@pytest.mark.parametrize("format_name", FORMAT_SUFFIXES)
def test_round_trip_keeps_band(format_name):
    written = Label(1, 2, "wren", AUDIO_PATH, low_hz=1200.5, high_hz=4000)
    (label,) = round_trip_labels([written], format_name)
    assert (label.low_hz, label.high_hz) == (1200.5, 4000)


def test_measurements_add_columns():
    label = Label(1, 2.5, "wren", AUDIO_PATH, peak_hz=3000, bandwidth_hz=250)
    (row,) = csv.DictReader(render_labels([label], "csv").splitlines())
    assert (row["duration"], row["peak_hz"], row["bandwidth_hz"]) == ("1.5", "3000.0", "250.0")


def test_audacity_tracks_of_equally_named_files_have_distinct_paths():
    files = dict.fromkeys(["/x/north/a.wav", "/x/south/a.wav"], STEREO)
    paths = list(render_label_files([], files, Path("out"), "audacity"))
    assert paths == [Path("out/north/a.txt"), Path("out/south/a.txt")]


times = st.integers(0, 10**9).map(lambda microseconds: microseconds / 1e6)
class_names = st.sampled_from(["NA", "nocall", "Total", "a (predicted)", "[]"]) | st.text(
    st.sampled_from("aZ9 ø鳥,;|'\"=+-@\\/#<>&"), min_size=1, max_size=8
).filter(lambda name: name == name.strip())
labels = st.builds(
    lambda bounds, text, status: Label(
        *sorted(bounds), text, AUDIO_PATH, status, None if status == "confirmed" else 0.5
    ),
    st.tuples(times, times),
    class_names,
    st.sampled_from(LabelStatus),
)


@pytest.mark.parametrize("format_name", FORMAT_SUFFIXES)
@given(written=st.lists(labels, min_size=1, max_size=5))
def test_round_trip_keeps_times_text_and_status(format_name, written):
    def summarize_labels(labels):
        return sorted((x.start, round(x.end, 6), x.text, x.status, x.confidence) for x in labels)

    assert summarize_labels(round_trip_labels(written, format_name)) == summarize_labels(written)


table_fragments = st.sampled_from(
    [
        *(RAVEN_HEADER, BIRDNET_HEADER, "start", "end", "label", "file", "File Offset (s)"),
        *("status", "channel", "a.wav", "Total", "ms", "1", "1,200", "2e999", "١", "²", "[{"),
        *'\t\t,;\n\n"\\ .:-#%()',
    ]
)
json_keys = ["data", "annotations", "predictions", "result", "value", "start", "labels", "meta"]
json_values = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["a.wav", "http://[", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(json_keys), inner),
)


@settings(max_examples=300)
@given(
    st.lists(table_fragments, max_size=40).map("".join) | json_values.map(json.dumps) | st.text()
)
def test_any_text_yields_valid_labels_or_label_error(text):
    try:
        result = parse_labels(text.replace("\r", "\n"))
    except LabelError as error:
        assert str(error)
    else:
        assert all(label.end is None or 0 <= label.start <= label.end for label in result.labels)
