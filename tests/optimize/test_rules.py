import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nextbest.optimize.constraints import Linear
from nextbest.optimize.contract import Tasks
from nextbest.optimize.engine import Engine
from nextbest.optimize.space import repair
from nextbest.optimize.space.permutation import space_of
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tried import Keys, Tried
from tests.optimize.ruled import (
    RuledStudy,
    integer,
    keeps,
    listed,
    numbers_at,
    problem_of,
    real,
    region_of,
    rising,
    total,
)
from tests.support.gpu import GPU, SimulatedGpu

RANDOM = {"name": "random"}
ALGORITHMS = ["gbo", "lsbo", "naive-bo", "bo", "random"]


def everything(problem):
    return list(itertools.product(*(range(axis.size) for axis in problem.axes)))


def numbers_of(study):
    return np.array([numbers_at(study.problem, point) for point in study.points], float)


@st.composite
def small_problems(draw):
    ranges = st.builds(lambda low, n: integer(low, low + n), st.integers(-3, 3), st.integers(0, 3))
    lists = st.lists(st.integers(-9, 9), min_size=1, max_size=4, unique=True)
    parameters = draw(st.lists(ranges | lists.map(lambda v: listed(*v)), min_size=1, max_size=3))
    parameters.append(integer(0, 1))
    free = problem_of(parameters)
    point = draw(st.sampled_from(everything(free)))
    is_live, numbers = draw(st.booleans()), numbers_at(free, point)
    axes = st.integers(0, len(parameters) - 1)
    linear = []
    for factors in draw(
        st.lists(st.dictionaries(axes, st.integers(-3, 3), min_size=1), max_size=3)
    ):
        there = sum(factor * numbers[axis] for axis, factor in factors.items())
        there += 0 if is_live else draw(st.integers(-2, 2))
        below, above = (draw(st.sampled_from([0, 0, 1, 2.5, np.inf])) for _ in "ab")
        linear.append(Linear(factors, there - below, there + above))
    levels = {
        axis: sorted({point[axis], *draw(st.sets(st.integers(0, free.axes[axis].size - 1)))})
        for axis in draw(st.sets(axes, max_size=2))
    }
    changes = draw(st.none() | st.integers(0, 3)) if is_live else None
    return problem_of(
        parameters, linear, levels, changes, RANDOM, baseline=point if is_live else None
    )


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(small_problems())
def test_a_small_region_is_suggested_whole_and_only_then_called_exhausted(problem):
    points, region = everything(problem), region_of(problem)
    verdicts = [keeps(problem, point) for point in points]
    assert region.allows_rows(np.array(points)).tolist() == verdicts
    assert region.allows(region.space.from_rows(np.array(points))).tolist() == verdicts
    kept = set(itertools.compress(points, verdicts))
    assert kept <= {region.space.to_point(p) for piece in region.listed(0) for p in piece}
    if problem.rules.linear and (solved := region.solve(np.random.default_rng(0))) is not None:
        assert region.allows(solved).any()

    study = RuledStudy(problem)
    assert study.ask(len(points) + 1).shortfall == ("exhausted" if kept else "no_feasible_point")
    assert set(study.points) == kept


