"""The controls that choose what the review grid lists."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QButtonGroup, QComboBox, QWidget

from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    TextField,
    create_button,
    create_combo_box,
    set_options,
)
from protolab.gui.widgets.layout import STRETCH, create_row
from protolab.gui.widgets.theme import SPACE_SMALL

_MIN_COMBO_BOX_WIDTH, _MAX_COMBO_BOX_WIDTH, _SEARCH_WIDTH = 70, 170, 170
_ORDER_OPTIONS = [("Least certain", "uncertain"), ("Most certain", "confident")]
_SCORE_RANGES: dict[str, tuple[float | None, float | None]] = {
    "From threshold": (None, None),
    **{f"{low:g} or more": (low, None) for low in (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3)},
    **{f"{low:g} to {high:g}": (low, high) for low, high in ((0.5, 0.8), (0.3, 0.5), (0, 0.3))},
    "Any score": (0, None),
}


class FilterBar(QWidget):
    """`on_changed` is called after each choice, so that the keys return to the grid."""

    def __init__(self, context: Context, on_changed: Callable[[], object]) -> None:
        super().__init__()
        self._workspace, self._review = context.workspace, context.reviewing
        self._on_changed = on_changed
        review = self._review
        self.teach_button = create_button(
            "Teach",
            partial(self._apply_choice, review.set_source, None),
            tooltip="Answers become examples or negatives, and the ranking improves.",
        )
        self.validate_button = create_button(
            "Validate",
            partial(self._apply_choice, review.set_source, "sample"),
            tooltip="Answer a random sample to measure precision. The scores stay as they are.",
        )
        modes = QButtonGroup(self)
        for button in (self.teach_button, self.validate_button):
            button.setCheckable(True)
            modes.addButton(button)
        self.source = self._create_combo_box("What to review", review.set_source)
        self.sound_class = self._create_combo_box("Class", self._set_class)
        self.site = self._create_combo_box("Site", lambda site: review.set_filter(site=site))
        self.score = self._create_combo_box("Score", self._set_score_range)
        self.order = self._create_combo_box("Order", review.set_order)
        self.search = TextField(placeholderText="Search by description", maxLength=200)
        self.search.setAccessibleName("Search the project's audio by description")
        self.search.setFixedWidth(_SEARCH_WIDTH)
        self.search.returnPressed.connect(self._search_text)
        modes_row = create_row(self.teach_button, self.validate_button, spacing=SPACE_SMALL)
        filters = self.source, self.sound_class, self.site, self.score, self.order
        self.setLayout(create_row(modes_row, create_row(*filters, spacing=SPACE_SMALL), STRETCH))

    def refresh(self) -> None:
        review, snapshot = self._review, self._workspace.snapshot
        source, criteria, validation = review.source, review.criteria, review.validation
        is_validating, is_queue = source == "sample", source in ("detections", "clips")
        (self.validate_button if is_validating else self.teach_button).setChecked(True)
        sources = [("Detections", "detections"), ("Clips to label", "clips")]
        sources += [("Selection", "selection")] if review.listed_annotation_ids else []
        sources += [(review.search_title[:40], "search")] if review.search_title else []
        set_options(self.source, sources, source)
        if is_validating:
            chosen = validation.sound_class
            options = [(item.name, item.id) for item in validation.classes]
            set_options(self.sound_class, options, chosen.id if chosen else None)
        else:
            options = [(c.name, c.id) for c in snapshot.classes.values() if not c.background]
            set_options(self.sound_class, [("All classes", None), *options], criteria.class_id)
        sites = {item.site for item in snapshot.timeline_recordings} | {criteria.site or ""}
        site_options = [(site, site) for site in sorted(sites) if site]
        set_options(self.site, [("All sites", None), *site_options], criteria.site)
        names = {bounds: name for name, bounds in _SCORE_RANGES.items()}
        current_name = names.get((criteria.min_score, criteria.max_score))
        shown_names = {} if source == "detections" else {"From threshold": "Any score"}
        score_options = [
            (shown_names.get(name, name), name)
            for name in _SCORE_RANGES
            if name not in shown_names.values() or name == current_name
        ]
        set_options(self.score, score_options, current_name)
        orders = _ORDER_OPTIONS + ([("Most novel", "novel")] if source == "clips" else [])
        set_options(self.order, orders, review.order)
        self.source.setVisible(not is_validating)
        self.sound_class.setVisible(is_queue or (is_validating and bool(validation.classes)))
        self.site.setVisible(source == "detections" and bool(site_options))
        self.score.setVisible(is_queue)
        self.order.setVisible(is_queue)
        self.search.setVisible(not is_validating)

    def _create_combo_box(self, name: str, apply: Callable[[Any], object]) -> QComboBox:
        combo_box = create_combo_box(name, (), partial(self._apply_choice, apply), min_characters=0)
        combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        combo_box.setMinimumWidth(_MIN_COMBO_BOX_WIDTH)
        combo_box.setMaximumWidth(_MAX_COMBO_BOX_WIDTH)
        return combo_box

    def _apply_choice(self, apply: Callable[[Any], object], value: object) -> None:
        apply(value)
        self._on_changed()

    def _set_class(self, class_id: int | None) -> None:
        if self._review.source == "sample" and class_id is not None:
            self._review.validation.set_class(class_id)
        else:
            self._review.set_filter(class_id=class_id)

    def _set_score_range(self, name: str) -> None:
        min_score, max_score = _SCORE_RANGES[name]
        self._review.set_filter(min_score=min_score, max_score=max_score)

    def _search_text(self) -> None:
        if text := self.search.text().strip():
            self._review.search.find_text(text)
