"""A private PulseAudio server, which PortAudio sees as a real microphone and speaker."""

import ctypes.util
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

SAMPLE_RATE = 48_000


def is_available():
    return bool(
        shutil.which("pulseaudio")
        and shutil.which("pacat")
        and ctypes.util.find_library("portaudio")
    )


class SoundServer:
    """With `environment` in os.environ, ALSA offers only this server's devices."""

    def __init__(self, channels=1):
        self.directory = Path(
            tempfile.mkdtemp(prefix="pulse", dir="/tmp")
        )  # Socket paths have a length limit.
        self.channel_count = channels
        self.process = None
        self._clients = []
        self.environment = {
            "PULSE_SERVER": f"unix:{self.directory}/socket",
            "PULSE_COOKIE": str(self.directory / "cookie"),
            "PULSE_CLIENTCONFIG": str(self.directory / "client.conf"),
            "ALSA_CONFIG_PATH": str(self.directory / "alsa.conf"),
            "JACK_NO_START_SERVER": "1",
            "JACK_DEFAULT_SERVER": self.directory.name,
        }
        (self.directory / "client.conf").write_text("autospawn = no\n")
        (self.directory / "alsa.conf").write_text("")
        self.add_device("default")
        self.start()

    def add_device(self, name):
        with (self.directory / "alsa.conf").open("a") as file:
            file.write(
                f'pcm.{name} {{ type asym; capture.pcm {{ type pulse; device "room.monitor" }} '
                'playback.pcm { type pulse; device "speaker" } }\n'
            )

    def start(self):
        socket = self.directory / "socket"
        socket.unlink(missing_ok=True)
        sink = f"rate={SAMPLE_RATE} channels={self.channel_count} format=float32le norewinds=1"
        modules = [
            f"module-null-sink sink_name=room {sink}",
            f"module-null-sink sink_name=speaker {sink}",
            f"module-native-protocol-unix socket={socket} auth-cookie={self.directory}/cookie",
        ]
        home_variables = ("HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "PULSE_RUNTIME_PATH")
        private_environment = dict.fromkeys(home_variables, str(self.directory))
        private_environment |= dict.fromkeys(
            ("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), "disabled:"
        )
        options = "-n --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no"
        self.process = subprocess.Popen(
            ["pulseaudio", *options.split(), *(f"--load={module}" for module in modules)],
            env={"PATH": os.environ["PATH"], **private_environment},
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while self._start_client(
            "pactl", "info", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ).wait():
            assert time.monotonic() < deadline and self.process.poll() is None, "no sound server"
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def close(self):
        for client in self._clients:
            client.kill()
            client.wait()
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def play(self, samples, latency=200):
        """Start playing [sample] or [sample, channel] into the microphone. Returns the process."""
        samples = np.asarray(samples, np.float32)
        with tempfile.TemporaryFile() as file:
            file.write(samples.tobytes())
            file.seek(0)
            channels = samples.shape[1] if samples.ndim == 2 else 1
            return self._start_pacat(
                "--device=room", f"--latency-msec={latency}", channels, stdin=file
            )

    def record_speaker(self, file):
        return self._start_pacat(
            "--device=speaker.monitor", "--record", 1, "--latency-msec=20", stdout=file
        )

    def connect_speaker_to_microphone(self):
        loopback = ("module-loopback", "source=speaker.monitor", "sink=room", "latency_msec=40")
        assert (
            self._start_client("pactl", "load-module", *loopback, stdout=subprocess.DEVNULL).wait()
            == 0
        )

    def _start_pacat(self, device, mode, channels, *options, **streams):
        layout = (f"--rate={SAMPLE_RATE}", f"--channels={channels}", "--format=float32le", "--raw")
        return self._start_client("pacat", device, mode, *layout, *options, **streams)

    def _start_client(self, *command, **streams):
        self._clients.append(
            subprocess.Popen(command, env=os.environ | self.environment, **streams)
        )
        return self._clients[-1]
