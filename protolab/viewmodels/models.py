"""The backbones that a project can use, and the jobs that compare, import and adapt them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from protolab.backbones import hub
from protolab.backbones.catalog import BACKBONES, BUILT_IN
from protolab.common.errors import ProjectError
from protolab.common.jobs import Job, Progress
from protolab.domain.records import Settings
from protolab.storage.media import MODELS
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.models.selection import AdaptationResult, BackboneComparison


@dataclass(frozen=True)
class ModelRow:
    name: str
    cells: tuple[str, ...]  # In the order of `ModelsViewModel.HEADINGS`
    is_in_use: bool
    needs_download: bool


def format_model_title(name: str, settings: Settings) -> str:
    if name == settings.backbone and settings.adapted_from and name.startswith(f"{MODELS}/"):
        return "Adapted to this project"
    titles = [
        "Your model" if part.startswith(f"{MODELS}/") else Path(part).name.capitalize()
        for part in name.split("+")
    ]
    return " + ".join(titles).replace("Clap", "CLAP")


class ModelsViewModel:
    """Each job names the worker that must run it."""

    HEADINGS = ("Model", "Good for", "Size", "Licence", "Accuracy", "Per clip")

    def __init__(self, workspace: Workspace) -> None:
        self.installed_names: set[str] = set()
        self.comparisons: list[BackboneComparison] = []
        self._workspace = workspace

    def list_rows(self) -> list[ModelRow]:
        """Return the compared models, the best first, and then the others."""
        comparisons = {comparison.name: comparison for comparison in self.comparisons}
        saved, in_use = self._workspace.snapshot.settings, self._workspace.settings.backbone
        rows = []
        for name in dict.fromkeys([*comparisons, BUILT_IN, *BACKBONES, saved.backbone, in_use]):
            needs_download = name in BACKBONES and name not in self.installed_names
            details = ("Two models, concatenated." if "+" in name else "", "", "")
            if name == BUILT_IN:
                details = ("Any sound, at once. Hears up to 16 kHz.", "7 MB", "MIT")
            elif model := BACKBONES.get(name):
                size = f"{model.size_megabytes} MB{' to download' if needs_download else ''}"
                details = (model.summary, size, model.licence)
            figures = ("", "")
            if comparison := comparisons.get(name):
                figures = (f"{comparison.accuracy:.1%}", f"{comparison.milliseconds:.0f} ms")
            cells = (format_model_title(name, saved), *details, *figures)
            rows.append(ModelRow(name, cells, name == in_use, needs_download))
        return rows

    def find_installed_models(self) -> Job[set[str]]:
        """For `view_worker`."""
        yield Progress("")
        return {name for name, model in BACKBONES.items() if hub.find_cached_model(model)}

    def compare_models(self) -> Job[list[BackboneComparison]]:
        """For `model_worker`."""
        from protolab.services.models.selection import compare_backbones

        workspace = self._workspace
        return (yield from compare_backbones(workspace.embedding_service, workspace.snapshot))

    def import_model(self, name: str) -> Job[str]:
        """For `io_worker`. Pass the result to `use_model`."""
        self._require_writable()
        from protolab.services.models.selection import import_backbone

        return (yield from import_backbone(self._workspace.media, name, self._workspace.device))

    def use_model(self, setting: str) -> None:
        """Save the setting, which also ends a launch override."""
        saved = self._workspace.snapshot.settings
        adapted_from = saved.adapted_from if setting == saved.backbone else ""
        self._workspace.update_settings("Change model", backbone=setting, adapted_from=adapted_from)
        self._workspace.schedule_analysis()  # A model that failed to load is tried again.

    def adapt_model(self) -> Job[AdaptationResult]:
        """For `model_worker`."""
        self._require_writable()
        from protolab.services.models.selection import adapt_backbone

        workspace = self._workspace
        return (yield from adapt_backbone(workspace.embedding_service, workspace.snapshot))

    def _require_writable(self) -> None:
        if self._workspace.read_only_reason:
            raise ProjectError(self._workspace.read_only_reason)
