"""The base dialog, with a button row, a status line and one background job."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QProgressBar, QPushButton, QWidget

from protolab.common.jobs import Job, Progress
from protolab.common.worker import Priority, Task, Worker
from protolab.gui.widgets.controls import create_button, create_label, set_style_property
from protolab.gui.widgets.layout import STRETCH, LayoutItem, create_column, create_row
from protolab.gui.widgets.theme import SPACE_LARGE
from protolab.viewmodels.messages import EXPECTED_ERRORS, format_error


class Dialog(QDialog):
    """Closing it cancels its job."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.status, self._progress_bar = (
            create_label(role="muted", wrap=True),
            QProgressBar(textVisible=False),
        )
        self._progress_bar.hide()
        self.status.hide()
        self.task: Task | None = None

    @property
    def is_busy(self) -> bool:
        return self.task is not None and self.task.is_running

    def set_content(
        self,
        *items: LayoutItem,
        buttons: list[QPushButton | None],
        stretch: LayoutItem = None,
        width: int = 480,
    ) -> None:
        """The last button is the default."""
        footer = create_row(*([] if STRETCH in buttons else [STRETCH]), *buttons)
        self.setLayout(
            create_column(
                *items,
                self._progress_bar,
                self.status,
                footer,
                spacing=SPACE_LARGE,
                margin=SPACE_LARGE + 4,
                stretch=stretch,
            )
        )
        self.setMinimumWidth(width)
        if default_button := buttons[-1]:
            default_button.setDefault(True)

    def show_status(self, text: str, is_error: bool = False) -> None:
        set_style_property(self.status, "role", "problem" if is_error else "muted")
        self.status.setText(text)
        self.status.setVisible(bool(text))

    def run_job[T](
        self,
        worker: Worker,
        job: Job[T],
        on_done: Callable[[T], object],
        priority: Priority = Priority.BULK,
    ) -> None:
        def handle_result(result: T) -> None:
            self._finish_job("")
            with self.report_errors():
                on_done(result)

        self.cancel_job()
        self.task = worker.submit(
            job,
            handle_result,
            priority,
            on_error=self._handle_error,
            on_progress=self.show_progress,
        )
        self.show_progress(Progress("Starting"))
        self.refresh()

    def cancel_job(self) -> None:
        if self.task and self.is_busy:
            self.task.cancel()
            self._finish_job("Stopped.")

    def show_progress(self, progress: Progress) -> None:
        self._progress_bar.show()
        self._progress_bar.setRange(0, int(progress.total))
        self._progress_bar.setValue(int(progress.done))
        if progress.stage:
            self.show_status(f"{progress.stage}…")

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Show an expected error of the block in the status line."""
        try:
            yield
        except EXPECTED_ERRORS as error:
            self.show_error(error)

    def refresh(self) -> None:
        """Update the controls. Called when a job starts or ends."""

    def done(self, result: int) -> None:
        self.cancel_job()
        super().done(result)

    def show_error(self, error: Exception) -> None:
        self.show_status(format_error(error), is_error=True)

    def _finish_job(self, text: str) -> None:
        self._progress_bar.hide()
        self.show_status(text)
        self.refresh()

    def _handle_error(self, error: Exception) -> None:
        self._finish_job("")
        if not isinstance(error, EXPECTED_ERRORS):
            raise error
        self.show_error(error)


class QuestionDialog(Dialog):
    """A button for each answer, the last being the default, and one to cancel."""

    def __init__(
        self, parent: QWidget, title: str, text: str, answers: Mapping[str, Callable[[], object]]
    ) -> None:
        super().__init__(parent, title)
        self.answers = {
            name: create_button(name, partial(self._run_answer, callback))
            for name, callback in answers.items()
        }
        *_, default_button = self.answers.values()
        default_button.setProperty("role", "primary")
        cancel_button = create_button("Cancel", self.reject)
        self.set_content(
            create_label(text, wrap=True), buttons=[cancel_button, STRETCH, *self.answers.values()]
        )
        default_button.setFocus()

    def _run_answer(self, callback: Callable[[], object]) -> None:
        self.accept()
        callback()
