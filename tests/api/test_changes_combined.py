"""Conditions, rules, changes of the spec and corrections, where they meet."""

import pytest

from tests.api.changing_model import Walk
from tests.support.api import RANDOM, expect, faults

MODEL = {"name": "model", "type": "categorical", "values": ["a", "b"]}
X = {"name": "x", "type": "integer", "low": 0, "high": 9}
DEPTH = {"name": "depth", "type": "integer", "low": 1, "high": 5, "when": {"model": ["b"]}}


@pytest.mark.parametrize(
    ("seed", "algorithm"), [(0, RANDOM), (1, RANDOM), (2, {"initial_trials": 8})]
)
def test_a_random_walk_agrees_with_a_plain_model(http, name, seed, algorithm):
    walk = Walk(http, name, seed, algorithm=algorithm)
    for _ in range(25):
        walk.step()
    assert len(walk.trials) > 5


def test_a_tell_of_an_outdated_trial_can_be_repeated(create):
    study = create([MODEL, X, DEPTH], algorithm=RANDOM)
    trial = study.ask_one(fixed={"model": "a"})
    expect(study.patch(earlier_outdated=True, spec_revision=1))
    first, again = (study.tell(trial, 1, parameters={"depth": 2}) for _ in range(2))
    assert first == again
    assert "suggested" not in first


def test_told_values_that_switch_on_a_newer_parameter_must_give_it(create):
    study = create([MODEL, X], algorithm=RANDOM)
    trial = study.ask_one(fixed={"model": "a"})
    expect(study.patch(parameters=[MODEL, X, DEPTH]))
    reply = study.act(trial, "tell", value=1, parameters={"model": "b"})
    assert faults(reply)["parameters.depth"].startswith("is missing")
    study.tell(trial, 1, parameters={"model": "b", "depth": 2})
    assert study.best()[0]["parameters"] == trial["parameters"] | {"model": "b", "depth": 2}


def test_told_values_cannot_switch_on_one_that_the_space_has_lost(create):
    deep = DEPTH | {"low": 4, "when": None}
    study = create([MODEL, X, deep], algorithm=RANDOM)
    trial = study.ask_one(fixed={"model": "a", "depth": 5})
    expect(study.patch(parameters=[MODEL, X, DEPTH | {"high": 3}]))
    reply = study.act(trial, "tell", value=1, parameters={"model": "b"})
    assert faults(reply).keys() == {"parameters.depth"}
