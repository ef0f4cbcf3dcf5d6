"""Every state on a plan's way is a whole configuration, also where branches come and go."""

import csv
import io
import random
from itertools import groupby

import pytest

from tests.support import guards
from tests.support.api import RANDOM, StudyApi
from tests.support.branches import BEST, LIVE, MODELS, accuracy, active_part, distinct_draws
from tests.support.histories import integers, linear, row, rows


def switch(name, **when):
    return {"name": name, "type": "boolean", "when": when}


def knob(name, **when):
    return integers([name])[0] | {"when": when}


def whole_states(plan, parameters, live):
    """After each step. No value is missing or left over, and undoing the step leads back."""
    states = [live]
    for _, step in groupby(plan["changes"], lambda change: change["step"]):
        state = dict(states[-1])
        for change in step:
            name, becomes = change["parameter"], change.get("becomes")
            assert (name in state, state.pop(name, None)) == (becomes != "active", change["live"])
            assert change["new"] == plan["result"]["parameters"].get(name)
            if becomes != "inactive":
                state[name] = change["new"]
        assert active_part(parameters, state) == state
        states.append(state)
    assert states[-1] == plan["result"]["parameters"]
    for stage in plan.get("stages", ()):
        own = [each for each in plan["changes"] if each["stage"] == stage["stage"]]
        assert stage["parameters"] == states[own[-1]["step"]]
        assert stage["cost"] == sum("becomes" not in each for each in own)
    return states[1:]


def steps(plan):
    by_step = groupby(plan["changes"], lambda change: change["step"])
    return [[change["parameter"] for change in own] for _, own in by_step]


@pytest.fixture
def models(create):
    study = create(MODELS, baseline=LIVE)
    study.add(*rows([LIVE, BEST, *distinct_draws(MODELS, 50)], accuracy))
    return study


def test_a_branch_comes_and_goes_in_its_parents_step_and_costs_nothing(models):
    plan = models.plan(stages=3)
    assert whole_states(plan, MODELS, LIVE) == [BEST | {"scale": 2}, BEST]
    assert steps(plan) == [["model", "trees", "limit", "cost", "kernel", "degree"], ["scale"]]
    gains = [change["predicted_gain"] for change in plan["changes"]]
    assert gains == pytest.approx([0, 0, 0, 0, 0, 5.8, 1], abs=0.6)
    assert "cannot be cut into 3" in plan["message"]

    table = list(csv.reader(io.StringIO(models.get("/plan", format="csv", wait=120).text)))
    assert [each[:4] for each in table[1:5]] == [
        ["1", "model", "forest", "svm"],
        ["1", "trees", "2", ""],
        ["1", "limit", "null", ""],
        ["1", "cost", "", "1.0"],
    ]


def test_one_change_may_switch_to_another_branch_with_any_values(models):
    assert models.plan(max_changes=2)["result"]["parameters"] == BEST
    assert models.plan(max_changes=0)["changes"] == []
    towards = models.plan(max_changes=1, trial=2)
    assert whole_states(towards, MODELS, LIVE) == [BEST | {"scale": 2}]
    (state,) = whole_states(models.plan(max_changes=1), MODELS, LIVE)
    assert (state["model"], state["scale"]) == ("svm", 2)
    assert accuracy(state) > 7.5


def test_no_step_leads_through_a_branch_that_neither_end_has(create):
    parameters = [switch("a"), switch("b"), knob("both", a=[True], b=[True])]
    live, target = {"a": False, "b": True}, {"a": True, "b": False}
    study = create(parameters, baseline=live, algorithm=RANDOM)
    study.add(row(live, 0), row(target, 2), row({"a": True, "b": True, "both": 5}, 1))
    assert whole_states(study.plan(stages=2), parameters, live)[0] == {"a": False, "b": False}


def test_a_rule_binds_the_steps_only_while_its_parameters_are_active(create):
    parameters = [switch("on"), knob("y"), knob("x", on=[True])]
    rule = linear({"x": 1, "y": 1}, at_most=10)
    live, target = {"on": False, "y": 4}, {"on": True, "y": 1, "x": 9}
    study = create(parameters, baseline=live, constraints=[rule], algorithm=RANDOM)
    study.add(row(live, 0), row(target, 1))
    assert steps(study.plan()) == [["y"], ["on", "x"]]


@pytest.mark.parametrize("seed", range(12))
def test_the_steps_and_stages_through_any_tree_are_whole(http, name, seed):
    rng, parameters = random.Random(seed), []
    for number in range(14):
        parents = rng.sample(parameters, min(number // 4, rng.randint(0, 2)))
        when = {each["name"]: rng.choice([[0, 1], [1, 2], [1]]) for each in parents}
        parameters.append(integers([f"p{number}"], 2)[0] | {"when": when})
    order = {"name": "order", "type": "permutation", "items": [1, 2, 3], "when": {"p0": [0, 1]}}
    parameters += [order, {"name": "lock", "type": "ordinal", "values": [7], "when": {"p1": [1]}}]
    live, *others = distinct_draws(parameters, 4, seed)
    study = StudyApi.create(http, name, parameters, baseline=live, algorithm=RANDOM)
    study.add(row(live, 0), *(row(each, 1) for each in others))
    for trial, target in enumerate(others, 2):
        plan = study.plan(trial=trial, stages=3)
        assert whole_states(plan, parameters, live)[-1] == target


def test_a_parent_protects_the_guard_that_its_branch_keeps(create):
    parameters = [*guards.PARAMETERS, switch("A.boost"), knob("A.gain", **{"A.boost": [True]})]
    groups = [each | {"parameters": [*each["parameters"]]} for each in guards.GROUPS]
    groups[0]["parameters"] += ["A.boost", "A.gain"]
    live = guards.LIVE | {"A.boost": False}

    def simulated(values):
        parts = guards.parts_at(values)
        parts["A"]["cover"] += values.get("A.gain", 5) - 5
        return row(values, sum(part["reward"] for part in parts.values()), parts=parts)

    study = create(parameters, **guards.FIELDS | {"groups": groups, "baseline": live})
    target = live | {"A.tilt": 4, "A.boost": True, "A.gain": 10}
    study.add(*map(simulated, [live, target, *distinct_draws(parameters, 60)]))
    plan = study.plan(trial=2, stages=1)
    assert whole_states(plan, parameters, live)[0] == target | {"A.tilt": 2}
    assert plan["changes"][0]["protects"] == [{"metric": "cover", "part": "A"}]
