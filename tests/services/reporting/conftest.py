import pytest

from tests.support.surveys import open_silent_survey, store_run

START_TIMES = ["2026-04-12T05:30:00+00:00", "2026-04-14T23:00:00+00:00", "2026-04-12T05:00:00"]


@pytest.fixture
def survey(tmp_path):
    """One-hour recordings at north, north and pond. The first has two labels at 06:29."""
    with open_silent_survey(tmp_path / "survey") as session:
        with session.document.edit("Dates") as transaction:
            for recording, time in zip(
                session.snapshot.timeline_recordings, START_TIMES, strict=True
            ):
                transaction.update(recording, start_time=time)
        rows = [(0, 10, "Frog", 0.9), (0, 1799, "Frog", 0.9), (0, 1800, "Frog", 0.9)]
        store_run(session, [*rows, (0, 20, "Frog", 0.1), (1, 5, "Owl", 0.8)])
        yield session
