"""The sources of a stream's candidates. Their times count from their own first sample."""

import torch

from protolab.audio.sound import Samples
from protolab.detection.clip_scoring import ClipModel, ExcerptScorer
from protolab.detection.frames import FrameStream, Resampler
from protolab.detection.network.encoder import FRAME_SIZE
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.scoring import HISTORY_FRAMES, Candidate, CandidateScorer, PreparedClass
from protolab.detection.segments import Excerpt, ExcerptStream, stack_spans

_SEGMENTER_DELAY_SECONDS = 0.04


class FrameSource:
    """The frame network, for `classes` of one speed."""

    def __init__(
        self, network: DetectorNetwork, classes: list[PreparedClass], sample_rate: int
    ) -> None:
        self._network = network
        self._resampler = Resampler(sample_rate, classes[0].speed)
        self._frame_stream = FrameStream(network.encoder)
        self._history = torch.zeros(0, FRAME_SIZE, dtype=torch.int8)
        self._frame_count = 0
        self.replace_classes(classes)

    def replace_classes(self, classes: list[PreparedClass]) -> None:
        self.scorer = CandidateScorer(self._network, classes, self._history, self._frame_count)

    def process_block(self, samples: Samples) -> list[Candidate]:
        return self._score_samples(self._resampler.process_block(samples))

    def flush(self) -> list[Candidate]:
        return self._score_samples(self._resampler.flush())

    def _score_samples(self, samples: Samples) -> list[Candidate]:
        frames = self._frame_stream.process_block(samples)
        self._history = torch.cat([self._history, frames])[-HISTORY_FRAMES:]
        self._frame_count += len(frames)
        return self.scorer.process_frames(frames)


class ExcerptSource:
    """The clip model on segments and windows."""

    def __init__(self, model: ClipModel, sample_rate: int) -> None:
        self.segmentation = model.segmentation
        self.scorer = ExcerptScorer(model)
        self._excerpts = ExcerptStream(sample_rate, self.segmentation)

    @property
    def horizon_seconds(self) -> float:
        """Every segment that ends by this time has been scored."""
        delay = self.segmentation.time_scale.min_gap_seconds + _SEGMENTER_DELAY_SECONDS
        return self._excerpts.elapsed_seconds - delay * self.segmentation.speed

    def process_block(self, samples: Samples) -> list[Candidate]:
        return self._score_excerpts(self._excerpts.process_block(samples))

    def flush(self) -> list[Candidate]:
        return self._score_excerpts(self._excerpts.flush())

    def _score_excerpts(self, excerpts: list[Excerpt]) -> list[Candidate]:
        if not excerpts:
            return []
        embeddings = self.scorer.model.backbone.embed_sounds(item.sound for item in excerpts)
        # A scan reads float16 embeddings from the cache.
        return self.scorer.score_excerpts(stack_spans(excerpts), embeddings.half().float())
