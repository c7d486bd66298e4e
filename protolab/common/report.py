"""A list of results that also records the inputs that failed."""

import logging
from dataclasses import dataclass

logger = logging.getLogger("protolab")


@dataclass(frozen=True)
class Failure:
    path: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


class Report[T](list[T]):
    """A list of results. Each failure and note is also logged as a warning."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: list[Failure] = []
        self.notes: list[str] = []

    def add_failure(self, path: object, cause: object) -> None:
        self.failures.append(Failure(str(path), str(cause)))
        logger.warning("%s", self.failures[-1])

    def add_note(self, text: str) -> None:
        self.notes.append(text)
        logger.warning("%s", text)
