"""Listening as an iterator of events, for programs and the command line."""

import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from protolab.audio.devices.microphone import Microphone
from protolab.common.errors import ProtoLabError
from protolab.common.jobs import Job, run_job
from protolab.common.report import Report, logger
from protolab.services.monitoring.events import LiveEvent, MonitoringUpdate
from protolab.services.monitoring.live_model import LiveModel, build_live_model
from protolab.services.monitoring.output_settings import (
    OutputOverrides,
    allow_outputs,
    load_output_config,
)
from protolab.services.monitoring.pipeline import MonitoringPipeline
from protolab.services.monitoring.triggers import TriggerDispatcher
from protolab.services.session import Session

LISTENING_STATUS = "Listening"
_POLL_INTERVAL_SECONDS = 0.1
_REFRESH_INTERVAL_SECONDS = 2.0
_MAX_UNREAD_EVENTS = 1000


def prepare_listening(
    session: Session, overrides: OutputOverrides, should_allow_outputs: bool = False
) -> Job[LiveModel]:
    """Validate `overrides`, save the consent to the project's outputs if asked, and build."""
    config = load_output_config(session.document)
    overrides.apply_to_config(config)
    if should_allow_outputs and config.blocked_targets:
        allow_outputs(session.document, config.blocked_targets.values())
    classifier = yield from session.fit_classifier(report=Report())
    return (yield from build_live_model(session, classifier))


def iter_live_events(
    session: Session,
    model: LiveModel,
    overrides: OutputOverrides,
    *,
    device_name: str = "",
    channel: int = 0,
    max_seconds: float | None = None,
    on_status: Callable[[str], None] = logger.info,
    stop: threading.Event | None = None,
) -> Generator[LiveEvent]:
    """Yield each event as it ends. Triggers fire as it begins, however slowly the caller iterates.

    Edits to the project, by any process, apply within a few seconds. `on_status` receives
    `LISTENING_STATUS` or the reason why nothing is detected, on each change.
    """
    events, max_seconds = _EventQueue(), math.inf if max_seconds is None else max_seconds
    with ExitStack() as stack:
        triggers = stack.enter_context(closing(TriggerDispatcher(logger.warning)))
        follower = _ProjectFollower(session, model, overrides, triggers)
        microphone = Microphone(device_name, channel, min_sample_rate=model.min_sample_rate)
        stack.enter_context(closing(microphone)).wait_until_open()
        pipeline = MonitoringPipeline(
            microphone,
            model,
            triggers,
            events.add_events,
            max_seconds=max_seconds,
        )
        stack.callback(pipeline.stop, None)
        status, warning, deadline = "", "", time.monotonic() + max_seconds
        while time.monotonic() < deadline and not (stop and stop.is_set()):
            if status != (status := pipeline.status_message or LISTENING_STATUS):
                on_status(status)
            if warning != (warning := pipeline.warning_message) and warning:
                logger.warning("%s", warning)
            yield from events.iter_events(_POLL_INTERVAL_SECONDS)
            follower.apply_edits(pipeline)
        if not status:
            on_status(LISTENING_STATUS)
    yield from events.iter_events(0)


class _EventQueue:
    """Bounded, so that a caller who stops reading does not exhaust the memory."""

    def __init__(self) -> None:
        self._events: queue.Queue[LiveEvent] = queue.Queue(_MAX_UNREAD_EVENTS)
        self._has_overflowed = False

    def add_events(self, update: MonitoringUpdate) -> None:
        try:
            for event in update.ended:
                self._events.put_nowait(event)
        except queue.Full:
            self._has_overflowed = True

    def iter_events(self, timeout_seconds: float) -> Iterator[LiveEvent]:
        if self._has_overflowed:
            self._has_overflowed = False
            logger.warning("Events were dropped, since %d were unread.", _MAX_UNREAD_EVENTS)
        for _ in range(max(1, self._events.qsize())):
            try:
                event = self._events.get(timeout=timeout_seconds)
            except queue.Empty:
                return
            yield event


class _ProjectFollower:
    """Keeps the outputs and the model at the project's latest revision."""

    def __init__(
        self,
        session: Session,
        model: LiveModel,
        overrides: OutputOverrides,
        triggers: TriggerDispatcher,
    ) -> None:
        self._session, self._overrides, self._triggers = session, overrides, triggers
        self._snapshot = model.snapshot
        self._reported_messages: set[str] = set()
        self._refreshed_at = time.monotonic()
        self._configure_outputs()

    def apply_edits(self, pipeline: MonitoringPipeline) -> None:
        """After a failure, the previous model stays in use until a retry succeeds."""
        if time.monotonic() - self._refreshed_at < _REFRESH_INTERVAL_SECONDS:
            return
        try:
            self._session.document.refresh()
            self._configure_outputs()
            if self._session.snapshot is not self._snapshot:
                model = run_job(
                    build_live_model(self._session, run_job(self._session.fit_classifier()))
                )
                pipeline.replace_model(model)
                self._snapshot = model.snapshot
        except (ProtoLabError, OSError) as error:
            self._warn_once(f"The project's latest changes are not in use: {error}")
        self._refreshed_at = time.monotonic()

    def _configure_outputs(self) -> None:
        config = self._overrides.apply_to_config(load_output_config(self._session.document))
        self._triggers.configure(config)
        for target in config.blocked_targets.values():
            self._warn_once(
                f"This project asks for {target}, which is off until you allow it: in the window, "
                "with --allow-outputs, or with listen(allow_outputs=True)."
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._reported_messages:
            self._reported_messages.add(message)
            logger.warning("%s", message)
