import shutil

import protolab
from tests.support.models import write_onnx_model


def test_an_imported_onnx_model_includes_its_external_weights(tmp_path, class_directory):
    (tmp_path / "model").mkdir()
    path = write_onnx_model(tmp_path / "model/a.onnx", sample_rate=16_000, has_external_data=True)
    with protolab.Project.open(tmp_path / "project", backbone=path) as project:
        project.add(class_directory)
    shutil.rmtree(tmp_path / "model")
    with protolab.Project.open(tmp_path / "project") as project:
        assert project.model.prototypes.shape == (3, 24)
