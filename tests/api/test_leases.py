from datetime import datetime, timedelta

from tests.support.api import configurations, expect, problem


def test_a_trial_never_expires_by_default(study):
    trial = study.ask_one()
    assert trial["expires_at"] is None
    assert expect(study.act(trial, "heartbeat")) == trial


def test_a_lease_starts_when_the_trial_is_stored_and_an_ask_can_set_its_own(create):
    study = create(lease_seconds=60)
    for trial, seconds in ((study.ask_one(), 60), (study.ask_one(lease_seconds=90), 90)):
        start, end = (datetime.fromisoformat(trial[key]) for key in ("created_at", "expires_at"))
        assert end - start == timedelta(seconds=seconds)


def test_a_heartbeat_renews_the_lease(study):
    trial = study.ask_one(lease_seconds=600)
    assert expect(study.act(trial, "heartbeat"))["expires_at"] > trial["expires_at"]


def test_every_view_judges_expiry_by_the_clock(study):
    study.ask_and_let_expire()
    assert study.counts() == {"expired": 1}
    assert len(study.trials(status="expired")) == 1
    assert study.trials(status="pending") == []


def test_a_late_result_is_accepted_and_cancels_the_retry(study):
    trial = study.ask_and_let_expire()
    assert study.tell(trial, 1)["status"] == "complete"
    assert study.ask_one()["origin"] == "initial"


def test_an_imported_result_cancels_the_retry(study):
    study.add({"parameters": study.ask_and_let_expire()["parameters"], "value": 1})
    assert study.ask_one()["origin"] == "initial"


def test_a_retry_that_is_out_stays_as_a_replicate(study):
    trial = study.ask_and_let_expire()
    retry = study.ask_one()
    study.tell(trial, 1)
    study.tell(retry, 2)
    assert study.counts() == {"complete": 2}


def test_a_retry_is_not_repeated_once_the_first_run_has_answered(study):
    trial = study.ask_and_let_expire()
    retry = study.ask_one()
    study.tell(trial, 1)
    expect(study.act(retry, "release"))
    assert study.ask_one()["origin"] == "initial"


def test_a_configuration_is_retried_three_times_at_most(study):
    trials = [study.ask_and_let_expire() for _ in range(5)]
    assert [trial["origin"] for trial in trials] == ["initial", *["retry"] * 3, "initial"]
    assert len(set(configurations(trials))) == 2


def test_a_release_costs_neither_budget_nor_a_retry(create):
    study = create(budget=1)
    trials = []
    for _ in range(6):
        trials.append(study.ask_one())
        assert expect(study.act(trials[-1], "release"))["status"] == "expired"
    assert len(set(configurations(trials))) == 1


def test_a_release_can_be_repeated_but_undoes_no_result(study):
    trial = study.ask_one()
    assert expect(study.act(trial, "release")) == expect(study.act(trial, "release"))
    study.tell(trial, 1)
    problem(study.act(trial, "release"), 409)


def test_a_heartbeat_revives_an_expired_trial_until_its_retry_is_out(study):
    trial = study.ask_one(lease_seconds=600)
    expect(study.act(trial, "release"))
    assert expect(study.act(trial, "heartbeat"))["status"] == "pending"
    expect(study.act(trial, "release"))
    assert study.ask_one()["origin"] == "retry"
    assert "retry is out" in problem(study.act(trial, "heartbeat"), 409)["detail"]


def test_a_finished_trial_has_no_lease(study):
    trial = study.tell(study.ask_one(lease_seconds=600), 1)
    assert trial["expires_at"] is None
    assert problem(study.act(trial, "heartbeat"), 409)["code"] == "trial_not_pending"
