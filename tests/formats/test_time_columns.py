import pytest

from protolab.common.errors import LabelError
from protolab.formats.registry import parse_labels
from tests.formats.helpers import RAVEN_HEADER, parse_fields, parse_spans


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *(
            (header, "90,120")
            for header in [
                "tmin,tmax",
                "from,to",
                "In,Out",
                "t_start,t_end",
                "begin_s,end_s",
                "time_start,time_end",
                "onset_s,offset_s",
                "StartTime,StopTime",
                "call start,call end",
                "Start [sec],End [sec]",
                "Début,Fin",
            ]
        ),
        ("offset,duration", "90,30"),
        ("time,length", "90,30"),
        ("start_ms,end_ms", "90000,120000"),
        ("Start (ms),Duration (s)", "90000,30"),
        ("start,duration in milliseconds", "90,30000"),
        ("Time (min),Duration (min)", "1.5,0.5"),
        ("event_start_ms,event_end_ms", "90000,120000"),
        ("Start (mm:ss),End (mm:ss)", "1:30,2:00"),
        ("onset_sample,offset_sample,onset_s,offset_s", "9,12,90,120"),
        ("start,end,file_offset", "690,720,90"),
    ],
)
def test_time_columns_are_recognized(header, cells):
    assert parse_spans(f"file,{header},label\na.wav,{cells},x") == [(90, 120, "x")]


def test_unit_row_below_header_is_applied():
    assert parse_spans("start,end,label\nms,ms,\n1500,2000,a") == [(1.5, 2, "a")]


def test_sample_indexes_are_marked_for_conversion():
    text = "onset_sample,offset_sample,label\n8000,16000,a"
    assert parse_fields(text, "start", "is_in_samples") == [(8000, True)]


@pytest.mark.parametrize(
    ("header", "cells", "column_name"),
    [
        ("start_frame,end_frame", "10,20", "start_frame"),
        ("start (beats),end (beats)", "1,2", "beats"),
        ("start_ms,end", "1000,2000", "start_ms"),
        ("time_min,duration_min", "1,2", "time_min"),
        ("start", "1", "start"),
        ("end", "1", "end"),
        ("time", "1.5", "time"),
        ("peak_sec", "1.5", "peak_sec"),
        ("date,start,end", "2024-04-12,05:00,05:01", "times of day"),
        ("first,last", "1,2", "first"),
        ("span", "1.5-2.0", "span"),
        ("frame", "16", "frame"),
        ("start_utc,end_utc", "2024-01-01T05:00:00,2024-01-01T05:00:03", "start_utc"),
        ("alku,loppu", "1.5,2", "alku"),
        ("start,start,end", "1,2,3", "start"),
        ("start,end,offset", "1,2,60", "offset"),
    ],
)
def test_unsupported_time_columns_are_refused_by_name(header, cells, column_name):
    with pytest.raises(LabelError, match=column_name):
        parse_labels(f"file,{header},label\na.wav,{cells},x")


def test_unknown_numeric_column_that_varies_within_file_is_refused():
    with pytest.raises(LabelError, match="kohta"):
        parse_labels("file,kohta,label\na.wav,1,x\na.wav,7,y")


def test_unit_in_title_is_refused():
    with pytest.raises(LabelError, match="in ms"):
        parse_labels("Times in ms\nstart,end,label\n1,2,a")


def test_table_without_times_labels_whole_files():
    text = "filename,fold,target,category,take\na.wav,1,4,frog,A\nb.wav,2,9,crow,B"
    assert parse_spans(text) == [(0, None, "frog"), (0, None, "crow")]


def test_recording_date_and_length_do_not_position_whole_file_label():
    text = "file,label,date,time,duration\na.wav,x,2024-04-12,05:00,12.5"
    assert parse_spans(text) == [(0, None, "x")]


def test_raven_measurements_do_not_replace_begin_and_end_time():
    text = (
        f"{RAVEN_HEADER}\tBegin Clock Time\tBegin Sample (samples)\tTime 5% (s)\tDur 90% (s)"
        "\tCall\n"
        "1\tS\t1\t1\t2\t0\t9\t05:00:01.0\t8000\t1.1\t0.8\tchip"
    )
    assert parse_spans(text) == [(1, 2, "chip")]
