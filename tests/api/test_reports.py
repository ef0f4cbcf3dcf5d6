"""Reports as a caller stores and reads them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nextbest import limits
from nextbest.errors import InvalidError
from nextbest.spec.requests import Report
from nextbest.studies.scope import writing
from nextbest.studies.trials.early_stopping import report_progress
from nextbest.studies.trials.records import change_trial, find_trial
from tests.support.api import expect, faults, problem, tilts
from tests.worker.bench import Bench


@pytest.fixture
def trial(idle_study):
    idle_study.add({"parameters": tilts()})
    return idle_study.ask_one(lease_seconds=600)


def points(trial):
    return [(each["step"], each["value"]) for each in trial["reports"]]


def test_reports_are_kept_by_step_and_a_step_told_again_is_replaced(idle_study, trial):
    assert (trial["reports"], trial["should_stop"]) == ([], False)
    for step, value in [(2, 0.5), (0.5, 0.1), (7, 0.6), (2.0, 0.4), (7, 0.6)]:
        reply = expect(idle_study.act(trial, "report", step=step, value=value))
    assert points(reply) == [(0.5, 0.1), (2, 0.4), (7, 0.6)]
    assert (reply["status"], reply["metrics"], reply["should_stop"]) == ("pending", None, False)
    assert reply["expires_at"] > trial["expires_at"]
    assert idle_study.trials() == [reply]
    assert points(idle_study.tell(trial, 0.7)) == points(reply)


def test_reports_that_race_are_all_kept_once(idle_study, trial):
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda n: idle_study.act(trial, "report", step=n // 2, value=1), range(16))
        assert {reply.status_code for reply in sent} == {200}
    assert points(idle_study.trial(trial)) == [(step, 1) for step in range(8)]


def test_a_run_far_behind_the_completed_ones_should_stop(idle_study, trial):
    reports = [{"step": step, "value": 1 - 1 / step} for step in range(1, 6)]
    idle_study.add({"parameters": tilts(4), "value": 0.8, "reports": reports})
    replies = [idle_study.act(trial, "report", step=step, value=-step) for step in (1, 2, 3)]
    # One fall may be a spike.
    assert [expect(reply)["should_stop"] for reply in replies] == [False, False, True]


def test_a_report_takes_metrics_or_says_that_the_run_diverged(idle_study, trial):
    expect(idle_study.act(trial, "report", step=1, metrics={"reward": 2, "rate": 3, "lost": None}))
    assert expect(idle_study.act(trial, "report", step=2, diverged=True))["reports"] == [
        {"step": 1, "value": 2, "metrics": {"reward": 2, "rate": 3}, "diverged": False},
        {"step": 2, "value": None, "metrics": {}, "diverged": True},
    ]


def test_a_bad_report_names_its_fault_and_is_not_stored(idle_study, trial):
    for field, body in [
        ("step", {"value": 1}),
        ("step", {"step": -1, "value": 1}),
        ("step", {"step": True, "value": 1}),
        ("step", {"step": "1", "value": 1}),
        ("step", {"step": 10**400, "value": 1}),
        ("value", {"step": 1}),
        ("value", {"step": 1, "value": 1, "metrics": {"reward": 2}}),
        ("metrics", {"step": 1, "metrics": {"rewrad": 2}}),
        ("metrics", {"step": 1, "value": 1, "metrics": {f"m{n}": 1 for n in range(101)}}),
        ("metrics", {"step": 1, "value": 1, "metrics": {f"{n:999}": 1 for n in range(9)}}),
        ("diverged", {"step": 1, "value": 1, "diverged": True}),
    ]:
        assert list(faults(idle_study.act(trial, "report", **body))) == [field], body
    assert idle_study.trial(trial) == trial


@pytest.mark.parametrize("tell", [{"value": 1}, {"status": "failed"}, {"status": "stopped"}])
def test_a_finished_trial_takes_no_report(idle_study, trial, tell):
    idle_study.tell(trial, **tell)
    refusal = problem(idle_study.act(trial, "report", step=1, value=1), 409)
    assert refusal["code"] == "trial_not_pending"


def test_a_report_revives_an_expired_trial_until_its_retry_is_out(idle_study, trial):
    expect(idle_study.act(trial, "release"))
    assert expect(idle_study.act(trial, "report", step=1, value=1))["status"] == "pending"
    expect(idle_study.act(trial, "release"))
    assert idle_study.ask_one()["reports"] == []
    problem(idle_study.act(trial, "report", step=2, value=1), 409)


def test_a_stopped_trial_is_finished_and_never_best(idle_study, trial):
    expect(idle_study.act(trial, "report", step=1, value=100))
    assert "status" in faults(idle_study.act(trial, "tell", status="stopped", value=100))
    stopped = idle_study.tell(trial, status="stopped")
    assert (stopped["status"], stopped["metrics"], stopped["expires_at"]) == ("stopped", None, None)
    assert idle_study.tell(trial, status="stopped") == stopped
    problem(idle_study.act(trial, "tell", status="failed"), 409)
    assert (idle_study.best(), idle_study.counts()) == ([], {"stopped": 1})
    assert idle_study.trials(status="stopped") == [stopped]
    assert expect(idle_study.exclude(trial))["excluded"]


def test_reports_are_imported_as_they_were_listed(idle_study, trial):
    expect(idle_study.act(trial, "report", step=1, value=3))
    reports = expect(idle_study.act(trial, "report", step=2, diverged=True))["reports"]
    row = {"parameters": tilts(4), "reports": reports[::-1]}
    assert idle_study.add(row | {"status": "stopped"})[0]["reports"] == reports
    assert "trials[0].reports" in faults(idle_study.post("/trials", trials=[row]))
    row |= {"value": 1, "reports": [{"step": n, "value": 1} for n in range(1_001)]}
    assert f"{limits.REPORTS_PER_TRIAL:,} reports" in str(
        faults(idle_study.post("/trials", trials=[row]))
    )


def test_reports_are_capped_but_a_known_step_can_still_be_told(database):
    bench = Bench(database)
    bench.add({"parameters": {"x": 1}})
    bench.ask()
    full = [[step, {"reward": 1.0}] for step in range(limits.REPORTS_PER_TRIAL)]
    with writing(database, bench.name) as study:
        change_trial(study, find_trial(study, "1"), reports=full)
    with pytest.raises(InvalidError, match="1,000 reports") as refusal:
        report_progress(database, bench.name, "1", Report(step=0.5, value=2))
    assert refusal.value.code == "too_many_reports"
    reports = report_progress(database, bench.name, "1", Report(step=5, value=2)).reports
    assert (len(reports), reports[5].value) == (len(full), 2)
