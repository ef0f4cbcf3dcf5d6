"""`costs` on `max_changes`."""

import pytest

from nextbest.limits import CHANGE_BUDGETS
from tests.support.api import RANDOM, TILTS, expect, faults, spec, tilts
from tests.support.histories import integers, reals, row


def budget(count, **costs):
    return {"type": "max_changes", "count": count, "costs": costs}


def changed(trial, live):
    return {name for name, value in trial["parameters"].items() if value != live[name]}


def test_several_budgets_leave_a_few_configurations_and_then_none(create):
    live = dict.fromkeys("abcde", 0)
    limits = [budget(0.3, a=0.1, b=0.1, c=0.1, d=0), budget(1, a=0, b=0.5, c=0.5, d=0.5)]
    study = create(integers(live, 1), baseline=live, constraints=limits, algorithm=RANDOM)
    trials = study.ask(32)["trials"]
    sets = sorted("".join(sorted(changed(trial, live))) for trial in trials)
    others = ["", "b", "c", "d", "bc", "bd", "cd"]
    assert sets == sorted(others + ["a" + each for each in others])
    for trial in trials:
        study.tell(trial, 1)
    assert study.ask()["reason"] == "exhausted"


@pytest.mark.parametrize("algorithm", ["gbo", "bo", "lsbo"])
def test_a_search_spends_its_budget_where_it_gains_most(create, algorithm):
    """`a` gains most of all, but less than the three that can be had for its price."""
    live, worth = dict.fromkeys("abcdefg", 0), {"a": 5, "b": 3, "c": 3, "d": 3, "e": 1, "g": 2}
    study = create(
        integers(live, 2),
        baseline=live,
        constraints=[budget(3, a=3, g=0)],
        algorithm={"name": algorithm, "initial_trials": 8},
    )
    for _ in range(7):
        for trial in study.ask(3)["trials"]:
            assert sum({"a": 3, "g": 0}.get(name, 1) for name in changed(trial, live)) <= 3
            study.tell(trial, sum(gain * trial["parameters"][k] for k, gain in worth.items()))
    assert study.best()[0]["parameters"] == live | dict.fromkeys("bcdg", 2)


def test_a_permutation_has_one_cost_and_what_is_too_dear_stays_exactly_as_it_is(create):
    live = {"order": [1, 2, 3], "x": 0.1, "y": 0.3, "z": 0.7}
    parameters = [{"name": "order", "type": "permutation", "items": [1, 2, 3]}, *reals("xyz")]
    limits, algorithm = [budget(2.5, order=2.5, z=2.6)], {"initial_trials": 5}
    study = create(parameters, baseline=live, constraints=limits, algorithm=algorithm)
    sets = [changed(trial, live) for trial in study.run(8, lambda p: p["x"] + p["order"][0])]
    assert all(each == {"order"} or each <= {"x", "y"} for each in sets)
    assert {"order"} in sets
    assert {"x", "y"} in sets


def test_a_result_over_budget_is_never_best_and_the_import_says_why(create):
    study = create(baseline=tilts(), constraints=[budget(0.3, a=0.1, b=0.1, c=0.1, d=0.25)])
    told = [row(tilts(), 0), row(tilts(4, 4, 4), 1), row(tilts(4, d=4), 2)]
    message = expect(study.post("/trials", trials=told), 201)["message"]
    assert "changes that cost 0.35, and constraints[0] (`max_changes`) allows 0.3" in message
    assert [entry["trial"] for entry in study.best()] == [2]


def test_a_study_shows_its_budget_as_it_was_given(create, http):
    study = create(baseline=tilts(), constraints=[budget(4, a=3, b=0.5)])
    shown = expect(study.get())
    assert repr(shown["constraints"]) == repr([budget(4, a=3, b=0.5)])
    again = spec(study.name, baseline=tilts(), constraints=[budget(4.0, b=0.5, a=3.0)], seed=0)
    expect(http.post("/v1/studies", json=again))


@pytest.mark.parametrize(
    ("limits", "field", "words"),
    [
        ([budget(2, nope=1)], "constraints[0].costs", "'nope', which is no parameter"),
        ([budget(2, b=-1)], "constraints[0].costs.b", "at least 0"),
        ([budget(2, b="3")], "constraints[0].costs.b", "number"),
        ([{"type": "max_changes", "count": 2.5}], "constraints[0]", "unless it has `costs`"),
        ([budget(2, a=2)] * (CHANGE_BUDGETS + 1), "constraints", f"limit is {CHANGE_BUDGETS}"),
    ],
)
def test_a_bad_budget_is_refused(http, name, limits, field, words):
    body = spec(name, TILTS, baseline=tilts(), constraints=limits)
    assert words in faults(http.post("/v1/studies", json=body))[field]
