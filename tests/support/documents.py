"""Building and reading project documents in tests."""

import zipfile
from contextlib import closing

import numpy as np

from protolab.storage.document import Document
from tests.support.commands import ROOT
from tests.support.sounds import make_sound

FIXTURES = ROOT / "tests/fixtures"


def add_example(document, label, variant=0):
    with document.edit("Add") as transaction:
        clip = document.media.store_sound(make_sound(np.sin(np.arange(800 + variant))), "take")
        clip = transaction.add_recording(clip)
        class_id = transaction.get_or_add_class(label).id
        return transaction.add_annotation(
            clip, 0, clip.duration_seconds, class_id=class_id, is_example=True
        )


def read_records(directory):
    with closing(Document(directory)) as reader:
        return list(reader.snapshot.iter_records())


def extract_format_1_survey(directory):
    """Extract `project/`, `survey.protolab`, `north/dawn.flac` and `clap0.flac`.

    Version 0.2.0 wrote the project and the archive. They have a linked recording, review answers,
    an imported suggestion, a description, triggers and an adapted model, whose weights repeat so
    that they compress.
    """
    with zipfile.ZipFile(FIXTURES / "format-1-survey.zip") as archive:
        archive.extractall(directory)
    return directory
