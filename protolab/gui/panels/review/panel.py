"""The Review workspace's layout, keys and status line."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from protolab.gui.actions.registry import ActionSpec, Handler
from protolab.gui.panels.review.filter_bar import FilterBar
from protolab.gui.panels.review.grid import ReviewGrid
from protolab.gui.panels.review.validation import ValidationPanel
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import ElidedLabel, EmptyState, create_button
from protolab.gui.widgets.layout import create_column, create_row
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL

_SECTION = "Review"


class ReviewPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._review = context, context.reviewing
        review = self._review
        self.grid, self.validation = ReviewGrid(context), ValidationPanel(review.validation)
        self.filters = FilterBar(context, self.setFocus)
        self.scan_button = create_button("Scan", context.scanning.start_scan, role="primary")
        self.empty_state = EmptyState("", "", self.scan_button)
        self.empty_state.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.grid)
        self._pages.addWidget(self.empty_state)
        self.accept_button = create_button(
            "Accept",
            review.accept,
            "check",
            tooltip="Enter. To correct it, press a class's number.",
        )
        self.reject_button = create_button(
            "Reject", partial(review.answer, None), "close", tooltip="0"
        )
        self.status = ElidedLabel("muted")
        previous_page, next_page = (partial(review.turn_page, each) for each in (False, True))
        self.previous_button = create_button("‹", previous_page, tooltip="Previous page (PgUp)")
        self.next_button = create_button("›", next_page, tooltip="Next page (PgDown)")
        self.previous_button.setAccessibleName("Previous page")
        self.next_button.setAccessibleName("Next page")
        self.bulk_button = create_button(
            "Accept all",
            review.accept_all,
            tooltip="Label everything that matches the filters, unheard. None becomes an example.",
        )
        footer = create_row(
            create_row(self.accept_button, self.reject_button, spacing=SPACE_SMALL),
            self.status,
            self.filters.search,
            create_row(self.previous_button, self.next_button, spacing=SPACE_SMALL),
            self.bulk_button,
            stretch=self.status,
        )
        parts = self.filters, self._pages, footer, self.validation
        self.setLayout(create_column(*parts, margin=SPACE_MEDIUM, stretch=self._pages))
        self.setFocusProxy(self.grid)
        self._bind_actions()
        context.subscribe(review.updated, self.refresh)
        context.subscribe(review.show_requested, self.setFocus)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._review.show_grid()
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._review.hide_grid()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        review = self._review
        is_validating = review.source == "sample"
        self.filters.refresh()
        self.grid.refresh()
        if review.items or not review.is_loading:
            self._show_grid_or_empty_state()
        self.validation.setVisible(is_validating and bool(review.validation.sample))
        if is_validating:
            self.validation.refresh()
        for button in (self.accept_button, self.reject_button):
            button.setEnabled(bool(review.selected_indexes))
            button.setVisible(bool(review.items) or review.is_loading)
        self.previous_button.setEnabled(review.offset > 0)
        self.next_button.setEnabled(review.has_next_page)
        for button in (self.previous_button, self.next_button):
            button.setVisible(review.offset > 0 or review.has_next_page)
        self.bulk_button.setVisible(review.source in ("detections", "clips"))
        self.bulk_button.setEnabled(review.bulk_count > 0)
        self.bulk_button.setText(f"Accept {review.bulk_count:,} unheard")
        self.status.setText(self._format_status())

    def _bind_actions(self) -> None:
        actions, review = self._context.actions, self._review
        handlers: dict[str, Handler] = {
            "selection.label": review.answer,
            "selection.accept": review.accept,
            "selection.use_as_example": review.accept,
        }
        actions.take_over(handlers, self, lambda: review.selected_indexes)
        actions.take_over(
            {
                "selection.delete": partial(review.answer, None),
                "selection.trim": actions.create_callback("view.recordings"),
            },
            self,
            lambda: review.selection.detection,
        )
        for name, key, is_forward in (("previous", "PgUp", False), ("next", "PgDown", True)):
            spec = ActionSpec(f"review.{name}_page", f"{name.title()} page", (key,), _SECTION)
            actions.register(spec, partial(review.turn_page, is_forward), self)
        actions.document_keys(
            _SECTION,
            {
                "Arrows": "Move to a sound and play it",
                "Shift+arrows, Ctrl+A": "Select several, to answer them together",
                "0": "Reject",
                "T": "Show a detection in its recording",
            },
        )

    def _format_status(self) -> str:
        review = self._review
        if not review.items:
            return ""
        if review.source == "sample":
            return "Enter if it is right, 0 if it is not. Space plays it again."
        text = f"{review.total_count:,}"
        if review.offset or review.has_next_page:
            text = f"{review.offset + 1:,} to {review.offset + review.page_count:,} of {text}"
        return f"{text} {'sounds' if review.source in ('selection', 'search') else 'to review'}"

    def _show_grid_or_empty_state(self) -> None:
        page = self.grid if self._review.items else self.empty_state
        if page is not self._pages.currentWidget():
            had_focus = self._pages.isAncestorOf(self.window().focusWidget() or self)
            self._pages.setCurrentWidget(page)
            self.setFocusProxy(page)
            if had_focus:  # Otherwise the search field would get it, and with it the keys.
                page.setFocus()
        if not self._review.items:
            scanning, snapshot = self._context.scanning, self._context.workspace.snapshot
            needs_scan = (
                self._review.source != "search"
                and bool(scanning.thresholds and not scanning.is_scanning)
                and len(scanning.status.coverage) < len(snapshot.timeline_recordings)
            )
            self.scan_button.setVisible(needs_scan)
            self.empty_state.set_text(*self._describe_empty_state(needs_scan))

    def _describe_empty_state(self, needs_scan: bool) -> tuple[str, str]:
        review, scanning = self._review, self._context.scanning
        if review.source in ("selection", "search"):
            return "No sounds", "Search again, or select clips on the map."
        if scanning.is_scanning or (review.source == "sample" and scanning.is_rescoring):
            when = "once the scan is complete" if review.source == "sample" else "as they are found"
            return "Scanning", f"Detections appear here {when}."
        if needs_scan:
            return "Nothing to review yet", "Scan the recordings to find your classes in them."
        if review.source == "sample" and (sample := review.validation.sample):
            if sample.detection_count:
                return "Every detection is answered", "The precision below is exact."
            return "Nothing to validate", "The scan found nothing of this class but its examples."
        if review.source == "sample":
            return "Nothing to validate", "Add recordings, mark some examples, and scan them."
        if review.source == "detections" and scanning.status.coverage:
            return "Nothing to review", "For more, choose a lower score, or another class or site."
        return "Nothing to review", "Add clips to label, or scan some recordings."
