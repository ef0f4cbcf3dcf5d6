"""`expression` rules through the service, with the other features of a study."""

import json
from itertools import groupby
from operator import itemgetter

import pytest

from nextbest_client import Client, expression, integer
from tests.support.api import RANDOM, expect, faults, spec
from tests.support.commands import nextbest
from tests.support.expressions import choice, holds, integers, numbered, reals, rules

RULE = "x * y <= 12 and (padded == 0 or solver != 'lu')"
PARAMETERS = [
    *integers("xy", 1, 8),
    {"name": "padded", "type": "boolean"},
    *choice("solver", "lu", "qr"),
]
LIVE = {"x": 2, "y": 6, "padded": True, "solver": "qr"}


def row(value, **changes):
    return {"parameters": LIVE | changes, "value": value}


def configurations_along(plan, live):
    now = dict(live)
    for _, changes in groupby(plan["changes"], itemgetter("step")):
        now = now | {change["parameter"]: change["new"] for change in changes}
        yield now


def test_every_trial_keeps_the_rule_until_none_is_left(create):
    study = create(PARAMETERS, constraints=rules(RULE), baseline=LIVE)
    trials = study.run(16, lambda each: each["x"] * each["y"] + each["padded"])
    rest = study.ask(100)
    found = [trial["parameters"] for trial in trials + rest["trials"]]
    assert all(holds(RULE, each) for each in found)
    expect(
        study.post("/tell", results=[{"trial": t["number"], "value": 0} for t in rest["trials"]])
    )
    assert (len(set(map(str, found))), study.ask()["reason"]) == (27 * 3, "exhausted")
    assert expect(study.get())["constraints"] == rules(RULE)


def test_what_breaks_a_rule_is_no_baseline_is_not_queued_and_is_never_best(create, http, name):
    constraints = rules(RULE, "y / (x - 1) > 0")
    body = spec(name, PARAMETERS, constraints=constraints, baseline=LIVE | {"x": 3})
    assert "breaks constraints[0]" in faults(http.post("/v1/studies", json=body))["baseline"]
    body = spec(name, PARAMETERS, constraints=rules("solver != 'LU'"))
    assert "never 'LU'" in faults(http.post("/v1/studies", json=body))["constraints[0].expression"]

    study = create(PARAMETERS, constraints=constraints)
    reply = expect(study.post("/trials", trials=[row(1), row(9, solver="lu"), row(8, x=1)]), 201)
    assert "Trial 2 breaks constraints[0]" in reply["message"]
    assert "Trial 3 breaks constraints[1]: 'y / (x - 1) > 0' has no value" in reply["message"]
    assert [each["trial"] for each in study.best()] == [1]
    refused = study.post("/trials", trials=[{"parameters": LIVE | {"x": 3}}])
    assert "cannot be queued" in str(faults(refused))


def test_a_locked_space_that_breaks_its_rule_has_no_feasible_point(create):
    reply = create(integers("x", 3, 3), constraints=rules("x > 3")).ask()
    assert (reply["trials"], reply["reason"]) == ([], "no_feasible_point")


def test_each_step_and_stage_of_a_plan_keeps_the_rules(create):
    texts = RULE, "u * v == 6"
    live = LIVE | {"u": 2, "v": 3}
    target = {"x": 6, "y": 2, "padded": False, "solver": "lu", "u": 3, "v": 2}
    parameters = [*PARAMETERS, *integers("uv", 1, 6)]
    study = create(parameters, constraints=rules(*texts), baseline=live, algorithm=RANDOM)
    study.add({"parameters": live, "value": 0}, {"parameters": target, "value": 1})
    plan = study.plan(stages=3)
    passed = [*configurations_along(plan, live)]
    assert (len(passed), passed[-1], len(plan["stages"])) == (5, target, 3)
    for each in [*passed, *(stage["parameters"] for stage in plan["stages"])]:
        assert all(holds(text, each) for text in texts)


