"""Results that lie far from the others count like any other, in the user's units."""

import math
from statistics import mean, pvariance

import pytest

from tests.support.api import StudyApi, expect
from tests.support.histories import drawn, grid, integers, limit, moves, reals, row, rows

MODES = [{"name": "mode", "type": "categorical", "values": ["p", "q", "r"]}, *integers("x", 11)]
SWITCH = [{"name": "on", "type": "boolean"}, *integers("xy", 4)]
SWITCH_OFF = {"on": False, "x": 0, "y": 0}
DIRECTIONS = pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])


def accuracy(each, low=0.1):
    level = {"p": 0.97, "q": 0.98, "r": low}[each["mode"]]
    return level + 0.01 * each["x"] / 11


def error_rate(each):
    return (1e-7 if each["on"] else 1e-2) * (1 + 0.05 * (8 - each["x"] - each["y"]))


def importances(insights):
    return {each["parameter"]: each["importance"] for each in insights["effects"]}


@DIRECTIONS
@pytest.mark.parametrize("low", [0.1, -1e6])
def test_a_value_that_is_far_worse_matters_most_and_is_predicted(create, direction, sign, low):
    study = create(MODES, objectives={"y": direction}, seed=0)
    every = [each for each in grid(mode="pqr", x=range(12)) if each != {"mode": "r", "x": 7}]
    study.add(*rows(every, lambda each: sign * accuracy(each, low)))
    assert importances(study.insights())["mode"] > 0.9
    for each in ({"mode": "r", "x": 2}, {"mode": "r", "x": 7}, {"mode": "q", "x": 3}):
        predicted = study.predict(each)["predicted"]["y"]["mean"]
        assert predicted == pytest.approx(sign * accuracy(each, low), abs=0.01, rel=0.01)
    assert "35 results" in study.model()


@pytest.mark.parametrize(
    "fields",
    [{}, {"noisy": True}, {"constraints": [limit("load", at_most=1.5, relative=True)]}],
    ids=["plain", "noisy", "limited"],
)
def test_a_baseline_under_a_cliff_is_led_up_it_first(create, fields):
    study = create(SWITCH, objectives={"y": "minimize"}, baseline=SWITCH_OFF, seed=0, **fields)
    on = [each for each in grid(on=[True], x=range(5), y=range(5)) if each["x"] and each["y"]]
    off = [SWITCH_OFF, SWITCH_OFF | {"x": 3}, SWITCH_OFF | {"x": 1, "y": 4}]
    study.add(*rows(off + on, lambda each: {"y": error_rate(each), "load": 1}))
    smaller, whole = study.plan(max_changes=1), study.plan()
    assert moves(smaller) == {"on": True}
    assert smaller["predicted_gain"] == pytest.approx(0.014, rel=0.1)
    assert whole["changes"][0]["parameter"] == "on"
    assert whole["predicted_gain"] == pytest.approx(whole["gain"], rel=0.1)
    assert whole["message"] is None


def test_a_sum_of_two_effects_has_no_interaction_and_an_r_squared_in_its_own_units(create):
    def loss(each):
        return math.log10(each["rate"] / 1e-3) ** 2 + 10 * (each["m"] - 0.8) ** 2

    parameters = [*reals(["rate"], 1e-6, 1, log=True), *reals("m")]
    study = create(parameters, objectives={"loss": "minimize"}, seed=1)
    study.run(30, loss)
    insights = study.insights()
    assert max(each["strength"] for each in insights["interactions"]) < 0.02
    checks = insights["model"]["leave_one_out"]
    unexplained = mean((each["result"] - each["mean"]) ** 2 for each in checks)
    r_squared = 1 - unexplained / pvariance([each["result"] for each in checks])
    assert insights["model"]["r_squared"] == pytest.approx(r_squared, abs=0.005)


@DIRECTIONS
def test_a_sentinel_does_not_flatten_the_search(create, direction, sign):
    def score(each):
        bowl = (each["a"] - 7) ** 2 + (each["b"] - 3) ** 2 + (each["c"] - 5) ** 2
        return sign * (-1e30 if each["a"] < 3 else -bowl)

    study = create(integers("abc"), objectives={"y": direction}, seed=0)
    study.run(32, score)
    assert sign * study.best()[0]["metrics"]["y"] >= -1
    doomed = study.predict({"a": 0, "b": 3, "c": 5})
    assert "far worse" in doomed["message"]


def test_a_cliff_in_a_limited_metric_is_predicted_to_break_the_limit(create):
    study = create(MODES, constraints=[limit("drops", at_most=2)], seed=0)
    every = [each for each in grid(mode="pqr", x=range(12)) if each["x"] != 7]
    drops = {"p": 1, "q": 1.1, "r": 1e9}
    study.add(*rows(every, lambda c: {"reward": c["x"], "drops": drops[c["mode"]] + c["x"] / 100}))
    assert "must be at most 2" in study.predict({"mode": "r", "x": 7})["message"]
    safe = study.predict({"mode": "q", "x": 7})
    assert safe["predicted"]["drops"]["mean"] == pytest.approx(1.17, abs=0.05)
    assert safe["message"] is None


