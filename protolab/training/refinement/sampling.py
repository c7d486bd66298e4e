"""Episodes of clean windows, with transposed classes and excerpts as additional classes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from protolab.backbones.network import SAMPLE_RATE
from protolab.common.errors import ModelError
from protolab.training.refinement.random_values import RandomValues
from protolab.training.refinement.waveforms import WaveformStore

BLOCK_SIZE = 8  # Consecutive classes of an episode come from one collection, as hard negatives.
_TRANSPOSITION_OCTAVES = 0.45


@dataclass(frozen=True)
class _KindSettings:
    weight: float  # Share of the classes in an episode
    transposition_probability: float
    jitter_octaves: float  # Range of the speed change within a class
    excerpt_probability: float  # An excerpt class is one short span of one clip.


_KIND_SETTINGS = {
    "sound": _KindSettings(0.46, 0.4, 0.13, 0.04),
    "note": _KindSettings(0.15, 0.1, 0.13, 0.0),
    "word": _KindSettings(0.2, 0.0, 0.24, 0.0),
    "speech": _KindSettings(0.1, 0.0, 0.22, 1.0),
    "music": _KindSettings(0.025, 0.3, 0.05, 0.5),
    "noise": _KindSettings(0.065, 0.3, 0.13, 0.25),
}


@dataclass(frozen=True)
class WaveformEpisode:
    windows: Tensor  # [ways * shots, samples], class by class
    classes: Tensor  # [ways] indices into `WaveformStore.classes`
    identities: Tensor  # [ways] equal where two rows are the same class after transposition
    is_original: Tensor  # [ways] neither transposed nor an excerpt
    clips: Tensor  # [ways * shots]


class WaveformSampler:
    def __init__(self, store: WaveformStore) -> None:
        self._store = store
        settings = [_KIND_SETTINGS[item.kind] for item in store.classes]
        self._settings = torch.tensor(
            [
                (s.transposition_probability, s.jitter_octaves, s.excerpt_probability)
                for s in settings
            ]
        ).to(store.device)
        weights = store.clip_counts.clamp(max=100) ** 0.75
        weights *= self._create_mask([not item.is_held_out for item in store.classes])
        if int(weights.count_nonzero()) < 2:
            raise ModelError("Training needs at least 2 classes that are not held out.")
        for kind, kind_settings in _KIND_SETTINGS.items():
            mask = self._create_mask([item.kind == kind for item in store.classes])
            weights[mask] *= kind_settings.weight / weights[mask].sum().clamp(min=1e-9)
        collections = sorted({item.collection for item in store.classes})
        self._weights = weights * torch.stack(
            [
                self._create_mask([c.collection == name for c in store.classes])
                for name in collections
            ]
        )

    def sample_episode(self, ways: int, shots: int) -> WaveformEpisode:
        store = self._store
        collections = torch.multinomial(self._weights.sum(1), -(-ways // BLOCK_SIZE), True)
        classes = torch.multinomial(self._weights[collections], BLOCK_SIZE, True).flatten()[:ways]
        transposition_probability, jitter, excerpt_probability = self._settings[classes].split(1, 1)
        random = RandomValues(ways, store.device)
        steps = (random.sample_indices(5) - 2) * random.sample_mask(
            transposition_probability * 1.25
        )
        deviations = torch.rand(ways, shots, device=store.device) * 2 - 1
        deviations *= torch.rand_like(deviations) < 0.75
        speeds = 2 ** (steps * _TRANSPOSITION_OCTAVES + jitter * deviations)

        is_excerpt = random.sample_mask(excerpt_probability)
        clips = store.sample_clips(classes, shots)
        clips = torch.where(is_excerpt, clips[:, :1], clips)
        starts = store.sample_starts(clips.flatten(), speeds.flatten(), 0.25).view(ways, shots)
        starts = torch.where(is_excerpt, starts[:, :1], starts)
        excerpt_ends = starts + (random.sample_uniform(0.15, 1.0) * SAMPLE_RATE).long()
        ends = store.clip_ends[clips]
        ends = torch.where(is_excerpt, ends.minimum(excerpt_ends), ends)
        unique = -1 - torch.arange(ways, device=store.device)
        return WaveformEpisode(
            store.read_windows(starts.flatten(), ends.flatten(), speeds.flatten()),
            classes,
            torch.where(is_excerpt[:, 0], unique, 5 * classes + steps[:, 0] + 2),
            ((steps == 0) & ~is_excerpt)[:, 0],
            clips.flatten(),
        )

    def _create_mask(self, values: list[bool]) -> Tensor:
        return torch.tensor(values, device=self._store.device)
