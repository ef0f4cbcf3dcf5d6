import io
import itertools
import math
import sys
import threading
from datetime import timedelta

import numpy as np
import pytest

import nextbest_client as nb
from tests.client.support import Network, create_study, eventually, refuse, score, statuses


def in_turn(*outcomes):
    """A function that returns or raises each outcome in turn."""
    remaining = list(outcomes)

    def evaluate(parameters):
        outcome = remaining.pop(0)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    return evaluate


def test_each_call_evaluates_that_many_more(study):
    study.optimize(score, trials=5, parallel=3, worker="desk")
    study.optimize(lambda given: {"score": score(given), "cost": np.int64(2)}, trials=1, parallel=3)
    study.optimize(score, trials=0)
    trials = study.trials()
    assert [trial.metrics["score"] for trial in trials] == [score(t.parameters) for t in trials]
    assert [trial.worker == "desk" for trial in trials] == [True] * 5 + [False]
    assert trials[-1].metrics["cost"] == 2


def test_evaluations_run_side_by_side(study):
    together = threading.Barrier(4, timeout=60)
    study.optimize(lambda parameters: together.wait(), trials=8, parallel=4)
    assert statuses(study) == ["complete"] * 8


@pytest.mark.parametrize(
    ("fields", "expected"), [({"budget": 7}, 7), ({"parameters": [nb.integer("x", 1, 3)]}, 3)]
)
def test_without_a_count_it_runs_until_the_study_is_over(client, name, fields, expected):
    study = create_study(client, name, **fields)
    study.optimize(score, parallel=4)
    assert statuses(study) == ["complete"] * expected


def test_it_takes_over_the_trial_of_a_dead_worker(client, name):
    study = create_study(client, name, budget=2)
    study.ask(lease_seconds=1)
    study.optimize(score)
    assert statuses(study) == ["expired", "complete", "complete"]


def test_heartbeats_renew_the_lease_of_a_long_evaluation(client, name):
    study = create_study(client, name, lease_seconds=1)

    def outlast_the_lease(parameters):
        trial = study.trial(1)
        eventually(lambda: trial.refresh().expires_at - trial.created_at > timedelta(seconds=2))
        return 1

    study.optimize(outlast_the_lease, trials=1)
    assert statuses(study) == ["complete"]


def test_a_coroutine_function_is_refused_before_it_costs_a_trial(study):
    async def evaluate(parameters):
        return 1

    with pytest.raises(TypeError, match="AsyncClient"):
        study.optimize(evaluate, trials=1)
    assert study.trials() == []


def test_what_gives_no_finite_number_makes_a_failed_trial(study, caplog):
    outcomes = [1, OSError("no licence"), math.nan, {"score": 2.5, "cost": np.inf}, None, 3]
    study.optimize(in_turn(*outcomes), trials=6)
    assert statuses(study) == ["complete", *["failed"] * 4, "complete"]
    assert "OSError: no licence" in study.trial(2).message
    assert "'score': 2.5" in study.trial(4).message
    assert "Trial 2 failed: OSError: no licence" in caplog.text


def test_it_gives_up_when_the_first_three_fail(study):
    with pytest.raises(nb.EvaluationError, match="tlit") as caught:
        study.optimize(lambda parameters: parameters["tlit"], trials=50)
    assert isinstance(caught.value.__cause__, KeyError)
    assert statuses(study) == ["failed"] * 3


def test_quick_crashes_that_overtake_a_slow_success_do_not_end_the_run(study):
    calls = itertools.count()

    def evaluate(parameters):
        if next(calls):
            raise RuntimeError("diverged")
        eventually(lambda: len(study.trials(status="failed")) == 4)
        return 1

    study.optimize(evaluate, trials=5, parallel=2)
    assert sorted(statuses(study)) == ["complete", *["failed"] * 4]


def test_after_a_refused_result_the_running_evaluations_are_still_told(study):
    together = threading.Barrier(2, timeout=60)

    def evaluate(parameters):
        if together.wait():
            return {"scroe": 1}
        eventually(lambda: study.trials(status="expired"))
        return 2

    with pytest.raises(nb.InvalidRequestError) as caught:
        study.optimize(evaluate, trials=10, parallel=2)
    assert [untold.result for untold in caught.value.untold] == [{"scroe": 1}]
    assert sorted(statuses(study)) == ["complete", "expired"]


def test_every_result_that_an_outage_kept_back_is_in_the_exception(connect, name):
    network = Network()
    study = create_study(connect(transport=network, retry_seconds=0), name)
    network.plan("/tell", refuse, refuse, refuse)
    together = threading.Barrier(3, timeout=60)

    with pytest.raises(nb.UnreachableError) as caught:
        study.optimize(lambda given: (together.wait(), score(given))[1], trials=9, parallel=3)
    for untold in caught.value.untold:
        study.tell(untold.trial, untold.result)
    trials = study.trials()
    assert len(trials) == 3
    assert [trial.metrics for trial in trials] == [{"score": score(t.parameters)} for t in trials]


def test_an_exit_from_the_function_releases_its_trial_and_propagates(study):
    with pytest.raises(SystemExit):
        study.optimize(in_turn(1, SystemExit(2)), trials=5)
    assert statuses(study) == ["complete", "expired"]


def test_stop_iteration_is_an_exception_like_any_other(study, caplog):
    with pytest.raises(StopIteration):
        study.optimize(in_turn(StopIteration()), trials=5, callback=in_turn(StopIteration()))
    assert "Trial 1 failed: StopIteration" in caplog.text


@pytest.mark.parametrize("arguments", [{"parallel": 0}, {"trials": -1}])
def test_impossible_counts_are_refused(study, arguments):
    with pytest.raises(ValueError, match="at least"):
        study.optimize(score, **arguments)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_shows_the_count_the_best_and_the_failures(study, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    study.optimize(in_turn(0.5, math.nan, 0.25), trials=3)
    assert "3/3" in terminal.getvalue()
    assert "highest score 0.5, 1 failed" in terminal.getvalue()


@pytest.mark.parametrize(("stream", "progress"), [(Terminal, False), (io.StringIO, True)])
def test_no_bar_is_drawn_when_turned_off_or_piped(study, monkeypatch, stream, progress):
    monkeypatch.setattr(sys, "stderr", output := stream())
    study.optimize(score, trials=1, progress=progress)
    assert output.getvalue() == ""


def test_the_handle_is_current_afterwards_and_an_empty_run_says_why(study, caplog):
    study.update(budget=3)
    study.tell(study.ask(), 1)
    study.optimize(lambda parameters: 1)
    assert (study.counts["complete"], caplog.text) == (3, "")
    study.optimize(lambda parameters: 1, trials=2)
    assert "Nothing was evaluated: the study is over (budget)" in caplog.text
