import pytest

from protolab.cli.parser import COMMANDS
from protolab.storage.library import create_project
from tests.support.commands import ROOT, run_cli, run_python


@pytest.mark.parametrize(
    "command_line",
    [
        "classify",
        "classify {absent} a.wav",
        "classify {project} a.wav --method forest",
        "classify {project} a.wav --backbone nonesuch",
        "listen {project} --osc nowhere",
        "listen {project} --seconds -1",
        "describe {project} dog",
        "labels export {project} out --format xml",
        "add {project} a.wav --class clap --background",
        "scan {project}",
    ],
)
def test_usage_error_exits_with_2(project, tmp_path, command_line):
    values = {"project": project.path, "absent": tmp_path / "absent"}
    result = run_cli(*(word.format(**values) for word in command_line.split()))
    assert result.exit_status == 2 and result.stderr and not result.stdout


def test_project_without_examples_exits_with_1(tmp_path, class_directory):
    result = run_cli("classify", create_project(tmp_path / "empty"), class_directory)
    assert result.exit_status == 1 and "no examples" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_command_has_help(command):
    assert run_cli(command, "--help").stdout.startswith(f"usage: protolab {command}")


def list_imported_modules(*arguments):
    lines = run_python("-X", "importtime", *arguments).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_neither_torch_nor_qt():
    modules = list_imported_modules(ROOT / "main.py", "--help")
    assert "argparse" in modules and not modules & {"torch", "PySide6"}


def test_classify_imports_no_optional_library(project, class_directory):
    modules = list_imported_modules("-m", "protolab", "classify", project.path, class_directory)
    assert "torch" in modules
    assert not modules & {"PySide6", "torchaudio", "transformers", "sounddevice", "sklearn"}


def test_window_modules_do_not_import_torch():
    code = "import protolab.gui.shell.startup, protolab.gui.shell.main_window"
    modules = list_imported_modules("-c", code)
    assert "pyqtgraph" in modules and "torch" not in modules
