"""Servers and workers that share nothing but PostgreSQL."""

import signal
import subprocess
import sys
from contextlib import closing

import psutil
import psycopg
import pytest

from nextbest.store.location import open_database
from nextbest.studies.jobs import SEARCH, record_crash
from nextbest.studies.scope import writing
from tests.support.api import StudyApi, configurations, connect, expect, tilts
from tests.support.commands import refused
from tests.support.postgres import study_locked
from tests.support.processes import has_torch, is_gone, nextbest_with, wait_until
from tests.support.server import Server
from tests.support.worker import Worker

WIDE = [{"name": f"x{i}", "type": "integer", "low": 0, "high": 9} for i in range(12)]


@pytest.fixture(scope="module")
def replica(postgres):
    with Server(postgres.new_database(), "--workers", "0") as server:
        yield server


@pytest.fixture
def http(replica):
    with connect(replica.url) as client:
        yield client


@pytest.fixture
def worker(replica):
    """Not started yet."""
    with closing(Worker(replica.database, "--device", "cpu", "--log-level", "debug")) as idle:
        yield idle


def begin(study, **body):
    return expect(study.post("/ask", wait=0, **body), 202)["id"]


def outcome(study, ask_id):
    return expect(study.get(f"/asks/{ask_id}", wait=120))


def held_at_commit(replica, study):
    """While this is open, a worker can compute the study's round but not commit it."""
    return study_locked(replica.database, study.name)


def test_asks_wait_for_a_worker_and_studies_take_turns(replica, http, name):
    heavy, light = (StudyApi.create(http, name + suffix, WIDE) for suffix in "ab")
    heavy_asks = [begin(heavy, count=256) for _ in range(3)]
    light_ask = begin(light)
    with Worker(replica.database) as worker:
        batches = [outcome(heavy, ask)["trials"] for ask in heavy_asks]
        (trial,) = outcome(light, light_ask)["trials"]
        expect(http.get("/readyz"))
        assert '"device": "' in worker.log
    assert [batch[0]["number"] for batch in batches] == [1, 257, 513]
    assert trial["created_at"] < batches[1][0]["created_at"]


def test_a_worker_drains_on_sigterm(replica, http, name, worker):
    study = StudyApi.create(http, name)
    ask = begin(study)
    with held_at_commit(replica, study):
        worker.start()
        wait_until(lambda: ask in worker.log)
        worker.process.terminate()
    assert worker.process.wait() == 0
    assert expect(study.get(f"/asks/{ask}", wait=0))["status"] == "done"


def test_a_frozen_workers_ask_is_taken_over_and_stored_once(replica, http, name, worker):
    study = StudyApi.create(http, name)
    ask = begin(study)
    with held_at_commit(replica, study):
        worker.start()
        wait_until(lambda: ask in worker.log)
        worker.process.send_signal(signal.SIGSTOP)
    with Worker(replica.database):
        trials = outcome(study, ask)["trials"]
    worker.process.send_signal(signal.SIGCONT)
    trials += study.ask(2)["trials"]
    assert study.trials() == trials
    assert len(set(configurations(trials))) == 3


def test_a_study_that_stays_locked_holds_up_no_other(replica, http, name, worker):
    locked, free = (StudyApi.create(http, name + suffix) for suffix in "ab")
    ask = begin(locked)
    with held_at_commit(replica, locked):
        worker.start()
        wait_until(lambda: ask in worker.log)
        assert free.ask_one()["number"] == 1
        assert "lock timeout" not in worker.log
    assert [trial["number"] for trial in outcome(locked, ask)["trials"]] == [1]


def test_an_ask_that_kills_every_worker_fails_with_a_reason(replica, http, name, worker):
    study = StudyApi.create(http, name)
    ask = begin(study)
    # Two of its three lives are taken here, to spare the test two more starts of torch.
    with closing(open_database(replica.database)) as database, writing(database, name) as scope:
        record_crash(scope, SEARCH)
        record_crash(scope, SEARCH)
    with held_at_commit(replica, study):
        worker.start()
        wait_until(lambda: ask in worker.log)
        worker.kill()
    worker.start()
    failed = outcome(study, ask)
    assert (failed["status"], failed["trials"]) == ("failed", [])
    assert "died" in failed["message"]
    assert study.ask_one()["number"] == 1


