"""Asks with `fixed`, as the design and the models serve them."""

import pytest

from tests.support.api import TILTS, faults, reward, tilts

UNIT = [{"name": name, "type": "float", "low": 0, "high": 1} for name in "xy"]
BRANCHES = [
    {"name": "model", "type": "categorical", "values": ["svm", "tree", "forest"]},
    {"name": "c", "type": "integer", "low": 1, "high": 3, "when": {"model": ["svm"]}},
    {
        "name": "depth",
        "type": "integer",
        "low": 1,
        "high": 5,
        "when": {"model": ["tree", "forest"]},
    },
]


def parameters(ask):
    return [trial["parameters"] for trial in ask["trials"]]


def run(study, rounds, function, **body):
    asked = []
    for _ in range(rounds):
        asked.append((trial := study.ask_one(**body))["parameters"])
        study.tell(trial, **function(trial["parameters"]))
    return asked


def test_a_continuous_value_is_exact_and_the_rest_suits_it_however_poor_it_is(create):
    def valley(p):
        return {"value": -((p["y"] - p["x"]) ** 2) - 5 * (p["x"] - 0.2) ** 2}

    study = create(UNIT)
    run(study, 12, valley)
    asked = run(study, 5, valley, fixed={"x": 0.7})
    assert {each["x"] for each in asked} == {0.7}
    assert sorted(abs(each["y"] - 0.7) for each in asked)[2] < 0.1


@pytest.mark.parametrize("algorithm", ["gbo", "lsbo", "bo", "naive-bo", "random"])
def test_a_slice_is_used_up_without_ending_the_study(create, algorithm):
    study = create(algorithm={"name": algorithm, "initial_trials": 2})
    fixed = {"a": 10, "b": 2, "c": 4.0}
    asked = run(study, 5, lambda p: {"value": reward(p)}, fixed=fixed)
    assert sorted(asked, key=lambda p: p["d"]) == [tilts(10, 2, 4, d) for d in (2, 4, 6, 8, 10)]
    other = study.ask_one()
    ask = study.ask(fixed=fixed)
    assert (ask["trials"], ask["reason"]) == ([], "exhausted")
    assert "fixed values" in ask["message"]
    study.tell(other, 1)
    assert study.get().json()["finished"] is False


def test_fixed_values_are_paid_for_first_under_max_changes(create):
    study = create(baseline=tilts(), constraints=[{"type": "max_changes", "count": 2}])
    asked = run(study, 13, lambda p: {"value": reward(p)}, fixed={"a": 8})
    assert all(p["a"] == 8 and sum(v != 2 for v in p.values()) <= 2 for p in asked)
    assert study.ask(fixed={"a": 8})["reason"] == "exhausted"
    assert study.ask(fixed={"a": 8, "b": 8, "c": 8})["reason"] == "no_feasible_point"
    assert study.ask_one(fixed={"a": 2})["origin"] == "baseline"


def test_the_rest_keeps_a_sum_that_the_baseline_would_break_there(create):
    rules = [{"type": "linear", "coefficients": {"a": 1, "b": 1}, "at_most": 12}]
    rules.append({"type": "max_step", "amount": 2, "parameters": ["c"]})
    study = create(TILTS[:3], baseline={"a": 2, "b": 10, "c": 2}, constraints=rules)
    ask = study.ask(9, fixed={"a": 8})
    assert sorted((p["b"], p["c"]) for p in parameters(ask)) == [(2, 2), (2, 4), (4, 2), (4, 4)]
    assert ask["reason"] == "pending"
    assert study.ask(fixed={"c": 10})["reason"] == "no_feasible_point"


def test_an_equality_is_met_with_the_very_number_that_is_fixed(create):
    wide = [{"name": name, "type": "float", "low": 0, "high": 1e6} for name in "xyz"]
    rule = {"type": "linear", "coefficients": dict.fromkeys("xyz", 1), "at_least": 1, "at_most": 1}
    study = create(wide, constraints=[rule], algorithm={"initial_trials": 2})
    for each in run(study, 4, lambda p: {"value": p["y"]}, fixed={"x": 0.3}):
        assert each["x"] == 0.3
        assert each["y"] + each["z"] == pytest.approx(0.7, abs=1e-8)


def test_fixing_a_child_keeps_it_active(create):
    study = create(BRANCHES)
    study.add({"parameters": {"model": "svm", "c": 1}})
    asked = parameters(study.ask(3, fixed={"depth": 3}))
    assert sorted(p["model"] for p in asked) == ["forest", "tree"]
    assert {p["depth"] for p in asked} == {3}
    for fixed in ({"model": "svm", "depth": 3}, {"c": 1, "depth": 3}):
        assert "not active" in faults(study.post("/ask", fixed=fixed))["fixed.depth"]


def test_a_permutation_can_be_fixed_or_be_chosen_to_suit(create):
    order = {"name": "order", "type": "permutation", "items": list("wxyz")}
    study = create([order, *TILTS[:2]], algorithm={"initial_trials": 2})

    def result(p):
        return {"value": p["order"].index("w") + p["a"] + p["b"]}

    assert {"".join(p["order"]) for p in run(study, 4, result, fixed={"order": list("zxwy")})} == {
        "zxwy"
    }
    assert {p["a"] for p in run(study, 3, result, fixed={"a": 4})} == {4}


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_with_tasks(create, goal):
    study = create(tasks={"goal": goal, "items": [{"name": "day"}, {"name": "night"}]})
    run(study, 7, lambda p: {"value": reward(p)})
    assert {p["a"] for p in parameters(study.ask(2, fixed={"a": 10}))} == {10}
    trial = study.ask_one(fixed={"b": 2}, task="night")
    assert (trial["parameters"]["b"], trial["task"], trial["origin"]) == (2, "night", "model")


def test_with_parts_the_other_cells_are_still_climbed(create):
    def result(p):
        return {"value": reward(p), "parts": {name: -((v - 6) ** 2) for name, v in p.items()}}

    study = create()
    run(study, 12, result)
    assert tilts(10, 6, 6, 6) in run(study, 4, result, fixed={"a": 10})


def test_with_several_objectives_the_slice_has_a_front_of_its_own(create):
    def result(p):
        cost = 5 * p["x"] + 4 * (p["y"] - 0.5) ** 2
        return {"metrics": {"f": cost + p["y"], "g": cost - p["y"]}}

    study = create(UNIT, objectives={"f": "minimize", "g": "minimize"})
    run(study, 10, result)
    asked = run(study, 4, result, fixed={"x": 0.9})
    assert sum(0.3 < each["y"] < 0.7 for each in asked) >= 3


def test_an_expression_is_judged_by_the_very_number_that_is_fixed(create):
    rule = {"type": "expression", "expression": "0.3 <= x <= 0.7 and x * y <= 0.1"}
    study = create(UNIT, constraints=[rule], algorithm={"initial_trials": 2})
    for x in (0.3, 0.7):
        for each in run(study, 2, lambda p: {"value": p["y"]}, fixed={"x": x}):
            assert each["x"] == x
            assert x * each["y"] <= 0.1 + 1e-9
    assert study.ask(fixed={"x": 0.8})["reason"] == "no_feasible_point"
