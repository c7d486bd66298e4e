"""The final linear head: fitted in closed form, with hyperparameters selected by validation."""

from collections.abc import Callable

import torch
from torch import Tensor

from protolab.backbones.network import EMBEDDING_SIZE, ProjectionHead
from protolab.common.jobs import Job, Progress
from protolab.training.refinement.student import SHOT_COUNT

# Each head's share of the variance, the whitening's ridge, and the weight of degradation in it
INITIAL_SETTINGS = {
    "features": 1.0,
    "episodic": 1.5,
    "instance": 0.5,
    "reference": 1.0,
    "teacher": 1.0,
    "text": 0.3,
    "ridge": 3.0,
    "degradation": 1.0,
}
_SEARCH_FACTORS = (3.0, 2.0, 1.5)
_MIN_IMPROVEMENT = 3e-4


class ProjectionFitter:
    def __init__(self, features: Tensor, projections: dict[str, Tensor]) -> None:
        """`features` is [2 views, windows, d], with `SHOT_COUNT` consecutive windows per class."""
        mild, severe = features
        self._centre = features.mean((0, 1))
        self._total = _compute_second_moments(mild - mild.mean(0))
        by_class = mild.unflatten(0, (-1, SHOT_COUNT))
        self._within = _compute_second_moments((by_class - by_class.mean(1, True)).flatten(0, 1))
        self._degradation = _compute_second_moments(severe - mild) / 2
        deviations = self._total.diagonal().sqrt()
        standardization = torch.diag(1 / (deviations + 0.1 * deviations.median() + 1e-8))
        self._metrics = {}
        for name, matrix in (projections | {"features": standardization}).items():
            metric = matrix.double() @ matrix.double().T
            self._metrics[name] = metric / (metric * self._total).sum()

    def fit(self, settings: dict[str, float]) -> ProjectionHead:
        """Concatenate the heads, whiten within classes, and keep the principal directions."""
        metric = torch.stack([settings[name] * m for name, m in self._metrics.items()]).sum(0)
        mixing = torch.linalg.cholesky(metric)
        within = mixing.T @ (self._within + settings["degradation"] * self._degradation) @ mixing
        within.diagonal().add_(settings["ridge"] * within.diagonal().mean() + 1e-12)
        lower = torch.linalg.cholesky(within)
        whitening = torch.linalg.solve_triangular(lower, mixing.T, upper=False).T
        directions = torch.linalg.eigh(whitening.T @ self._total @ whitening).eigenvectors
        matrix = (whitening @ directions[:, -EMBEDDING_SIZE:].flip(1)).float()
        # Entries of unit scale survive storage as float16.
        head = ProjectionHead(self._centre, matrix / matrix.square().mean().sqrt())
        return head.requires_grad_(False)

    def search_settings(
        self, compute_score: Callable[[ProjectionHead], float]
    ) -> Job[dict[str, float]]:
        """Coordinate search from the initial settings, for the highest score."""
        best = dict(INITIAL_SETTINGS)
        best_score = compute_score(self.fit(best))
        names = [*self._metrics, "ridge", "degradation"]
        moves = [(name, factor) for factor in _SEARCH_FACTORS for name in names]
        for index, (name, factor) in enumerate(moves):
            for value in (best[name] * factor, best[name] / factor):
                score = compute_score(self.fit(best | {name: value}))
                if score > best_score + _MIN_IMPROVEMENT:
                    best, best_score = best | {name: value}, score
                    break
            yield Progress("Fitting the embedding", index + 1, len(moves), 1 - best_score)
        return best


def _compute_second_moments(rows: Tensor) -> Tensor:
    return rows.double().T @ rows.double() / len(rows)
