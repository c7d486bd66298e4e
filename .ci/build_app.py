#!/usr/bin/env python3
"""Builds the desktop app for this system, checks it, and writes its archive to dist/."""

import argparse
import os
import platform
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
APP_DIRECTORY = ROOT / "dist" / ("ProtoLab.app" if sys.platform == "darwin" else "ProtoLab")
MAX_ARCHIVE_BYTES = 400_000_000
XZ_PRESET = 2
CHECK_TIMEOUT_SECONDS = 600


def run_command(*command: object) -> None:
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True)


def create_environment() -> Path:
    """Install the dependencies, with a CPU-only torch, and return the interpreter."""
    if not shutil.which("uv"):
        sys.exit("The build needs uv, or --python with an interpreter that has the dependencies.")
    directory = ROOT / "build/environment"
    python = directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    run_command("uv", "venv", "--clear", "--managed-python", directory)
    requirements = ["--requirements", "pyproject.toml", "--extra", "app"]
    run_command("uv", "pip", "install", "--python", python, "--torch-backend", "cpu", *requirements)
    return python


def add_linux_files() -> None:
    for name in ("install.sh", "protolab.desktop", "protolab.xml"):
        shutil.copy(ROOT / "resources/desktop" / name, APP_DIRECTORY)
    shutil.copy(ROOT / "resources/icons/app.svg", APP_DIRECTORY / "protolab.svg")


def check_app() -> None:
    """Run the main commands on the demo's audio, and both subprocesses. Exit if one fails."""
    executable = APP_DIRECTORY / (
        "Contents/MacOS/protolab" if sys.platform == "darwin" else "protolab"
    )
    demo_directory = ROOT / "resources/demo"
    with tempfile.TemporaryDirectory() as directory:

        def run_app(*arguments: object) -> bytes:
            command = list(map(str, (executable, *arguments)))
            return subprocess.check_output(command, cwd=directory, timeout=CHECK_TIMEOUT_SECONDS)

        if b'"inputs"' not in (message := run_app("--subprocess", "audio", "list")):
            sys.exit(f"The app could not list the audio inputs: {message!r}")
        run_app("add", "project", demo_directory / "examples")
        if not run_app("classify", "project", demo_directory / "to-label"):
            sys.exit("The app classified no clip.")
        run_app("scan", "project", min((demo_directory / "to-label").iterdir()))
        run_app("export", "project", "classifier.onnx")
        run_app("evaluate", "project", "--ways=3", "--shots=1", "--episodes=5", "--plots=plots")


def create_archive() -> Path:
    version = runpy.run_path(str(ROOT / "protolab/common/version.py"))["__version__"]
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    stem = ROOT / "dist" / f"ProtoLab-{version}-{system}-{platform.machine().lower()}"
    if sys.platform == "win32":
        return Path(shutil.make_archive(str(stem), "zip", APP_DIRECTORY.parent, APP_DIRECTORY.name))
    if sys.platform == "darwin":  # ditto keeps the symbolic links that the signature covers.
        run_command("ditto", "-c", "-k", "--keepParent", APP_DIRECTORY, f"{stem}.zip")
        return Path(f"{stem}.zip")
    with tarfile.open(f"{stem}.tar.xz", "w:xz", preset=XZ_PRESET) as archive:
        archive.add(APP_DIRECTORY, APP_DIRECTORY.name)
    return Path(f"{stem}.tar.xz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python",
        type=os.path.abspath,  # Resolving a symbolic link would leave a virtual environment.
        help="path of an interpreter that has the `app` extra's dependencies and a CPU-only torch "
        "(default: uv creates one in build/)",
    )
    python = parser.parse_args().python or create_environment()
    run_command(python, "-m", "PyInstaller", "--noconfirm", "protolab.spec")
    if sys.platform == "linux":
        add_linux_files()
    check_app()
    archive_path = create_archive()
    byte_count = archive_path.stat().st_size
    print(f"{archive_path}: {byte_count / 1e6:.0f} MB")
    if sys.platform == "linux" and byte_count > MAX_ARCHIVE_BYTES:
        sys.exit(f"The archive exceeds the limit of {MAX_ARCHIVE_BYTES / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
