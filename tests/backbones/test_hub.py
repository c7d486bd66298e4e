"""Downloads from a mock hub on the loopback interface."""

import hashlib
import http.server
import json
import logging
import subprocess
import threading
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from protolab.backbones.catalog import CLAP
from protolab.backbones.hub import DownloadThread
from tests.support.commands import run_python, start_python, wait_until

DOWNLOAD_SCRIPT = """
from protolab.backbones import catalog, hub
from protolab.common.jobs import run_job
directory = run_job(hub.download_model(catalog.CLAP))
assert directory == hub.find_cached_model(catalog.CLAP)
print((directory / "model.safetensors").read_text())
"""
CANCEL_SCRIPT = """
import threading
from protolab.backbones import catalog, hub
job = hub.download_model(catalog.CLAP)
next(job)
input()
job.close()
print(flush=True)
for thread in threading.enumerate():
    if thread.name == "download":
        thread.join()
print(hub.find_cached_model(catalog.CLAP))
"""
CONVERTED_WEIGHTS = "model.safetensors of refs/pr/3\n"


class MockHubHandler(http.server.BaseHTTPRequestHandler):
    """The main branch has no safetensors. Two pull requests do, one of them by the hub's bot."""

    def do_GET(self):
        path = unquote(self.path)
        self.server.requests.append(path)
        revision, _, name = path.partition("/resolve/")[2].rpartition("/")
        body, status = f"{name} of {revision}".encode(), self.server.status
        headers = {"X-Repo-Commit": hashlib.sha1(revision.encode()).hexdigest()}
        if "/discussions" in path:
            fields = {"title": "", "createdAt": "2024-01-01T00:00:00.000Z", "status": "open"}
            fields |= {"repo": {"name": "a/b", "type": "model"}, "isPullRequest": True}
            discussions = [
                {**fields, "num": number, "author": {"name": author}}
                for number, author in {9: "someone", 3: "SFconvertbot"}.items()
            ]
            body = json.dumps({"count": 2, "start": 0, "discussions": discussions}).encode()
        elif (revision, name) == ("main", "model.safetensors"):
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        headers |= {"ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            if name == "model.safetensors":
                self.server.may_send_weights.wait()
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.requests, server.status, server.may_send_weights = [], 200, threading.Event()
        server.may_send_weights.set()
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_TOKEN": None}
        server.env |= {"HF_HOME": str(tmp_path / "hub"), "no_proxy": "127.0.0.1"}
        server.env |= {"HF_HUB_OFFLINE": None, "HF_HUB_CACHE": None}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_built_in_model_makes_no_request(hub, project, class_directory):
    result = run_python(
        "-m", "protolab", "classify", project.path, class_directory / "clap", env=hub.env
    )
    assert result.exit_status == 0 and hub.requests == []


def test_a_refused_download_prints_an_error_without_a_traceback(hub, project, class_directory):
    hub.status = 403
    arguments = ("classify", project.path, class_directory / "clap", "--backbone", "whisper-tiny")
    result = run_python("-m", "protolab", *arguments, env=hub.env)
    assert result.exit_status == 1 and "Could not download whisper-tiny" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_hub_conversion_replaces_pickled_weights(hub):
    result = run_python("-c", DOWNLOAD_SCRIPT, env=hub.env)
    assert result.stdout == CONVERTED_WEIGHTS, result.stderr
    assert not any(path.endswith(".bin") for path in hub.requests)


def test_a_cancelled_download_is_not_cached_and_can_be_repeated(hub):
    hub.may_send_weights.clear()
    with start_python("-c", CANCEL_SCRIPT, env=hub.env, stdin=subprocess.PIPE) as process:
        try:
            wait_until(
                lambda: sum(path.endswith("3/model.safetensors") for path in hub.requests) > 1
            )
            print(file=process.stdin, flush=True)
            process.stdout.readline()
        finally:
            hub.may_send_weights.set()
        assert process.stdout.read() == "None\n"
    assert run_python("-c", DOWNLOAD_SCRIPT, env=hub.env).stdout == CONVERTED_WEIGHTS


def test_xet_progress_counts_each_byte_once():
    from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

    thread = DownloadThread(CLAP)
    reporter = XetDownloadProgressReporter(
        reconstruction_desc="",
        total=1000,
        log_level=logging.INFO,
        tqdm_class=thread.create_progress_class(),
    )
    reporter.update_progress(
        SimpleNamespace(
            total_bytes=1000,
            total_bytes_completed=400,
            total_bytes_completion_rate=None,
            total_transfer_bytes=1000,
            total_transfer_bytes_completed=500,
            total_transfer_bytes_completion_rate=None,
        )
    )
    assert thread.byte_count == 500
