import math

import pytest

from nextbest import limits
from nextbest_client import AsyncClient, Client, ConflictError, StoppedEarly
from nextbest_client._blocking import trial as blocking
from nextbest_client._reports import is_left_out
from tests.client.support import Network, asynchronous, create_study, refuse, statuses

STEPS = range(1, 6)


def rising(step, end):
    return end - 1 / step


def teach(study):
    """Runs whose order never changes, so that one far behind them is hopeless."""
    curve = lambda end: [{"step": step, "value": rising(step, end)} for step in STEPS]  # noqa: E731
    return study.import_trials(
        {"parameters": {"x": end}, "value": rising(5, end), "reports": curve(end)}
        for end in range(10)
    )


def test_a_trial_reports_learns_that_it_should_stop_and_stops(study):
    teach(study)
    trial = study.ask()
    assert not trial.report(1, 20).should_stop
    assert trial.report(step=1, metrics={"score": -20, "rate": math.nan}).should_stop
    assert [(each["step"], each["metrics"]) for each in trial.reports] == [(1, {"score": -20})]
    assert trial.stop().status == "stopped"
    with pytest.raises(ConflictError):
        trial.report(2, 0)


@pytest.mark.parametrize("value", [math.nan, -math.inf, {"score": math.inf, "rate": 1}])
def test_a_number_that_is_not_finite_says_that_the_run_diverged(study, value):
    trial = study.ask().report(1, 0.5).report(2, value)
    assert (trial.reports[-1]["diverged"], trial.should_stop) == (True, True)


def by_report(parameters, report):
    for step in STEPS:
        report(step, rising(step, -20))
    return 1


def by_trial(parameters, trial):
    for step in STEPS:
        if trial.report(step, rising(step, -20)).should_stop:
            return None
    return 1


def by_its_own_choice(parameters, trial):
    trial.report(1, 100)
    raise StoppedEarly("out of patience")


@pytest.mark.parametrize("function", [by_report, by_trial, by_its_own_choice])
def test_a_function_stops_its_run(study, function):
    teach(study)
    study.optimize(function, 2, parallel=2)
    assert [(t.status, len(t.reports)) for t in study.trials()[10:]] == [("stopped", 1)] * 2
    assert study.best().parameters == {"x": 9}


@asynchronous
async def test_under_asyncio_a_coroutine_awaits_its_report_and_a_plain_function_does_not(
    server, name
):
    async def awaiting(parameters, report):
        for step in STEPS:
            await report(step, rising(step, -20))
        return 1

    async with AsyncClient(server.url) as client:
        study = await create_study(client, name)
        await teach(study)
        for function in (awaiting, by_report):
            await study.optimize(function, 1)
        assert [len(each.reports) for each in await study.trials(status="stopped")] == [1, 1]


def test_a_report_that_is_refused_as_too_late_does_not_cost_the_result(study):
    study.ask().fail()
    study.optimize(by_report, 1, retry_failed=True)
    assert statuses(study) == ["complete"]


def test_a_run_may_report_far_more_often_than_a_trial_has_room_for():
    reports = []
    for step in range(200_000):
        if not is_left_out({"step": step}, reports):
            reports.append({"step": step, "diverged": False})
    assert len(reports) <= limits.REPORTS_PER_TRIAL
    assert reports[-1]["step"] > 100_000
    assert not is_left_out({"step": 200_000, "diverged": True}, reports)


def test_an_outage_does_not_end_the_run(server, name, monkeypatch):
    monkeypatch.setattr(blocking, "REPORT_SECONDS", 0)
    faults = Network()
    faults.plan("report", refuse)
    with Client(server.url, transport=faults) as client:
        study = create_study(client, name)
        study.optimize(by_report, 1)
        assert [(t.status, t.reports) for t in study.trials()] == [("complete", [])]
