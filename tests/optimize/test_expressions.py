"""Suggestions under `expression` rules, and under rules on conditional parameters."""

import itertools
import math
import random

import numpy as np
import pytest

from nextbest.errors import InvalidError
from nextbest.optimize.contract import Outcome
from nextbest.worker.problem import problem_of
from tests.optimize.ruled import RuledStudy, region_of
from tests.spec.test_expressions import ORDER, define
from tests.support.expressions import choice, holds, integers, numbered, reals, rules

WHEN = {"when": {"m": ["a"]}}


def total(names, **limits):
    return [{"type": "linear", "coefficients": dict.fromkeys(names, 1), **limits}]


def configurations(definition, points):
    """The service's check comes first, and raises at one that breaks a rule."""
    return [definition.space.configuration_of(definition.checked_settings(p)) for p in points]


def asked(definition, count):
    answer = RuledStudy(problem_of(definition)).ask(count)
    return configurations(definition, [s.point for s in answer.suggestions]), answer.shortfall


def sampled(definition, count):
    region = region_of(problem_of(definition))
    points = region.sample(count, np.random.default_rng(0))
    return configurations(definition, map(region.space.to_point, points[region.allows(points)]))


def columns(found):
    return np.array([list(each.values()) for each in found], float)


RARE = {
    "product": (integers("xyz", 1, 1000), "x * y * z == 4096"),
    "sum": (integers("abcdef", 0, 1000), "a + b + c + d + e + f == 100"),
    "remainders": (integers("abc", 1, 10**5), "a % 128 == 0 and b % 100 == 7 and c % a == 0"),
    "chain": (integers(numbered(12), 0, 30), " < ".join(numbered(12))),
    "count": (integers(numbered(9), 0, 50), "+".join(f"({x} != 0)" for x in numbered(9)) + "<= 2"),
    "shell": (reals("xyz", -2, 2), "abs(x**2 + y**2 + z**2 - 1) < 1e-7"),
    "ball": (reals(numbered(8), -5, 5), "+".join(f"({x} - 1)**2" for x in numbered(8)) + "<= 1"),
    "ratios": (
        integers("xy", 1, 10**6, log=True),
        "x * y % 1000 == 0 and 10**5 < x + y < 10**5 + 99",
    ),
    "either": (
        [*integers("xy", 0, 10**4), *choice("m", "a", "b", None)],
        "m == 'a' and x == 77 and y == 3 * x or m == None and x + y == 19990",
    ),
    "labels": (
        [own for name in numbered(9) for own in choice(name, *"abcdefghi")],
        " and ".join(f"{a} != {b}" for a, b in itertools.combinations(numbered(9), 2)),
    ),
}


@pytest.mark.parametrize("case", RARE)
def test_repair_reaches_rules_that_chance_would_not(case):
    parameters, text = RARE[case]
    found = sampled(define(rules(text), parameters), 64)
    assert len(found) >= 12
    assert all(holds(text, each) for each in found)


def test_equalities_hold_together_with_a_linear_one_beside_a_permutation():
    constraints = rules("x * y == 0.05", "w * w == x + z") + total("xyz", at_least=1, at_most=1)
    found, _ = asked(define(constraints, [*reals("xyzw", 0, 1), ORDER]), 12)
    assert len({tuple(each.pop("order")) for each in found}) > 2
    x, y, z, w = columns(found).T
    assert np.allclose([x * y - 0.05, w * w - x - z, x + y + z - 1], 0, atol=3e-9)
    assert (len(x), np.ptp(x) > 0.3) == (12, True)


def test_a_repair_spends_only_the_changes_that_it_may():
    names = numbered(6)
    constraints = [
        *rules("x0 * x1 == 144", "x2 + x3 + x4 == 36"),
        {"type": "max_changes", "count": 2},
    ]
    definition = define(constraints, integers(names, 1, 200), baseline=dict.fromkeys(names, 12))
    changed = columns(sampled(definition, 400)) != 12
    assert changed.sum(axis=1).max() == 2
    assert changed.any(axis=0).all()


def test_designs_are_spread_over_what_is_allowed():
    parameters, text = RARE["ball"]
    radii = np.linalg.norm(columns(sampled(define(rules(text), parameters), 64)) - 1, axis=1)
    assert 0.84 < radii.mean() < 0.94  # Evenly, 8/9; on the border, 1.
    x, y = columns(asked(define(rules("x * y <= 1"), reals("xy", 0, 10)), 60)[0]).T
    assert 0.3 < (x * y).mean() < 0.6
    assert min(x.max(), y.max()) > 5
    parameters, text = RARE["sum"]
    shares = columns(sampled(define(rules(text), parameters), 200))
    assert (shares == 0).mean() < 0.15  # Evenly, 0.05.
    assert abs(shares.mean(axis=0) - 100 / 6).max() < 4


