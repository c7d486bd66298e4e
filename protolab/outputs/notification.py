"""Desktop notifications through each system's command. Text is never interpolated into code."""

import os
import subprocess
import sys

from protolab.common.errors import OutputError
from protolab.outputs.base import Output, Trigger

_TIMEOUT_SECONDS = 15
_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 3 of argv) with title (item 2 of argv)\nend run"
)
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing;"
    "$icon = New-Object System.Windows.Forms.NotifyIcon;"
    "$icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true;"
    "$icon.ShowBalloonTip(4000, $env:PROTOLAB_TITLE, $env:PROTOLAB_BODY, 'Info');"
    "Start-Sleep 4; $icon.Dispose()"
)


def show_notification(title: str, body: str) -> None:
    command = {
        "darwin": ["osascript", "-e", _APPLESCRIPT, "ProtoLab", title, body],
        "win32": ["powershell", "-NoProfile", "-Command", _POWERSHELL],
    }.get(sys.platform, ["notify-send", "--app-name=ProtoLab", "--", title, body])
    try:
        subprocess.run(
            command,
            env={**os.environ, "PROTOLAB_TITLE": title, "PROTOLAB_BODY": body},
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except FileNotFoundError as error:
        raise OutputError(f"Notifications need {command[0]} (on Linux, libnotify-bin).") from error
    except subprocess.SubprocessError as error:
        raise OutputError(f"The notification failed: {command[0]} reported an error.") from error


class NotificationOutput(Output):
    def send_event_start(self, trigger: Trigger) -> bool:
        if trigger.sound_class.notify:
            # The label is the title because some desktops interpret markup in the body.
            show_notification(trigger.sound_class.name, f"Heard at {trigger.time:%H:%M:%S}")
        return trigger.sound_class.notify
