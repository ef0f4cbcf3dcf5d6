"""What a new database must be like, and what it is made like."""

import os
import stat
from contextlib import closing

import pytest

from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from tests.support.api import StudyApi, connect, faults, tilts
from tests.support.commands import nextbest, refused
from tests.support.server import Server


@pytest.fixture
def lax_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()}


@pytest.mark.usefixtures("lax_umask")
def test_only_its_owner_can_read_a_new_database(tmp_path):
    with Server(tmp_path / "a.db", "--workers", "0") as server, connect(server.url) as http:
        StudyApi.create(http, "s")
        assert modes(tmp_path) == {f"a.db{end}": 0o600 for end in ("", "-wal", "-shm", "-lock")}
        nextbest("copy", "--database", server.database, "--to", tmp_path / "b.db")
    assert modes(tmp_path)["b.db"] == 0o600


@pytest.mark.usefixtures("lax_umask")
def test_a_shared_database_stays_shared_but_its_backup_is_private(tmp_path):
    (shared := tmp_path / "a.db").touch()
    shared.chmod(0o660)
    nextbest("migrate", "--database", shared)
    nextbest("backup", tmp_path / "b.db", "--database", shared)
    assert modes(tmp_path) == {"a.db": 0o660, "a.db-lock": 0o660, "b.db": 0o600}


def test_a_commit_to_sqlite_asks_for_the_drives_cache_to_be_flushed(tmp_path):
    with closing(open_database(str(tmp_path / "a.db"))) as database, database.write() as write:
        read = write.connection.exec_driver_sql
        assert [read(f"PRAGMA {each}").scalar() for each in ("synchronous", "fullfsync")] == [2, 1]


@pytest.mark.parametrize(
    "location",
    [
        "host=h dbname=a",
        "dbname=a",
        " service = studies",
        "host=/run/postgresql dbnam=a",
        "Host=h;Database=a;Password=hunter2",
    ],
)
def test_a_connection_string_does_not_become_a_file(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = refused("migrate", "--database", location)
    assert "postgresql://" in message
    assert "hunter2" not in message
    assert modes(tmp_path) == {}


@pytest.mark.parametrize("name", ["rate=0.1.db", "./host=h dbname=a"])
def test_a_file_may_have_an_equals_sign_in_its_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nextbest("migrate", "--database", name)
    assert (tmp_path / name).exists()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "EUC_JP"])
def test_a_new_postgresql_database_must_be_utf8(postgres, encoding):
    url = postgres.new_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    message = refused("migrate", "--database", url)
    assert encoding in message
    assert "createdb" in message


def test_one_that_is_in_use_already_opens_and_can_be_copied(postgres, postgres_url, monkeypatch):
    url = postgres.new_database("ENCODING WIN1252 LOCALE 'C' TEMPLATE template0")
    with closing(open_database(url)) as database:
        monkeypatch.setattr(database, "check_encoding", lambda transaction: None)
        migrate(database)
    failed = {"parameters": tilts(), "status": "failed"}
    with Server(url, "--workers", "0") as server, connect(server.url) as http:
        study = StudyApi.create(http, "s")
        assert study.add(failed | {"message": "Zürich"})[0]["message"] == "Zürich"
        assert (
            "UTF8" in faults(study.post("/trials", trials=[failed | {"message": "Łódź"}]))["body"]
        )
    assert "copied" in nextbest("copy", "--database", url, "--to", postgres_url)
