import hashlib
import json
import shutil
import stat
import zipfile

import pytest

from protolab import Project
from protolab.common.errors import OutputError, UsageError
from protolab.services.monitoring.output_settings import (
    OutputOverrides,
    allow_outputs,
    load_output_config,
)
from protolab.storage.document import Document
from protolab.storage.preferences import get_preferences_path

ALL_KINDS = {"osc", "midi", "log", "notification"}
SECRET_URL = "http://127.0.0.1:9/api/webhook/s3cret"


def load_config(path):
    with Project.open(path) as project:
        return load_output_config(project.session.document)


@pytest.fixture
def configured(tmp_path):
    """A project whose user has enabled every output that a project can hold."""
    Document(tmp_path / "own", create=True).close()
    with Project.open(tmp_path / "own") as project:
        document = project.session.document
        with document.hold_write_lock(), document.edit("Add") as transaction:
            transaction.add_class("first")
            transaction.add_class("second")
        project.configure(osc=True, midi=True, log=True, log_megabytes=5)
        project.configure("second", notify=True)
        yield project


@pytest.fixture
def copied(configured, tmp_path):
    with Project.open(shutil.copytree(configured.path, tmp_path / "copy")) as project:
        yield project


def test_configured_outputs_need_no_further_consent(configured):
    config = load_config(configured.path)
    assert set(config.enabled_kinds) == ALL_KINDS and not config.blocked_targets


def test_consent_survives_deleting_the_first_class(configured):
    document = configured.session.document
    with document.hold_write_lock(), document.edit("Delete") as transaction:
        transaction.delete_class(document.snapshot.classes_by_name["first"])
    assert not load_config(configured.path).blocked_targets


def test_consent_follows_a_move_but_not_a_copy_of_the_moved_project(configured, tmp_path):
    configured.close()
    moved = configured.path.rename(tmp_path / "moved")
    copy = shutil.copytree(moved, tmp_path / "copy")
    assert load_config(copy).blocked_targets.keys() == ALL_KINDS
    assert not load_config(moved).blocked_targets


def test_every_output_of_a_copied_directory_is_blocked(copied):
    assert load_config(copied.path).blocked_targets.keys() == ALL_KINDS


def test_every_output_of_an_archive_is_blocked_even_at_the_original_path(configured, tmp_path):
    configured.export(tmp_path / "shared.protolab")
    configured.close()
    shutil.rmtree(configured.path)
    Project.unpack(tmp_path / "shared.protolab", configured.path).close()
    assert load_config(configured.path).blocked_targets.keys() == ALL_KINDS


def test_allowing_is_saved(copied):
    allow_outputs(copied.session.document, load_config(copied.path).blocked_targets.values())
    assert not load_config(copied.path).blocked_targets


def test_configuring_one_output_allows_only_that_one(copied):
    copied.configure(midi=True, sensitivity=0.4, osc_stream="protolab")
    copied.configure("first", osc=True, notify=False)
    assert load_config(copied.path).blocked_targets.keys() == ALL_KINDS - {"midi"}


@pytest.mark.parametrize(
    ("values", "kind"), [({"osc_port": 1}, "osc"), ({"log_megabytes": 9}, "log")]
)
def test_a_target_that_someone_else_changed_is_blocked(configured, values, kind):
    document = configured.session.document
    with document.hold_write_lock(), document.edit("Settings") as transaction:
        transaction.update_settings(**values)
    assert list(load_config(configured.path).blocked_targets) == [kind]


def test_an_override_allows_only_its_output_and_is_not_saved(copied):
    config = OutputOverrides(osc="9001").apply_to_config(load_config(copied.path))
    assert config.blocked_targets.keys() == ALL_KINDS - {"osc"}
    assert load_config(copied.path).blocked_targets.keys() == ALL_KINDS


def test_a_consent_of_version_0_2_is_kept_and_follows_a_move(copied, tmp_path):
    document, class_id = copied.session.document, next(iter(copied.snapshot().classes))
    with document.hold_write_lock(), document.edit("Migrate") as transaction:
        transaction.update_settings(project_uuid=f"{class_id:032x}", midi_port="Synth")
    key = ascii((copied.path.resolve(), class_id, "MIDI to Synth"))
    get_preferences_path().write_text(
        json.dumps({"approved": [hashlib.sha256(key.encode()).hexdigest()]})
    )
    assert "midi" not in load_config(copied.path).blocked_targets
    copied.close()
    assert "midi" not in load_config(copied.path.rename(tmp_path / "moved")).blocked_targets


def test_credentials_are_only_in_a_private_file_of_the_user(configured, tmp_path):
    configured.configure(webhook=True, webhook_url=SECRET_URL, mqtt_password="s3cret")
    configured.export(tmp_path / "shared.protolab")
    with zipfile.ZipFile(tmp_path / "shared.protolab") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    contents += [path.read_bytes() for path in configured.path.rglob("*") if path.is_file()]
    assert not any(b"s3cret" in content for content in contents)
    (path,) = get_preferences_path().parent.glob("outputs/*.json")
    assert SECRET_URL in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "s3cret" not in repr(load_config(configured.path))


def test_saved_credentials_are_not_sent_to_an_overriding_server(configured):
    configured.configure(webhook_url=SECRET_URL, webhook_token="token", mqtt_password="password")
    overrides = OutputOverrides(webhook="http://127.0.0.1:10/", mqtt="127.0.0.1:10")
    local = overrides.apply_to_config(load_config(configured.path)).local
    assert (local.webhook_token, local.mqtt_password) == ("", "")


@pytest.mark.parametrize("values", [{"osc": "x"}, {"mqtt": "host"}, {"webhook": "ftp://127.0.0.1"}])
def test_an_invalid_override_is_a_usage_error(configured, values):
    with pytest.raises(UsageError):
        OutputOverrides(**values).apply_to_config(load_config(configured.path))


def test_an_invalid_url_saves_nothing(configured):
    with pytest.raises(OutputError):
        configured.configure(sensitivity=0.9, webhook_url="door")
    assert configured.snapshot().settings.sensitivity == 0.5


def test_consent_lasts_for_the_process_if_it_cannot_be_saved(copied, caplog):
    shutil.rmtree(get_preferences_path().parent / "outputs")
    (get_preferences_path().parent / "outputs").write_text("")
    copied.configure(osc=True)
    assert "osc" not in load_config(copied.path).blocked_targets
    assert "until ProtoLab exits" in caplog.text
