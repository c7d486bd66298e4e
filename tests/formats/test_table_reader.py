import json

import pytest

from protolab.common.errors import LabelError
from protolab.formats.registry import parse_labels
from tests.formats.helpers import (
    BIRDNET_HEADER,
    RAVEN_HEADER,
    parse_error_locations,
    parse_fields,
    parse_spans,
    parse_valid_labels,
)


def test_raven_selection_counts_once_across_views():
    text = (
        f"{RAVEN_HEADER}\tCall\t\n"
        "1\tWaveform 1\t1\t1.0\t2.0\t0\t22050\tchip\t\t\n"
        "1\tSpectrogram 1\t1\t1.0\t2.0\t3000\t6000\tchip\n"
    )
    assert parse_fields(text, "text", "low_hz") == [("chip", 3000)]


def test_raven_rows_with_equal_selection_number_in_one_view_are_kept():
    rows = [f"1\tSpectrogram 1\t1\t0\t3\t{low}\t9000\twren" for low in (100, 5000)]
    assert parse_fields("\n".join([f"{RAVEN_HEADER}\tSpecies", *rows]), "low_hz") == [100, 5000]


def test_raven_short_row_has_no_text():
    assert parse_spans(f"{RAVEN_HEADER}\tAnnotation\n2\tS\t1\t3\t4\t0\t9") == [(3, 4, "")]


def test_header_without_rows_has_no_labels():
    assert parse_spans(RAVEN_HEADER) == []


def test_raven_file_offset_positions_selection():
    text = (
        f"{RAVEN_HEADER}\tBegin File\tBegin Path\tEnd File\tFile Offset (s)\tSpecies\n"
        "2\tS\t1\t65\t67\t0\t9\tb.wav\tC:\\b.wav\tb.wav\t5\ty"
    )
    assert parse_fields(text, "audio_path", "start", "end") == [("C:\\b.wav", 5, 7)]


def test_raven_quote_is_text():
    text = f'{RAVEN_HEADER}\tCall\n1\tS\t1\t1\t2\t0\t9\t"a\n2\tS\t1\t3\t4\t0\t9\tb"'
    assert parse_fields(text, "text") == ['"a', 'b"']


TWO_LABEL_COLUMNS = f"{RAVEN_HEADER}\tBird\tSex\n1\tS\t1\t1\t2\t0\t9\twren\tm\n"


def test_ambiguous_label_columns_are_refused_by_name():
    with pytest.raises(LabelError, match="“Bird” or “Sex”"):
        parse_labels(TWO_LABEL_COLUMNS)


def test_label_column_can_be_named():
    assert parse_valid_labels(TWO_LABEL_COLUMNS, "sex")[0].text == "m"


def test_score_matrix_is_refused():
    with pytest.raises(LabelError, match="“wren”"):
        parse_labels("file,start_time,end_time,wren\na.wav,0,3,0.92")


@pytest.mark.parametrize(
    "text",
    [
        f'{BIRDNET_HEADER}\n0.0,3.0,Parus major,"Tit, Great",0.91,a.wav\n',
        f"{BIRDNET_HEADER}\n0.0,3.0,Parus major,Tit, Great,0.91,a.wav\n",
        f"{BIRDNET_HEADER.replace(',', ';')}\n0,0;3,0;Parus major;Tit, Great;0,91;a.wav\n",
        f"Results, May\n\n{BIRDNET_HEADER.upper()}\n,,,,,\n0,3,Parus major,Tit, Great,0.91,a.wav",
        "input,start_time,end_time,species_name,confidence\n"
        '"a.wav","00:00:00.00","00:00:03.00","Parus major_Tit, Great",0.91',
    ],
)
def test_birdnet_row_is_prediction(text):
    fields = parse_fields(text, "audio_path", "start", "end", "text", "status", "confidence")
    assert fields == [("a.wav", 0, 3, "Tit, Great", "predicted", 0.91)]


def test_kaleidoscope_manual_id_overrides_auto_id():
    text = (
        "INDIR,OUTDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,OUT FILE FS,DATE,TIME,HOUR,"
        "AUTO ID*,MATCH RATIO,Dur,Fmax,Fmin,MANUAL ID\n"
        "D:\\bats,D:\\out,pond,a.wav,0,5,2,a_0_1.wav,2026-05-01,22:10:00,22,PIPPIP,0.8,5,60,44,\n"
        "D:\\bats,D:\\out,pond,a.wav,1,9,2,a_1_2.wav,2026-05-01,22:10:04,22,PIPPIP,0.5,4,70,51,PIPPYG"
    )
    assert parse_fields(text, "audio_path", "channel", "start", "end", "text", "status") == [
        ("D:\\bats/pond/a.wav", 1, 5, 7, "PIPPIP", "predicted"),
        ("D:\\bats/pond/a.wav", 2, 9, 11, "PIPPYG", "confirmed"),
    ]


