"""The Map tab."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget

from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.domain.selection import Span
from protolab.gui.panels.map.canvas import MapCanvas
from protolab.gui.panels.map.live_trail import LiveTrail
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    EmptyState,
    add_menu_item,
    create_button,
    create_caption,
    create_combo_box,
    create_lazy_menu,
    create_tool_button,
    set_options,
)
from protolab.gui.widgets.file_choosers import choose_save_path
from protolab.gui.widgets.layout import create_column, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels import labelling
from protolab.viewmodels.explanation import ExplanationViewModel
from protolab.viewmodels.files import check_output_path
from protolab.viewmodels.formatting import format_short_span_name
from protolab.viewmodels.map import MAX_FOCUSED_CLASSES, MapViewModel
from protolab.viewmodels.map_scene import list_links

_LAYOUTS = [("Distances", False), ("Neighbours", True)]
_LEGEND, _PROTOTYPE_LEGEND = "● example   ○ to label", "   ⊕ prototype"


class MapView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._workspace = context, context.workspace
        self.view_model = context.get_view_model(MapViewModel, context.workspace)
        self._explanations = context.get_view_model(ExplanationViewModel, context.workspace)
        self._is_stale = True
        self._suggested_ids: tuple[int, ...] = ()
        self.canvas = MapCanvas(context, "Map of the sounds")
        self.layout_choice = create_combo_box("Layout", _LAYOUTS, self._set_layout, 8)
        set_options(self.layout_choice, _LAYOUTS, self.view_model.uses_neighbour_layout)
        self.focus_button = create_button("Focus", tooltip="Show three classes exactly")
        self.focus_button.setMenu(create_lazy_menu(self, self._populate_focus_menu))
        self.suggest_button = create_button(
            "Suggested classes", tooltip="Groups of similar clips that have no label"
        )
        self.suggest_button.setMenu(create_lazy_menu(self, self._populate_cluster_menu))
        lasso = create_tool_button("lasso", "Select with a lasso (or hold Shift and drag)")
        lasso.setCheckable(True)
        lasso.toggled.connect(partial(setattr, self.canvas, "is_lasso_mode"))
        self._legend, self.caption = create_caption(hide_if_elided=True), create_caption()
        self._legend.setAlignment(Qt.AlignmentFlag.AlignCenter)
        toolbar = create_row(
            self.layout_choice,
            self.focus_button,
            self.suggest_button,
            self._legend,
            lasso,
            create_tool_button("fit", "Show everything", self.canvas.fit_range),
            create_tool_button("save", "Save as PNG or SVG…", self._export_image),
            spacing=SPACE_SMALL,
            stretch=self._legend,
        )
        layout = create_column(
            toolbar,
            self.canvas,
            self.caption,
            spacing=SPACE_SMALL,
            margin=SPACE_MEDIUM,
            stretch=self.canvas,
        )
        self._empty_state, self._page = EmptyState("", ""), create_frame(layout)
        self.addWidget(self._empty_state)
        self.addWidget(self._page)
        self._live_trail = LiveTrail(context, self.canvas, self.view_model)
        context.actions.bind("export.map", self._export_image, self)
        context.actions.bind(
            "selection.label", self._add_cluster_as_examples, self, self._is_cluster_selected, 2
        )
        context.actions.document_keys("The map", {"Shift+drag": "Select with a lasso"})
        context.subscribe(self._workspace.analysed, self._update_scene)
        context.subscribe(self.view_model.changed, self._show_scene)
        context.subscribe(self._explanations.changed, self._show_links)

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_stale:
            self._update_scene()

    def _update_scene(self) -> None:
        self._is_stale = not self.isVisible()
        if not self._is_stale:
            self.view_model.update_scene()

    def _show_scene(self) -> None:
        workspace, analysis, scene = (
            self._workspace,
            self._workspace.analysis,
            self.view_model.scene,
        )
        if analysis is None or not (len(analysis.projection.ids) or analysis.classifier.model):
            self._show_empty_state()
            return
        self.setCurrentWidget(self._page)
        uses_neighbours = self.view_model.uses_neighbour_layout
        has_many_classes = len(analysis.classifier.classes) > MAX_FOCUSED_CLASSES
        focus_count = len(workspace.focused_class_ids)
        self.focus_button.setVisible((has_many_classes or focus_count > 0) and not uses_neighbours)
        self.focus_button.setText(f"Focus: {focus_count}" if focus_count else "Focus")
        self.suggest_button.setVisible(uses_neighbours)
        has_prototypes = len(scene.prototypes) and scene.method != "matching"
        self._legend.setText(_LEGEND + (_PROTOTYPE_LEGEND if has_prototypes else ""))
        self.caption.setText(self.view_model.caption)
        self.canvas.show_scene(scene)
        self._show_links()

    def _show_empty_state(self) -> None:
        workspace = self._workspace
        if workspace.model_error:
            self._empty_state.set_text("The model is not available", workspace.model_error)
        elif workspace.analysis is None and workspace.snapshot.annotations:
            self._empty_state.set_text("Loading the model…", "The map appears in a moment.")
        else:
            self._empty_state.set_text(
                "Your sounds will appear here",
                "Name two classes and record each one. Similar sounds land close together, and "
                "the middle of each class is its prototype.",
            )
        self.setCurrentWidget(self._empty_state)

    def _show_links(self) -> None:
        explanation = self._explanations.explanation
        self.canvas.show_links(
            list_links(self.canvas.target_scene, explanation) if explanation else ()
        )

    def _set_layout(self, uses_neighbours: object) -> None:
        self.view_model.uses_neighbour_layout = bool(uses_neighbours)
        self.canvas.fit_range()
        self._update_scene()

    def _export_image(self) -> None:
        self._context.actions.trigger("view.map")
        suffixes = {"PNG picture": ".png", "SVG drawing": ".svg"}
        if target := choose_save_path(
            self, "Save the map", self._workspace.document.name, suffixes
        ):
            check_output_path(target[0], self._workspace.snapshot)
            self.canvas.save_image(target[0])
            self._workspace.show_message(f"Wrote {target[0]}.")

    def _populate_cluster_menu(self, menu: QMenu) -> None:
        snapshot = self._workspace.snapshot
        for ids in self.view_model.clusters:
            if annotation := snapshot.annotations.get(ids[0]):
                name = format_short_span_name(snapshot, Span.from_annotation(annotation))
                text = f"{format_count(len(ids), 'clip')} like {name}"
                add_menu_item(menu, text, partial(self._select_cluster, ids))
        if menu.isEmpty():
            menu.addAction("The unlabelled clips form no clear group").setEnabled(False)

    def _select_cluster(self, ids: list[int]) -> None:
        workspace = self._workspace
        workspace.select(ids)
        self._suggested_ids = workspace.selection.annotation_ids
        workspace.play_selection()
        workspace.show_message(
            f"Selected {format_count(len(ids), 'clip')}. Press a class's number to teach it.",
            (
                "Make a new class",
                self._context.actions.create_callback("selection.label_as_new_class"),
            ),
        )

    def _is_cluster_selected(self) -> bool:
        selected_ids = self._workspace.selection.annotation_ids
        return self.isVisible() and bool(selected_ids) and selected_ids == self._suggested_ids

    def _add_cluster_as_examples(self, sound_class: SoundClass | None) -> None:
        labelling.label_selection(self._workspace, sound_class, True)

    def _populate_focus_menu(self, menu: QMenu) -> None:
        workspace, focused_ids = self._workspace, self._workspace.focused_class_ids
        add_menu_item(
            menu, "All classes", partial(workspace.set_focus, ()), checked=not focused_ids
        )
        menu.addSeparator()
        for sound_class in self.view_model.scene.classes:
            toggle_focus = partial(self.view_model.toggle_focus, sound_class.id)
            add_menu_item(
                menu, sound_class.name, toggle_focus, checked=sound_class.id in focused_ids
            )
