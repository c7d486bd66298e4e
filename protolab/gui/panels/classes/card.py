"""One class: its name, colour, examples and Record button."""

from functools import partial
from typing import Any

from PySide6.QtCore import QMimeData, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QFrame, QMenu

from protolab.common.report import format_count
from protolab.domain.classes import PALETTE
from protolab.domain.records import MAX_NAME_LENGTH, Annotation, SoundClass
from protolab.gui.panels.classes.strip import ExampleStrip
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    NameField,
    add_menu_item,
    create_button,
    create_label,
    create_lazy_menu,
    create_menu_button,
    set_style_property,
)
from protolab.gui.widgets.drops import (
    IMAGE_SUFFIXES,
    SELECTION_MIME_TYPE,
    DropProposal,
    DropTarget,
    format_paths,
    get_dropped_paths,
)
from protolab.gui.widgets.layout import create_column, create_row
from protolab.gui.widgets.meters import LevelMeter
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels import labelling
from protolab.viewmodels.files import is_label_file

_MAX_SHORT_NAME_WIDTH = 100  # Pixels. Beside a longer name, Record shows only its icon.


class ClassCard(QFrame):
    def __init__(self, context: Context, sound_class: SoundClass) -> None:
        super().__init__()
        self.sound_class = sound_class
        self._context, self._workspace = context, context.workspace
        self._displayed_state: tuple[object, ...] = ()
        self.setProperty("role", "panel")
        self._colour_button = create_menu_button(
            "record", "Colour", create_lazy_menu(self, self._populate_colour_menu)
        )
        self._colour_button.setIconSize(QSize(22, 22))
        self._colour_button.setStyleSheet("padding: 0")
        self.name = NameField(maxLength=MAX_NAME_LENGTH)
        self.name.setProperty("role", "name")
        self.name.setAccessibleName("Class name")
        self.name.setAcceptDrops(False)
        self.name.editingFinished.connect(self._rename_class)
        self.name.returnPressed.connect(self._focus_after_name)
        self.record = create_button("Record", self._toggle_recording)
        menu_button = create_menu_button(
            "more", "More", create_lazy_menu(self, self._populate_menu)
        )
        self.strip = ExampleStrip(context)
        self._note, self._meter = create_label(role="muted", wrap=True), LevelMeter()
        self._note.setFont(theme.scale_font(self.font(), 0.92))
        header = create_row(
            self._colour_button,
            self.name,
            self.record,
            menu_button,
            spacing=SPACE_SMALL // 2,
            stretch=self.name,
        )
        self.setLayout(
            create_column(
                header,
                self.strip,
                self._meter,
                self._note,
                spacing=SPACE_MEDIUM - 2,
                margin=SPACE_MEDIUM,
            )
        )
        DropTarget(self, self._propose_drop)

    @property
    def is_recording(self) -> bool:
        take = self._context.monitoring.take
        return take is not None and take.sound_class.id == self.sound_class.id

    def refresh(
        self, sound_class: SoundClass, examples: list[Annotation], number_key: int | None
    ) -> None:
        is_renamed = sound_class.name != self.sound_class.name
        if is_renamed or (not self.name.hasFocus() and self.name.text() != sound_class.name):
            self.name.setText(sound_class.name)
            self.name.setCursorPosition(0)
        self.sound_class = sound_class
        has_recordings = bool(self._workspace.snapshot.timeline_recordings)
        if (
            state := (sound_class, examples, number_key, has_recordings, self.is_recording)
        ) == self._displayed_state:
            return
        self._displayed_state = state
        self._colour_button.setIcon(theme.get_dot_icon(sound_class.colour))
        self.name.setToolTip(format_tooltip(sound_class.name))
        self.strip.setAccessibleName(f"Examples of {sound_class.name}")
        self.strip.set_examples(examples)
        self.strip.setVisible(bool(examples))
        self._meter.setVisible(self.is_recording)
        verb = "Stop" if self.is_recording else "Record"
        is_name_long = (
            examples
            and self.name.fontMetrics().horizontalAdvance(sound_class.name) > _MAX_SHORT_NAME_WIDTH
        )
        self.record.setText("" if is_name_long and not self.is_recording else verb)
        self.record.setAccessibleName(f"{verb} {sound_class.name}")
        self.record.setToolTip(format_tooltip(self.record.accessibleName()))
        icon_colour = theme.colours.on_accent if self.is_recording else theme.colours.danger
        self.record.setIcon(theme.get_icon(verb.lower(), icon_colour))
        set_style_property(self.record, "role", "danger" if self.is_recording else "")
        set_style_property(self, "recording", self.is_recording)
        set_style_property(self._note, "role", "muted")
        self._note.setText(self._format_summary(len(examples), number_key, has_recordings))

    def update_recording_status(self) -> None:
        monitoring = self._context.monitoring
        if monitoring.take:
            self._meter.update_level(monitoring.microphone)
            problem = monitoring.status_message
            if not problem and self._meter.is_clipping:
                problem = "Too loud. Move back a little."
            set_style_property(self._note, "role", "problem" if problem else "muted")
            self._note.setText(problem or monitoring.take.format_progress())

    def _format_summary(
        self, example_count: int, number_key: int | None, has_recordings: bool
    ) -> str:
        sound_class = self.sound_class
        parts = [format_count(example_count, "example")] if example_count else []
        if sound_class.weighted_phrases:
            description = sound_class.description or sound_class.weighted_phrases[0][0]
            parts.append(f"Described as “{description[:60]}”")
        elif sound_class.attributes and not example_count:
            parts.append("Described by its attributes")
        if not parts:
            if sound_class.background:
                return "Record the room, or drop sounds to ignore. They count as “none of these”."
            if has_recordings and number_key:
                return f"In Recordings, drag over its sound and press {number_key}."
            return "Press Record and make the sound five times, or drop sound files here."
        if sound_class.background:
            parts.append("counts as “none of these”")
        if number_key:
            parts.append(f"key {number_key}")
        return " · ".join(parts)

    def _rename_class(self) -> None:
        if self.sound_class.id in self._workspace.snapshot.classes:
            with self._workspace.report_errors(), self._workspace.edit("Rename") as transaction:
                transaction.rename_class(
                    self.sound_class, self.name.text().strip() or self.sound_class.name
                )
        self.name.setText(self.sound_class.name)
        self.name.setCursorPosition(0)

    def _focus_after_name(self) -> None:
        """Focus Record if the class has no examples, so that Space starts recording."""
        (self.strip if self.strip.isVisible() else self.record).setFocus()

    def _toggle_recording(self) -> None:
        self.name.clearFocus()
        if self.is_recording:
            self._context.monitoring.stop_recording()
        else:
            self._context.monitoring.start_recording(self.sound_class)

    def _update_class(self, title: str, **values: Any) -> None:
        with self._workspace.edit(title) as transaction:
            transaction.update(self.sound_class, **values)

    def _populate_colour_menu(self, menu: QMenu) -> None:
        for name, colour in PALETTE.items():
            add_menu_item(
                menu,
                name,
                partial(self._update_class, "Recolour", colour=colour),
                theme.get_dot_icon(colour),
            )
        add_menu_item(menu, "Other…", self._pick_colour)

    def _pick_colour(self) -> None:
        if (colour := QColorDialog.getColor(QColor(self.sound_class.colour), self)).isValid():
            self._update_class("Recolour", colour=colour.name())

    def _populate_menu(self, menu: QMenu) -> None:
        sound_class, actions = self.sound_class, self._context.actions
        add_menu_item(
            menu,
            "Add sound files…",
            actions.create_callback("import.examples", sound_class),
        )
        add_menu_item(
            menu,
            "Describe this class…",
            actions.create_callback("class.describe", sound_class),
        )
        add_menu_item(
            menu,
            "Counts as “none of these”",
            partial(self._update_class, "Background", background=not sound_class.background),
            checked=sound_class.background,
        )
        merge_menu = menu.addMenu("Merge into")
        for other in self._workspace.snapshot.classes.values():
            if other.id != sound_class.id:
                add_menu_item(
                    merge_menu,
                    other.name,
                    partial(self._merge_class, other),
                    theme.get_dot_icon(other.colour),
                )
        merge_menu.setEnabled(not merge_menu.isEmpty())
        menu.addSeparator()
        add_menu_item(menu, "Delete class", self._delete_class)

    def _merge_class(self, other: SoundClass) -> None:
        with self._workspace.edit("Merge") as transaction:
            transaction.merge_class(self.sound_class, other)

    def _delete_class(self) -> None:
        workspace, sound_class = self._workspace, self.sound_class
        with workspace.edit("Delete class") as transaction:
            transaction.delete_class(sound_class)
        workspace.offer_undo(f"Deleted “{sound_class.name}”.")

    def _propose_drop(self, data: QMimeData) -> DropProposal | None:
        sound_class, paths = self.sound_class, get_dropped_paths(data)
        name = f"“{sound_class.name[:30]}”"
        if data.hasFormat(SELECTION_MIME_TYPE):
            return DropProposal(
                f"Make it an example of {name}",
                partial(labelling.label_selection, self._workspace, sound_class, True),
            )
        if len(paths) == 1 and paths[0].suffix.lower() in IMAGE_SUFFIXES:
            return DropProposal(
                f"Describe {name} with this picture",
                self._context.actions.create_callback("class.describe", sound_class, paths[0]),
            )
        if paths and not all(map(is_label_file, paths)):
            return DropProposal(
                f"Add {format_paths(paths)} to {name}",
                partial(self._context.importing.add_examples, paths, sound_class),
            )
        return None

    def start_naming(self) -> None:
        self.name.setFocus(Qt.FocusReason.OtherFocusReason)
        self.name.selectAll()
