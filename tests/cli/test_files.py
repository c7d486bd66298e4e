from protolab import Project
from tests.support import sounds
from tests.support.commands import run_cli


def test_exported_archive_unpacks(project, tmp_path):
    assert run_cli("export", project.path, tmp_path / "a.protolab").exit_status == 0
    assert run_cli("unpack", tmp_path / "a.protolab", tmp_path / "copy").exit_status == 0
    with Project.open(tmp_path / "copy") as copy:
        assert copy.classes == project.classes


def test_scan_output_is_imported_as_suggestions(project, tmp_path, rng):
    samples = sounds.make_sequence(rng, [sounds.make_whistle(rng)] * 2)[0]
    table = tmp_path / "a.selections.txt"
    run_cli("scan", project.path, sounds.write_wav(tmp_path / "a.wav", samples), "--out", table)
    imported = run_cli("labels", "import", project.path, table)
    assert imported.exit_status == 0 and "2 suggestions" in imported.stderr
    assert (
        run_cli(
            "labels", "export", project.path, tmp_path / "b", "--format", "audacity"
        ).exit_status
        == 0
    )
    assert (tmp_path / "b").read_text().count("whistle (predicted)") == 2
