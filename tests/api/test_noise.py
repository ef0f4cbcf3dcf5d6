import itertools
from statistics import mean

import pytest

from tests.support.api import RANDOM, TWO_BOOLEANS, StudyApi, expect, faults, problem, tilts

LINE = [{"name": "x", "type": "integer", "low": 0, "high": 4}]


def lucky_outlier(sign=1):
    """x = 3 is best by its replicates; one run at x = 0 is higher than any of them."""
    rows = itertools.product(enumerate([0, 1, 2, 4, 2]), [-1, 1, -0.5, 0.5] * 2)
    told = [(x, mean + noise) for (x, mean), noise in rows] + [(0, 5.5)]
    return [{"parameters": {"x": x}, "value": sign * value} for x, value in told]


def test_a_noisy_study_repeats_configurations_and_is_never_exhausted(create):
    study = create(TWO_BOOLEANS, noisy=True, algorithm={"initial_trials": 3})
    study.run(6, lambda parameters: sum(parameters.values()))
    ask = study.ask(7)
    assert (len(ask["trials"]), ask["reason"]) == (7, None)


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_best_is_the_best_posterior_mean_and_not_the_luckiest_run(create, direction, sign):
    study = create(LINE, noisy=True, objectives={"y": direction})
    assert study.best() == []
    study.add(*lucky_outlier(sign))
    (entry,) = study.best()
    assert entry["parameters"] == {"x": 3}
    assert entry["predicted"]["y"]["mean"] == pytest.approx(4 * sign, abs=1)
    replicates = [trial for trial in study.trials() if trial["parameters"] == {"x": 3}]
    assert entry["trial"] == replicates[0]["number"]
    assert entry["metrics"] == {"y": mean(trial["metrics"]["y"] for trial in replicates)}


def test_best_covers_every_acknowledged_result_and_exclusion(create):
    study = create(LINE, noisy=True, algorithm=RANDOM)
    study.add(*lucky_outlier())
    assert study.best()[0]["parameters"] == {"x": 3}
    (bogus,) = study.add({"parameters": {"x": 1}, "value": 1000})
    assert study.best()[0]["parameters"] == {"x": 1}
    expect(study.exclude(bogus))
    assert study.best()[0]["parameters"] == {"x": 3}


def test_looking_at_best_changes_no_suggestion(http, name):
    def suggestions(suffix, look):
        study = StudyApi.create(http, name + suffix, noisy=True, seed=2)
        study.run(12)
        return [(look(study), study.run(1)[0]["parameters"])[1] for _ in range(4)]

    assert suggestions("a", StudyApi.best) == suggestions("b", StudyApi.counts)


def test_with_no_worker_best_is_a_202_that_says_so(idle_http, name):
    study = StudyApi.create(idle_http, name, noisy=True)
    study.add({"parameters": tilts(), "value": 1}, {"parameters": tilts(4)})
    reply = study.get("/best", wait=0)
    assert "No worker" in expect(reply, 202)["message"]
    assert reply.headers["location"] == f"../../..{study.path}/best"
    assert study.ask_one()["parameters"] == tilts(4)


def test_a_result_with_a_large_standard_error_is_not_believed(create):
    study = create(LINE, noisy=True)
    study.add(
        *(
            {"parameters": {"x": x}, "value": value, "standard_errors": {"reward": error}}
            for x, value, error in [(0, 5, 50), (1, 1, 0.1), (2, 2, 0.1), (3, 4, 0.1), (4, 2, 0.1)]
        )
    )
    assert study.best()[0]["parameters"] == {"x": 3}


def test_standard_errors_are_checked_stored_and_part_of_the_result(study):
    trial = study.ask_one()
    for errors in ({"reward": -1}, {"other": 1}):
        (field,) = faults(study.act(trial, "tell", value=1, standard_errors=errors))
        assert field.startswith("standard_errors")
    errors = {"reward": 0.5}
    assert study.tell(trial, 1, standard_errors=errors)["standard_errors"] == errors
    study.tell(trial, 1, standard_errors=errors)
    problem(study.act(trial, "tell", value=1, standard_errors={"reward": 2}), 409)


def test_one_replicates_result_does_not_cancel_the_retry_of_another(create):
    study = create(noisy=True)
    study.add(*[{"parameters": tilts()}] * 2)
    first, second = study.ask(2)["trials"]
    study.tell(first, 1)
    expect(study.act(second, "release"))
    assert study.ask_one()["origin"] == "retry"