@pytest.mark.parametrize(
    ("parameters", "constraints", "count"),
    [
        (integers("xy", 1, 10**4), rules("x * y == 4096"), 13),
        (integers("abcde", 0, 10**6), rules("a + b + c + d + e == 2"), 15),
        (integers("x", 1, 10**9), rules("x % 10**8 == 3"), 10),
        (integers("xy", 0, 999), rules("x * y == 12") + total("xy", at_most=8), 4),
        ([*integers("xy", 0, 999), ORDER], rules("x * x + y == 1"), 12),
        # With m = b there is no y, so the rule is waived for each of the 5 values of x.
        (
            [*choice("m", "a", "b"), *integers("x", 0, 4), *integers("y", 0, 10**6, **WHEN)],
            rules("x + y == 2"),
            8,
        ),
        ([*choice("m", "a", "b"), *integers("xyz", 0, 10**6, **WHEN)], total("xyz", at_most=1), 5),
        (
            [*choice("m", "a", "b"), *integers("x", 0, 4), *integers("y", 9, 9, **WHEN)],
            total("xy", at_most=9),
            6,
        ),
        ([*choice("m", "a", "b"), *integers("x", 0, 4, **WHEN)], rules("x > 9 and m == 'a'"), 1),
    ],
)
def test_a_small_set_is_exhausted_exactly(parameters, constraints, count):
    found, shortfall = asked(
        define(constraints, parameters, algorithm={"name": "random"}), count + 1
    )
    assert (len(found), len(set(map(str, found))), shortfall) == (count, count, "exhausted")


@pytest.mark.parametrize(
    "text", ["x * x + z < 0", "2 * x == 2 * y + 1", "x / (y - y) > 0", "False"]
)
def test_a_space_with_no_feasible_point_says_so(text):
    parameters = [*integers("xy", 1, 10**9), *reals("z", 0, 1)]
    assert asked(define(rules(text), parameters), 1) == ([], "no_feasible_point")


def test_with_conditions_sums_and_budgets_just_what_the_service_accepts_is_handed_out():
    rng, sizes = random.Random(0), []
    texts = ["x * y > z", "x % 3 == y", "k > x or m == 'c'", "z / (y - 2) > 1", "t + x < 20", "k"]
    for _ in range(16):
        whens = [{}, {}, WHEN, {"when": {"m": ["a", "b"]}}]
        parameters = [
            *choice("m", "a", "b", "c"),
            *integers("x", 0, 11, **rng.choice(whens)),
            *integers("y", 0, 3, **rng.choice(whens)),
            *integers("z", 1, 3, **rng.choice([*whens, {"when": {"y": [1, 2]}}])),
            *integers("k", 5, 5, **rng.choice(whens)),
            {"name": "t", "type": "ordinal", "values": [350, 10], "period": 360},
        ]
        constraints = rules(*rng.sample(texts, 2))
        constraints += total(rng.sample("xyzk", 2), **{rng.choice(["at_least", "at_most"]): 7})
        live = {"m": rng.choice("abc"), "x": 4, "y": 1, "z": 3, "t": 10}
        live = live if rng.random() < 0.5 else None
        constraints += [{"type": "max_changes", "count": 2}] * bool(live)
        definition = define(constraints, parameters, baseline=live, algorithm={"name": "random"})
        space, validator = definition.space, definition.validator
        try:
            validator.check_new()
        except InvalidError:
            continue
        every = map(space.settings_at, itertools.product(*(range(a.size) for a in space.axes)))
        kept = {str(space.configuration_of(s)) for s in every if not validator.fault_of(s)}
        region = region_of(problem_of(definition))
        listed = [p for piece in region.listed(0) for p in piece[region.allows(piece)]]
        listed = configurations(definition, map(region.space.to_point, listed))
        assert sorted(map(str, listed)) == sorted(kept), (parameters, constraints)
        assert set(map(str, sampled(definition, 16))) <= kept
        sizes.append(len(kept))
    assert sum(size > 10 for size in sizes) > 6


def test_a_sum_over_conditional_parameters_binds_only_their_branch():
    parameters = [*choice("m", "a", "b"), *reals("w", 0, 2), *reals("xy", 0, 100, **WHEN)]
    live = {"m": "b", "w": 2}
    definition = define(total("wxy", at_least=1, at_most=1), parameters, baseline=live)
    definition.validator.check_new()
    found = sampled(definition, 100)
    mixed = [each["w"] + each["x"] + each["y"] for each in found if each["m"] == "a"]
    unruled = sampled(define([], parameters, baseline=live), 100)
    assert len(mixed) == pytest.approx(sum(each["m"] == "a" for each in unruled), abs=5)
    assert np.allclose(mixed, 1, rtol=2e-9, atol=0)
    assert max(each["w"] for each in found) > 1.5
    # The values at which they rest excuse nothing once they are active.
    awake = ["a", *definition.space.baseline[1:]]
    assert definition.validator.fault_of(awake)
    region = region_of(problem_of(definition))
    assert not region.allows_rows(np.array([definition.space.levels_of(awake)]))[0]


@pytest.mark.parametrize("symbol", ["<=", "=="])
def test_the_search_follows_a_curved_border_to_the_optimum(symbol):
    definition = define(rules(f"x * x + y * y + z * z {symbol} 1"), reals("xyz", -2, 2))
    study, best = RuledStudy(problem_of(definition)), -math.inf
    for _ in range(14):
        (point,) = configurations(definition, [study.ask().suggestions[0].point])
        value = point["x"] + 2 * point["y"] - 2 * point["z"]
        study.values[-1], study.outcomes[-1], best = value, Outcome.COMPLETE, max(best, value)
    assert best == pytest.approx(3, abs=1e-4)
