import pytest

from tests.support import sounds
from tests.support.commands import run_cli


@pytest.fixture
def deployment(tmp_path, rng):
    """Two whistles at north and none at pond, in files of the same name."""
    for site, count in (("north", 2), ("pond", 0)):
        whistles = [sounds.make_whistle(rng) for _ in range(count)]
        samples = sounds.make_sequence(rng, whistles)[0]
        sounds.write_wav(tmp_path / "survey" / site / "20260412_050000.wav", samples)
    return tmp_path / "survey"


def test_scan_prints_the_documented_fields(project, deployment):
    rows = run_cli("scan", project.path, deployment, "--json").rows
    fields = ["path", "start", "end", "label", "confidence", "low_hz", "high_hz"]
    assert [list(row) for row in rows] == [fields] * 2


def test_scan_never_overwrites_a_recording(project, deployment):
    first, second = sorted(deployment.glob("*/*.wav"))
    before = first.read_bytes()
    result = run_cli("scan", project.path, "--out", first, second)
    assert result.exit_status == 2 and not result.stdout and first.read_bytes() == before


def test_audacity_output_is_a_directory_whatever_was_found(project, deployment, tmp_path):
    run_cli("scan", project.path, deployment, "--out", tmp_path / "tracks", "--format", "audacity")
    tracks = (tmp_path / "tracks").rglob("*.txt")
    assert sorted(len(track.read_text()) > 0 for track in tracks) == [False, True]


def test_report_of_a_stored_scan_equals_the_api_s(project, deployment):
    assert run_cli("recordings", "add", project.path, deployment).exit_status == 0
    assert len(run_cli("scan", project.path, "--json").rows) == 2
    rows = run_cli("report", project.path, "--by", "site", "hour", "--json").rows
    assert rows == project.report(by=["site", "hour"])
    assert list(rows[0]) == ["site", "hour", "label", "count", "recorded_seconds"]
    whistles = [
        (row["site"], row["hour"], row["count"]) for row in rows if row["label"] == "whistle"
    ]
    assert whistles == [("north", 5, 2), ("pond", 5, 0)]


def test_report_refuses_one_file_for_both_tables(project, tmp_path):
    result = run_cli(
        "report", project.path, "--out", tmp_path / "a.csv", "--history", tmp_path / "a.csv"
    )
    assert result.exit_status == 2 and "different files" in result.stderr


def test_recordings_are_listed_with_their_corrections(project, deployment):
    run_cli("recordings", "add", project.path, deployment)
    run_cli(
        "recordings", "set", project.path, deployment / "pond", "--site", "Lake", "--shift", "60"
    )
    rows = run_cli("recordings", "list", project.path, "--json").rows
    assert [(row["site"], row["start_time"][11:16], row["scan_state"]) for row in rows] == [
        ("north", "05:00", "unscanned"),
        ("Lake", "05:01", "unscanned"),
    ]
