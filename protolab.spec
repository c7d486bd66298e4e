"""PyInstaller's specification of the desktop app. `.ci/build_app.py` runs it."""

import importlib.metadata
import os
import re
import runpy
import sys
from pathlib import Path

from PyInstaller import compat, isolated
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

ROOT = Path(SPECPATH)
VERSION = runpy.run_path(ROOT / "protolab/common/version.py")["__version__"]
ARCHIVE_TYPE = "app.protolab.archive"
EXCLUDED_MODULES = [
    "dask", "distributed",  # A cluster needs the same Python packages as its client.
    "IPython", "pkg_resources", "PySide6.QtNetwork", "pytest", "setuptools", "tkinter",
    "torchcodec",
]
# On Linux, these come from the build machine, since a desktop may lack them. Other system libraries
# are the user's own, because ALSA's plugins, fontconfig and graphics drivers must match them.
BUNDLED_SYSTEM_LIBRARIES = [
    "libportaudio.*", "libjack.*", "libdb-*", "libxkbcommon*",
    *(f"libxcb-{name}*" for name in "cursor icccm image keysyms render shape util xkb".split()),
    "libcrypto.*", "libffi.*", "libmpdec.*", "libsqlite3.*", "libssl.*",
]
EXCLUDED_FILES = re.compile(
    # torch names CUDA's libraries in `ctypes` calls, so those of the build machine are collected.
    r"(lib)?(cuda|nvcuda|nvidia|nvml|nvrtc)[^/]*\.(so|dll)"
    r"|torch/(include/|share/|test/|bin/(?!torch_shm_manager))"
)


@isolated.decorate
def get_cuda_version():
    import torch

    return torch.version.cuda


@isolated.decorate
def render_icon(svg_path, png_path):
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(svg_path).render(painter)
    image.save(png_path)


def prefer_conda_libraries(binaries):
    """Replace system libraries that Qt found first with the newer ones of conda's Python."""
    from PyInstaller.utils.hooks import conda_support

    sources = {Path(path).name: path for path, _ in conda_support.collect_dynamic_libs("python")}
    return [
        (name, sources.get(name, source) if kind == "BINARY" else source, kind)
        for name, source, kind in binaries
    ]


def link_conda_libraries(binaries):
    """Yield `binaries` with one copy of each file, and a symbolic link for each other name of it.

    conda reaches a library through several links. PyInstaller copies some and omits others.
    """
    names_by_file = {}
    for name, source, kind in sorted(binaries, key=lambda entry: "/" in entry[0]):
        target = name
        if kind == "BINARY":
            target = names_by_file.setdefault(Path(source).resolve(), name)
        if target == name:
            yield name, source, kind
        else:
            yield name, os.path.relpath(target, Path(name).parent), "SYMLINK"
    for alias in Path(sys.prefix, "lib").glob("*.so.*"):
        if (target := names_by_file.get(alias.resolve(), alias.name)) != alias.name:
            yield alias.name, target, "SYMLINK"


def create_executable(name, console):
    return EXE(
        module_archive,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        icon=None if sys.platform == "linux" else icon_path,
        upx=False,
        codesign_identity=os.environ.get("PROTOLAB_CODESIGN_IDENTITY") or None,
        entitlements_file=str(ROOT / "resources/desktop/entitlements.plist"),
    )


if cuda_version := get_cuda_version():
    sys.exit(f"The app needs a CPU-only torch, but {sys.executable} has CUDA {cuda_version}'s.")
icon_path = str(Path(workpath, "icon.png"))  # PyInstaller converts it to .ico or .icns.
render_icon(str(ROOT / "resources/icons/app.svg"), icon_path)

analysis = Analysis(
    [str(ROOT / "main.py")],
    pathex=[str(ROOT)],
    hiddenimports=[
        *(
            ".".join(path.relative_to(ROOT).with_suffix("").parts)
            for path in sorted(ROOT.glob("protolab/**/[!_]*.py"))
        ),
        *collect_submodules("supriya_midi"),
    ],
    datas=[
        (str(ROOT / "resources"), "protolab/data"),
        (str(ROOT / "docs"), "protolab/data/docs"),
        *collect_data_files("kernels"),  # transformers imports it, and it has no PyInstaller hook.
        # The metadata directories hold the libraries' licences.
        *(
            entry
            for distribution in importlib.metadata.distributions()
            for entry in copy_metadata(distribution.name)
        ),
    ],
    excludes=EXCLUDED_MODULES,
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
    runtime_hooks=[str(ROOT / ".ci/build_runtime_hook.py")],
)
# This hook creates a temporary directory at every start, which `os._exit` would leave behind.
analysis.scripts = [script for script in analysis.scripts if script[0] != "pyi_rth_mplconfig"]
if sys.platform == "linux":
    if compat.is_conda:
        analysis.binaries = list(link_conda_libraries(prefer_conda_libraries(analysis.binaries)))
    analysis.exclude_system_libraries(BUNDLED_SYSTEM_LIBRARIES)
files = [
    entry
    for entry in analysis.binaries + analysis.datas
    if not EXCLUDED_FILES.match(Path(entry[0]).as_posix())
]

module_archive = PYZ(analysis.pure)
executables = [create_executable("protolab", console=sys.platform != "darwin")]
if sys.platform == "win32":  # A Windows executable either always opens a console or never has one.
    executables.append(create_executable("protolab-window", console=False))
app_directory = COLLECT(*executables, files, upx=False, name="ProtoLab")

if sys.platform == "darwin":
    BUNDLE(
        app_directory,
        name="ProtoLab.app",
        icon=icon_path,
        bundle_identifier="app.protolab",
        version=VERSION,
        info_plist={
            "NSMicrophoneUsageDescription": (
                "ProtoLab uses the microphone to record examples and to detect your sounds."
            ),
            "NSLocalNetworkUsageDescription": (
                "ProtoLab sends detections to the OSC, MQTT and webhook addresses that you enter."
            ),
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "ProtoLab project",
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": [ARCHIVE_TYPE],
                }
            ],
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": ARCHIVE_TYPE,
                    "UTTypeDescription": "ProtoLab project",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {"public.filename-extension": ["protolab"]},
                }
            ],
        },
    )
