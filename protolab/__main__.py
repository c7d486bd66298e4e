"""Starts the window, a command or one of ProtoLab's subprocesses."""

import os
import sys

from protolab.cli.parser import parse_arguments
from protolab.common.subprocesses import SUBPROCESS_OPTION, run_subprocess


def main() -> None:
    if getattr(sys, "frozen", False):
        _prepare_frozen_app()
    if sys.argv[1:2] == [SUBPROCESS_OPTION]:
        run_subprocess(*sys.argv[2:])
    arguments = parse_arguments(sys.argv[1:])
    if arguments.command is None:
        from protolab.gui.shell.startup import run_window

        sys.exit(run_window(arguments))
    from protolab.cli.runner import run_command

    sys.exit(run_command(arguments))


def _prepare_frozen_app() -> None:
    import multiprocessing

    # tqdm's lock starts multiprocessing's resource tracker through `sys.executable`.
    multiprocessing.freeze_support()
    if sys.platform == "linux":
        # A browser or notify-send must not load the app's libraries and Qt plugins. The dynamic
        # loader has already read the variable, and PyInstaller sets it again in a subprocess.
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
        os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
        os.environ.pop("QT_PLUGIN_PATH", None)
        # The bundled OpenSSL's default certificate directory is that of the build machine.
        os.environ.setdefault("SSL_CERT_DIR", "/etc/ssl/certs")


if __name__ == "__main__":
    main()
