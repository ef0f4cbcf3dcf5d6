"""Results on the very edge of a limit, or far from all others."""

from itertools import product

import pytest

from tests.support.api import expect, faults


def integer(name, low, high):
    return {"name": name, "type": "integer", "low": low, "high": high}


def real(name, low, high):
    return {"name": name, "type": "float", "low": low, "high": high}


def row(value, metrics=None, **parameters):
    return {"parameters": parameters, "value": value, "metrics": metrics}


def new_values(study, **query):
    return [change["new"] for change in expect(study.get("/plan", **query))["changes"]]


@pytest.mark.parametrize(
    ("live", "amount", "edge", "planned"), [(0.8, 0.3, 1.1, [1.1]), (0.1, 0.2, 0.1 + 0.2, [])]
)
def test_best_and_the_plan_agree_on_the_edge_of_max_step(create, live, amount, edge, planned):
    limit = {"type": "max_step", "amount": amount}
    study = create([real("a", 0, 2)], baseline={"a": live}, constraints=[limit])
    study.add(row(1, a=live), row(5, a=edge))
    assert new_values(study) == planned
    assert [study.best()[0]["parameters"]["a"]] == (planned or [live])


def test_a_smaller_plan_moves_one_continuous_value_and_leaves_the_others_as_they_are(create):
    study = create([real(name, 0, 3) for name in "abc"], baseline=dict.fromkeys("abc", 1))
    corners = [row(a + b + c, a=a, b=b, c=c) for a, b, c in product((0.3, 2.2), repeat=3)]
    study.add(row(3, a=1, b=1, c=1), *corners)
    assert new_values(study, max_changes=1) == [pytest.approx(3, abs=1e-9)]


def test_one_lucky_replicate_does_not_pass_a_metric_limit(create):
    limit = {"type": "metric", "metric": "drop", "at_most": 1}
    study = create([integer("a", 0, 9)], noisy=True, constraints=[limit])
    lucky = [row(3, {"drop": drop}, a=5) for drop in (1.6, 1.9, 0.95, 1.8)]
    study.add(row(1, {"drop": 0.5}, a=1), *lucky)
    assert study.best()[0]["parameters"] == {"a": 1}


def test_results_far_under_those_that_break_a_limit_are_no_penalties(create):
    limit = {"type": "metric", "metric": "drop", "at_most": 0}
    study = create([integer("a", 0, 30)], baseline={"a": 0}, constraints=[limit])
    breaking = [row(10 + a / 100, {"drop": 1}, a=a) for a in range(1, 12)]
    study.add(*breaking, row(1, {"drop": 0}, a=0), row(2, {"drop": 0}, a=20))
    assert new_values(study) == [20]


def test_a_plan_says_that_it_waits_for_a_baseline_that_failed(create):
    limit = {"type": "metric", "metric": "cover", "at_least": 0.9, "relative": True}
    study = create([integer("a", 0, 9)], baseline={"a": 1}, constraints=[limit])
    baseline = study.tell(study.ask_one(), status="failed")
    study.add(row(5, {"cover": 1}, a=5))
    assert "baseline has none" in expect(study.get("/plan"))["message"]
    study.tell(baseline, 1, metrics={"cover": 1})
    assert new_values(study) == [5]


def test_large_integers_get_no_slack_in_a_linear_rule(create):
    rule = {"type": "linear", "coefficients": {"a": 1, "b": -1}, "at_most": 0}
    study = create([integer(name, 0, 10**10) for name in "ab"], constraints=[rule])
    queued = {"parameters": {"a": 5 * 10**9 + 1, "b": 5 * 10**9}}
    assert "the sum is 1" in str(faults(study.post("/trials", trials=[queued])))


def test_a_locked_space_that_breaks_a_rule_has_no_feasible_point(create):
    rule = {"type": "linear", "coefficients": {"a": 1}, "at_most": 1}
    assert create([integer("a", 3, 3)], constraints=[rule]).ask()["reason"] == "no_feasible_point"


@pytest.mark.parametrize("algorithm", ["naive-bo", "rbfn"])
def test_a_permutation_under_a_metric_limit_is_modelled(create, algorithm):
    study = create(
        [{"name": "p", "type": "permutation", "items": [0, 1, 2, 3]}],
        algorithm={"name": algorithm, "initial_trials": 3},
        constraints=[{"type": "metric", "metric": "cover", "at_least": 0}],
    )
    for trial in study.ask(3)["trials"]:
        study.tell(trial, trial["number"], metrics={"cover": trial["parameters"]["p"][0]})
    trial = study.ask_one()
    assert (trial["origin"], list(trial["predicted"])) == ("model", ["reward", "cover"])
