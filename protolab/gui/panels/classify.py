"""The Classify workspace: the plots, the clips to label, and the Listen panel."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from protolab.gui.panels.episodes.view import EpisodesView
from protolab.gui.panels.listen.panel import ListenPanel
from protolab.gui.panels.map.view import MapView
from protolab.gui.panels.prototypes_view import PrototypesView
from protolab.gui.panels.query_table import QueryTable
from protolab.gui.panels.selection_bar import SelectionBar
from protolab.gui.widgets.containers import LazyTabs, create_splitter, populate_splitter
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.layout import create_column, create_frame
from protolab.gui.widgets.theme import SPACE_SMALL

_EMPTY_TABLE_HEIGHT, _FILLED_TABLE_HEIGHT = 104, 180
_MIN_TOTAL_HEIGHT = 600


class ClassifyView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.map, self.listen = MapView(context), ListenPanel(context)
        self.queries, self.selection = QueryTable(context), SelectionBar(context)
        self.plots = LazyTabs("Plots")
        self._has_queries: bool | None = None
        self._is_resized_by_user = self._is_listen_hidden_by_user = False
        self._rows = create_splitter(Qt.Orientation.Vertical)
        columns = create_splitter(Qt.Orientation.Horizontal)
        upper, plot_layout = create_column(), create_column(margin=SPACE_SMALL)
        self._table_frame = create_frame(create_column(self.queries, margin=SPACE_SMALL), "panel")
        self._table_frame.setMinimumHeight(_EMPTY_TABLE_HEIGHT)
        # From the outside in, since Qt restyles a whole subtree whenever it gains a parent.
        self.setLayout(create_column(columns))
        populate_splitter(columns, {self._rows: 680, self.listen: 274}, stretch_index=0)
        sizes: dict[QWidget, int] = {create_frame(upper): 500, self._table_frame: 180}
        populate_splitter(self._rows, sizes, stretch_index=0)
        upper.addWidget(create_frame(plot_layout, "panel"))
        upper.addWidget(self.selection)
        plot_layout.addWidget(self.plots)
        self.plots.add_page("map", "Map", lambda: self.map)
        self.plots.add_page("prototypes", "Prototypes", partial(PrototypesView, context))
        self.plots.add_page("episodes", "Episodes", partial(EpisodesView, context))
        self.plots.currentChanged.connect(self._update_visibility)
        self._rows.splitterMoved.connect(lambda: setattr(self, "_is_resized_by_user", True))
        context.actions.bind("view.toggle_listen_panel", self._toggle_listen_panel, self)
        context.subscribe(context.workspace.changed, self._update_heights)
        context.subscribe(context.monitoring.state_changed, self._update_visibility)
        self._update_heights()

    def list_focus_roots(self) -> list[QWidget]:
        """Return the panels in reading order."""
        return [*self.plots.list_focus_roots(), self.selection, self.queries, self.listen]

    def _toggle_listen_panel(self) -> None:
        """Hiding the panel closes the microphone."""
        should_hide = not self.listen.isHidden()
        if should_hide:
            self._context.monitoring.stop_recording()
            self._context.monitoring.set_listening(False)
        elif self.plots.current_name == "episodes":
            self.plots.show_page("map")
        self._is_listen_hidden_by_user = should_hide
        self._update_visibility()

    def _update_visibility(self) -> None:
        """Only the map has the table. Episodes also hides an idle Listen panel."""
        is_microphone_open = bool(self._context.monitoring.microphone)
        self._is_listen_hidden_by_user &= not is_microphone_open
        is_needed = is_microphone_open or self.plots.current_name != "episodes"
        self.listen.setVisible(is_needed and not self._is_listen_hidden_by_user)
        self._table_frame.setVisible(self.plots.current_name == "map")

    def _update_heights(self) -> None:
        """Give an empty table's height to the plots, until the user moves the splitter."""
        has_queries = bool(self._context.workspace.snapshot.queries)
        if not self._is_resized_by_user and has_queries != self._has_queries:
            self._has_queries = has_queries
            table_height = _FILLED_TABLE_HEIGHT if has_queries else _EMPTY_TABLE_HEIGHT
            total_height = max(_MIN_TOTAL_HEIGHT, self._rows.height())
            self._rows.setSizes([total_height - table_height, table_height])
