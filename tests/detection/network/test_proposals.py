import math

import torch

from protolab.detection.network.encoder import FRAME_SIZE
from protolab.detection.network.events import describe_events, pool_segments
from protolab.detection.network.proposals import (
    END,
    HEAD_CONTEXT_FRAMES,
    HEAD_LOOKAHEAD_FRAMES,
    LOG_DURATION,
    ONSET,
    SCORE_COUNT,
    find_peaks,
    propose_events,
    stack_templates,
)


def make_frames(count):
    return torch.rand(count, FRAME_SIZE, generator=torch.Generator().manual_seed(0))


def build_template(network, frames, start, end):
    examples = describe_events(frames, torch.tensor([start]), torch.tensor([end]))
    return network.prepare_class(examples).template


def test_segments_average_equal_parts_and_margins():
    values = torch.arange(30.0)[:, None]
    pooled = pool_segments(values, torch.tensor([4]), torch.tensor([20]))
    assert pooled.flatten().tolist() == [2, 4.5, 6.5, 8.5, 10.5, 12.5, 14.5, 16.5, 18.5, 21]


def test_one_frame_event_fills_every_segment():
    pooled = pool_segments(torch.tensor([[6.0]]), torch.tensor([0]), torch.tensor([1]))
    assert pooled.flatten().tolist() == [0, *[6] * 8, 0]


def test_scores_are_exact_given_the_stated_context(network):
    frames = make_frames(500)
    templates = stack_templates([build_template(network, frames, 0, 200)])
    excerpt = frames[400 - HEAD_CONTEXT_FRAMES : 420 + HEAD_LOOKAHEAD_FRAMES]
    actual = network.head(excerpt, templates)[:, HEAD_CONTEXT_FRAMES:-HEAD_LOOKAHEAD_FRAMES]
    expected = network.head(frames, templates)[:, 400:420]
    torch.testing.assert_close(actual, expected, atol=5e-3, rtol=0)


def test_scores_do_not_depend_on_other_classes(network):
    frames = make_frames(100)
    templates = [build_template(network, frames, 5, 8), build_template(network, frames, 20, 60)]
    together = network.head(frames, stack_templates(templates))
    alone = network.head(frames, stack_templates(templates[1:]))
    torch.testing.assert_close(together[1:], alone, atol=5e-3, rtol=0)


def test_plateau_has_one_peak():
    logits = torch.tensor([-9.0, 1, 1, 1, -9, -9, -5, -9, -9, 2])
    assert find_peaks(logits).nonzero().flatten().tolist() == [1, 9]


def test_start_moves_to_a_nearby_onset():
    scores = torch.full((100, SCORE_COUNT), -9.0)
    scores[79, END], scores[79, LOG_DURATION] = 3, math.log(40)
    scores[43, ONSET] = 3
    starts, ends = propose_events(scores)
    assert (starts.tolist(), ends.tolist()) == ([43], [80])
