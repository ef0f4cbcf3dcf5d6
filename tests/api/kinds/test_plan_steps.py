"""No step of a plan breaks a rule, and a smaller plan is the best of its size."""

from itertools import pairwise

import pytest

from tests.support.api import RANDOM
from tests.support.histories import (
    drawn,
    grid,
    integers,
    limit,
    linear,
    moves,
    reals,
    row,
    rows,
    states,
)

LIVE = dict.fromkeys("abcd", 4)
EQUAL = linear({"a": 1, "b": -1}, at_least=0, at_most=0)
ALGORITHMS = pytest.mark.parametrize("algorithm", [None, RANDOM], ids=["default", "random"])


def tied(each):
    return {"reward": -3 * (each["a"] - 8) ** 2 - (each["c"] - 6) ** 2, "load": 10 - each["a"]}


def tied_study(create, *constraints, **fields):
    two = {"type": "max_changes", "count": 2}
    study = create(
        integers("abcd"), baseline=LIVE, constraints=[two, EQUAL, *constraints], seed=0, **fields
    )
    pairs = [{"a": a, "b": a} for a in (2, 6, 8, 10)] + grid(c=(1, 5, 8, 10), d=(1, 7))
    study.add(*rows([LIVE | each for each in ({}, *pairs)], tied))
    return study


def test_a_smaller_plan_is_searched_for_and_not_cut_from_the_whole_one(create):
    plan = tied_study(create).plan(max_changes=1)
    assert (moves(plan), plan["simulated"]) == ({"c": 6}, False)


@ALGORITHMS
@pytest.mark.parametrize("limits", [[], [limit("load", at_most=3)]], ids=["free", "limited"])
def test_changes_that_keep_a_rule_only_together_share_a_step(create, algorithm, limits):
    plan = tied_study(create, *limits, algorithm=algorithm).plan()
    assert states(plan, LIVE) == [LIVE | {"a": 8, "b": 8}]


@ALGORITHMS
def test_a_chain_is_moved_from_the_end_that_has_room(create, algorithm):
    names = "abcdef"
    chain = [linear({x: 1, y: -1}, at_most=-1) for x, y in pairwise(names)]
    live, target = ({name: start + n for n, name in enumerate(names)} for start in (0, 3))
    study = create(integers(names), baseline=live, constraints=chain, algorithm=algorithm)
    study.add(row(live, 0), row(target, 1))
    steps = [(each["step"], each["parameter"]) for each in study.plan()["changes"]]
    assert steps == list(enumerate(reversed(names), 1))


@ALGORITHMS
def test_a_fixed_total_is_moved_in_the_smallest_groups_that_keep_it(create, algorithm):
    order = {"name": "order", "type": "permutation", "items": [1, 2, 3]}
    live = dict.fromkeys("abcde", 4) | {"order": [1, 2, 3]}
    target = {"a": 5, "b": 8, "c": 3, "d": 2, "e": 2, "order": [3, 1, 2]}
    total = linear(dict.fromkeys("abcde", 1), at_least=20, at_most=20)
    study = create(
        [*integers("abc"), order, *integers("de")],
        baseline=live,
        constraints=[total],
        algorithm=algorithm,
    )
    study.add(row(live, 0), row(target, 1))
    passed = states(study.plan(), live)
    assert (len(passed), passed[-1]) == (3, target)
    for most in range(1, 7):
        plan = study.plan(max_changes=most)
        assert all(sum(each[name] for name in "abcde") == 20 for each in states(plan, live))


def test_two_rounded_mixtures_are_each_one_step(create):
    mixtures = [linear(dict.fromkeys(own, 1), at_least=100, at_most=100) for own in ("abc", "def")]
    live = dict.fromkeys("abcdef", 33.3)
    target = dict(zip("abcdef", (16.7, 16.7, 66.7, 14.3, 28.6, 57.2), strict=True))
    study = create(reals("abcdef", 0, 100), baseline=live, constraints=mixtures)
    study.add(row(live, 0), row(target, 1))
    first, second = states(study.plan(), live)
    assert second == target
    assert {name for name in live if first[name] != live[name]} in (set("abc"), set("def"))
    for each in states(study.plan(max_changes=3), live):
        for own in ("abc", "def"):
            assert sum(each[name] for name in own) == pytest.approx(100, abs=0.15)


def test_a_smaller_plan_trades_within_a_fixed_total(create):
    def score(each):
        return 3 * each["a"] + each["b"] - each["d"]

    total = linear(dict.fromkeys("abcd", 1), at_least=16, at_most=16)
    study = create(integers("abcd", 8), baseline=LIVE, constraints=[total], seed=0)
    kept = [each for each in drawn(integers("abcd", 8), 900) if sum(each.values()) == 16]
    study.add(*rows([LIVE, *(each for each in kept if 4 not in each.values())], score))
    assert moves(study.plan(max_changes=2)) == {"a": 8, "d": 0}
    assert moves(study.plan(max_changes=1)) == {}


def test_a_smaller_plan_towards_a_chosen_trial_makes_only_its_changes(create):
    def metrics(each):
        return {"speed": each["a"] + 2 * each["b"] + 9 * each["c"], "cost": each["c"]}

    cells, live = integers("abc"), dict.fromkeys("abc", 4)
    study = create(cells, baseline=live, objectives={"speed": "maximize", "cost": "minimize"})
    study.add(*rows([live, {"a": 9, "b": 9, "c": 4}, *drawn(cells, 20)], metrics))
    assert moves(study.plan(trial=2, max_changes=1)) == {"b": 9}
