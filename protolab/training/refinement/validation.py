"""Five-way accuracy on held-out classes, with clean examples and clean or noisy queries."""

from collections import defaultdict
from statistics import mean

import torch
from torch import Tensor

from protolab.backbones.network import MelPower
from protolab.training.corpus import MIN_VALIDATION_CLIP_COUNT, VALIDATION_WAYS
from protolab.training.refinement.degradation import NOISE_AT_10_DB, WaveformDegradation
from protolab.training.refinement.waveforms import WaveformStore

_EPISODE_COUNT = 1500
_MAX_CLIP_COUNT = 96
_KIND_WEIGHTS = {"sound": 0.55, "note": 0.2, "word": 0.25}


class HeldOutEpisodes:
    """`power` [2 * clips, bands, frames] holds one window of each clip: clean, then in noise."""

    def __init__(
        self, store: WaveformStore, degradation: WaveformDegradation, mel: MelPower
    ) -> None:
        members: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
        clips: list[int] = []
        for item, first in zip(store.classes, store.first_clips.tolist(), strict=True):
            if item.is_held_out and len(item.clip_spans) >= MIN_VALIDATION_CLIP_COUNT:
                selected = first + torch.randperm(len(item.clip_spans))[:_MAX_CLIP_COUNT]
                members[item.kind, item.collection].append(len(clips) + torch.arange(len(selected)))
                clips += selected.tolist()
        self.episodes = {
            key: _sample_episodes(classes).to(store.device)
            for key, classes in members.items()
            if len(classes) >= VALIDATION_WAYS
        }
        clean, noisy = [], []
        for part in torch.tensor(clips or [0], device=store.device).split(256):
            speeds = torch.ones(len(part), device=store.device)
            starts = store.sample_starts(part, speeds, onset_probability=1)
            windows = store.read_windows(starts, store.clip_ends[part], speeds)
            clean.append(mel(windows))
            noisy.append(mel(degradation.degrade(windows, NOISE_AT_10_DB)))
        self.power = torch.cat(clean + noisy)

    def measure_accuracies(self, vectors: Tensor) -> dict[str, tuple[float, ...]]:
        """Return (1-shot, 5-shot, 5-shot in noise) by collection, from the vectors of `power`."""
        clean, noisy = vectors.chunk(2)
        accuracies: dict[str, tuple[float, ...]] = {}
        for (_, collection), episodes in self.episodes.items():
            support, queries = clean[episodes[..., 1:]], episodes[..., 0]
            prototypes = support.mean(2)
            accuracies[collection] = (
                mean(_measure_accuracy(clean[queries], shot) for shot in support.unbind(2)),
                _measure_accuracy(clean[queries], prototypes),
                _measure_accuracy(noisy[queries], prototypes),
            )
        return accuracies

    def compute_score(self, vectors: Tensor) -> float:
        """Return one weighted mean accuracy for model selection; 0 if no class is held out."""
        accuracies = self.measure_accuracies(vectors)
        by_kind = defaultdict(list)
        for kind, collection in self.episodes:
            one_shot, five_shot, noisy = accuracies[collection]
            by_kind[kind].append(0.4 * one_shot + 0.4 * five_shot + 0.2 * noisy)
        total = sum(_KIND_WEIGHTS[kind] * mean(scores) for kind, scores in by_kind.items())
        return total / (sum(_KIND_WEIGHTS[kind] for kind in by_kind) or 1)


def _sample_episodes(classes: list[Tensor]) -> Tensor:
    """Return window indices [episodes, ways, 6]: a query, then five examples."""
    samples = torch.stack(
        [
            windows[
                torch.rand(_EPISODE_COUNT, len(windows)).topk(MIN_VALIDATION_CLIP_COUNT).indices
            ]
            for windows in classes
        ],
        1,
    )
    selected = torch.rand(_EPISODE_COUNT, len(classes)).topk(VALIDATION_WAYS).indices
    return samples[torch.arange(_EPISODE_COUNT)[:, None], selected]


def _measure_accuracy(queries: Tensor, prototypes: Tensor) -> float:
    logits = 2 * queries @ prototypes.mT - prototypes.square().sum(2)[:, None]
    expected = torch.arange(VALIDATION_WAYS, device=queries.device)
    return float((logits.argmax(2) == expected).float().mean())
