import pytest

from protolab.common.errors import LabelError
from protolab.formats.registry import parse_labels, read_labels
from tests.formats.helpers import parse_error_locations, parse_fields, parse_spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5\t2,25\tsong two", (1.5, 2.25, "song two")),
        ("3\t3\t7", (3, 3, "7")),
        ("4.0\t5.0\t", (4, 5, "")),
        ("1 2 song two", (1, 2, "song two")),
        ("1.5\tbird", (1.5, 1.5, "bird")),
        ("-0.2\t1\tbird", (0, 1, "bird")),
        ('"1.5"\t"2"\t"a ""b"""', (1.5, 2, 'a "b"')),
        ('1\t2\t"Tit, Great"', (1, 2, "Tit, Great")),
        ('3\t4\t"c"', (3, 4, '"c"')),
        ("Dawn, 3 May\n\n1\t2\ta", (1, 2, "a")),
        ("2024 survey notes\n1\t2\ta", (1, 2, "a")),
        ("start end label\n1 2 a b", (1, 2, "a b")),
        ("1\t2\tstart of song, end", (1, 2, "start of song, end")),
    ],
)
def test_row_is_parsed(text, expected):
    assert parse_spans(text) == [expected]


def test_frequency_line_sets_band_of_previous_label():
    text = "1\t2\ta\n\\\t800.0\t4000.0\n3\t4\tb\n\\\t-1\t900\n"
    assert parse_fields(text, "low_hz", "high_hz") == [(800, 4000), (None, 900)]


def test_frequency_line_of_invalid_row_does_not_apply_to_another_label():
    assert parse_labels("1\t2\ta\n4\t3\tb\n\\\t800\t900").labels[0].low_hz is None


@pytest.mark.parametrize("name", ["Turdus merula_Blackbird", "Turdus merula, Blackbird"])
def test_birdnet_row_is_prediction_with_common_name(name):
    fields = parse_fields(f"6\t9\t{name}\t0.81", "text", "status", "confidence")
    assert fields == [("Blackbird", "predicted", 0.81)]


def test_logit_is_prediction_without_confidence():
    assert parse_fields("6\t9\twren\t11.2", "status", "confidence") == [("predicted", None)]


@pytest.mark.parametrize(
    "row",
    ["n/a\t2\ta", "1.5;2;a", "1\t2.x\ta", "-3\t-2\ta", "1\t2\ta\trejected", "1\t2\ta\t\tb.wav"],
)
def test_invalid_first_row_is_reported(row):
    assert parse_error_locations(f"{row}\n3\t4\tb") == ["line 1"]


@pytest.mark.parametrize(
    "text",
    ["a\tb\tc\n1\t2\tx", "start duration label\n1 2 x", "start_ms end_ms label\n1 2 x"],
)
def test_unsupported_header_is_not_skipped_as_title(text):
    with pytest.raises(LabelError, match="not recognized"):
        parse_labels(text)


def test_combined_birdnet_track_of_several_recordings_is_refused(tmp_path):
    path = tmp_path / "BirdNET_AudacityLabels.txt"
    path.write_text("9\t12\twren\t0.9\n0\t3\towl\t0.8\n")
    with pytest.raises(LabelError, match="CSV"):
        read_labels(path)
