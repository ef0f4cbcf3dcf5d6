"""When insights are computed, and that asks never queue behind them."""

from contextlib import closing, suppress
from datetime import timedelta

import pytest

from nextbest.errors import GivenUpError, UnavailableError
from nextbest.optimize.contract import Outlook
from nextbest.optimize.insights.findings import Findings
from nextbest.spec.insights import PredictRequest
from nextbest.store import postgres as postgres_store
from nextbest.store.location import open_database
from nextbest.store.tables import jobs
from nextbest.studies import reports
from nextbest.studies.insights import insights_question, prediction_question
from nextbest.studies.jobs import MAX_CRASHES
from nextbest.studies.scope import reading, rows_of
from nextbest.worker import analyst
from nextbest.worker.rounds import WorkerDiedError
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
    read = [reports.read_report(bench.database, bench.name, *each).status for each in waiting]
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

    monkeypatch.setattr(reports, "REPLIES_KEPT", timedelta(seconds=-1))
    for x in (1, 2):
        prediction = prediction_question(PredictRequest(parameters={"x": x}))
        assert kept_after(prediction, lambda _: Outlook()) == ["prediction"]
    assert kept_after(COST, count_results) == ["insights"]
    assert kept_after(LOAD, count_results) == ["insights", "insights"]
    add_result(bench, 5)
    assert kept_after(COST, count_results) == ["insights"]


def test_a_claim_keeps_other_processes_out_until_it_ends_or_lapses(postgres_url, monkeypatch):
    with closing(open_database(postgres_url)) as database:

        def is_free(key):
            with database.claim(key) as is_ours:
                return is_ours

        with database.claim("a"):
            assert (is_free("a"), is_free("b")) == (False, True)
        assert is_free("a")
        monkeypatch.setattr(postgres_store, "CLAIM_SECONDS", 0.2)
        with suppress(UnavailableError), database.claim("a"):
            wait_until(lambda: is_free("a"))
        assert is_free("a")


def test_insights_outlast_an_analyst_that_cannot_start(bench, monkeypatch):
    tries = []

    def refuse(*_arguments):
        tries.append(1)
        raise OSError

    monkeypatch.setattr(analyst, "WorkerProcess", refuse)
    monkeypatch.setattr(analyst, "POLL_SECONDS", 0.01)
    bench.report(COST)
    with analyst.Analyst(bench.database, None).running():
        wait_until(lambda: len(tries) > MAX_CRASHES)
    assert bench.report(COST).status == "running"
