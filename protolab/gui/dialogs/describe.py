"""“Describe this class”: by text or by an image."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QImageReader, QPixmap
from PySide6.QtWidgets import QLineEdit, QWidget

from protolab.domain.records import SoundClass
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.drops import IMAGE_SUFFIXES
from protolab.gui.widgets.file_choosers import choose_files
from protolab.gui.widgets.layout import STRETCH, create_row
from protolab.viewmodels import class_metadata

_PREVIEW_SIZE = 72
_DESCRIPTION = (
    "A described class works before it has any examples, and moves to them as they arrive. It is "
    "less accurate than five examples."
)


class DescribeDialog(Dialog):
    def __init__(
        self, parent: QWidget, context: Context, sound_class: SoundClass, image_path: Path | None
    ) -> None:
        super().__init__(parent, f"Describe “{sound_class.name}”")
        self._context, self._workspace, self._sound_class = context, context.workspace, sound_class
        self._image_path = image_path or class_metadata.get_image_path(self._workspace, sound_class)
        self.text = QLineEdit(
            sound_class.description, placeholderText="a dog barking far away", maxLength=1000
        )
        self.text.setAccessibleName("Description")
        self._preview = create_label()
        self._remove_button = create_button("Remove", lambda: self._set_image(None))
        self.save_button = create_button("Describe", self._build_description, role="primary")
        choose_button = create_button("Choose a picture…", self._choose_image)
        self.set_content(
            create_label(_DESCRIPTION, "muted", wrap=True),
            create_label("In words", "heading"),
            self.text,
            create_label("Or with a picture of what makes the sound", "heading"),
            create_row(self._preview, choose_button, self._remove_button, STRETCH),
            buttons=[
                create_button("Attributes…", self._open_attributes),
                STRETCH,
                create_button("Cancel", self.reject),
                self.save_button,
            ],
        )
        self._set_image(self._image_path)

    def refresh(self) -> None:
        self.save_button.setEnabled(not self.is_busy)

    def _open_attributes(self) -> None:
        self.reject()
        self._context.actions.trigger("model.attributes")

    def _choose_image(self) -> None:
        if paths := choose_files(self, "Choose a picture", "Pictures", IMAGE_SUFFIXES):
            self._set_image(paths[0])

    def _set_image(self, path: Path | None) -> None:
        self._image_path = path
        for widget in (self._preview, self._remove_button):
            widget.setVisible(path is not None)
        if path:
            reader = QImageReader(str(path))
            reader.setAutoTransform(True)
            mode = Qt.AspectRatioMode.KeepAspectRatio
            reader.setScaledSize(reader.size().scaled(_PREVIEW_SIZE, _PREVIEW_SIZE, mode))
            self._preview.setPixmap(QPixmap.fromImage(reader.read()))
        job = class_metadata.measure_download_megabytes(has_image=path is not None)
        self.run_job(self._workspace.view_worker, job, self._show_download_size)

    def _show_download_size(self, megabytes: int) -> None:
        if megabytes:
            self.show_status(
                f"The first use downloads {megabytes} MB of models. Nothing of yours is sent."
            )

    def _build_description(self) -> None:
        job = class_metadata.build_description(self._workspace, self.text.text(), self._image_path)
        self.run_job(self._workspace.io_worker, job, self._save_description)

    def _save_description(self, fields: dict[str, Any]) -> None:
        workspace, search = self._workspace, self._context.reviewing.search
        with workspace.edit("Describe") as transaction:
            if sound_class := transaction.classes.get(self._sound_class.id):
                transaction.update(sound_class, **fields)
        if fields["weighted_phrases"] and workspace.snapshot.recordings:
            text = fields["weighted_phrases"][0][0]
            workspace.show_message(
                f"“{self._sound_class.name}” is described as “{text}”.",
                ("Search the project for it", lambda: search.find_text(text)),
            )
        self.accept()
