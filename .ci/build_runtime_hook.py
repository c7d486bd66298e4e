"""Runs the frozen app's audio subprocess before PyInstaller's own runtime hooks import Qt."""

import sys

from protolab.common.subprocesses import SUBPROCESS_OPTION, run_subprocess

if sys.argv[1:3] == [SUBPROCESS_OPTION, "audio"]:
    if sys.platform == "linux":
        import ctypes.util

        # sounddevice calls `find_library`, which reads ldconfig's cache and so misses the bundle.
        ctypes.util.find_library = {"portaudio": "libportaudio.so.2"}.get
    run_subprocess(*sys.argv[2:])
