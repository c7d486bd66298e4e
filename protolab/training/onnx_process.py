"""The ONNX export in a child process, since tracing holds the GIL for half a second."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from protolab.backbones.hub import require_extra
from protolab.common.atomic import write_atomically
from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.common.subprocesses import build_subprocess_command

_POLL_INTERVAL_SECONDS = 0.05


def export_onnx_in_subprocess(serialize: Callable[[], bytes], path: Path) -> Job[None]:
    """Write the result of `serialize`, which is pickled at once with the models that it holds."""
    require_extra("onnx", "onnx")
    yield Progress("Exporting")
    with tempfile.TemporaryFile() as input_file, tempfile.TemporaryDirectory() as directory:
        torch.save(serialize, input_file)
        input_file.seek(0)
        temporary_path = Path(directory, "model.onnx")
        with subprocess.Popen(
            build_subprocess_command("onnx", temporary_path),
            stdin=input_file,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # The parent's module search path covers a ProtoLab that is not installed.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            try:
                while process.returncode is None:
                    yield Progress("Exporting")
                    with suppress(subprocess.TimeoutExpired):
                        _, stderr = process.communicate(timeout=_POLL_INTERVAL_SECONDS)
            finally:
                process.kill()
        if process.returncode:
            cause = stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
            raise ModelError(f"The export failed: {cause}")
        write_atomically(path, temporary_path.read_bytes())


if __name__ == "__main__":
    serialize_model = torch.load(sys.stdin.buffer, map_location="cpu", weights_only=False)
    Path(sys.argv[1]).write_bytes(serialize_model())
