import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import pytest

from nextbest.spec.study import StudySpec
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.studies.catalogue import create_study, each_study, read_study
from nextbest.studies.scope import reading, writing
from tests.support.api import spec
from tests.support.processes import wait_until


@pytest.fixture
def database(database):
    create_study(database, StudySpec.model_validate(spec("s", budget=1)))
    return database


def test_writers_on_separate_connections_lose_no_update(database, empty_database):
    def increment(_):
        with closing(open_database(empty_database)) as own:
            for _ in range(25):
                with writing(own, "s") as study:
                    study.change(budget=study.row.budget + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(4)))
    assert read_study(database, "s").budget == 101


def test_a_write_that_raises_changes_nothing_and_calls_nobody(database):
    called = []
    with suppress(KeyError), writing(database, "s") as study:
        study.change(budget=2)
        study.transaction.after_commit.append(lambda: called.append(True))
        raise KeyError
    assert (read_study(database, "s").budget, called) == (1, [])


def test_a_reader_sees_one_state_and_blocks_no_writer(database):
    with reading(database, "s") as reader:
        with writing(database, "s") as writer:
            writer.change(budget=2)
        seen = reader.transaction.connection.exec_driver_sql("SELECT budget FROM studies")
        assert seen.scalar_one() == 1


def test_times_are_in_utc(database):
    created_at = read_study(database, "s").created_at
    assert created_at.utcoffset() == timedelta(0)
    assert abs(created_at - datetime.now(UTC)) < timedelta(minutes=10)


def test_an_announcement_reaches_a_listener(database):
    heard = queue.SimpleQueue()

    def announce_and_look():
        with database.write() as transaction:
            database.announce(transaction, "job")
        return not heard.empty()

    with database.listen(heard.put):
        wait_until(announce_and_look)
    assert heard.get() == "job"


def test_the_request_after_postgresql_drops_a_connection_succeeds(postgres, postgres_url):
    with closing(open_database(postgres_url)) as database:
        migrate(database)
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            f"WHERE datname = '{database.engine.url.database}'"
        )
        assert list(each_study(database, "")) == []
