import os

import pytest

from protolab.common.errors import OutputError
from protolab.outputs.notification import NotificationOutput


@pytest.mark.skipif(os.name != "posix", reason="replaces the command with a shell script")
def test_label_is_passed_as_one_argument(tmp_path, trigger, monkeypatch):
    for name in ("notify-send", "osascript"):
        (tmp_path / name).write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "${0%/*}/arguments"\n')
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert NotificationOutput().send_event_start(trigger)
    arguments = (tmp_path / "arguments").read_text(encoding="utf-8").splitlines()
    assert arguments[-2] == trigger.sound_class.name


@pytest.mark.skipif(os.name != "posix", reason="Windows finds PowerShell without PATH")
def test_missing_command_is_reported(tmp_path, trigger, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(OutputError, match="Notifications need"):
        NotificationOutput().send_event_start(trigger)
