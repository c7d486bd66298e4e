"""What the views of one open project share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.widgets.thumbnails import ThumbnailCache
from protolab.viewmodels.exporting import ExportViewModel
from protolab.viewmodels.importing import ImportViewModel
from protolab.viewmodels.monitoring import MonitoringViewModel
from protolab.viewmodels.review import ReviewViewModel
from protolab.viewmodels.scanning import ScanViewModel
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace


@dataclass
class Context:
    """It outlives the views, which a change of theme rebuilds."""

    workspace: Workspace
    actions: ActionRegistry
    importing: ImportViewModel
    exporting: ExportViewModel
    monitoring: MonitoringViewModel
    scanning: ScanViewModel
    reviewing: ReviewViewModel
    thumbnails: ThumbnailCache

    def __post_init__(self) -> None:
        self.ticked: Signal[[]] = Signal()  # At about 30 Hz, while the window is visible
        self._subscriptions: list[tuple[Signal[Any], Callable[..., object]]] = []
        self._view_models: dict[object, object] = {}

    def subscribe[**P](self, signal: Signal[P], callback: Callable[P, object]) -> None:
        """Connect a view's `callback` until the views are deleted."""
        signal.connect(callback)
        self._subscriptions.append((signal, callback))

    def unsubscribe_all(self) -> None:
        while self._subscriptions:
            signal, callback = self._subscriptions.pop()
            signal.disconnect(callback)

    def get_view_model[T, **P](
        self, view_model_type: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return the project's one instance of the type. The first call creates it from `args`."""
        if view_model_type not in self._view_models:
            self._view_models[view_model_type] = view_model_type(*args, **kwargs)
        return cast("T", self._view_models[view_model_type])
