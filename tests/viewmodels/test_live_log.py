from dataclasses import replace

import numpy as np

from protolab.services.monitoring.events import EventExcerpt, MonitoringUpdate
from protolab.viewmodels.live_log import LiveLog
from tests.support.listening import create_live_event
from tests.support.sounds import make_sound


def test_memory_is_bounded_by_dropping_old_excerpts(harness):
    log, snapshot = LiveLog(harness.workspace), harness.workspace.snapshot
    excerpt = EventExcerpt(make_sound(np.zeros(200_000)), 4, 4.1)
    for index in range(250):
        event = replace(create_live_event(snapshot, "Cymbal", index), excerpt=excerpt)
        log.add_events(MonitoringUpdate(ended=(event,)))
    assert len(log.events) == 200 and log.events[-1].excerpt is excerpt
    assert sum(event.excerpt is not None for event in log.events) < 50


def test_making_a_rejected_event_an_example_removes_the_rejection(harness):
    workspace = harness.workspace
    log, event = LiveLog(workspace), create_live_event(workspace.snapshot, "Cymbal", 0)
    example_count = len(workspace.snapshot.examples[event.class_id])
    log.reject_event(event)
    log.add_example(event, harness.get_class("Cymbal"))
    assert not log.is_rejected(event)
    assert len(workspace.snapshot.examples[event.class_id]) == example_count + 1
