"""The list of class cards."""

import os
from functools import partial

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from protolab.gui.panels.classes.card import ClassCard
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.drops import DropProposal, DropTarget, format_paths, get_dropped_paths
from protolab.gui.widgets.layout import STRETCH, create_column, create_row, create_scroll_area
from protolab.viewmodels.files import is_project
from protolab.viewmodels.formatting import list_numbered_classes

_FIRST_CARD_BATCH_SIZE = 6
_CARD_BATCH_SIZE = 3
_LAYOUT_DELAY_MS = 30


class ClassPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.cards: dict[int, ClassCard] = {}
        self._context, self._workspace = context, context.workspace
        self._flagged_ids: set[int] = set()
        self._card_layout = create_column()
        self._hint = create_label(
            "Add a class for each sound that you want to tell apart, or drop a folder of class "
            "folders here.",
            "muted",
            True,
        )
        self.add = create_button("Add class", self.add_class, "plus", "flat")
        tooltip = "Optional: sounds to ignore, such as the room or talking"
        self._add_background = create_button(
            "Add background", partial(self.add_class, True), role="flat", tooltip=tooltip
        )
        self._scroll_area = create_scroll_area(
            create_column(
                self._card_layout,
                self._hint,
                create_row(self.add, STRETCH, self._add_background, spacing=0),
                STRETCH,
            )
        )
        self.setLayout(create_column(self._scroll_area))
        self.setMinimumWidth(262)
        self._batch_timer = QTimer(self, singleShot=True)
        self._batch_timer.timeout.connect(self.refresh)
        context.actions.bind("class.add", self.add_class, self)
        DropTarget(self, self._propose_drop)
        context.subscribe(self._workspace.changed, self.refresh)
        context.subscribe(context.monitoring.state_changed, self.refresh)
        context.subscribe(self._workspace.selection_changed, self._reveal_selection)
        context.subscribe(context.thumbnails.ready, self._repaint_strips)
        context.subscribe(self._workspace.analysed, self._update_warnings)
        context.subscribe(self._workspace.analysed, self.refresh)
        context.subscribe(context.ticked, self._update_recording_card)

    def showEvent(self, event: QShowEvent) -> None:
        """Create the cards now, since Qt restyles them for each parent that this panel gains."""
        self.refresh()

    def start_naming(self, class_id: int) -> None:
        self.show()
        if card := self.cards.get(class_id):
            QTimer.singleShot(
                _LAYOUT_DELAY_MS, card, partial(self._scroll_area.ensureWidgetVisible, card)
            )
            card.start_naming()

    def list_focus_roots(self) -> list[QWidget]:
        """Return the cards and buttons from top to bottom."""
        cards = filter(None, map(self.cards.get, self._workspace.snapshot.classes))
        return [*cards, self.add, self._add_background]

    def add_class(self, background: bool = False) -> None:
        with self._workspace.edit("Add class") as transaction:
            sound_class = transaction.add_class(background=background)
        if not background:
            self.start_naming(sound_class.id)

    def refresh(self) -> None:
        snapshot = self._workspace.snapshot
        for class_id in self.cards.keys() - snapshot.classes.keys():
            card = self.cards.pop(class_id)
            self._card_layout.removeWidget(card)
            card.hide()
            card.deleteLater()
        number_keys = {
            sound_class.id: number
            for number, sound_class in enumerate(list_numbered_classes(snapshot)[:9], 1)
        }
        remaining_count = max(_CARD_BATCH_SIZE, _FIRST_CARD_BATCH_SIZE - len(self.cards))
        for index, sound_class in enumerate(snapshot.classes.values()):
            if sound_class.id not in self.cards:
                if not remaining_count:  # Creating all would block the window and delay the model.
                    if self._workspace.analysis or self._workspace.model_error:
                        self._batch_timer.start()
                    break
                remaining_count -= 1
                self.cards[sound_class.id] = ClassCard(self._context, sound_class)
                self._card_layout.insertWidget(index, self.cards[sound_class.id])
            self.cards[sound_class.id].refresh(
                sound_class, snapshot.examples[sound_class.id], number_keys.get(sound_class.id)
            )
        self._hint.setVisible(not snapshot.classes)
        self._add_background.setVisible(
            not any(sound_class.background for sound_class in snapshot.classes.values())
        )

    def _update_warnings(self) -> None:
        analysis = self._workspace.analysis
        flagged_ids = {*analysis.suspected_label_errors, *analysis.failures} if analysis else set()
        if flagged_ids != self._flagged_ids:
            self._flagged_ids = flagged_ids
            self._repaint_strips()

    def _repaint_strips(self) -> None:
        for card in self.cards.values():
            card.strip.update()

    def _reveal_selection(self) -> None:
        self._repaint_strips()
        for annotation in self._workspace.get_selected_annotations(1):
            card = None if annotation.class_id is None else self.cards.get(annotation.class_id)
            if (
                card
                and annotation.is_example
                and (point := card.strip.reveal_example(annotation.id))
            ):
                content = self._scroll_area.widget()
                assert content is not None
                position = card.strip.mapTo(content, point)
                self._scroll_area.ensureVisible(position.x(), position.y(), 0, 30)

    def _update_recording_card(self) -> None:
        take = self._context.monitoring.take
        if take and (card := self.cards.get(take.sound_class.id)):
            card.update_recording_status()
        elif take:  # Its class was deleted or undone.
            self._context.monitoring.stop_recording()

    def _propose_drop(self, data: QMimeData) -> DropProposal | None:
        paths = get_dropped_paths(data)
        if paths and all(os.path.isdir(path) and not is_project(path) for path in paths[:20]):
            return DropProposal(
                f"Make classes from {format_paths(paths)}",
                partial(self._context.importing.add_classes, paths),
            )
        return None