def test_a_cliff_in_one_of_two_objectives_is_predicted(create):
    study = create(MODES, objectives={"y": "maximize", "cost": "minimize"}, seed=0)
    every = [each for each in grid(mode="pqr", x=range(12)) if each["x"] != 7]
    costs = {"p": 2, "q": 3, "r": 1}
    study.add(*rows(every, lambda c: {"y": accuracy(c), "cost": costs[c["mode"]] + c["x"] / 10}))
    for mode in "qr":
        predicted = study.predict({"mode": mode, "x": 7})["predicted"]
        assert predicted["y"]["mean"] == pytest.approx(accuracy({"mode": mode, "x": 7}), abs=0.02)
    assert "r" in {entry["parameters"]["mode"] for entry in study.best()}


@pytest.mark.parametrize("goal", ["average", "per_task"])
def test_a_cliff_on_one_task_is_predicted_there_and_never_recommended(create, goal):
    tasks = {"goal": goal, "items": [{"name": "day"}, {"name": "night"}]}
    study = create(MODES, tasks=tasks, seed=0)
    for task, low in (("day", 0.99), ("night", 0.1)):
        every = grid(mode="pqr", x=range(0, 12, 2))
        study.add(*(row(each, accuracy(each, low), task=task) for each in every))
    for task, low in (("day", 0.99), ("night", 0.1)):
        predicted = study.predict({"mode": "r", "x": 5}, task=task)["predicted"]["reward"]
        assert predicted["mean"] == pytest.approx(low, abs=0.03)
    modes = [entry["parameters"]["mode"] for entry in study.best()]
    assert modes == (["q"] if goal == "average" else ["r", "q"])
    assert importances(study.insights())["mode"] > 0.9


def test_a_cliff_in_one_part_is_predicted(create):
    cells = integers("abcdef", 4)
    study = create(cells, seed=0)

    def told(each):
        parts = {name: -((value - 2) ** 2) / 10 for name, value in each.items()}
        parts["a"] -= 1000 * (each["a"] == 4)
        return row(each, sum(parts.values()), parts=parts)

    study.add(*map(told, drawn(cells, 50)))
    for a in (1, 4):
        each = dict.fromkeys("abcdef", 2) | {"a": a}
        predicted = study.predict(each)["predicted"]["reward"]["mean"]
        assert predicted == pytest.approx(told(each)["value"], abs=0.3, rel=0.05)
    assert importances(study.insights())["a"] > 0.9


def test_a_cliff_in_an_earlier_study_does_not_blur_a_warm_start(create, http, name):
    earlier = StudyApi.create(http, name + "-earlier", MODES)
    earlier.add(*rows(grid(mode="pqr", x=range(12)), lambda each: accuracy(each, -1e30)))
    study = create(MODES, warm_start=earlier.name, seed=0)
    study.run(8, lambda each: accuracy(each, -1e30))
    assert study.best()[0]["parameters"] == {"mode": "q", "x": 11}


def test_trust_falls_when_predictions_miss_and_the_warning_says_so(create):
    cells = integers("abc", 20)

    def smooth(each):
        return -sum((value - 10) ** 2 for value in each.values())

    study = create(cells, seed=0)
    study.add(*rows(drawn(cells, 60), smooth))
    study.run(6, smooth)
    before = study.insights()["model"]
    assert (before["trust"], before["warning"]) == ("high", None)
    # A branch that the model knew nothing of, and can fit once it has seen it.
    for trial in study.ask(8)["trials"]:
        study.tell(trial, smooth(trial["parameters"]) - 60)
    after = study.insights()
    assert (after["model"]["trust"], after["stopping"]["advice"]) == ("low", "continue")
    assert "have not come true" in after["model"]["warning"]


@DIRECTIONS
@pytest.mark.parametrize("slips", [1, 2])
def test_results_that_are_too_good_are_doubted_until_they_are_excluded(
    create, direction, sign, slips
):
    study = create(integers("x", 30), objectives={"y": direction}, baseline={"x": 0}, seed=0)
    study.add(*(row({"x": x}, sign * (0.8 + x / 1000)) for x in range(20)))
    wrong = study.add(*(row({"x": 25 + x}, sign * 88) for x in range(slips)))
    for path in ("/best", "/plan"):
        assert f"of {sign * 88}" in expect(study.get(path, wait=120))["message"]
    for trial in wrong:
        expect(study.exclude(trial))
    assert expect(study.get("/best"))["message"] is study.plan()["message"] is None


def test_a_leap_that_the_model_foresaw_is_not_doubted_but_a_slip_beyond_it_is(create):
    cells = integers([f"cell{number}" for number in range(400)])
    live = {each["name"]: 4 for each in cells}

    def told(each):
        parts = {name: -float((value - 5) ** 2) for name, value in each.items()}
        return {"value": sum(parts.values()), "parts": parts}

    study = create(cells, baseline=live, seed=0)
    study.add(*({"parameters": each, **told(each)} for each in [live, *drawn(cells, 20)]))
    trial = study.ask_one()
    study.tell(trial, **told(trial["parameters"]))
    assert expect(study.get("/best"))["message"] is study.plan()["message"] is None
    (slip,) = study.add(row(live | {"cell0": 5}, 1e6))
    assert f"rests on trial {slip['number']}," in expect(study.get("/best"))["message"]
