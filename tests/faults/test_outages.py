"""One fault at a time, at the moment when it hurts most."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from nextbest.errors import UnavailableError
from nextbest.spec.study import StudySpec
from nextbest.store import postgres as postgres_store
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.studies.catalogue import create_study, read_study
from nextbest.studies.scope import writing
from tests.support.api import RANDOM, StudyApi, connect, expect, problem, spec, tilts
from tests.support.postgres import Postgres, study_locked
from tests.support.processes import is_gone, nextbest_with, wait_until
from tests.support.server import Server
from tests.support.worker import Worker


@pytest.fixture(scope="module")
def restartable(postgres):
    """Not the session's, whose other users expect it to stay up."""
    with Postgres(postgres.programs) as own:
        yield own


@pytest.fixture
def replica(restartable):
    with Server(restartable.new_database(), "--workers", "0") as server:
        yield server


@pytest.fixture
def http(replica):
    with connect(replica.url) as client:
        yield client


def first_value(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()[0]


def lock_waiters(url):
    return first_value(url, "SELECT count(*) FROM pg_locks WHERE NOT granted")


def test_a_worker_outlives_a_restart_and_still_hears_of_new_asks(restartable, replica, http):
    study = StudyApi.create(http, "s", algorithm=RANDOM)

    def is_answered():
        # With no round waiting, the next ask queues one, and that sends a notification.
        with psycopg.connect(replica.database) as connection:
            connection.execute("DELETE FROM procrastinate_jobs WHERE status = 'todo'")
        return study.post("/ask", wait=2).status_code == 200

    never_polling = nextbest_with("nextbest.worker.remote", POLL_SECONDS=3600)
    with Worker(replica.database, program=never_polling) as worker:
        wait_until(is_answered)
        restartable.stop()
        assert study.post("/ask").status_code == 503
        wait_until(lambda: "database unavailable" in worker.log)
        restartable.start()
        # A worker looks for rounds once as it connects, so only later answers prove anything.
        for _ in range(3):
            wait_until(is_answered)
        assert worker.process.poll() is None


def test_a_restart_in_mid_round_is_not_held_against_the_jobs(restartable, replica, http):
    study = StudyApi.create(http, "s", algorithm=RANDOM)
    study.add(*({"parameters": tilts(a), "value": a} for a in (2, 4, 6)))
    ask = expect(study.post("/ask", wait=0), 202)
    expect(study.get("/insights", wait=0), 202)
    with closing(study_locked(replica.database, "s")), Worker(replica.database) as worker:
        wait_until(lambda: lock_waiters(replica.database))
        restartable.stop()
        wait_until(lambda: "worker lost the database" in worker.log)
        restartable.start()
        assert expect(study.get(f"/asks/{ask['id']}", wait=120))["status"] == "done"
        assert study.insights()["results"] == 3
    assert first_value(replica.database, "SELECT sum(crashes) FROM jobs") == 0


def test_a_read_only_spell_is_an_outage_that_ends_at_once(restartable, replica, http):
    def set_read_only(value):
        """As hosts do on a full disk. A session keeps the value that it began with."""
        name = conninfo_to_dict(replica.database)["dbname"]
        restartable.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
        if value:
            sessions = f"pg_stat_activity WHERE datname = '{name}'"
            restartable.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}")

    study = StudyApi.create(http, "s", algorithm=RANDOM)
    with Worker(replica.database) as worker:
        trial = study.ask_one()
        set_read_only(True)
        for refused in (study.act(trial, "tell", value=1), study.post("/ask")):
            assert "read-only" in problem(refused, 503)["detail"]
        with ThreadPoolExecutor(8) as pool:
            assert all(each == [trial] for each in pool.map(lambda _: study.trials(), range(16)))
        wait_until(lambda: "read-only" in worker.log)
        set_read_only(False)
        for number in range(2, 10):
            study.tell(trial, 1)
            trial = study.ask_one()
            assert trial["number"] == number
    assert '"level": "error"' not in replica.log


def test_a_listener_hears_announcements_after_a_restart(restartable):
    heard = queue.SimpleQueue()

    def is_heard(job_id):
        with database.write() as transaction:
            database.announce(transaction, job_id)
        with suppress(queue.Empty):
            return heard.get(timeout=0.2) == job_id

    with closing(open_database(restartable.new_database())) as database, database.listen(heard.put):
        wait_until(lambda: is_heard("before"))
        restartable.stop()
        restartable.start()
        wait_until(lambda: is_heard("after"))


def test_a_replica_frozen_with_many_writes_in_hand_lets_go_of_the_study(replica, http):
    study = StudyApi.create(http, "s")
    *trials, last = study.add(*[{"parameters": tilts()}] * 9)
    with (
        Server(replica.database, "--workers", "0") as other,
        connect(other.url) as other_http,
        # Threads that share a pool may close an expiring connection that one has just taken.
        connect(replica.url, limits=httpx.Limits(max_keepalive_connections=0)) as unpooled,
        ThreadPoolExecutor(len(trials)) as pool,
    ):
        with closing(study_locked(replica.database, "s")) as lock:
            act = StudyApi(unpooled, "s").act
            tells = [pool.submit(act, trial, "tell", value=1) for trial in trials]
            wait_until(lambda: lock_waiters(replica.database))
            study.trials()
            with replica.frozen():
                lock.rollback()
                # At the first try: the writes behind the frozen one must not each take a turn.
                StudyApi(other_http, "s").tell(last, 2)
        statuses = [tell.result().status_code for tell in tells]
    assert set(statuses) - {200} == {503}
    stored = [study.trial(trial)["status"] == "complete" for trial in trials]
    assert stored == [status == 200 for status in statuses]


def test_a_writer_frozen_in_mid_statement_lets_go_of_the_study(postgres_url, monkeypatch):
    """PostgreSQL counts it as active, so the timeout for idle transactions never starts."""
    monkeypatch.setattr(postgres_store, "STALLED_WRITE_SECONDS", 1)

    def can_write():
        with suppress(UnavailableError), writing(database, "s"):
            return True

    with closing(open_database(postgres_url)) as database:
        migrate(database)
        create_study(database, StudySpec.model_validate(spec("s", budget=1)))
        with closing(open_database(postgres_url)) as theirs, theirs.engine.connect() as connection:
            # The first half of a batch, as psycopg sends one: no Sync message follows.
            wire = connection.connection.driver_connection.pgconn
            wire.enter_pipeline_mode()
            wire.send_query_params(b"UPDATE studies SET budget = 2", None)
            wire.send_flush_request()
            wire.flush()
            wire.get_result()
            try:
                wait_until(can_write)
            finally:
                connection.invalidate()
        assert read_study(database, "s").budget == 1


def test_a_server_replaces_a_killed_worker_and_takes_its_workers_with_it(postgres_url):
    with Server(postgres_url, "--workers", "1") as server, connect(server.url) as http:
        study = StudyApi.create(http, "s", algorithm=RANDOM)
        (first,) = server.workers()
        first.kill()
        assert study.ask_one()["number"] == 1
        assert [worker.pid != first.pid for worker in server.workers()] == [True]
        children = server.children()
        server.kill()
        wait_until(lambda: all(map(is_gone, children)))
