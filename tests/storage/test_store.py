import os
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from protolab.common.errors import ProjectError
from protolab.storage.database import to_sqlite_uri
from protolab.storage.document import Document
from tests.support.documents import add_example, read_records


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:5000], lambda d: d[::-1]])
def test_damaged_database_is_restored_from_the_replica(document, damage):
    add_example(document, "a")
    expected, path = read_records(document.directory), document.directory / "project.sqlite"
    document.close()
    path.write_bytes(damage(path.read_bytes()))
    with closing(Document(document.directory)) as reopened:
        assert reopened.was_recovered and list(reopened.snapshot.iter_records()) == expected
        reopened.lock()
        add_example(reopened, "b", 1)
    with closing(Document(document.directory)) as restored:
        assert not restored.was_recovered and list(restored.snapshot.classes_by_name) == ["a", "b"]


@pytest.mark.parametrize("interfere", [os.unlink, lambda path: os.truncate(path, 5000), None])
def test_replica_has_the_last_edit_after_another_holder_of_the_lock(document, interfere):
    add_example(document, "a")
    document.unlock()
    if interfere:
        interfere(document.directory / "backup.sqlite")
    with closing(Document(document.directory)) as other:
        other.lock()
    document.lock()
    add_example(document, "last", 1)
    document.close()
    os.truncate(document.directory / "project.sqlite", 100)
    with closing(Document(document.directory)) as recovered:
        assert list(recovered.snapshot.classes_by_name) == ["a", "last"]


def test_newer_format_is_refused_and_not_modified(document):
    document.close()
    path = document.directory / "project.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(ProjectError, match="newer ProtoLab"):
        Document(document.directory)
    assert path.read_bytes() == before


def test_network_path_uri_has_no_authority(tmp_path):
    assert to_sqlite_uri("file://nas/share/x.sqlite") == "file:////nas/share/x.sqlite"
    assert to_sqlite_uri("file:///C:/x.sqlite") == "file:///C:/x.sqlite"
    uri = to_sqlite_uri(f"file:/{PureWindowsPath(tmp_path).as_posix()}/x.sqlite")
    with closing(sqlite3.connect(f"{uri}?mode=rwc", uri=True)) as connection:
        connection.execute("CREATE TABLE t (a)")
    assert (tmp_path / "x.sqlite").is_file()
