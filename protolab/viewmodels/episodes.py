"""The Episodes view's state: N and K, one episode, the accuracy curves, and a training run."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from protolab.common.jobs import Job
from protolab.common.worker import Priority, as_job
from protolab.viewmodels.map_scene import MapScene, create_scene
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis
    from protolab.services.visualization.episodes import EpisodeResult, LabelledClips, TrainingRun

_DEFAULT_WAYS, _DEFAULT_SHOTS = 3, 2


class EpisodesViewModel:
    """Results are computed on request, and discarded when the project, N or K changes."""

    def __init__(self, workspace: Workspace) -> None:
        self.clips: LabelledClips | None = None  # None without two classes of two clips
        self.episode: EpisodeResult | None = None
        self.episode_number = 1
        self.accuracy_curves: dict[str, np.ndarray] | None = None
        self.training_run: TrainingRun | None = None
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._analysis: Analysis | None = None
        self._requested_ways, self._requested_shots = _DEFAULT_WAYS, _DEFAULT_SHOTS
        self._counts: dict[int, tuple[int, int]] = {}  # Correct and all queries, by episode number
        self._run_count = 0

    @property
    def ways(self) -> int:
        return min(self._requested_ways, self.clips.max_ways) if self.clips else 0

    @property
    def shots(self) -> int:
        return min(self._requested_shots, self.clips.get_max_shots(self.ways)) if self.clips else 0

    def update_clips(self) -> None:
        """Take up the workspace's analysis, if it is a new one."""
        analysis = self._workspace.analysis
        if analysis is None or analysis is self._analysis:
            return
        from protolab.services.visualization.episodes import collect_labelled_clips

        def set_clips(clips: LabelledClips) -> None:
            self._analysis, self.clips = analysis, clips if clips.max_ways > 1 else None
            self._discard_results()

        self._submit("clips", as_job(lambda: collect_labelled_clips(analysis)), set_clips)

    def set_shape(self, ways: int, shots: int) -> None:
        curves = self.accuracy_curves if ways == self.ways else None
        self._requested_ways, self._requested_shots = ways, shots
        self._discard_results(curves)

    def draw_next_episode(self) -> None:
        self.episode_number += 1
        self.compute_episode()

    def compute_episode(self) -> None:
        if (clips := self.clips) is None:
            return
        from protolab.services.visualization.episodes import run_episode

        ways, shots, number = self.ways, self.shots, self.episode_number

        def set_episode(episode: EpisodeResult) -> None:
            self.episode = episode
            self._counts[number] = int(episode.is_correct.sum()), len(episode.is_correct)
            self.changed.emit()

        self._submit(
            "episode", as_job(lambda: run_episode(clips, ways, shots, number)), set_episode
        )

    def compute_accuracy_curves(self) -> None:
        if self.clips is None:
            return
        from protolab.services.visualization.episodes import compute_accuracy_curves

        def set_curves(curves: dict[str, np.ndarray]) -> None:
            self.accuracy_curves = curves
            self.changed.emit()

        self._submit("curves", compute_accuracy_curves(self.clips, self.ways), set_curves)

    def start_training(self) -> None:
        if self.clips is None:
            return
        from protolab.services.visualization.episodes import train_projection

        def set_run(run: TrainingRun) -> None:
            self.training_run = run
            self.changed.emit()

        self._run_count += 1
        job = train_projection(self.clips, self.ways, self.shots, self._run_count)
        self._submit("training", job, set_run)

    def create_episode_scene(self) -> MapScene:
        """Queries have the colour of their true class, and are flagged if misclassified."""
        if (episode := self.episode) is None:
            return MapScene()
        error_rows = np.flatnonzero(~episode.is_correct) + episode.projection.example_count
        scene = create_scene(episode.projection, episode.classes, episode.true_classes)
        return replace(scene, method=episode.method, flagged_rows=tuple(error_rows.tolist()))

    def create_training_scene(self, step_index: int) -> MapScene:
        if (run := self.training_run) is None:
            return MapScene()
        return create_scene(run.steps[step_index].projection, run.classes, run.true_classes)

    def format_episode_summary(self) -> str:
        if self.episode is None:
            return ""
        is_correct = self.episode.is_correct
        correct = f"{is_correct.sum()} of {len(is_correct)}"
        text = f"Episode {self.episode_number}: {correct} queries correct"
        if len(self._counts) > 1:
            correct_count, query_count = np.sum(list(self._counts.values()), 0)
            text += f" · {correct_count / query_count:.0%} over {len(self._counts)} episodes"
        return text

    def format_curves_caption(self) -> str:
        from protolab.services.visualization.episodes import EPISODES_PER_SHOT_COUNT

        return (
            f"Each point is the mean of {EPISODES_PER_SHOT_COUNT} {self.ways}-way episodes from "
            "this project's labelled clips. With one example a class, a prototype is that example, "
            "so the prototypical and matching methods agree."
        )

    def format_training_summary(self, step_index: int) -> str:
        if (run := self.training_run) is None:
            return ""
        step = run.steps[step_index]
        text = f"Step {step_index + 1} of {len(run.steps)} · loss {step.loss:.2f}"
        if held_out_count := len(step.projection.ids) - step.projection.example_count:
            text += f" · {step.held_out_correct_count} of {held_out_count} held-out clips correct"
        return text

    def _discard_results(self, curves: dict[str, np.ndarray] | None = None) -> None:
        for task in self._workspace.view_worker.tasks:
            if task.key.startswith("view/episodes/") and task.key != "view/episodes/clips":
                task.cancel()
        self.episode, self.accuracy_curves, self.training_run = None, curves, None
        self.episode_number, self._counts = 1, {}
        self.changed.emit()

    def _submit[T](self, name: str, job: Job[T], on_done: Callable[[T], object]) -> None:
        priority = Priority.BULK if name == "curves" else Priority.ACTION
        self._workspace.view_worker.submit(job, on_done, priority, key=f"view/episodes/{name}")