def test_an_ask_whose_round_was_lost_is_found_again(replica, http, name, worker):
    study = StudyApi.create(http, name)
    ask = begin(study)
    with psycopg.connect(replica.database) as connection:
        assert connection.execute("DELETE FROM procrastinate_jobs").rowcount
    worker.start()
    assert outcome(study, ask)["status"] == "done"


def test_jobs_that_an_earlier_version_left_open_are_served(replica, http, name, worker):
    """Its rounds had another lock, and its analyses had no round at all."""
    study = wanting_insights(http, name)
    ask = begin(study)
    with psycopg.connect(replica.database) as connection:
        connection.execute("DELETE FROM procrastinate_jobs")
        connection.execute(
            "INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args)"
            " SELECT 'default', 'nextbest.round', 'study:' || id,"
            " jsonb_build_object('study_id', id) FROM studies WHERE name = %s",
            [name],
        )
    worker.start()
    assert [trial["number"] for trial in outcome(study, ask)["trials"]] == [4]
    assert study.insights()["results"] == 3
    wait_until(lambda: not rows(replica, "SELECT lock FROM procrastinate_jobs"))


def test_a_worker_answers_asks_while_its_analyst_is_stuck_and_replaces_it(
    replica, http, name, worker
):
    study = wanting_insights(http, name)
    assert ("analyses",) in rows(replica, "SELECT queue_name FROM procrastinate_jobs")
    worker.start()
    analyst = wait_until(lambda: analyst_of(worker))
    analyst.suspend()
    assert study.ask_one()["number"] == 4
    assert StudyApi.create(http, name + "b").ask_one()["number"] == 1
    expect(study.get("/insights", wait=0), 202)
    analyst.kill()
    assert study.insights()["results"] == 3

    analyst = analyst_of(worker)
    analyst.suspend()
    study.add({"parameters": tilts(8), "value": 8})
    rounds = worker.log.count("round started")
    expect(study.get("/insights", wait=0), 202)
    wait_until(lambda: worker.log.count("round started") > rounds)
    analyst.kill()
    assert study.insights()["results"] == 4
    assert crashes_of_latest_insights(replica, study) == 1
    analyst = analyst_of(worker)
    worker.kill()
    wait_until(lambda: is_gone(analyst))


def test_a_killed_workers_analysis_is_taken_over_without_blame(replica, http, name, worker):
    study = wanting_insights(http, name)
    with held_at_commit(replica, study):
        worker.start()
        wait_until(lambda: '"kind": "insights"' in worker.log)
        worker.kill()
    with Server(replica.database, "--workers", "1"):
        assert study.insights()["results"] == 3
    assert crashes_of_latest_insights(replica, study) == 0


def wanting_insights(http, name):
    study = StudyApi.create(http, name)
    study.add(*({"parameters": tilts(a), "value": a} for a in (2, 4, 6)))
    expect(study.get("/insights", wait=0), 202)
    return study


def rows(replica, query, *values):
    with psycopg.connect(replica.database) as connection:
        return connection.execute(query, values).fetchall()


def crashes_of_latest_insights(replica, study):
    query = "SELECT crashes FROM jobs JOIN studies ON studies.id = study_id"
    query += " WHERE name = %s AND kind = 'insights' ORDER BY position DESC"
    return rows(replica, query, study.name)[0][0]


def analyst_of(worker):
    return next(filter(has_torch, psutil.Process(worker.process.pid).children()), None)


def test_a_worker_that_hangs_in_a_round_ends_itself(replica, http, name):
    study = StudyApi.create(http, name)
    begin(study)
    impatient = nextbest_with("nextbest.worker.remote", MAX_ROUND_SECONDS=1)
    with held_at_commit(replica, study), Worker(replica.database, program=impatient) as worker:
        assert worker.process.wait() == 1
        assert "a round has hung" in worker.log
        assert "in _take_round" in worker.log
    http.delete(study.path)


def test_a_hang_that_holds_the_interpreter_is_ended_too():
    program = """
import ctypes
from nextbest.worker import reaper
reaper.GRACE_SECONDS = 0.1
def stuck():
    ctypes.PyDLL(None).pause()
with reaper.exiting_after(0.5):
    stuck()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 1
    assert "in stuck" in ended.stderr


def test_a_separate_worker_refuses_sqlite(tmp_path):
    assert "PostgreSQL" in refused("worker", "--database", tmp_path / "studies.db")
