"""Starting ProtoLab's subprocesses, under an interpreter or in the frozen desktop app."""

import sys
from pathlib import Path

SUBPROCESS_OPTION = "--subprocess"
_MODULES_BY_NAME = {
    "audio": "protolab.audio.devices.portaudio_host",
    "onnx": "protolab.training.onnx_process",
}


def build_subprocess_command(name: str, *arguments: object) -> list[str]:
    """Return the command that runs subprocess `name`, "audio" or "onnx", with `arguments`.

    In a frozen app `sys.executable` is the app, which passes the command to `run_subprocess`.
    """
    module_name = _MODULES_BY_NAME[name]
    if getattr(sys, "frozen", False):
        options = [SUBPROCESS_OPTION, name]
    else:  # A script path, unlike -m, imports no package and needs no installation.
        script_path = Path(__file__).parents[2].joinpath(*module_name.split("."))
        options = ["-P", f"{script_path}.py"]
    return [sys.executable, *options, *map(str, arguments)]


def run_subprocess(name: str = "", *arguments: str) -> None:
    """Run the module of subprocess `name` as `__main__`, then exit."""
    import runpy

    if name not in _MODULES_BY_NAME:
        names = " or ".join(_MODULES_BY_NAME)
        sys.exit(f"protolab: {SUBPROCESS_OPTION} must be {names}, got {name!r}.")
    sys.argv[1:] = arguments
    runpy.run_module(_MODULES_BY_NAME[name], run_name="__main__")
    sys.exit()
