import configparser
import os
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from protolab.storage.archive import SUFFIX
from tests.support.commands import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the installer is for Linux")


@pytest.fixture
def unpacked_directory(tmp_path):
    """The archive's top level, with a shell script as the executable."""
    directory = shutil.copytree(ROOT / "resources/desktop", tmp_path / "My Downloads/ProtoLab")
    shutil.copy(ROOT / "resources/icons/app.svg", directory / "protolab.svg")
    (directory / "protolab").write_text("#!/bin/sh\necho started\n")
    (directory / "protolab").chmod(0o755)
    return directory


@pytest.fixture
def home(tmp_path):
    return tmp_path / "Zoë's home"


def run_installer(directory, home, *arguments):
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    command = ["sh", directory / "install.sh", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, check=False).returncode


def read_desktop_entry(home):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(home / ".local/share/applications/protolab.desktop", encoding="utf-8")
    return parser["Desktop Entry"]


def test_installed_app_starts_without_the_unpacked_directory(unpacked_directory, home):
    assert run_installer(unpacked_directory, home) == 0
    shutil.rmtree(unpacked_directory)
    executable, field_code = shlex.split(read_desktop_entry(home)["Exec"])
    assert field_code == "%f"
    for path in (executable, home / ".local/bin/protolab"):
        assert subprocess.check_output([path]) == b"started\n"


def test_desktop_entry_handles_the_archive_type(unpacked_directory, home):
    run_installer(unpacked_directory, home)
    (mime_type,) = ElementTree.parse(home / ".local/share/mime/packages/protolab.xml").getroot()
    assert mime_type.find("{*}glob").get("pattern") == f"*{SUFFIX}"
    assert read_desktop_entry(home)["MimeType"] == f"{mime_type.get('type')};"


def test_exec_value_escapes_reserved_characters(unpacked_directory, tmp_path):
    run_installer(unpacked_directory, home := tmp_path / 'a$b"c%d')
    assert r'a\\$b\\"c%%d' in read_desktop_entry(home)["Exec"]


def test_upgrade_removes_files_of_the_previous_version(unpacked_directory, home):
    (unpacked_directory / "obsolete.so").touch()
    run_installer(unpacked_directory, home)
    (unpacked_directory / "obsolete.so").unlink()
    assert run_installer(unpacked_directory, home) == 0
    assert not list(home.rglob("obsolete.so"))


def test_installing_from_the_installed_directory_keeps_the_app(unpacked_directory, home):
    run_installer(unpacked_directory, home)
    assert run_installer(home / ".local/share/protolab-app", home) == 0
    assert (home / ".local/bin/protolab").exists()


def test_uninstall_removes_every_installed_file(unpacked_directory, home):
    run_installer(unpacked_directory, home)
    assert run_installer(home / ".local/share/protolab-app", home, "--uninstall") == 0
    assert not list(home.rglob("*protolab*"))


def test_command_of_another_installation_is_kept(unpacked_directory, home):
    (command_path := home / ".local/bin/protolab").parent.mkdir(parents=True)
    command_path.write_text("pip")
    for arguments in ([], ["--uninstall"]):
        assert run_installer(unpacked_directory, home, *arguments) == 0
        assert command_path.read_text() == "pip"


def test_incomplete_archive_keeps_the_installed_app(unpacked_directory, home):
    run_installer(unpacked_directory, home)
    (unpacked_directory / "protolab").unlink()
    assert run_installer(unpacked_directory, home) == 1
    assert (home / ".local/bin/protolab").exists()
