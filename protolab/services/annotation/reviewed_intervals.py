"""Marking an interval in which every event of a class is annotated."""

from protolab.domain.records import Recording, ReviewedInterval
from protolab.domain.transaction import Transaction


def add_reviewed_interval(
    transaction: Transaction,
    recording: Recording,
    start: float,
    end: float,
    class_id: int,
    channel: int | None = None,
) -> ReviewedInterval:
    """Merge the interval with the stored ones of its class and channel that it touches."""
    key = recording.id, class_id, channel
    for other in transaction.snapshot.reviewed_intervals.values():
        is_touching = other.start <= end and start <= other.end
        if is_touching and (other.recording_id, other.class_id, other.channel) == key:
            start, end = min(start, other.start), max(end, other.end)
            transaction.delete_record(other)
    return transaction.add_reviewed_interval(
        recording, start, end, class_id=class_id, channel=channel
    )
