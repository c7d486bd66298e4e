"""The selected clip: its spectrogram, the reason for its label, and its actions."""

from functools import partial

from PySide6.QtWidgets import QFrame

from protolab.common.report import format_count
from protolab.domain.records import Annotation
from protolab.gui.widgets import theme
from protolab.gui.widgets.clip_spectrogram import ClipSpectrogram
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_lazy_menu,
    create_menu_button,
    create_tool_button,
)
from protolab.gui.widgets.layout import create_column, create_row
from protolab.gui.widgets.selection_menus import populate_label_menu, populate_selection_menu
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.explanation import ExplanationViewModel
from protolab.viewmodels.formatting import format_short_span_name


class SelectionBar(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._workspace = workspace = context.workspace
        self._explanations = context.get_view_model(ExplanationViewModel, workspace)
        self._is_playing = False
        self.setProperty("role", "panel")
        self._spectrogram = ClipSpectrogram(context, workspace.get_selected_span)
        self.setFixedHeight(self._spectrogram.height() + 2 * SPACE_MEDIUM)
        self.title, self.reason = ElidedLabel("heading"), ElidedLabel("muted")
        create_callback = context.actions.create_callback
        self._play = create_tool_button("play", "Play (Space)", workspace.toggle_playback)
        self._accept = create_tool_button(
            "check", "Accept this label (Enter)", create_callback("selection.accept")
        )
        self._explain = create_button(
            "Why?", create_callback("selection.explain"), tooltip="Compare it with each class (W)"
        )
        self._label = create_button("Label", tooltip="Or press the class's number")
        self._label.setMenu(create_lazy_menu(self, partial(populate_label_menu, context)))
        menu = create_lazy_menu(self, partial(populate_selection_menu, context))
        self._more = create_menu_button("more", "More", menu)
        buttons = (self._play, self._accept, self._explain, self._label, self._more)
        # The reason runs under the buttons, since it needs the width.
        heading = create_row(self.title, *buttons, spacing=SPACE_SMALL, stretch=self.title)
        for button in (self._explain, self._label):
            button.setProperty("role", "flat")
            button.setStyleSheet("padding: 3px 8px")
        text = create_column(heading, self.reason, spacing=0)
        self.setLayout(create_row(self._spectrogram, text, margin=SPACE_MEDIUM - 2, stretch=text))
        for signal in (workspace.selection_changed, workspace.changed, self._explanations.changed):
            context.subscribe(signal, self._refresh)
        context.subscribe(context.ticked, self._update_play_icon)
        self._refresh()

    def _refresh(self) -> None:
        workspace, explanation = self._workspace, self._explanations.explanation
        span, annotations = workspace.get_selected_span(), workspace.get_selected_annotations()
        for widget in (self._spectrogram, self._play, self._label, self._more):
            widget.setVisible(span is not None)
        self._accept.setVisible(any(each.class_id is None for each in annotations))
        self._spectrogram.update()
        if span is None:
            title, reason = (
                "No clip is selected",
                "Choose one to hear it and see why it has its label.",
            )
        elif len(annotations) > 1:
            title, reason = self._describe_group(annotations)
        else:
            name = format_short_span_name(workspace.snapshot, span)
            title = f"{name} · {span.end - span.start:.2f} s"
            reason = self._describe_label(annotations[0] if annotations else None)
        self.title.setText(title)
        if not self._explanations.is_pending:  # Until then the last text stays, to avoid flicker.
            self.reason.setText(explanation.format_summary() if explanation else reason)
            self._explain.setVisible(explanation is not None)

    def _describe_group(self, annotations: list[Annotation]) -> tuple[str, str]:
        snapshot, first = self._workspace.snapshot, annotations[0]
        if first.class_id is not None and annotations == snapshot.examples[first.class_id]:
            examples = format_count(len(annotations), "example")
            title = f"The {examples} of “{snapshot.get_label(first)}”"
            return title, "Their mean is the class's prototype."
        return format_count(len(annotations), "clip"), "Press a class's number to label them all."

    def _describe_label(self, annotation: Annotation | None) -> str:
        analysis = self._workspace.analysis
        if annotation and analysis and (cause := analysis.failures.get(annotation.id)):
            return f"Not used: {cause}."
        label = self._workspace.snapshot.get_label(annotation) if annotation else ""
        return label or "Press a class's number to label it."

    def _update_play_icon(self) -> None:
        if self._is_playing != self._workspace.player.is_playing:
            self._is_playing = not self._is_playing
            self._play.setIcon(theme.get_icon("stop" if self._is_playing else "play"))
