"""When insights are computed, and that asks never queue behind them."""

from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from nextbest.errors import GivenUpError
from nextbest.optimize.contract import Outlook
from nextbest.optimize.diagnostics.findings import Findings
from nextbest.spec.insights import PredictRequest
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.store.postgres import PostgresDatabase
from nextbest.store.tables import jobs
from nextbest.studies import questions
from nextbest.studies.insights import insights_question, prediction_question
from nextbest.studies.jobs import MAX_CRASHES
from nextbest.studies.scope import reading, rows_of
from nextbest.worker import local, pool, remote
from nextbest.worker.contract import WorkerDiedError
from nextbest.worker.queue import Queues
from tests.support.processes import wait_until
from tests.worker.bench import Bench

COST, LOAD = insights_question(None), insights_question("load")


@pytest.fixture
def bench(database):
    return Bench(database, objectives={"cost": "minimize", "load": "minimize"})


def add_result(bench, x):
    bench.add({"parameters": {"x": x}, "metrics": {"cost": x, "load": -x}})


def count_results(snapshot):
    return Findings(snapshot.column, len(snapshot.request.history.points), [])


def test_insights_are_kept_until_a_result_comes(bench):
    assert bench.report(COST).status == "running"
    bench.analyse(count_results)
    bench.ask()
    bench.serve()
    assert bench.report(COST).reply.results == 0
    add_result(bench, 5)
    assert bench.report(COST).status == "running"


def test_one_round_serves_all_who_waited_for_a_metric(bench):
    waiting = []
    for x, question in enumerate([COST, LOAD, COST], 5):
        add_result(bench, x)
        waiting.append((question, bench.report(question).job_id))
    assert bench.analyse(count_results)
    read = [questions.question_state(bench.database, bench.name, *each).status for each in waiting]
    assert read == ["done", "running", "done"]


def test_neither_asks_nor_insights_wait_for_the_other(bench):
    def ask_meanwhile(snapshot):
        ask = bench.ask()
        assert not bench.serve()
        assert bench.values(ask) == [0]
        bench.ask()
        return count_results(snapshot)

    bench.report(COST)
    bench.analyse(ask_meanwhile)
    assert bench.report(COST).status == "done"


@pytest.mark.parametrize("error", [ArithmeticError, WorkerDiedError])
def test_failed_insights_spare_an_earlier_ask(bench, error):
    def fail(_snapshot):
        raise error

    ask = bench.ask()
    bench.report(COST)
    while bench.analyse(fail):
        pass
    with pytest.raises(GivenUpError, match=r"ArithmeticError|died"):
        bench.report(COST)
    assert bench.read(ask).status == "running"


def test_only_insights_that_are_up_to_date_are_kept_for_long(bench, monkeypatch):
    def kept_after(question, compute):
        bench.report(question)
        bench.analyse(compute)
        with reading(bench.database, bench.name) as study:
            return sorted(study.run(rows_of(jobs, jobs.c.kind)).scalars())

    monkeypatch.setattr(questions, "REPLIES_KEPT", timedelta(seconds=-1))
    for x in (1, 2):
        prediction = prediction_question(PredictRequest(parameters={"x": x}))
        assert kept_after(prediction, lambda _: Outlook()) == ["prediction"]
    assert kept_after(COST, count_results) == ["insights"]
    assert kept_after(LOAD, count_results) == ["insights", "insights"]
    add_result(bench, 5)
    assert kept_after(COST, count_results) == ["insights"]


def test_insights_outlast_an_analyst_that_cannot_start(bench, monkeypatch):
    tries = []

    def refuse(_process):
        tries.append(1)
        raise OSError

    monkeypatch.setattr(pool.ProcessPool, "_start_all", lambda _pool: None)
    monkeypatch.setattr(pool.WorkerProcess, "spawn", refuse)
    monkeypatch.setattr(pool, "CHECK_SECONDS", 3600)
    monkeypatch.setattr(local, "SWEEP_SECONDS", 0.01)
    monkeypatch.setattr(remote, "SWEEP_SECONDS", 0.01)
    bench.report(COST)
    if isinstance(bench.database, PostgresDatabase):
        analyst = remote.Analyst(bench.database, None)
    else:
        analyst = local.LocalWorkers(bench.database, pool.ProcessPool(1, None))
    with analyst.running():
        wait_until(lambda: len(tries) > MAX_CRASHES)
        assert bench.report(COST).status == "running"


def test_an_analyst_does_not_count_as_a_worker(postgres_url):
    with closing(open_database(postgres_url)) as database:
        migrate(database)
        with remote.Analyst(database, None).running(), psycopg.connect(postgres_url) as connection:
            wait_until(lambda: connection.execute("SELECT FROM procrastinate_workers").rowcount)
            assert Queues(database).count_alive() == 0
