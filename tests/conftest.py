import os
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import protolab
from protolab.storage.library import create_demo_project
from tests.support import sound_server, sounds
from tests.support.needs import require_dependency
from tests.support.workspace import WorkspaceHarness

os.environ["QT_QPA_PLATFORM"] = "offscreen"
if "PYTEST_XDIST_WORKER" in os.environ:  # The workers share the cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")
_APPLICATION_THREADS = {
    "model",
    "io",
    "view",
    "layout",
    "projects",
    "microphone",
    "inference",
    "output",
}


@pytest.fixture(autouse=True)
def isolated_profile(tmp_path_factory, monkeypatch):
    """Tests see neither the user's preferences and documents nor, on Linux, their devices."""
    home = tmp_path_factory.mktemp("høme鳥")
    (home / "alsa.conf").write_text("pcm.absent { type file }")  # PortAudio aborts on no entry.
    for name in ("CONFIG_HOME", "STATE_HOME", "DOCUMENTS_DIR"):
        monkeypatch.setenv(f"XDG_{name}", str(home / name.lower()))
    for name in ("config", "log", "documents"):
        monkeypatch.setattr(f"platformdirs.user_{name}_path", lambda *_, n=name, **__: home / n)
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(home / "alsa.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{home}/none")
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", "protolab-tests")
    yield home
    deadline = time.monotonic() + 20
    while leaked := [t.name for t in threading.enumerate() if t.name in _APPLICATION_THREADS]:
        assert time.monotonic() < deadline, f"threads left running: {leaked}"
        time.sleep(0.01)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def backbone():
    return protolab.load_backbone(device="cpu")


@pytest.fixture(scope="session")
def class_directory(tmp_path_factory):
    """Five files each of clap, thump and whistle, in class folders. Not to be changed."""
    makers = {"clap": sounds.make_clap, "thump": sounds.make_thump, "whistle": sounds.make_whistle}
    directory = tmp_path_factory.mktemp("classes")
    return sounds.write_class_directories(directory, np.random.default_rng(100), **makers)


@pytest.fixture
def project(tmp_path, class_directory):
    with protolab.Project.open(tmp_path / "project") as opened:
        opened.add(class_directory)
        yield opened


@pytest.fixture
def harness(tmp_path):
    """The demo project in a `WorkspaceHarness`."""
    with closing(WorkspaceHarness(create_demo_project(tmp_path / "demo"))) as opened:
        yield opened


@pytest.fixture
def tiny_batches(monkeypatch):
    """Make `edit_in_batches` commit two items in each time slice."""
    monkeypatch.setattr("protolab.viewmodels.workspace._EDIT_BATCH_SIZE", 2)
    monkeypatch.setattr("protolab.common.time_sliced_queue._SLICE_SECONDS", 0)


@pytest.fixture
def audio_server(isolated_profile, monkeypatch):
    require_dependency(sound_server.is_available(), "PulseAudio and PortAudio")
    with closing(sound_server.SoundServer()) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
