"""The composition root of an open project: its view models, and the widget of each workspace."""

from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QWidget

from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.panels.classify import ClassifyView
from protolab.gui.widgets.containers import LazyTabs
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.thumbnails import ThumbnailCache
from protolab.viewmodels.exporting import ExportViewModel
from protolab.viewmodels.importing import ImportViewModel
from protolab.viewmodels.monitoring import MonitoringViewModel
from protolab.viewmodels.projects import LaunchOptions
from protolab.viewmodels.review import ReviewViewModel
from protolab.viewmodels.scanning import ScanViewModel
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.gui.editor.tab import RecordingsTab


def create_context(
    workspace: Workspace, actions: ActionRegistry, options: LaunchOptions
) -> Context:
    monitoring = MonitoringViewModel(workspace, options.microphone, options.channel)
    scanning = ScanViewModel(workspace)
    return Context(
        workspace=workspace,
        actions=actions,
        importing=ImportViewModel(workspace),
        exporting=ExportViewModel(workspace, monitoring),
        monitoring=monitoring,
        scanning=scanning,
        reviewing=ReviewViewModel(workspace, scanning),
        thumbnails=ThumbnailCache(workspace),
    )


def add_workspaces(tabs: LazyTabs, context: Context) -> None:
    """Add the tabs. Each but the first is imported and built when it is first shown."""
    tabs.add_page("classify", "Classify", partial(ClassifyView, context))
    _add_recordings_workspace(tabs, context)
    _add_review_workspace(tabs, context)
    _add_report_workspace(tabs, context)


def _add_recordings_workspace(tabs: LazyTabs, context: Context) -> None:
    def create_page() -> QWidget:
        from protolab.gui.editor.tab import RecordingsTab

        return RecordingsTab(context)

    def show_recording(recording_id: int) -> None:
        cast("RecordingsTab", tabs.show_page("recordings")).open_recording(recording_id)

    tabs.add_page("recordings", "Recordings", create_page, has_frame=True)
    context.subscribe(context.importing.recording_linked, show_recording)


def _add_review_workspace(tabs: LazyTabs, context: Context) -> None:
    def create_page() -> QWidget:
        from protolab.gui.panels.review.panel import ReviewPanel

        return ReviewPanel(context)

    review = context.reviewing
    tabs.add_page("review", review.title, create_page, has_frame=True)
    context.subscribe(review.updated, lambda: tabs.set_title("review", review.title))
    context.subscribe(review.show_requested, context.actions.create_callback("view.review"))


def _add_report_workspace(tabs: LazyTabs, context: Context) -> None:
    def create_page() -> QWidget:
        from protolab.gui.panels.report.view import ReportView

        return ReportView(context)

    tabs.add_page("report", "Report", create_page, has_frame=True)
