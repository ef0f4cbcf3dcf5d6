"""The service judges a configuration by its values, and the optimiser proposes it by its levels."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

from nextbest.optimize.contract import Options, Problem
from nextbest.spec.study import StudySpec
from nextbest.studies.definition import Definition
from tests.optimize.ruled import RuledStudy, region_of

TENTH_IN_SINGLE_PRECISION = float(np.float32(0.1))
PARAMETERS = [
    {"type": "integer", "low": -3, "high": 4},
    {"type": "integer", "low": 0, "high": 10**15},
    {"type": "integer", "low": 10**9, "high": 10**9},
    {"type": "ordinal", "values": [0.3, 1e6, -1.1, 0, 1e-6]},
    {"type": "float", "low": -0.3, "high": 0.9, "step": 0.1},
    {"type": "float", "low": 1000.1, "high": 1000.11, "step": 1e-7},
    {"type": "float", "low": 0, "high": 1, "step": TENTH_IN_SINGLE_PRECISION},
    {"type": "float", "low": 0.1, "high": 0.7},
    {"type": "float", "low": 0.3, "high": 0.3},
    {"type": "float", "low": 1e6, "high": 1e6 + 1},
    {"type": "float", "low": 1e-9, "high": 1e3, "log": True},
    {"type": "float", "low": 1e-19, "high": 1e-6, "log": True},
    {"type": "float", "low": -1e6, "high": 2e6},
    {"type": "float", "low": -1e6, "high": 1e6, "step": 0.001},
]


def define(parameters, **fields):
    named = [each | {"name": f"x{place}"} for place, each in enumerate(parameters)]
    spec = {"name": "ruled", "parameters": named, "objectives": {"y": "maximize"}, **fields}
    return Definition.of(StudySpec.model_validate(spec))


def exactly(number):
    return {"at_least": number, "at_most": number}


def problem_of(definition):
    space, rules = definition.space, definition.validator
    baseline = space.baseline and space.levels_of(space.baseline)
    return Problem(
        space.axes, None, Options("random"), 0, baseline=baseline, rules=rules.in_levels()
    )


def on_a_limit(rng):
    """A study with awkward numbers, and a point whose sums equal its bounds in decimals."""
    parameters = [PARAMETERS[0], *rng.choice(PARAMETERS, 3)]
    space = define(parameters).space
    point = space.settings_at([int(rng.choice([0, rng.integers(a.size)])) for a in space.axes])
    values, constraints = space.configuration_of(point), []
    for sides in rng.choice(["at_most", "at_least", "at_most at_least"], 2):
        factors = {name: float(rng.choice([0, 1, -1, 0.1, -0.7, 1e3])) for name in values}
        total = sum(Fraction(str(factors[name])) * Fraction(str(values[name])) for name in values)
        bounds = dict.fromkeys(sides.split(), float(total))
        constraints.append({"type": "linear", "coefficients": factors, **bounds})
    baseline = values if rng.random() < 0.3 else None
    return define(parameters, constraints=constraints, baseline=baseline), point


def nudged(space, point, rng):
    levels, axis = list(space.levels_of(point)), rng.integers(len(point))
    steps = int(rng.choice([-1, 1]) * 10 ** rng.uniform(0, 6 if space.axes[axis].size > 99 else 0))
    levels[axis] = min(max(levels[axis] + steps, 0), space.axes[axis].size - 1)
    return space.settings_at(levels)


def is_far_outside(definition, point):
    values = definition.space.configuration_of(point)
    for rule in definition.spec.constraints:
        terms = [factor * values[name] for name, factor in rule.coefficients.items()]
        (low, high), room = rule.limits, 0.05 * sum(map(abs, terms)) + 1e-9
        if not low - room <= sum(terms) <= high + room:
            return True
    return False


@pytest.mark.parametrize("seed", range(40))
def test_the_service_takes_whatever_the_optimiser_allows_on_and_around_a_limit(seed):
    rng = np.random.default_rng(seed)
    definition, edge = on_a_limit(rng)
    rules, problem = definition.validator, problem_of(definition)
    points = [edge, *(nudged(definition.space, edge, rng) for _ in range(30))]
    levels = [definition.space.levels_of(point) for point in points]
    verdicts = region_of(problem).allows_rows(np.array(levels))
    assert verdicts[0]
    assert rules.fault_of(edge) is None
    for point, own, is_allowed in zip(points, levels, verdicts, strict=True):
        if is_far_outside(definition, point):
            assert rules.fault_of(point)
            assert not is_allowed
        if is_allowed:
            definition.checked_settings(own)

    suggestions = RuledStudy(problem).ask(2).suggestions
    assert suggestions
    for each in suggestions:
        assert definition.space.levels_of(definition.checked_settings(each.point)) == each.point


@pytest.mark.parametrize("live", [None, {"x0": 0.05, "x1": 0}])
def test_a_last_step_that_is_cut_short_does_not_shift_the_others(live):
    budget = {"type": "linear", "coefficients": {"x0": 1, "x1": 1}, "at_most": 0.5}
    definition = define([PARAMETERS[6]] * 2, constraints=[budget], baseline=live)
    answer = RuledStudy(problem_of(definition)).ask(30)
    assert answer.shortfall == "exhausted"
    assert len([definition.checked_settings(s.point) for s in answer.suggestions]) == (
        20 if live else 15
    )


def test_a_result_is_judged_by_its_own_terms_however_wide_the_range():
    limit = {"type": "linear", "coefficients": {"x0": 1}, "at_most": 5}
    rules = define([PARAMETERS[1]], constraints=[limit]).validator
    assert rules.fault_of([5]) is None
    assert "must be at most 5" in rules.fault_of([6])


@pytest.mark.parametrize("high", [1, 1e6, 1e9])
def test_an_equality_holds_to_its_values_where_the_levels_are_too_coarse_for_it(high):
    wide = {"type": "float", "low": 0, "high": high}
    rules = [
        {"type": "linear", "coefficients": {"x0": 1, "x1": 1, "x2": 1}, **exactly(0.7)},
        {"type": "linear", "coefficients": {"x0": 3, "x1": -1}, **exactly(0)},
    ]
    definition = define([wide] * 3, constraints=rules)
    suggestions = RuledStudy(problem_of(definition)).ask(20).suggestions
    assert len(suggestions) == 20
    for a, b, c in (definition.checked_settings(each.point) for each in suggestions):
        assert (a + b + c, b) == pytest.approx((0.7, 3 * a), rel=3e-9, abs=0)


def test_the_one_value_that_a_wide_range_is_left_has_the_level_that_was_suggested():
    rules = [
        {"type": "linear", "coefficients": {"x0": 1}, **exactly(0.3)},
        {"type": "linear", "coefficients": {"x0": 7, "x1": -1}, **exactly(0)},
    ]
    definition = define([{"type": "float", "low": 0, "high": 1e6}] * 2, constraints=rules)
    (only,) = RuledStudy(problem_of(definition)).ask(2).suggestions
    point = definition.checked_settings(only.point)
    assert point == pytest.approx([0.3, 2.1], rel=1e-12)
    assert definition.space.levels_of(point) == only.point


def test_steps_towards_a_rounded_result_may_share_its_rounding_and_no_other():
    shares = {"type": "linear", "coefficients": {"x0": 1, "x1": 1, "x2": 1}, **exactly(100)}
    step = {"type": "max_step", "amount": 0.1, "parameters": ["x3"]}
    definition = define(
        [{"type": "float", "low": 0, "high": 100}] * 4,
        constraints=[shares, step],
        baseline={"x0": 50, "x1": 30, "x2": 20, "x3": 1},
    )
    target = [16.67, 16.67, 66.67, 1.1]
    steps = [[16.67, 16.67, 66.67, 1], [50, 30, 20, 1.1], [16.67, 30, 20, 1], [50, 30, 20, 1.2]]
    levels = list(map(definition.space.levels_of, steps))
    region, accepted = region_of(problem_of(definition)), definition.space.levels_of(target)
    assert region.allows_rows(np.array(levels), accepted).tolist() == [True, True, False, False]
    assert definition.checked_settings(levels[0]) == steps[0]
    assert definition.checked_settings(levels[1]) == pytest.approx(steps[1])
    for broken in levels[2:]:
        with pytest.raises(RuntimeError, match="breaks"):
            definition.checked_settings(broken)


def test_true_in_place_of_1_is_a_change():
    either = {"type": "categorical", "values": [1, True]}
    frozen = [{"type": "max_changes", "count": 0}]
    validator = define([either], baseline={"x0": 1}, constraints=frozen).validator
    assert validator.fault_of([1]) is None
    assert "changes 1" in validator.fault_of([True])


def test_rules_that_ask_the_validator_can_be_sent_to_a_worker():
    both = [{"type": "linear", "coefficients": {"x0": 1, "x1": c}, "at_most": 9} for c in (1, 2)]
    definition = define([PARAMETERS[1], PARAMETERS[7]], constraints=both)
    inside, outside = (definition.space.levels_of([x, 0.5]) for x in (8, 9))
    rules = pickle.loads(pickle.dumps(definition.validator.in_levels()))
    assert (rules.accepts(inside), rules.accepts(outside)) == (True, False)
