"""The detector and its stream, which joins the candidates of all sources into events."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from protolab.audio.sound import Samples, Sound
from protolab.detection.clip_scoring import VERIFIER_MARGIN_SECONDS, ClipModel
from protolab.detection.interface import Detector, DetectorClass, Event, StreamOutput
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.onset_stream import OnsetStream
from protolab.detection.onsets import OnsetClassifier
from protolab.detection.score_curves import ScoreCurveStream
from protolab.detection.scoring import Candidate, PreparedClass
from protolab.detection.selection import ClassRule, clip_candidates
from protolab.detection.sources import ExcerptSource, FrameSource
from protolab.detection.tracking import EventTracker

# The intervals at which the sources run. They affect only the delay of events and the CPU load.
_SEGMENTER_STEP_SECONDS = 0.024
_IDLE_STEP_SECONDS = 0.36
_HIT_STEP_SECONDS = 0.24
_ACTIVE_STEP_SECONDS = 0.1
_MAX_BLOCK_SECONDS = 10.0
_HISTORY_SECONDS = 6.0  # At speed 1; longer than any candidate of the frame network


@dataclass(frozen=True, eq=False)
class FewShotDetector:
    """Implements `Detector`. `rules` has every class; `prepared_classes` those with examples."""

    network: DetectorNetwork
    prepared_classes: tuple[PreparedClass, ...]
    rules: Mapping[int, ClassRule]
    clip_model: ClipModel
    score_fingerprint: str
    onset_classifier: OnsetClassifier | None = None

    @property
    def fingerprint(self) -> str:
        limits = [(item.threshold, item.hold_off) for item in self.classes]
        return hashlib.sha256(repr((self.score_fingerprint, limits)).encode()).hexdigest()[:32]

    @property
    def classes(self) -> tuple[DetectorClass, ...]:
        return tuple(rule.info for rule in self.rules.values())

    def group_by_speed(self) -> dict[float, list[PreparedClass]]:
        groups: dict[float, list[PreparedClass]] = {}
        for entry in self.prepared_classes:
            groups.setdefault(entry.speed, []).append(entry)
        return groups

    def create_stream(self, sample_rate: int) -> FewShotStream:
        return FewShotStream(self, sample_rate)


def require_few_shot_detector(detector: Detector) -> FewShotDetector:
    if not isinstance(detector, FewShotDetector):
        raise TypeError(f"detector must be a FewShotDetector, got {type(detector).__name__}.")
    return detector


class FewShotStream:
    """Implements `DetectionStream`."""

    def __init__(self, detector: FewShotDetector, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        # Each source with the stream time of its first sample
        self._frame_sources: dict[float, tuple[FrameSource, float]] = {}  # By speed
        self._excerpt_source: tuple[ExcerptSource, float] | None = None
        self._onsets: OnsetStream | None = None
        self._tracker = EventTracker(detector.rules.values())
        self._curves = ScoreCurveStream()
        self._blocks: list[Samples] = []  # The recent samples, up to `_received_count`
        self._received_count = self._segmented_count = self._encoded_count = 0
        self._step_seconds = _IDLE_STEP_SECONDS
        self._suppressed_spans: list[tuple[float, float]] = []
        self._set_detector(detector)

    @property
    def detector(self) -> FewShotDetector:
        return self._detector

    def process_block(self, samples: Samples, is_suppressed: bool = False) -> StreamOutput:
        output, scored, rate = StreamOutput(), [], self._sample_rate
        if is_suppressed and len(samples):
            self._suppress_samples(len(samples))
        max_length = round(_MAX_BLOCK_SECONDS * rate)
        for first in range(0, len(samples), max_length):
            block = np.array(samples[first : first + max_length], np.float32)
            self._blocks.append(block)
            self._received_count += len(block)
            self._announce_hits(block, output)
            is_step_due = self._received_count - self._encoded_count >= self._step_seconds * rate
            candidates = []
            if (
                is_step_due
                or self._received_count - self._segmented_count >= _SEGMENTER_STEP_SECONDS * rate
            ):
                candidates += self._run_excerpt_source(is_last=False)
            if is_step_due:
                candidates += self._run_frame_sources(is_last=False)
            if is_step_due or candidates:
                scored += self._tracker.process_candidates(
                    candidates, self._get_horizon(), output, self._get_frame_horizon()
                )
        if self._onsets:
            self._onsets.record_outcomes(output.ended, output.retracted)
        return self._add_scores(output, scored, self._get_horizon())

    def flush_events(self) -> StreamOutput:
        output = StreamOutput()
        candidates = self._run_excerpt_source(is_last=True) + self._run_frame_sources(is_last=True)
        scored = self._tracker.process_candidates(candidates, math.inf, output)
        self._frame_sources, self._excerpt_source, self._onsets = {}, None, None
        return self._add_scores(output, scored, self._received_count / self._sample_rate)

    def replace_detector(self, detector: Detector) -> StreamOutput:
        output = StreamOutput()
        self._set_detector(require_few_shot_detector(detector))
        self._tracker.replace_rules(self._detector.rules.values(), output)
        return self._add_scores(output, [], 0.0)

    def _set_detector(self, detector: FewShotDetector) -> None:
        self._detector, rate, model = detector, self._sample_rate, detector.clip_model
        previous_sources, self._frame_sources = self._frame_sources, {}
        for speed, classes in detector.group_by_speed().items():
            if speed in previous_sources:
                self._frame_sources[speed] = previous_sources[speed]
                previous_sources[speed][0].replace_classes(classes)
            else:
                source = FrameSource(detector.network, classes, rate)
                self._frame_sources[speed] = source, self._encoded_count / rate
        if not model.uses_excerpts:
            self._excerpt_source = None
        elif self._excerpt_source and self._excerpt_source[0].segmentation == model.segmentation:
            self._excerpt_source[0].scorer.model = model
        else:
            self._excerpt_source = ExcerptSource(model, rate), self._segmented_count / rate
        if detector.onset_classifier is None:
            self._onsets = None
        elif self._onsets:
            self._onsets.classifier = detector.onset_classifier
        else:
            self._onsets = OnsetStream(detector.onset_classifier, rate, self._received_count / rate)

    def _get_frame_horizon(self) -> float:
        return min(
            (
                source.scorer.horizon_seconds + start
                for source, start in self._frame_sources.values()
            ),
            default=self._received_count / self._sample_rate,
        )

    def _get_horizon(self) -> float:
        if self._excerpt_source is None:
            return self._get_frame_horizon()
        source, start = self._excerpt_source
        return min(self._get_frame_horizon(), source.horizon_seconds + start)

    def _read_samples(self, first_index: int) -> Samples:
        """Return the samples from stream index `first_index`, or from the oldest retained."""
        parts, missing_count = [np.zeros(0, np.float32)], self._received_count - first_index
        for block in reversed(self._blocks):
            if missing_count <= 0:
                break
            parts.append(block[-missing_count:])
            missing_count -= len(block)
        return np.concatenate(parts[::-1])

    def _run_excerpt_source(self, is_last: bool) -> list[Candidate]:
        first_index, self._segmented_count = self._segmented_count, self._received_count
        if self._excerpt_source is None:
            return []
        source, start_seconds = self._excerpt_source
        candidates = source.process_block(self._read_samples(first_index))
        return self._admit_candidates(
            candidates + (source.flush() if is_last else []), start_seconds
        )

    def _run_frame_sources(self, is_last: bool) -> list[Candidate]:
        samples, self._encoded_count = self._read_samples(self._encoded_count), self._received_count
        candidates, active_ids = [], set()
        for source, start_seconds in self._frame_sources.values():
            found = source.process_block(samples) + (source.flush() if is_last else [])
            candidates += self._admit_candidates(found, start_seconds)
            active_ids |= source.scorer.find_active_classes()
        hit_ids = self._onsets.classifier.classes.keys() if self._onsets else set()
        self._step_seconds = _HIT_STEP_SECONDS if active_ids else _IDLE_STEP_SECONDS
        if active_ids - hit_ids:
            self._step_seconds = _ACTIVE_STEP_SECONDS
        candidates = self._verify_candidates(candidates)
        retained_count = _HISTORY_SECONDS * self._detector.clip_model.speed * self._sample_rate
        excess_count = sum(map(len, self._blocks)) - retained_count
        while self._blocks and (excess_count := excess_count - len(self._blocks[0])) >= 0:
            del self._blocks[0]
        return candidates

    def _admit_candidates(self, candidates: list[Candidate], offset: float) -> list[Candidate]:
        """Convert to stream time, and drop those that overlap suppressed audio."""
        candidates = clip_candidates(
            (
                item._replace(start=item.start + offset, end=item.end + offset)
                for item in candidates
            ),
            duration_seconds=self._received_count / self._sample_rate,
            sample_rate=self._sample_rate,
        )
        return [item for item in candidates if not self._is_suppressed(item)]

    def _verify_candidates(self, candidates: list[Candidate]) -> list[Candidate]:
        model, rate = self._detector.clip_model, self._sample_rate
        selected = [item for item in candidates if model.needs_verification(item)]
        if not selected:
            return candidates
        margin = VERIFIER_MARGIN_SECONDS * model.speed
        first_index = int((min(item.start for item in selected) - margin) * rate) - 1
        recent = Sound(self._read_samples(first_index), rate)
        origin = (self._received_count - len(recent.samples)) / rate
        embeddings = model.backbone.embed_sounds(
            recent.slice_seconds(
                item.start - origin - margin, item.end - origin + margin
            ).change_speed(model.speed)
            for item in selected
        )
        unverified = [item for item in candidates if not model.needs_verification(item)]
        return unverified + model.verify_candidates(selected, embeddings)

    def _announce_hits(self, samples: Samples, output: StreamOutput) -> None:
        if self._onsets is None:
            return
        for event in self._onsets.process_block(samples):
            assert event.class_id is not None
            if not self._is_suppressed(event):
                duration_seconds = self._onsets.classifier.classes[event.class_id].duration_seconds
                self._tracker.add_onset_event(event, 2 * duration_seconds, output)

    def _suppress_samples(self, sample_count: int) -> None:
        start = self._received_count / self._sample_rate
        end = (self._received_count + sample_count) / self._sample_rate
        oldest = start - _HISTORY_SECONDS * max(1.0, self._detector.clip_model.speed)
        spans = [span for span in self._suppressed_spans if span[1] > oldest]
        if spans and spans[-1][1] >= start:
            start = spans.pop()[0]
        self._suppressed_spans = [*spans, (start, end)]

    def _is_suppressed(self, item: Candidate | Event) -> bool:
        return any(start < item.end and item.start < end for start, end in self._suppressed_spans)

    def _add_scores(
        self, output: StreamOutput, scored: list[Event], until_seconds: float
    ) -> StreamOutput:
        class_ids = tuple(self._detector.rules)
        return replace(output, scores=self._curves.emit_scores(scored, class_ids, until_seconds))
