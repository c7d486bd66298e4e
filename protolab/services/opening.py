"""Opening a session for a program, and saving the options that it was opened with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from protolab.backbones.loading import download_backbone
from protolab.common.errors import UsageError
from protolab.common.jobs import Job
from protolab.common.report import logger
from protolab.services.models.selection import import_backbone
from protolab.services.session import Session
from protolab.storage import archive
from protolab.storage.document import Document


def open_session(
    path: Path, device: str | None, overrides: Mapping[str, Any], create: bool
) -> Job[Session]:
    """Open the project without its lock. A backbone named in `overrides` is downloaded."""
    if path.is_file() and path.suffix == archive.SUFFIX:
        raise UsageError(f"{path} is an archive. First run: protolab unpack FILE FOLDER")
    document = Document(path, create)
    try:
        if document.was_recovered:
            logger.warning("The project's database was damaged, so its backup is used.")
        yield from download_backbone(overrides.get("backbone", ""))
    except BaseException:
        document.close()
        raise
    return Session(document, device, overrides)


def save_overrides(session: Session) -> Job[None]:
    """Save the overrides as the project's settings. A model file is copied into the project."""
    values = dict(session.overrides)
    if name := values.get("backbone"):
        values["backbone"] = yield from import_backbone(session.media, name, session.device)
        if values["backbone"] != session.snapshot.settings.backbone:
            values["adapted_from"] = ""
    with session.document.edit("Settings") as transaction:
        transaction.update_settings(**values)
    session.overrides.pop("backbone", None)
