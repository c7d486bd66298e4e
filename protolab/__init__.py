"""ProtoLab learns sounds from a few examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from protolab.common.version import __version__ as __version__

if TYPE_CHECKING:
    from protolab.api.evaluation import evaluate_events
    from protolab.api.project import Project
    from protolab.backbones.loading import load_backbone
    from protolab.common.errors import ProtoLabError
    from protolab.fewshot.classifier import fit

__all__ = ["Project", "ProtoLabError", "evaluate_events", "fit", "load_backbone"]

_MODULES_BY_NAME = {
    "Project": "protolab.api.project",
    "ProtoLabError": "protolab.common.errors",
    "evaluate_events": "protolab.api.evaluation",
    "fit": "protolab.fewshot.classifier",
    "load_backbone": "protolab.backbones.loading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the window and `--help` do not wait for torch."""
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'protolab' has no attribute '{name}'")
    return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
