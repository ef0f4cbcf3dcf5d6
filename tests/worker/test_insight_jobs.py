"""When insights are computed, and that asks never queue behind them."""

from datetime import timedelta

import pytest

from nextbest.errors import GivenUpError
from nextbest.optimize.insights.findings import Findings
from nextbest.studies import reports
from nextbest.studies.insights import insights_question
from tests.worker.bench import Bench, lowest_untried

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
    bench.serve(count_results)
    bench.ask()
    bench.serve()
    assert bench.report(COST).reply.results == 0
    add_result(bench, 5)
    assert bench.report(COST).status == "running"


def test_a_later_ask_goes_first_and_one_round_serves_all_who_waited_for_a_metric(bench):
    waiting = []
    for x, question in enumerate([COST, LOAD, COST], 5):
        add_result(bench, x)
        waiting.append((question, bench.report(question).job_id))
    ask = bench.ask()
    assert bench.serve(lowest_untried)
    assert bench.values(ask) == [0]
    assert bench.serve(count_results)
    read = [reports.read_report(bench.database, bench.name, *each).status for each in waiting]
    assert read == ["done", "running", "done"]


def test_failed_insights_spare_an_ask_that_came_meanwhile(bench):
    asks = []

    def fail(_snapshot):
        asks.append(bench.ask())
        raise ArithmeticError

    bench.report(COST)
    assert bench.serve(fail)
    assert bench.read(asks[0]).status == "running"
    with pytest.raises(GivenUpError, match="ArithmeticError"):
        bench.report(COST)


def test_new_insights_displace_old_ones(bench, monkeypatch):
    monkeypatch.setattr(reports, "OLDER_INSIGHTS_KEPT", timedelta(seconds=-1))
    for question in (COST, LOAD):
        bench.report(question)
        bench.serve(count_results)
    assert (bench.report(LOAD).status, bench.report(COST).status) == ("done", "running")
