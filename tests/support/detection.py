"""Helpers for tests of the detector."""

from protolab.common.jobs import run_job
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recording
from tests.support import sounds

GENERATORS = {
    "clap": sounds.make_clap,
    "thump": sounds.make_thump,
    "whistle": sounds.make_whistle,
    "shaker": sounds.make_shaker,
}


def create_detector(project, live=False, **options):
    session = project.session
    return run_job(build_detector(session, run_job(session.fit_classifier()), live, **options))


def scan_file(project, path, **options):
    return run_job(scan_recording(project.session, create_detector(project), path, **options))


def make_labelled_sequence(rng, labels, **options):
    """Return the samples of the sounds named by `labels`, and the start of each."""
    return sounds.make_sequence(rng, [GENERATORS[label](rng) for label in labels], **options)


def write_sequence(path, rng, labels, **options):
    samples, starts = make_labelled_sequence(rng, labels, **options)
    return sounds.write_wav(path, samples), starts


def mix_into(samples, sound, start_seconds, sample_rate=sounds.SAMPLE_RATE):
    samples[round(start_seconds * sample_rate) :][: len(sound)] += sound


def add_regions(project, path, label, spans, method="add_annotation", **values):
    """Link `path`, and add a record of class `label` for each span with the transaction method."""
    with project._create_and_lock() as session, session.document.edit("Mark") as transaction:
        recording = transaction.add_recording(session.media.link_recording(path))
        class_id = transaction.get_or_add_class(label).id
        for start, end in spans:
            getattr(transaction, method)(
                recording, float(start), float(end), class_id=class_id, **values
            )


def stream_blocks(stream, samples, block_length):
    """Return the output of each block, and then that of the flush."""
    starts = range(0, len(samples), block_length)
    outputs = [stream.process_block(samples[start : start + block_length]) for start in starts]
    return [*outputs, stream.flush_events()]


def collect_events(outputs, field="ended"):
    events = (event for output in outputs for event in getattr(output, field))
    return sorted(events, key=lambda event: (event.start, event.label))


def list_labels(events):
    return [event.label for event in events]
