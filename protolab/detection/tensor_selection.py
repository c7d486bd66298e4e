"""`EventSelector`'s decisions for a whole recording, as tensor operations that ONNX can trace.

Events are rows of float64 [events, 5]: end, start, score, low and high frequency. Each tensor ends
with a sentinel row that is never reported, since ONNX runtimes reject some empty tensors.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.selection import (
    MAX_OVERLAP_RATIO,
    MIN_RIVAL_OVERLAP_RATIO,
    TIME_TOLERANCE,
    ClassRule,
    MergeRule,
)

END, START, SCORE, LOW_HZ, HIGH_HZ = range(5)

_SENTINEL = torch.tensor([[2e9, 1e9, -1e9, 0, 0]], dtype=torch.float64)
_DOUBLING_COUNT = 16  # Chains have at most 2 ** 16 events.


def filter_events(events: Tensor, is_kept: Tensor) -> Tensor:
    """Return the kept rows of `events`, which need not have a sentinel, and one sentinel."""
    indices = (is_kept & (events[:, START] < _SENTINEL[0, START])).nonzero()[:, 0]
    return torch.cat([events.index_select(0, indices), _SENTINEL])


def _compute_overlap_ratios(first: Tensor, second: Tensor) -> Tensor:
    ends, starts = first[:, END, None], first[:, START, None]
    shared = ends.minimum(second[:, END]) - starts.maximum(second[:, START])
    shorter = (ends - starts).minimum(second[:, END] - second[:, START])
    return shared / (shorter + 1e-12) - TIME_TOLERANCE


def _follow_chain(is_successor: Tensor) -> Tensor:
    """Return a mask of row 0, of its first successor, of that row's first successor, and so on."""
    indices = torch.arange(is_successor.shape[0])
    is_later = indices > indices[:, None]
    successors = torch.where(is_successor & is_later, indices, indices[-1]).amin(1)
    is_visited = indices == 0
    for _ in range(_DOUBLING_COUNT):
        targets = torch.where(is_visited, successors, 0)
        is_visited = is_visited | (torch.zeros_like(indices).scatter(0, targets, targets + 1) > 0)
        successors = successors[successors]
    return is_visited


def _apply_competition(rule: ClassRule, candidates: Mapping[int, Tensor]) -> Tensor:
    """Return the class's undominated candidates above its threshold, scored by confidence."""
    own = candidates[rule.info.class_id]
    ends, logits = own[:, END, None], own[:, SCORE, None]
    penalties = torch.zeros_like(own[:, SCORE])
    is_dominated = penalties > 0
    for class_id, others in candidates.items():
        is_known = others[:, END] <= ends + rule.wait_seconds + TIME_TOLERANCE
        is_better = is_known & (others[:, SCORE] > logits)
        ratios = _compute_overlap_ratios(own, others)
        if class_id == rule.info.class_id and not rule.merge:
            is_dominated = (is_better & (others[:, END] > ends) & (ratios > MAX_OVERLAP_RATIO)).any(
                1
            )
        elif weight := rule.rival_weights.get(class_id):
            softplus = F.softplus(others[:, SCORE].float()).double()
            is_rival = is_better & (ratios > MIN_RIVAL_OVERLAP_RATIO)
            penalties = penalties.maximum(weight * (is_rival * softplus).amax(1))
    confidences = (own[:, SCORE] - penalties + rule.logit_offset).float().sigmoid().double()
    events = torch.cat([own[:, :SCORE], confidences[:, None], own[:, LOW_HZ:]], 1)
    return filter_events(events, ~is_dominated & (confidences >= rule.info.threshold))


def _merge_events(events: Tensor, merge: MergeRule) -> Tensor:
    ends, starts = events[:, END], events[:, START]
    limits = torch.cat([ends[:1], ends[:-1]]) + merge.gap_seconds + TIME_TOLERANCE
    is_gap = (starts > limits) | (ends > limits + merge.piece_seconds)
    is_too_long = ends - starts[:, None] > min(merge.max_seconds, 1e8)
    is_first = _follow_chain(is_gap | is_too_long)
    run_numbers = is_first.long().cumsum(0)
    is_member = run_numbers[is_first.nonzero()] == run_numbers

    def find_maximum(values: Tensor) -> Tensor:
        return torch.where(is_member, values, -_SENTINEL[0, END]).amax(1)

    run_ends = find_maximum(ends)
    run_starts = (-find_maximum(-starts)).maximum(torch.cat([run_ends[:1] * 0, run_ends[:-1]]))
    columns = [
        run_ends,
        run_starts,
        (is_member * events[:, SCORE]).sum(1) / is_member.double().sum(1),
        -find_maximum(-events[:, LOW_HZ]),
        find_maximum(events[:, HIGH_HZ]),
    ]
    is_long = run_ends - run_starts >= merge.min_seconds - TIME_TOLERANCE
    return filter_events(torch.stack(columns, 1), is_long)


def select_class_events(rule: ClassRule, candidates: Mapping[int, Tensor]) -> Tensor:
    """`candidates` maps each class ID to rows sorted by end, whose scores are logits."""
    events = _apply_competition(rule, candidates)
    if rule.merge:
        events = _merge_events(events, rule.merge)
    else:
        is_distinct = _compute_overlap_ratios(events, events) <= MAX_OVERLAP_RATIO
        events = filter_events(events, _follow_chain(is_distinct))
    if rule.info.hold_off > 0:
        intervals = events[:, START] - events[:, START, None]
        events = filter_events(
            events, _follow_chain(intervals >= rule.info.hold_off - TIME_TOLERANCE)
        )
    return events
