"""Projects with linked recordings, and stored runs whose detections the test chooses."""

from contextlib import closing, contextmanager
from copy import replace

from protolab.common.jobs import run_job
from protolab.common.report import Report
from protolab.domain.records import Detection, DetectionRun, Recording, ScanCoverage, generate_id
from protolab.services.scanning.project_scan import scan_project
from protolab.services.session import Session
from protolab.storage.document import Document
from tests.support import sounds


def write_recording(path, rng, *makers):
    """Write one sound of each maker in sequence. Return the path and the start times."""
    samples, starts = sounds.make_sequence(rng, [make(rng) for make in makers])
    return sounds.write_wav(path, samples), starts


def link_recordings(session, *paths, site=""):
    with session.document.hold_write_lock(), session.document.edit("Link") as transaction:
        return [
            transaction.add_recording(replace(session.media.link_recording(path), site=site))
            for path in paths
        ]


def run_scan(session):
    report = Report()
    run_job(scan_project(session, report, lambda _: None))
    return report


@contextmanager
def open_silent_survey(directory, sites=("north", "north", "pond")):
    """Yield a locked session with the classes Frog and Owl, and a recording without a file for
    each of `sites`. Each class has an example at the end of the first recording.
    """
    with closing(Document(directory, create=True)) as document:
        document.lock()
        with document.edit("Set up") as transaction:
            recordings = [
                transaction.add_recording(
                    Recording(
                        generate_id(), f"{index:032x}", f"{index}.wav", "", 3600, 8000,
                        on_timeline=True, site=site,
                    )
                )
                for index, site in enumerate(sites)
            ]  # fmt: skip
            for name in ("Frog", "Owl"):
                class_id = transaction.add_class(name).id
                transaction.add_annotation(
                    recordings[0], 3590, 3591, class_id=class_id, is_example=True
                )
        yield Session(document)


def store_run(session, rows, fingerprint="first", recording_indexes=None):
    """Store one-second detections from (recording index, start, class name, score) rows."""
    snapshot = session.snapshot
    example_ids = tuple(item.id for item in snapshot.annotations.values() if item.is_example)
    run = DetectionRun(
        generate_id(), "Scan", fingerprint, example_ids, {"score_fingerprint": fingerprint}
    )
    scans = {
        index: (ScanCoverage(run.id, item.id, item.digest, item.duration_seconds, True), [])
        for index, item in enumerate(snapshot.timeline_recordings)
        if recording_indexes is None or index in recording_indexes
    }
    for index, start, name, score in rows:
        coverage, detections = scans[index]
        class_id = snapshot.classes_by_name[name].id
        detections.append(
            Detection(
                generate_id(), run.id, coverage.recording_id, start, start + 1, class_id, score
            )
        )
    session.document.detections.save_scans(run, list(scans.values()))
    return run


def import_detections(session, rows):
    """Import one-second detections from (start, label, score) rows into the first recording."""
    with session.document.edit("Import") as transaction:
        run, snapshot = transaction.add_imported_run("other.csv"), transaction.snapshot
        for start, label, score in rows:
            sound_class = snapshot.classes_by_name.get(label)
            transaction.add_detection(
                run, snapshot.timeline_recordings[0], start, start + 1,
                class_id=sound_class and sound_class.id, label=label, score=score,
            )  # fmt: skip
