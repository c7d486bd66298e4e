"""Killing a process at random moments of a job, and checking the work that it had confirmed.

Children are forked from a server that has imported torch, so a kill costs no start-up time.
"""

import multiprocessing
import shutil
import time
from contextlib import closing, suppress
from itertools import count

import numpy as np

from protolab import Project
from protolab.audio.io.decode import decode_file
from protolab.storage.document import Document
from tests.support import sounds
from tests.support.documents import FIXTURES, read_records

_RECORDING_COUNT = 4


def _run_imports(directory, seed, connection):
    rng = np.random.default_rng(seed)
    with Project.open(directory / "p") as project:
        while True:
            files = [
                sounds.write_wav(directory / f"{n}.wav", sounds.make_clap(rng)) for n in range(3)
            ]
            connection.send([annotation.id for annotation in project.add(files, "clap")])


def _run_takes(directory, seed, connection):
    rng, document = np.random.default_rng(seed), Document(directory / "p")
    document.lock()
    while True:
        with document.edit("Record") as transaction:
            take = document.media.store_sound(sounds.make_sound(sounds.make_thump(rng)), "take")
            annotation = transaction.add_annotation(
                transaction.add_recording(take),
                0,
                take.duration_seconds,
                class_id=transaction.get_or_add_class("thump").id,
                is_example=True,
            )
        connection.send([annotation.id])


def _run_scans(directory, seed, connection):
    """Each change of `hold_off` makes the next scan a new stored run."""
    with Project.open(directory / "p") as project:
        for number in count():
            project.configure("clap", hold_off=(seed + number % 10 / 10) / 1000)
            project.scan()
            connection.send([])


def _run_migrations(directory, seed, connection):
    for number in count():
        copy = directory / "copies" / str(number)
        copy.with_suffix(".new").mkdir(parents=True)
        shutil.copy(FIXTURES / "format-1/project.sqlite", copy.with_suffix(".new"))
        copy.with_suffix(".new").rename(copy)
        connection.send([])
        with closing(Document(copy)) as document:
            document.lock()


JOBS = {
    "importing": _run_imports,
    "recording": _run_takes,
    "scanning": _run_scans,
    "migrating": _run_migrations,
}


def kill_and_check(directory, job, kill_count):
    """Return the number of confirmed annotations, all of which were found afterwards."""
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload([__name__])
    expected_events = []
    with Project.open(directory / "p") as project:
        project.add(sounds.write_class_directories(directory / "in", rng, clap=sounds.make_clap))
        confirmed_ids = set(project.snapshot().annotations)
        if job == "scanning":
            for index in range(_RECORDING_COUNT):
                samples = sounds.make_sequence(rng, [sounds.make_clap(rng) for _ in range(3)])[0]
                project.add_recordings(sounds.write_wav(directory / f"site/{index}.wav", samples))
            expected_events = project.scan()
            assert expected_events
    for seed in range(1, kill_count + 1):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=JOBS[job], args=(directory, seed, sender))
        child.start()
        sender.close()
        confirmed_ids.update(receiver.recv())
        time.sleep(rng.uniform(0, 0.15))
        assert child.is_alive()
        child.kill()
        child.join()
        with suppress(EOFError):
            while True:
                confirmed_ids.update(receiver.recv())
        _check_annotations(directory, confirmed_ids)
        _check_migrations(directory)
        if expected_events:
            with Project.open(directory / "p") as project:
                assert sum(row.count for row in project.report()) == len(expected_events)
                assert project.scan() == expected_events
    return len(confirmed_ids)


def _check_annotations(directory, confirmed_ids):
    with closing(Document(directory / "p")) as document, document.hold_write_lock():
        assert not document.was_recovered and confirmed_ids <= document.snapshot.annotations.keys()
        for recording in list(document.snapshot.recordings.values())[-8:]:
            sound = decode_file(document.media.get_path(recording))
            assert sound.duration_seconds == recording.duration_seconds


def _check_migrations(directory):
    for copy in (path for path in directory.glob("copies/*") if not path.suffix):
        with closing(Document(copy)) as document:
            document.lock()
            assert not document.was_recovered
            assert list(document.snapshot.iter_records()) == read_records(FIXTURES / "format-1")
    shutil.rmtree(directory / "copies", ignore_errors=True)
