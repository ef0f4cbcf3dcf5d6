"""Integers that go by their ratios."""

import math

import pytest

from tests.support.api import faults, spec


def log_integer(name, high, low=1, **fields):
    return {"name": name, "type": "integer", "low": low, "high": high, "log": True} | fields


def values(trials, name="n"):
    return [trial["parameters"][name] for trial in trials]


@pytest.mark.parametrize(
    "rules",
    [
        [],
        [{"type": "linear", "coefficients": {"n": 1, "m": 1}, "at_most": 10**9}],
        [{"type": "expression", "expression": "n * m <= 4 * 10**9"}],
    ],
    ids=["free", "in a sum", "in an expression"],
)
def test_the_design_covers_every_order_of_magnitude(create, rules):
    parameters = [log_integer("n", 10**9), log_integer("m", 10)]
    study = create(parameters, constraints=rules, algorithm={"initial_trials": 30})
    drawn = values(study.ask(30)["trials"])
    assert {type(n) for n in drawn} == {int}
    assert {len(str(n)) for n in drawn} >= set(range(1, 10))


@pytest.mark.parametrize("algorithm", ["gbo", "bo", "naive-bo"])
def test_an_optimum_near_the_low_end_of_a_wide_range_is_found(create, algorithm):
    study = create([log_integer("n", 10**9)], algorithm={"name": algorithm, "initial_trials": 4})
    study.run(12, lambda p: -(math.log(p["n"] / 300) ** 2))
    assert 250 <= study.best()[0]["parameters"]["n"] <= 360
    swept = study.insights()["effects"][0]["values"]
    assert sum(n < 10**4 for n in swept) > len(swept) / 3


def test_each_number_comes_once_and_so_does_a_live_one_beyond_the_range(create):
    study = create([log_integer("n", 10)], baseline={"n": 0})
    assert sorted(values(study.run(11, lambda p: -abs(p["n"] - 2)))) == list(range(11))
    assert study.ask()["reason"] == "exhausted"


def test_parts_are_climbed_by_ratios(create):
    names = [f"n{i}" for i in range(6)]
    study = create([log_integer(name, 10**9) for name in names])
    for _ in range(7):
        for trial in study.ask(3)["trials"]:
            parts = {name: -(math.log10(n / 300) ** 2) for name, n in trial["parameters"].items()}
            study.tell(trial, sum(parts.values()), parts=parts)
    assert "for each part" in study.model()
    assert all(30 < n < 3000 for n in study.best()[0]["parameters"].values())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"low": 0}, "above 0"), ({"step": 2}, "`step`"), ({"period": 360}, "circle")],
)
def test_what_has_no_ratios_is_refused(http, name, fields, cause):
    body = spec(name, [log_integer("n", 100, **fields)])
    assert cause in str(faults(http.post("/v1/studies", json=body)))
