"""`period`: an azimuth's 350 and 0 are 10 apart."""

import math

import pytest

from tests.support.api import RANDOM, StudyApi, expect, faults, spec
from tests.support.histories import integers, linear, reals, row

ARC = {"name": "az", "type": "ordinal", "values": [0, 340, 20, 10, 350], "period": 360}
TENS = {"name": "az", "type": "integer", "low": 0, "high": 360, "step": 10, "period": 360}


def step(amount):
    return {"type": "max_step", "amount": amount}


def apart(one, other):
    return abs((one - other + 180) % 360 - 180)


def towards(peak):
    return lambda p: sum(math.cos(math.radians(value - peak)) for value in p.values())


@pytest.mark.parametrize("parameter", [ARC, TENS])
def test_max_step_reaches_across_north_and_no_further(create, parameter):
    study = create([parameter], baseline={"az": -10}, constraints=[step(15)], algorithm=RANDOM)
    assert expect(study.get())["baseline"] == {"az": 350}
    trials = study.ask(9)["trials"]
    assert trials[0]["parameters"] == {"az": 350}
    assert sorted(trial["parameters"]["az"] for trial in trials) == [0, 340, 350]
    for trial in trials:
        study.tell(trial, 1)
    assert study.ask()["reason"] == "exhausted"
    message = expect(study.post("/trials", trials=[row({"az": 370}, 9)]), 201)["message"]
    assert "keeps 'az' from 335.0 to 5.0" in message
    assert study.best()[0]["parameters"] != {"az": 10}


@pytest.mark.parametrize("search", ["gradient", "differential-evolution"])
def test_a_continuous_search_crosses_north_and_stops_at_the_edge_of_its_window(create, search):
    live, algorithm = {"a": 355.5, "b": 40}, {"name": "bo", "search": search, "initial_trials": 5}
    parameters = reals("ab", 0, 360, period=360)
    study = create(parameters, baseline=live, constraints=[step(45)], algorithm=algorithm)
    for trial in study.run(12, lambda p: towards(20)({"a": p["a"]}) + towards(330)({"b": p["b"]})):
        assert all(apart(trial["parameters"][name], live[name]) <= 45 + 1e-9 for name in live)
    assert study.best()[0]["parameters"] == {
        "a": pytest.approx(20, abs=3),
        "b": pytest.approx(355, abs=0.5),
    }


@pytest.mark.parametrize("fields", [{}, {"step": 5}], ids=["continuous", "stepped"])
def test_a_linear_rule_counts_the_values_as_they_are_written(create, fields):
    live, rules = (
        {"a": 10, "b": 350},
        [step(30), linear({"a": 1, "b": 1}, at_least=360, at_most=360)],
    )
    parameters, algorithm = reals("ab", 0, 360, period=360, **fields), {"initial_trials": 6}
    study = create(parameters, baseline=live, constraints=rules, algorithm=algorithm)
    told = [trial["parameters"] for trial in study.run(8, towards(0))]
    assert all(each["a"] + each["b"] == pytest.approx(360) for each in told)
    assert all(apart(each[name], live[name]) <= 30 + 1e-9 for each in told for name in live)
    assert len({each["a"] for each in told}) == 8


def test_the_plan_turns_the_shorter_way(create):
    parameters = [ARC, TENS | {"name": "other"}, {"name": "on", "type": "boolean"}]
    live, best = {"az": 350, "other": 10, "on": False}, {"az": 370, "other": -20, "on": True}
    study = create(parameters, baseline=live, algorithm=RANDOM)
    study.add(row(live | {"az": -10}, 1), row(best, 2))
    plan = study.plan()
    assert plan["gain"] == 1
    turns = {each["parameter"]: (each["new"], each.get("turn")) for each in plan["changes"]}
    assert turns == {"az": (10, 20), "other": (340, -30), "on": (True, None)}


def test_parts_and_a_warm_start_teach_the_model_across_north(create, http, name):
    """The earlier study wrote its azimuths from -180, and the peak lies on the new one's seam."""
    cells = [f"c{n}" for n in range(6)]

    def parts(p):
        return {cell: math.cos(math.radians(p[cell] - 355)) for cell in cells}

    def run(study, rounds):
        for _ in range(rounds):
            for trial in study.ask(4)["trials"]:
                told = parts(trial["parameters"])
                study.tell(trial, sum(told.values()), parts=told)

    halves = [TENS | {"name": cell, "low": -180, "high": 180} for cell in cells]
    run(StudyApi.create(http, f"{name}-before", halves, algorithm=RANDOM, seed=0), 5)
    degrees = [TENS | {"name": cell, "step": 1} for cell in cells]
    run(study := create(degrees, warm_start=f"{name}-before"), 4)
    assert max(apart(value, 355) for value in study.best()[0]["parameters"].values()) <= 5


def test_a_network_turns_the_cells_that_gain_most_as_far_as_it_may(create):
    """Its budget pays for two azimuths, and every tilt is free."""
    worth = {"A": 1, "B": 4, "C": 1, "D": 3, "E": 1, "F": 1}
    azimuths, tilts = ([f"{cell}.{setting}" for cell in worth] for setting in ("az", "tilt"))
    costs = dict.fromkeys(azimuths, 2.5) | dict.fromkeys(tilts, 0)
    study = create(
        [TENS | {"name": name, "step": 1} for name in azimuths] + integers(tilts, 2),
        groups=[{"name": cell, "parameters": [f"{cell}.az", f"{cell}.tilt"]} for cell in worth],
        baseline=dict.fromkeys(azimuths, 350) | dict.fromkeys(tilts, 0),
        constraints=[step(40), {"type": "max_changes", "count": 5, "costs": costs}],
    )
    for _ in range(8):
        for trial in study.ask(4)["trials"]:
            p = trial["parameters"]
            assert max(apart(p[name], 350) for name in azimuths) <= 40
            assert sum(p[name] != 350 for name in azimuths) <= 2
            parts = {
                cell: size * math.cos(math.radians(p[f"{cell}.az"] - 80)) + p[f"{cell}.tilt"] / 2
                for cell, size in worth.items()
            }
            study.tell(trial, sum(parts.values()), parts=parts)
    turned = dict.fromkeys(azimuths, 350) | {"B.az": 30, "D.az": 30}
    assert study.best()[0]["parameters"] == turned | dict.fromkeys(tilts, 2)


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        (reals("a", 1, 360, period=360, log=True)[0], "`log` with `period`"),
        (ARC | {"values": ["north", 90]}, "every value must be a number"),
        (TENS | {"high": 720}, "more than its period (360)"),
        (ARC | {"values": [0, 370]}, "more than its period (360)"),
        (TENS | {"low": 340, "high": 20}, "write -20 to 20"),
        (TENS | {"period": 0}, "above 0"),
    ],
)
def test_what_cannot_go_round_is_refused(http, name, parameter, words):
    ((field, message),) = faults(http.post("/v1/studies", json=spec(name, [parameter]))).items()
    assert field.startswith("parameters[0]")
    assert words in message
