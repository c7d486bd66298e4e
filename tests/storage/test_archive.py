import csv
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab import Project
from protolab.common.errors import ProjectError
from tests.support import sounds
from tests.support.documents import FIXTURES


def rewrite_archive(target, change_manifest, source=FIXTURES / "format-1.protolab", **members):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        manifest = json.loads(old.read("project.json"))
        change_manifest(manifest)
        files = {name: old.read(name) for name in old.namelist()}
        for name, data in {**files, "project.json": json.dumps(manifest), **members}.items():
            new.writestr(name, data, zipfile.ZIP_DEFLATED)
    return target


@pytest.fixture
def recording(project, tmp_path, rng):
    """A 30 s recording, linked to `project` with one example."""
    samples = sounds.make_sequence(rng, [sounds.make_buzz(rng)] * 2, gap_seconds=28)[0]
    path = sounds.write_wav(tmp_path / "private/site/dawn ø.wav", samples)
    (tmp_path / "labels.txt").write_text("1\t1.3\tbuzz\n")
    project.import_labels(tmp_path / "labels.txt", path)
    return path


@pytest.mark.parametrize("recordings", [True, False])
def test_unpacked_project_predicts_like_the_original(
    project, recording, tmp_path, class_directory, recordings
):
    project.export(tmp_path / "a.protolab", recordings=recordings)
    expected = project.classify(class_directory)
    shutil.rmtree(tmp_path / "private")
    with Project.unpack(tmp_path / "a.protolab", tmp_path / "copy") as copy:
        assert copy.snapshot().annotations == project.snapshot().annotations
        predictions = copy.classify(class_directory)
    assert not predictions.failures
    for original, copied in zip(expected, predictions, strict=True):
        assert copied.probabilities == pytest.approx(original.probabilities, abs=1e-3)


@pytest.mark.parametrize("recordings", [True, False])
def test_archive_has_no_directory_names_or_uuid(project, recording, tmp_path, recordings):
    project.export(tmp_path / "a.protolab", recordings=recordings)
    with zipfile.ZipFile(tmp_path / "a.protolab") as archive:
        text = archive.read("project.json").decode() + " ".join(archive.namelist())
    for secret in ("private", "site/", tmp_path.name, project.snapshot().settings.project_uuid):
        assert secret not in text


def test_exported_labels_name_existing_files_with_the_original_names(project, recording, tmp_path):
    project.export(tmp_path / "a.protolab")
    with Project.unpack(tmp_path / "a.protolab", tmp_path / "copy") as copy:
        copy.export_labels(tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        paths = [Path(row["path"]) for row in csv.DictReader(file)]
    assert {"dawn ø.wav", "clap0.wav"} <= {path.name for path in paths}
    assert all(path.is_file() for path in paths)


def test_relink_restores_recordings_that_the_archive_omitted(project, recording, tmp_path):
    project.export(tmp_path / "whole.protolab")
    project.export(tmp_path / "small.protolab", recordings=False)
    sizes = [(tmp_path / f"{name}.protolab").stat().st_size for name in ("whole", "small")]
    assert sizes[1] < sizes[0] - recording.stat().st_size / 3
    with Project.unpack(tmp_path / "small.protolab", tmp_path / "copy") as copy:
        assert copy.relink(tmp_path / "copy") == 1
        assert copy.relink(tmp_path / "private") == 0
        assert copy.snapshot().timeline_recordings[0].path == str(recording)


def test_recordings_that_differ_in_one_sample_are_both_archived(project, recording, tmp_path):
    data = bytearray(recording.read_bytes())
    data[40_001] ^= 0x10
    (tmp_path / "edited.wav").write_bytes(data)
    project.import_labels(tmp_path / "labels.txt", tmp_path / "edited.wav")
    project.export(tmp_path / "a.protolab")
    Project.unpack(tmp_path / "a.protolab", tmp_path / "copy").close()
    for original in (recording, tmp_path / "edited.wav"):
        (copy,) = tmp_path.glob(f"copy/audio/*/{original.name}")
        assert copy.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    "change", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-2])]
)
def test_export_fails_if_a_recording_is_missing_or_changed(project, recording, tmp_path, change):
    change(recording)
    with pytest.raises(ProjectError, match=r"dawn ø\.wav cannot be exported"):
        project.export(tmp_path / "a.protolab")
    assert not (tmp_path / "a.protolab").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest["sources"][0].update(stored="../../outside.wav"),
        lambda manifest: manifest["sources"][0].update(stored="0123456789abcdef/../../x.wav"),
        lambda manifest: manifest["sources"][0].update(
            stored="", recording=True, path="/etc/a.wav"
        ),
        lambda manifest: manifest["classes"][0].update(picture="../project.sqlite"),
        lambda manifest: manifest["clips"][0].update(class_id=5),
        lambda manifest: manifest.update(format=99),
    ],
)
def test_archive_with_invalid_references_is_refused(tmp_path, change):
    with pytest.raises(ProjectError, match="not a ProtoLab project"):
        Project.unpack(rewrite_archive(tmp_path / "a.protolab", change), tmp_path / "out/p")
    assert not list((tmp_path / "out").iterdir())


def test_unreferenced_members_are_not_extracted(tmp_path):
    archive = rewrite_archive(tmp_path / "a.protolab", lambda _: None, **{"../stray": b"x"})
    Project.unpack(archive, tmp_path / "p").close()
    assert not list(tmp_path.rglob("stray"))


def test_zip_bomb_is_refused(tmp_path):
    name = f"audio/{next((FIXTURES / 'format-1/audio').iterdir()).name}"
    archive = rewrite_archive(tmp_path / "a.protolab", lambda _: None, **{name: bytes(50_000_000)})
    with pytest.raises(ProjectError, match="far more than its own size"):
        Project.unpack(archive, tmp_path / "p")


@pytest.fixture(scope="module")
def format_2_archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-2")
    with Project.unpack(FIXTURES / "format-1.protolab", directory / "p") as project:
        project.export(directory / "a.protolab")
    return directory / "a.protolab"


@settings(max_examples=120)
@given(data=st.data())
def test_damaged_archive_opens_or_is_refused(tmp_path_factory, format_2_archive, data):
    values = [None, -1, 2**70, 1e308, "", "\ud800", "\0", "a/b", [], [[]], {}, True]

    def change_value(manifest):
        rows = [row for name, table in manifest.items() if name != "format" for row in table]
        row = data.draw(st.sampled_from(rows))
        row[data.draw(st.sampled_from(sorted(row)))] = data.draw(st.sampled_from(values))

    directory = tmp_path_factory.mktemp("fuzz")
    source = data.draw(st.sampled_from([FIXTURES / "format-1.protolab", format_2_archive]))
    content = bytearray(
        rewrite_archive(directory / "a.protolab", change_value, source).read_bytes()
    )
    for index in data.draw(st.lists(st.integers(-700, -1), max_size=1)):
        content[index] ^= 0xFF
    (directory / "a.protolab").write_bytes(content)
    try:
        with Project.unpack(directory / "a.protolab", directory / "p") as project:
            assert len(project.classes) == 3
    except ProjectError:
        assert not (directory / "p").exists()
