import pytest

from protolab.viewmodels.formatting import format_time


@pytest.mark.parametrize(
    ("seconds", "decimals", "expected"),
    [(0, 0, "0:00"), (59.96, 1, "1:00.0"), (61.25, 2, "1:01.25"), (3599.6, 0, "1:00:00")],
)
def test_rounding_carries_into_minutes_and_hours(seconds, decimals, expected):
    assert format_time(seconds, decimals) == expected