def test_batdetect2_confidence_is_class_probability():
    text = (
        "id,det_prob,start_time,end_time,high_freq,low_freq,class,class_prob\n"
        "0,0.3,1,2,30000,20000,N,0.1"
    )
    assert parse_fields(text, "confidence", "low_hz", "high_hz") == [(0.1, 20000, 30000)]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("audio_file,annotation_file", "a.wav,a.selections.txt", "a.wav"),
        ("tiedosto", "a.WAV", "a.WAV"),
        ("recording,sound", "7,a.flac", "a.flac"),
        ("recording_id", "a", "a"),
        ("folder,file", "pond,a.wav", "pond/a.wav"),
    ],
)
def test_file_column_is_recognized(header, cells, expected):
    assert parse_fields(f"{header},start,end,label\n{cells},1,2,x", "audio_path") == [expected]


def test_conflicting_file_columns_are_refused_by_name():
    with pytest.raises(LabelError, match="“left” or “right”"):
        parse_labels("left,right,start,end,label\na.wav,b.wav,1,2,x")


def test_row_without_file_is_reported():
    assert parse_error_locations("file,start,end,label\na.wav,1,2,x\n,3,4,x") == ["line 3"]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("channel", ["1", "2", ""], [1, 2, None]),
        ("ch", ["0", "1"], [1, 2]),
        ("channel_index", ["1"], [2]),
        ("Recorder channel", ["L", "right", "both"], [1, 2, None]),
        ("channel (0-based)", ["1"], [2]),
        ("mic", ["2"], [2]),
        ("channel width", ["3.5"], [None]),
        ("channels", ["2"], [None]),
    ],
)
def test_channel_column_is_recognized(header, cells, expected):
    rows = "".join(f"1,2,x,{cell}\n" for cell in cells)
    assert parse_fields(f"start,end,label,{header}\n{rows}", "channel") == expected


def test_kilohertz_band_is_scaled():
    text = "start,end,label,Low (kHz),fmax_kHz\n1,2,x,44.5,60"
    assert parse_fields(text, "low_hz", "high_hz") == [(44500, 60000)]


def test_small_frequencies_without_unit_are_not_a_band():
    result = parse_labels("start,end,label,fmin,fmax\n1,2,x,44.5,60")
    assert result.labels[0].high_hz is None
    assert "“fmax”" in result.notes[0]


@pytest.mark.parametrize("row", ["Total,,,2", "Total,4,6,", ",4,6,Total", "# checked, twice"])
def test_total_or_comment_row_is_skipped_with_note(row):
    result = parse_labels(f"file,start,end,label\na.wav,1,2,x\na.wav,3,4,x\n{row}")
    assert (len(result.labels), result.errors) == (2, [])
    assert result.notes == ["line 4: skipped as a total or a comment"]


def test_total_row_does_not_affect_score_range():
    text = "start,end,label,score\n1,2,x,0.9\n3,4,x,0.8\nTotal,,,1.7"
    assert parse_fields(text, "confidence") == [0.9, 0.8]


def test_no_break_space_in_class_name_is_a_space():
    assert parse_fields("start,end,label\n1,2,Great\u00a0tit", "text") == ["Great tit"]


def test_class_named_like_total_row_is_kept():
    assert parse_fields("start,end,label\n1,2,x\n3,4,count", "text") == ["x", "count"]


def test_quoted_newline_is_part_of_cell():
    text = 'start,end,label,notes\n1,2,x,"faint,\nfar"\n3,4,y,'
    assert parse_fields(text, "notes", "location") == [("faint,\nfar", "line 2"), ("", "line 4")]


def test_unclosed_quote_hides_no_other_row():
    result = parse_labels('start,end,label\n1,2,"x\n3,4,y\n5,6,"z"')
    assert [label.text for label in result.labels] == ["y", "z"]
    assert result.errors == ["line 2: a quotation mark is not closed"]


def test_invalid_rows_are_reported_by_line():
    text = "start,end,label\n1,2,a\n\nx,2,b\n5,4,c\n6,7,d\n1,5,2,5,e\n"
    assert parse_error_locations(text) == ["line 4", "line 5", "line 7"]


def test_row_above_header_is_reported():
    assert parse_error_locations("1,2,a\nstart,end,label\n3,4,b") == ["line 1"]


def test_repeated_header_is_skipped():
    assert len(parse_spans("start,end,label\n1,2,a\nstart,end,label\n3,4,b")) == 2


def test_rows_below_different_header_are_not_misread():
    result = parse_labels("start,end,label\n1,2,a\nstart,duration,label\n3,4,b")
    assert [label.text for label in result.labels] == ["a"]
    assert "second table" in result.errors[0]


def test_unknown_columns_are_kept():
    text = "start,end,label,Sex,Peak Freq (Hz)\n1,2,x,m,4000"
    assert parse_fields(text, "extra_columns") == [{"Sex": "m", "Peak Freq (Hz)": "4000"}]


def test_label_studio_csv_regions_are_expanded():
    regions = [{"start": 1, "end": 2, "labels": ["dog"]}, {"start": 5, "end": 6, "labels": ["cat"]}]
    cell = json.dumps(regions).replace('"', '""')
    text = f'annotation_id,audio,id,label,lead_time\n1,/data/upload/1/a%20b.wav,2,"{cell}",3.2'
    assert parse_fields(text, "audio_path", "start", "text") == [
        ("/data/upload/1/a b.wav", 1, "dog"),
        ("/data/upload/1/a b.wav", 5, "cat"),
    ]


def test_python_list_is_not_a_class_name():
    assert parse_error_locations("file,labels\na.wav,\"['dog', 'cat']\"") == ["line 2"]
