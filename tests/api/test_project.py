import inspect

import pytest

from protolab import Project, ProtoLabError
from protolab.common.errors import ProjectNotFoundError

# The parameters, in order, that the reference of version 0.2.0 documents
RELEASED_SIGNATURES = {
    "add": "paths label background cut",
    "classify": "paths",
    "scan": "paths scheduler",
    "listen": "seconds input channel osc midi",
    "describe": "name text image attributes",
    "import_attributes": "file",
    "import_labels": "file audio",
    "export_labels": "out format predictions",
    "export": "out",
    "export_clips": "folder",
    "relink": "folder",
    "evaluate": "ways shots",
}


@pytest.mark.parametrize(("method", "names"), RELEASED_SIGNATURES.items())
def test_documented_parameters_bind_by_position(method, names):
    arguments = inspect.signature(getattr(Project, method)).bind(None, *names.split()).arguments
    assert all(arguments[name] == name for name in names.split())


def test_reading_never_creates_a_project(tmp_path):
    with Project.open(tmp_path / "typo") as project, pytest.raises(ProjectNotFoundError):
        project.classify(tmp_path)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    "values",
    [
        {"time_scale": "bogus"},
        {"osc_stream": "bogus"},
        {"time_zone": "Mars/Base"},
        {"backbone": "x"},
    ],
)
def test_invalid_setting_is_not_saved(project, values):
    before = project.snapshot().settings
    with pytest.raises(ProtoLabError, match=next(iter(values))):
        project.configure(**values)
    assert project.snapshot().settings == before


@pytest.mark.parametrize(
    ("method", "name"),
    [("export_labels", "a.csv"), ("export", "a.protolab"), ("export_clips", "clips")],
)
def test_unwritable_output_raises_protolab_error(project, tmp_path, method, name):
    (tmp_path / "file").touch()
    with pytest.raises(ProtoLabError, match="file"):
        getattr(project, method)(tmp_path / "file" / name)


@pytest.mark.parametrize("method", ["export_labels", "export"])
def test_export_never_replaces_audio_or_the_database(project, class_directory, tmp_path, method):
    audio_path = (class_directory / "clap/clap0.wav").copy_into(tmp_path)
    for path in (audio_path, project.path / "project.sqlite"):
        before = path.read_bytes()
        with pytest.raises(ProtoLabError):
            getattr(project, method)(path)
        assert path.read_bytes() == before
