"""The Episodes tab: the choice of N and K, above three views of few-shot episodes."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QButtonGroup, QStackedWidget

from protolab.gui.panels.episodes.pages import AccuracyPage, EpisodePage, TrainingPage
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import EmptyState, create_button, create_combo_box, set_options
from protolab.gui.widgets.layout import STRETCH, create_column, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.episodes import EpisodesViewModel


class EpisodesView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.view_model = view_model = context.get_view_model(EpisodesViewModel, context.workspace)
        self.ways = create_combo_box(
            "N: the number of classes in an episode", (), lambda _: self._set_shape(), 5
        )
        self.shots = create_combo_box(
            "K: the number of examples of each class", (), lambda _: self._set_shape(), 5
        )
        self.episode = EpisodePage(context, view_model)
        self.accuracy = AccuracyPage(view_model)
        self.training = TrainingPage(context, view_model)
        self._pages: dict[str, EpisodePage | AccuracyPage | TrainingPage] = {
            "One episode": self.episode,
            "Accuracy": self.accuracy,
            "Training": self.training,
        }
        self._page_stack, group = QStackedWidget(), QButtonGroup(self)
        self.page_buttons = {
            title: create_button(title, partial(self._show_page, title)) for title in self._pages
        }
        for title, button in self.page_buttons.items():
            button.setCheckable(True)
            group.addButton(button)
            self._page_stack.addWidget(self._pages[title])
        self._page_title = next(iter(self._pages))
        self.page_buttons[self._page_title].setChecked(True)
        toolbar = create_row(
            *self.page_buttons.values(), STRETCH, self.ways, self.shots, spacing=SPACE_SMALL
        )
        self.addWidget(
            EmptyState(
                "Episodes need labelled clips",
                "An episode is a small test: N classes, K examples of each, and other clips as "
                "queries. Give two classes at least two examples each.",
            )
        )
        self.addWidget(create_frame(create_column(toolbar, self._page_stack, margin=SPACE_MEDIUM)))
        context.subscribe(context.workspace.analysed, self._update_clips)
        context.subscribe(view_model.changed, self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._update_clips()
        self._refresh()

    def _update_clips(self) -> None:
        if self.isVisible():
            self.view_model.update_clips()

    def _set_shape(self) -> None:
        self.view_model.set_shape(self.ways.currentData(), self.shots.currentData())

    def _show_page(self, title: str) -> None:
        self._page_title = title
        self._page_stack.setCurrentWidget(self._pages[title])
        self._refresh()

    def _refresh(self) -> None:
        view_model, page = self.view_model, self._pages[self._page_title]
        self.setCurrentIndex(int(view_model.clips is not None))
        if view_model.clips is None or not self.isVisible():
            return
        max_ways, max_shots = (
            view_model.clips.max_ways,
            view_model.clips.get_max_shots(view_model.ways),
        )
        set_options(self.ways, [(f"{n}-way", n) for n in range(2, max_ways + 1)], view_model.ways)
        set_options(
            self.shots, [(f"{k}-shot", k) for k in range(1, max_shots + 1)], view_model.shots
        )
        self.shots.setEnabled(page is not self.accuracy)
        page.refresh()
