"""What some tests need beyond the install."""

import os
from functools import cache

import pytest

from protolab.backbones import hub
from protolab.common.errors import DownloadError
from protolab.common.jobs import run_job


def require_dependency(is_available, name):
    """CI sets PROTOLAB_NO_SKIPS, so that a missing system package cannot pass unnoticed."""
    if not is_available:
        (pytest.fail if os.environ.get("PROTOLAB_NO_SKIPS") else pytest.skip)(f"needs {name}")


@cache
def _download_model(model):
    try:
        return run_job(hub.download_model(model))
    except DownloadError:
        return None


def require_model(model):
    return _download_model(model) or pytest.skip(f"{model.repository} cannot be downloaded here")
