import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from protolab.common.subprocesses import build_subprocess_command
from tests.support.commands import ROOT, run_python


def build_frozen_arguments(monkeypatch, name, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "frozen", True, raising=False)
        return build_subprocess_command(name, *arguments)[1:]


@pytest.mark.parametrize("name", ["audio", "onnx"])
def test_command_names_an_existing_script(name):
    *_, script_path, argument = build_subprocess_command(name, 16_000)
    assert Path(script_path).is_file()
    assert argument == "16000"


def test_audio_command_needs_no_module_search_path(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    output = subprocess.check_output(build_subprocess_command("audio", "list"), cwd=tmp_path)
    assert json.loads(output).keys() <= {"inputs", "error"}


def test_entry_point_runs_the_frozen_audio_command(monkeypatch):
    arguments = build_frozen_arguments(monkeypatch, "audio", "list")
    expected = subprocess.check_output(build_subprocess_command("audio", "list"))
    assert run_python("-m", "protolab", *arguments).rows == [json.loads(expected)]


def test_frozen_audio_command_imports_no_large_library(monkeypatch):
    arguments = build_frozen_arguments(monkeypatch, "audio", "list")
    result = run_python("-X", "importtime", ROOT / ".ci/build_runtime_hook.py", *arguments)
    assert len(result.rows) == 1
    module_names = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "protolab.common.subprocesses" in module_names
    assert not module_names & {"numpy", "torch", "PySide6", "protolab.cli"}


def test_runtime_hook_leaves_other_commands_to_the_entry_point(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["protolab", *build_frozen_arguments(monkeypatch, "onnx")])
    assert "ctypes" not in runpy.run_path(str(ROOT / ".ci/build_runtime_hook.py"))


@pytest.mark.parametrize("arguments", [[], ["json.tool"], ["protolab.training.onnx_process"]])
def test_entry_point_rejects_other_subprocess_names(arguments):
    result = run_python("-m", "protolab", "--subprocess", *arguments)
    assert result.exit_status == 1
    assert "--subprocess must be audio or onnx" in result.stderr