CASES = {
    "rising": ([integer(1, 20)] * 7, rising(7), {}),
    "shares": ([real(0, 1)] * 4, [total(4, at_least=1, at_most=1)], {}),
    "mixed sliver": (
        [real(0.1, 0.7), real(1e-4, 10, log=True), integer(0, 9), listed(8, 1, 4, 2), listed(3)],
        [total(5, at_least=10.299999, at_most=10.3)],
        {},
    ),
    "safe changes": (
        [integer(0, 4)] * 9,
        [total(9, at_least=18, at_most=18)],
        {"levels": dict.fromkeys(range(4), range(1, 4)), "max_changes": 3, "baseline": (2,) * 9},
    ),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("case", CASES)
def test_every_algorithm_keeps_the_rules(case, algorithm):
    parameters, linear, rest = CASES[case]
    options = {"name": algorithm, "initial_trials": 3}
    study = RuledStudy(problem_of(parameters, linear, options=options, **rest))
    study.add([0] * len(parameters), 9.0)  # An import that breaks them, and is the best result.
    study.run(lambda x: -np.square(x - 1).sum() / 100, rounds=2, batch=2)
    slack = 1e-11 if case == "shares" else 0
    assert len(study.points) == 5
    assert all(keeps(study.problem, point, slack) for point in study.points[1:])


@pytest.mark.parametrize("case", CASES)
def test_the_fallback_keeps_the_rules(case, monkeypatch):
    parameters, linear, rest = CASES[case]
    study = RuledStudy(problem_of(parameters, linear, options={"initial_trials": 1}, **rest))
    study.add([0] * len(parameters), 1.0)
    monkeypatch.setattr(Engine, "predictor", lambda *_, **__: 1 / 0)
    assert study.ask(4).suggestions[-1].origin == "fallback"
    assert all(keeps(study.problem, point, 1e-11) for point in study.points[1:])


HARD = {
    "two equalities": (
        [real(0, 1)] * 5,
        [total(5, at_least=1, at_most=1), Linear(dict(enumerate([2, 3, 3.5, 4, 5])), 3.2, 3.2)],
    ),
    "an equality in disguise": (
        [real(0, 1)] * 3,
        [total(3, at_most=1), total(2, at_least=0.6), Linear({2: 1}, at_least=0.4)],
    ),
    "a sharp wedge": (
        [real(0, 1)] * 2,
        [Linear({0: 1, 1: -1}, at_least=0), Linear({0: 1, 1: -1.001}, at_most=0)],
    ),
    "large coins": (
        [integer(0, 1000)] * 3,
        [Linear({0: 10007, 1: 9973, 2: 7919}, 12345678, 12345678)],
    ),
    "a long order": ([integer(0, 45)] * 40, rising(40)),
    "wide integers": ([integer(0, 10**15)] * 3, [total(3, at_most=10**15)]),
    "a corner of a log scale": ([real(1e-9, 1e3, log=True)] * 3, [total(3, at_most=1e-7)]),
    "5,000 shares": ([real(0, 1)] * 5000, [total(5000, at_least=1, at_most=1)]),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_regions_are_found(case):
    study = RuledStudy(problem_of(*HARD[case], options=RANDOM))
    assert study.ask(2).shortfall is None
    slack = 1e-9 if "equalit" in case or "shares" in case else 0
    assert all(keeps(study.problem, point, slack) for point in study.points)


def test_decimal_steps_may_lie_on_the_limit():
    study = RuledStudy(problem_of([listed(0.1, 0.2)] * 2, [total(2, at_most=0.3)]))
    assert study.ask(4).shortfall == "exhausted"
    assert set(study.points) == {(0, 0), (0, 1), (1, 0)}


def test_an_import_is_judged_by_its_own_terms_however_wide_the_range():
    region = region_of(problem_of([integer(0, 10**15)], [total(1, at_most=5)]))
    assert region.allows_rows(np.array([[5], [6]])).tolist() == [True, False]


def test_no_suggestion_is_a_whole_step_outside_however_wide_the_ranges():
    region = region_of(problem_of([integer(0, 10**15)] * 2, rising(2)))
    assert region.allows(torch.tensor([[0, 1], [0, 0], [3, 1]])).tolist() == [True, False, False]


def test_a_programme_with_many_uneven_values_is_solved_as_if_they_were_continuous(monkeypatch):
    monkeypatch.setattr(repair, "MAX_LISTED_ENTRIES", 10)
    region = region_of(
        problem_of([listed(1, 2, 4, 8, 16)] * 6, [total(6, at_least=30, at_most=34)])
    )
    assert region.allows(region.solve(np.random.default_rng(0))).any()


def test_a_search_for_a_rare_point_ends_when_its_time_is_up(monkeypatch):
    monkeypatch.setitem(repair.OPTIONS, "time_limit", 0)
    assert region_of(problem_of(*HARD["large coins"])).solve(np.random.default_rng(0)) is None


def test_a_thousand_dense_rules_are_kept():
    rng = np.random.default_rng(0)
    summed = [rng.choice(2000, 20, replace=False).tolist() for _ in range(1000)]
    linear = [Linear(dict.fromkeys(axes, 1), 9.9, 10.1) for axes in summed]
    study = RuledStudy(problem_of([real(0, 1)] * 2000, linear, options=RANDOM))
    assert keeps(study.problem, study.ask().suggestions[0].point, slack=1e-9)


def test_a_continuous_axis_that_is_left_one_value_has_no_near_twins():
    rules = [total(2, at_most=0.2), Linear({2: 1}, 0.3, 0.3)]
    study = RuledStudy(problem_of([real(0.1, 1)] * 3 + [integer(0, 1)], rules))
    assert study.ask(3).shortfall == "exhausted"
    assert np.allclose(sorted(numbers_of(study).tolist()), [[0.1, 0.1, 0.3, k] for k in (0, 1)])


def test_a_baseline_that_rounding_puts_beyond_the_limit_still_comes_first():
    baseline = (2**39 + 1, 2**39)
    problem = problem_of([real(0, 1)] * 2, [total(2, at_most=1)], baseline=baseline)
    assert RuledStudy(problem).ask().suggestions[0].point == baseline


@pytest.mark.parametrize(
    ("parameters", "linear"),
    [
        ([real(0, 1)] * 3, [total(3, at_least=2), total(3, at_most=1.9)]),
        ([integer(0, 1000)] * 6, [Linear(dict.fromkeys(range(6), 2), 3001, 3001)]),
    ],
)
def test_an_empty_region_is_not_called_exhausted(parameters, linear):
    answer = RuledStudy(problem_of(parameters, linear)).ask(2)
    assert (answer.suggestions, answer.shortfall) == ([], "no_feasible_point")


def test_a_model_uses_up_a_sliver_of_a_large_space():
    study = RuledStudy(problem_of([integer(0, 7)] * 7, rising(7), options={"initial_trials": 3}))
    study.run(np.sum, rounds=2, batch=3)
    assert study.ask(3).shortfall == "exhausted"
    assert set(study.points) == set(itertools.combinations(range(8), 7))


@pytest.mark.parametrize("algorithm", ["gbo", "random"])
def test_a_noisy_study_repeats_the_few_points_that_keep_the_rules(algorithm):
    options = {"name": algorithm, "initial_trials": 6}
    problem = problem_of([integer(0, 3)] * 3, rising(3), options=options, noisy=True)
    study = RuledStudy(problem).run(np.sum, rounds=2, batch=6)
    assert len(study.points) == 12
    assert set(study.points[:4]) == set(study.points) == set(itertools.combinations(range(4), 3))


def test_a_pinned_task_is_used_up_alone_and_is_no_change():
    tasks = Tasks("per_task", (0.5, 0.5))
    problem = problem_of(
        [integer(0, 1)] * 4, max_changes=1, options=RANDOM, baseline=(0,) * 4, tasks=tasks
    )
    study = RuledStudy(problem)
    assert study.ask(9, task=1).shortfall == "exhausted"
    assert set(study.points) == {(0, 0, 0, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)}
    assert len(study.ask(9).suggestions) == 4


def test_rules_hold_beside_a_permutation_until_all_its_orders_are_tried():
    parameters = [integer(0, 9), *[integer(0, 2)] * 3, integer(0, 9)]
    rule, options = Linear({0: 1, 4: 1}, at_least=18), {"initial_trials": 2}
    study = RuledStudy(problem_of(parameters, [rule], options=options, permutations=(range(1, 4),)))
    study.run(lambda x: x[1], rounds=2, batch=2)
    assert study.ask(3).shortfall == "exhausted"
    assert set(study.points) == {(9, *order, 9) for order in itertools.permutations(range(3))}


def test_every_tensor_of_a_region_is_where_a_gpu_needs_it():
    parameters, linear, rest = CASES["safe changes"]
    problem, rng = problem_of(parameters, linear, **rest), np.random.default_rng(0)
    with SimulatedGpu() as gpu:
        region = Region(space_of(problem, GPU), problem)
        tried = Tried(region, Keys(region.space, 0), np.empty((0, 9), dtype=np.int64))
        sample = tried.sample_untried(4, rng)
        for points in region.repair(sample + 1, rng), region.solve(rng), next(region.listed(0)):
            assert points.device == GPU
            assert len(tried.contains(points).tolist()) == len(points)
    assert gpu.misplaced == []