def test_a_guarded_network_finds_its_best_on_the_border_of_its_rules(create):
    cells = numbered(12)
    texts = [f"{a} * {b} <= 12" for a, b in zip(cells[::2], cells[1::2], strict=True)]
    guard = {"type": "metric", "metric": "load", "at_most": 5.5, "each": True}
    study = create(
        integers(cells, 1, 6), constraints=[*rules(*texts), guard], baseline=dict.fromkeys(cells, 1)
    )
    for _ in range(6):
        for trial in study.ask(4)["trials"]:
            own = trial["parameters"]
            assert all(holds(text, own) for text in texts)
            gains = {cell: own[cell] * (1 + 2 * (n % 2)) for n, cell in enumerate(cells)}
            parts = {cell: {"reward": gains[cell], "load": own[cell]} for cell in cells}
            study.tell(trial, sum(gains.values()), parts=parts)
    assert list(study.best()[0]["parameters"].values()) == [2, 5] * 6


def test_rules_hold_on_each_task_with_several_objectives(create):
    tasks = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}
    objectives = {"speed": "maximize", "cost": "minimize"}
    study = create(PARAMETERS, constraints=rules(RULE), tasks=tasks, objectives=objectives)
    for _ in range(4):
        for trial in study.ask(6)["trials"]:
            own = trial["parameters"]
            assert holds(RULE, own)
            study.tell(trial, metrics={"speed": own["x"] * own["y"], "cost": own["x"]})
    assert trial["origin"] == "model"
    assert all(holds(RULE, each["parameters"]) for each in study.best())


def test_fixed_values_are_judged_as_given_and_the_rest_are_chosen_to_suit(create):
    study = create(
        [*reals("ab", -1, 2), *integers("xy", 1, 999)],
        constraints=rules("x * y == 900", "a < 0.3 or b <= a - 1.25"),
    )
    for a in (0.3, 0.7, 1.1):
        trial = study.ask_one(fixed={"a": a, "x": 45})["parameters"]
        assert (trial["a"], trial["y"], trial["b"] <= a - 1.25) == (a, 20, True)
    assert study.ask(fixed={"x": 7})["reason"] == "no_feasible_point"


def test_a_rule_that_is_added_later_binds_the_best_and_the_next_trials(create):
    study = create([*reals("a", 0, 1), *integers("x", 1, 9)])
    study.add(*({"parameters": {"a": x / 10, "x": x}, "value": x} for x in range(1, 10)))
    narrower = [*reals("a", 0.3, 0.7), *integers("x", 1, 9)]
    expect(study.patch(parameters=narrower, constraints=rules(text := "0.3 < a < 0.7 and x % 2")))
    assert study.best()[0]["parameters"] == {"a": 0.5, "x": 5}
    for trial in study.run(5, lambda each: 10 * each["a"]):
        assert holds(text, trial["parameters"])
    assert "names 'x'" in str(faults(study.patch(parameters=narrower[:1])))


def test_the_sdk_and_the_command_line_take_names_that_are_no_identifiers(server, name, tmp_path):
    parameters = [integer("S1A.tilt", 0, 9), integer("S1A_tilt", 0, 9)]
    rule = expression("a * S1A_tilt == 6", {"a": "S1A.tilt"})
    (file := tmp_path / "spec.json").write_text(
        json.dumps(spec(name, parameters, constraints=[rule]))
    )
    shown = nextbest("create", file, "--url", server.url, "--rule", "`S1A.tilt` > S1A_tilt")
    assert "a * S1A_tilt == 6; _S1A_tilt > S1A_tilt" in shown
    with Client(server.url) as client:
        study = client.study(name)
        assert {tuple(study.ask().parameters.values()) for _ in range(2)} == {(6, 1), (3, 2)}


@pytest.mark.parametrize("goal", ["average", "per_task"])
def test_a_result_on_the_border_of_a_rule_is_best_across_tasks(create, goal):
    floats = [{"name": name, "type": "float", "low": 0, "high": 1} for name in "xy"]
    study = create(
        floats,
        constraints=[
            {"type": "expression", "expression": "(x > 0 and x < 1e-19 and y == 0) or x > 0.5"}
        ],
        baseline={"x": 0.9, "y": 0.5},
        tasks={"goal": goal, "items": [{"name": "day"}, {"name": "night"}]},
    )
    top = {"x": 1e-20, "y": 0}
    results = [(top, 100), *(({"x": 0.9, "y": y / 4}, y) for y in range(5))]
    tasks = "day", "night"
    study.add(*({"parameters": p, "value": v, "task": t} for p, v in results for t in tasks))
    assert expect(study.get("/best", wait=120))["best"][0]["parameters"] == top
    plan = study.plan(**{"task": "day"} if goal == "per_task" else {})
    assert plan["result"]["metrics"] == {"reward": 100}
