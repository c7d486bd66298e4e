import pytest
import torch

from protolab.backbones.devices import select_device
from protolab.common.errors import ModelError

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or torch.backends.mps.is_available(),
    reason="needs a machine without a GPU",
)


@pytest.fixture(params=["cuda", "mps"])
def unusable_device(request, monkeypatch):
    """A GPU that is reported as available, but on which torch raises."""
    backend = torch.cuda if request.param == "cuda" else torch.backends.mps
    monkeypatch.setattr(backend, "is_available", lambda: True)
    return request.param


def test_an_unusable_gpu_is_not_selected_by_default(unusable_device):
    assert select_device().type == "cpu"


def test_naming_an_unusable_gpu_raises_a_model_error(unusable_device):
    with pytest.raises(ModelError, match="cannot run models"):
        select_device(unusable_device)


@pytest.mark.parametrize("name", ["cuda", "tpu"])
def test_naming_an_absent_device_raises_a_model_error(name):
    with pytest.raises(ModelError, match=f"“{name}” is not available"):
        select_device(name)
