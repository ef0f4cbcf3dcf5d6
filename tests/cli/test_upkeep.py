import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version

import pytest
import sqlalchemy as sa

from nextbest.store.location import open_database
from nextbest.store.tables import metadata
from nextbest.studies.catalogue import read_study
from tests.support.api import StudyApi, configurations, connect, expect, problem, tilts
from tests.support.commands import nextbest, refused
from tests.support.processes import wait_until
from tests.support.server import Server


@pytest.fixture
def http(server):
    with connect(server.url) as client:
        yield client


def rows_of(location, study_id):
    with closing(open_database(location)) as database, database.read() as transaction:
        return {
            table.name: transaction.connection.execute(
                sa.select(table).where(table.c.study_id == study_id).order_by(*table.primary_key)
            ).all()
            for table in metadata.sorted_tables
            if "study_id" in table.c
        }


def test_a_backup_of_a_live_file_holds_whole_transactions(server, http, name, tmp_path):
    study = StudyApi.create(http, name)
    backed_up = threading.Event()

    def keep_importing():
        for _ in itertools.takewhile(lambda _: not backed_up.is_set(), range(1000)):
            study.add(*[{"parameters": tilts(), "value": 1}] * 10)

    with ThreadPoolExecutor() as pool:
        importing = pool.submit(keep_importing)
        acknowledged = wait_until(study.counts)["complete"]
        nextbest("backup", tmp_path / "copy.db", "--database", server.database)
        backed_up.set()
        importing.result()
    assert [file.name for file in tmp_path.iterdir()] == ["copy.db"]
    with closing(open_database(str(tmp_path / "copy.db"))) as copy:
        complete = read_study(copy, name).counts["complete"]
    assert complete >= acknowledged
    assert complete % 10 == 0


def test_a_backup_never_overwrites_and_never_invents_a_database(server, tmp_path):
    (earlier := tmp_path / "earlier.db").write_text("precious")
    assert "exists" in refused("backup", earlier, "--database", server.database)
    assert "no database" in refused("backup", tmp_path / "b.db", "--database", tmp_path / "typo")
    assert "failed" in refused("backup", tmp_path / "no" / "b.db", "--database", server.database)
    assert "pg_dump" in refused("backup", tmp_path / "b.db", "--database", "postgresql:///x")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_study_copied_to_postgresql_is_whole_and_goes_on(server, http, name, postgres_url):
    study = StudyApi.create(http, name, seed=5)
    expect(study.exclude(study.run(15)[3]))
    keyed = study.ask(key="k", lease_seconds=3600, metadata={"job": "Città\0"})
    copy = ["copy", name, "--database", server.database, "--to", postgres_url]
    assert "copied" in nextbest(*copy)
    assert "there already" in nextbest(*copy)
    study_id = expect(study.get())["id"]
    assert rows_of(postgres_url, study_id) == rows_of(server.database, study_id)

    with Server(postgres_url) as moved_server, connect(moved_server.url) as moved_http:
        moved = StudyApi(moved_http, name)
        assert moved.ask(key="k") == keyed
        assert configurations(moved.run(3)) == configurations(study.run(3))
        study.tell(keyed["trials"][0], 1)
        assert "changed since" in refused(*copy)
        problem(moved.exclude(keyed["trials"][0]), 409)


def test_studies_behind_tokens_are_not_copied_into_the_open(tmp_path):
    source, target = tmp_path / "a.db", tmp_path / "b.db"
    nextbest("token", "create", "ops", "--role", "admin", "--database", source)
    assert "token create" in refused("copy", "--database", source, "--to", target)


def test_the_version_is_the_packages():
    assert nextbest("--version") == f"{version('nextbest')}\n"
