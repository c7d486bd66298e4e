import pytest

from tests.formats.helpers import parse_error_locations, parse_fields


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('start,end,label\n998.5,999.5,a\n"1,200","1,201",b', 1200),
        ("start;end;label\n998,5;999,5;a\n1.200;1.201;b", 1200),
        ("start;end;label\n0,500;0,750;a\n1,200;1,201;b", 1.2),
        ("start;end;label\n1,200;1,201;b", 1.2),
        ("start,end,label\n1.200,1.201,b", 1.2),
        ("start;end;label\n1.200,5;1.201,5;b", 1200.5),
        ("start;end;label\n1\u202f200;1’201;b", 1200),
        ("998.5\t999.5\ta\n1,200\t1,201\tb", 1200),
        ("start,end,label\n1:02:03.5,1:02:04,a", 3723.5),
        ("start,end,label\n2:03,2:04,a", 123),
        ("start,end,label\n1500 ms,2 s,a", 1.5),
        ("start,end,label\n1.5E+01,'16,a", 15),
    ],
)
def test_time_notation_is_parsed(text, expected):
    assert parse_fields(text, "start")[-1] == expected


@pytest.mark.parametrize(
    "text",
    [
        'start,end,label\n998,999,a\n"1,200","1,201",b',
        "start;end;label\n998;999;a\n1.200;1.201;b",
        "start,end,label\n1,2,a\n5%,6%,b",
        "start,end,label\n1,2,a\nnan,1e999,b",
        "start (mm:ss),end (mm:ss),label\n0:01,0:02,a\n1.30,1.35,b",
    ],
)
def test_ambiguous_or_invalid_time_is_reported(text):
    assert parse_error_locations(text) == ["line 3"]


@pytest.mark.parametrize(("header", "cell"), [("score", "85%"), ("Confidence (%)", "85")])
def test_percentage_is_scaled(header, cell):
    assert parse_fields(f"start,end,label,{header}\n1,2,a,{cell}", "confidence") == [0.85]
