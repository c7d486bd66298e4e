from protolab.services.monitoring.active_classes import ActiveClasses
from protolab.services.monitoring.events import MonitoringUpdate
from tests.support.listening import create_live_event


def list_labels(active, now):
    return [event.label for event in active.get_events(now)]


def test_an_event_is_held_after_its_end(project):
    active, event = ActiveClasses(1), create_live_event(project.snapshot(), "clap", 0)
    active.apply_update(MonitoringUpdate(begun=(event,)), 0)
    assert list_labels(active, 100) == ["clap"]
    active.apply_update(MonitoringUpdate(ended=(event,)), 100)
    assert (list_labels(active, 100.9), list_labels(active, 101.1)) == (["clap"], [])


def test_a_hit_replaces_an_earlier_hit_but_not_a_sustained_sound(project):
    active, snapshot = ActiveClasses(1), project.snapshot()
    for arguments in (("whistle", 0, 1), ("clap", 2, 0.05), ("thump", 2.2, 0.05)):
        active.apply_update(MonitoringUpdate(begun=(create_live_event(snapshot, *arguments),)), 0)
    assert list_labels(active, 0) == ["whistle", "thump"]


def test_a_retracted_event_is_dropped(project):
    active, event = ActiveClasses(1), create_live_event(project.snapshot(), "clap", 0)
    active.apply_update(MonitoringUpdate(begun=(event,), retracted=(event,)), 0)
    assert list_labels(active, 0) == []
