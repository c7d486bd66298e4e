"""Evaluation that needs no project."""

import os
from pathlib import Path

from protolab.common.errors import translate_os_errors
from protolab.common.jobs import ProgressCallback, run_job
from protolab.common.report import Report
from protolab.services.models.detector_evaluation import EventEvaluation, evaluate_event_datasets
from protolab.services.settings import parse_overrides


@translate_os_errors()
def evaluate_events(
    directory: str | os.PathLike[str],
    shots: int | None = None,
    *,
    backbone: str | os.PathLike[str] | None = None,
    method: str | None = None,
    device: str | None = None,
    progress: ProgressCallback | None = None,
) -> Report[EventEvaluation]:
    """Measure event precision, recall and F1 on recordings with label files beside them.

    The first `shots` events of each class (default: 5) are the examples. Each directory under
    `directory` that holds labelled recordings gives one result.
    """
    name = None if backbone is None else os.fspath(backbone)
    overrides = parse_overrides(backbone=name, method=method)
    report: Report[EventEvaluation] = Report()
    run_job(evaluate_event_datasets(Path(directory), shots, device, overrides, report), progress)
    return report
