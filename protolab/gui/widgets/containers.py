"""Splitters, and tabs whose pages are built on first use."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractScrollArea, QSplitter, QTabWidget, QWidget

from protolab.gui.widgets.controls import accepts_tab_focus
from protolab.gui.widgets.layout import create_column, create_frame
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL


class LazyTabs(QTabWidget):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.tabBar().setAccessibleName(accessible_name)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.names: list[str] = []
        self._factories: dict[str, Callable[[], QWidget]] = {}
        self._pages: dict[str, QWidget] = {}
        self.currentChanged.connect(lambda _: self.get_page(self.current_name))

    @property
    def current_name(self) -> str:
        return self.names[self.currentIndex()]

    def add_page(
        self, name: str, title: str, create_page: Callable[[], QWidget], has_frame: bool = False
    ) -> None:
        self.names.append(name)
        self._factories[name] = create_page
        layout = create_column(margin=SPACE_SMALL if has_frame else 0)
        self.addTab(create_frame(layout, "panel" if has_frame else ""), title)

    def set_title(self, name: str, title: str) -> None:
        """`setTabText` repaints the current page, even if the text is unchanged."""
        if self.tabText(index := self.names.index(name)) != title:
            self.setTabText(index, title)

    def get_page(self, name: str) -> QWidget:
        """Return the page, building it if this is its first use."""
        if name not in self._pages:
            frame = self.widget(self.names.index(name))
            layout = frame.layout() if frame else None
            assert layout is not None
            page = self._pages[name] = self._factories[name]()
            layout.addWidget(page)
            page.show()
        return self._pages[name]

    def show_page(self, name: str) -> QWidget:
        page = self.get_page(name)
        self.setCurrentIndex(self.names.index(name))
        return page

    def list_focus_roots(self) -> list[QWidget]:
        return [self.tabBar(), self.get_page(self.current_name)]


def focus_main_view(page: QWidget) -> None:
    """Focus the page's focus proxy, else its first table or plot, else the page itself."""
    views = filter(accepts_tab_focus, page.findChildren(QAbstractScrollArea))
    (page.focusProxy() or next(views, page)).setFocus()


def create_splitter(orientation: Qt.Orientation) -> QSplitter:
    return QSplitter(orientation, childrenCollapsible=False, handleWidth=SPACE_MEDIUM)


def populate_splitter(
    splitter: QSplitter, sizes: Mapping[QWidget, int], stretch_index: int
) -> None:
    for widget in sizes:
        splitter.addWidget(widget)
    splitter.setSizes(list(sizes.values()))
    splitter.setStretchFactor(stretch_index, 1)
