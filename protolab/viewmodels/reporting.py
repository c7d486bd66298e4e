"""The state of the Report workspace."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from protolab.common.worker import as_job
from protolab.domain.snapshot import Snapshot
from protolab.services.reporting import export
from protolab.services.reporting.activity import Activity, compute_activity
from protolab.services.reporting.counts import NotScannedError, SurveyCounts, count_survey_events
from protolab.services.reporting.tables import GroupedCounts, group_counts
from protolab.services.settings import load_time_zone
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

__all__ = ["Activity", "ReportContent", "ReportQuery", "ReportViewModel"]


@dataclass(frozen=True)
class ReportQuery:
    by: tuple[str, ...] = ("site",)
    site: str | None = None  # None: all
    class_id: int | None = None


@dataclass(frozen=True, eq=False)
class ReportContent:
    query: ReportQuery
    survey: SurveyCounts  # Restricted to the query's site and class
    groups: GroupedCounts
    activity: Activity | None


class ReportViewModel:
    """`content` is None until the project has a scan."""

    def __init__(self, workspace: Workspace) -> None:
        self.query = ReportQuery()
        self.content: ReportContent | None = None
        self.updated: Signal[[]] = Signal()
        self._workspace = workspace

    def set_query(self, **values: Any) -> None:
        self.query = replace(self.query, **values)
        self.refresh()

    def set_time_zone(self, name: str) -> None:
        load_time_zone(name)
        self._workspace.update_settings("Time zone", time_zone=name)

    def refresh(self) -> None:
        """Read the stored results again, in the background."""
        snapshot = self._workspace.snapshot
        if self.query.class_id not in snapshot.classes:
            self.query = replace(self.query, class_id=None)
        if all(each.site != self.query.site for each in snapshot.timeline_recordings):
            self.query = replace(self.query, site=None)
        query = self.query

        def build_content() -> ReportContent | None:
            try:
                survey = self._count_events(snapshot, query)
            except NotScannedError:
                return None
            return ReportContent(
                query, survey, group_counts(survey, query.by), compute_activity(survey)
            )

        def set_content(content: ReportContent | None) -> None:
            self.content = content
            self.updated.emit()

        self._workspace.view_worker.submit(as_job(build_content), set_content, key="view/report")

    def export_counts(self, path: Path) -> None:
        by = self.query.by
        self._export(lambda survey, snapshot: export.export_report(survey, snapshot, by, path))

    def export_detection_history(self, path: Path, occasion_days: int) -> None:
        self._export(
            lambda survey, snapshot: export.export_detection_history(
                survey, snapshot, occasion_days, path
            )
        )

    def _count_events(self, snapshot: Snapshot, query: ReportQuery) -> SurveyCounts:
        survey = count_survey_events(self._workspace.session, snapshot)
        return survey.select(query.site, query.class_id)

    def _export(self, write_files: Callable[[SurveyCounts, Snapshot], list[Path]]) -> None:
        workspace, query = self._workspace, self.query

        def start_export(snapshot: Snapshot) -> None:
            workspace.io_worker.submit(
                as_job(
                    lambda: write_files(self._count_events(snapshot, query), snapshot), "Exporting"
                ),
                lambda paths: workspace.show_message(f"Wrote {paths[0]} and {paths[1].name}."),
            )

        workspace.call_when_saved(start_export)
