"""Expected failures. Their messages are shown to the user unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager


class ProtoLabError(Exception):
    """Base class of every expected failure."""


class UsageError(ProtoLabError):
    """The arguments of a call are invalid or contradict each other."""


class FileError(ProtoLabError, OSError):
    """A file cannot be read or written."""

    def __str__(self) -> str:
        if self.strerror is None:
            return super().__str__()
        return f"{self.filename}: {self.strerror}." if self.filename else f"{self.strerror}."


class AudioError(ProtoLabError):
    """A file or an array contains no usable audio."""


class DeviceError(ProtoLabError):
    """An audio input or output device cannot be used."""


class ModelError(ProtoLabError):
    """A model cannot be loaded, fitted or trained."""


class DownloadError(ModelError):
    """A model could not be downloaded."""


class UnknownSampleRateError(ModelError):
    """A model file does not state its sample rate."""


class ProjectError(ProtoLabError):
    """A project cannot be opened or modified."""


class InvalidValueError(ProjectError):
    """A value has the wrong type or is out of range."""


class ProjectNotFoundError(ProjectError):
    """A path does not refer to a project."""


class LabelError(ProtoLabError):
    """A label file, or one of its rows, cannot be parsed."""


class OutputError(ProtoLabError):
    """A trigger could not be sent."""


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Re-raise `OSError` as `FileError`. Also usable as a decorator.

    `BrokenPipeError` passes, since it comes from the caller's own output stream.
    """
    try:
        yield
    except FileError, BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(error.errno, error.strerror or str(error), error.filename) from error
