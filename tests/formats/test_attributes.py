import pytest

from protolab.common.errors import LabelError
from protolab.formats.attributes import read_attributes


@pytest.fixture
def read_table(tmp_path):
    def write_and_read(text):
        (tmp_path / "a.csv").write_text(text)
        return read_attributes(tmp_path / "a.csv")

    return write_and_read


def test_title_and_empty_cells_are_skipped(read_table):
    assert read_table("Drums, May\n\nClass;material;pitch\nbell;metal;9\n;;\nlog;wood;\n") == {
        "bell": {"material": "metal", "pitch": "9"},
        "log": {"material": "wood"},
    }


def test_total_row_is_not_a_class(read_table):
    assert list(read_table("class,pitch\nbell,9\nlog,2\nTotal,11")) == ["bell", "log"]


def test_numbers_are_normalized(read_table):
    assert read_table("class;pitch\nbell;1.200\nlog;2,5\npot;n/a") == {
        "bell": {"pitch": "1200"},
        "log": {"pitch": "2.5"},
        "pot": {},
    }


@pytest.mark.parametrize("row", ["bell,2", ",2", "log,2,3", '"log,2'])
def test_invalid_row_is_refused_by_line(read_table, row):
    with pytest.raises(LabelError, match="line 3"):
        read_table(f"class,pitch\nbell,9\n{row}")
