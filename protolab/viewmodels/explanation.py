"""The explanation of the selected clip, which the map and the selection bar share."""

from functools import partial
from typing import TYPE_CHECKING

from protolab.common.worker import as_job
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.visualization.explanation import PredictionExplanation


class ExplanationViewModel:
    """`explanation` is None while `is_pending`, and unless exactly one clip can be explained."""

    def __init__(self, workspace: Workspace) -> None:
        self.explanation: PredictionExplanation | None = None
        self.is_pending = False
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._request: object = None
        workspace.selection_changed.connect(self._update_explanation)
        workspace.analysed.connect(self._update_explanation)
        self._update_explanation()

    def _update_explanation(self) -> None:
        analysis, ids = self._workspace.analysis, self._workspace.selection.annotation_ids
        request = self._request = object()

        def set_explanation(explanation: PredictionExplanation | None) -> None:
            if request is self._request:
                self.explanation, self.is_pending = explanation, False
                self.changed.emit()

        if analysis is None or len(ids) != 1:
            set_explanation(None)
            return
        self.explanation, self.is_pending = None, True
        job = as_job(partial(analysis.explain_prediction, ids[0]))
        self._workspace.view_worker.submit(job, set_explanation, key="explanation")
