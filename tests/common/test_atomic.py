import errno
import os
import sys
from unittest import mock

import pytest

from protolab.common import atomic
from protolab.common.errors import ProtoLabError


def test_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(RuntimeError), atomic.open_atomically(tmp_path / "a") as file:
        file.write(b"new")
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_error_names_the_target(tmp_path):
    with pytest.raises(ProtoLabError, match=r"a\.csv: No such file"):
        atomic.write_atomically(tmp_path / "absent/a.csv", b"")


def test_directory_sync_ignores_only_missing_support(tmp_path):
    with mock.patch.object(os, "fsync", side_effect=OSError(errno.EINVAL, "Invalid argument")):
        atomic.sync_directory(tmp_path)
    with (
        mock.patch.object(os, "fsync", side_effect=OSError(errno.EIO, "I/O error")),
        pytest.raises(OSError, match="I/O"),
    ):
        atomic.sync_directory(tmp_path)


def test_windows_rename_is_retried(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with mock.patch.object(os, "replace", side_effect=[PermissionError, None]) as replace:
        atomic.replace_path(tmp_path / "a", tmp_path / "b")
    assert replace.call_count == 2


def test_macos_flushes_the_drive_cache(tmp_path, monkeypatch):
    fcntl = mock.Mock()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    atomic.write_atomically(tmp_path / "a", b"data")
    fcntl.fcntl.assert_called_once_with(mock.ANY, fcntl.F_FULLFSYNC)
