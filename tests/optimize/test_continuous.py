import math
from dataclasses import asdict

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

from nextbest.optimize.acquisition.base import Acquisition, Context
from nextbest.optimize.constraints import Linear, Numbers
from nextbest.optimize.contract import CONTINUOUS_LEVELS, Axis, Outcome, OutcomeConstraint
from nextbest.optimize.models.fit import Hyperparameters
from nextbest.optimize.models.kernels.stationary import ArdMatern, ArdRbf
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import acquisition_for, default_options
from tests.optimize.ruled import (
    RuledStudy,
    integer,
    keeps,
    listed,
    numbers_at,
    problem_of,
    real,
    total,
)
from tests.optimize.study import CPU, models_of, random_points, restarted_on_a_gpu

TOP = CONTINUOUS_LEVELS - 1
UNIT = real(0, 1)
LABEL = Axis(4, ordered=False), Numbers((0, 1, 2, 3), (0, 1, 2, 3))
MIXED = [UNIT, integer(0, 10**9), listed(1, 2, 3, 4, 5), LABEL, listed(7)]
EVOLUTION = {"search": "differential-evolution"}
DRAWING = [{"acquisition": "thompson"}, {"acquisition": "pes"}]
METHODS = [{}, EVOLUTION, {"acquisition": "ucb"}, {"acquisition": "pi", "xi": 1e-3}, *DRAWING]


def study_of(parameters, *rules, options=None, bounds=(), **fields):
    axes = [axis for axis, _ in parameters]
    defaults = default_options("bo", axes, "single", permutations=False, tasks=0, warm=False)
    problem = problem_of(parameters, rules, options=asdict(defaults) | (options or {}), **fields)
    return RuledStudy(problem, 1 + len(bounds), bounds)


def seeded(study, function, count):
    """With random results, which cost no search."""
    for point in random_points(study.problem, count):
        study.add(point, function(np.array(numbers_at(study.problem, point), float)))
    return study


def best(study):
    allowed = (study.values[:, 1:] <= 0).all(1) & [
        keeps(study.problem, p, 1e-9) for p in study.points
    ]
    row = np.nanargmax(np.where(allowed, study.values[:, 0], np.nan))
    return np.array(numbers_at(study.problem, study.points[row]), float)


def bowl(x):
    return -((x[0] - 0.3) ** 2) - 2 * (x[1] - 0.6) ** 2


def mixed_bowl(x):
    return bowl([x[0], x[1] / 1e9]) - (x[2] - 4) ** 2 / 20 - [0.3, 0.1, 0, 0.2][int(x[3])]


def test_a_wide_axis_brings_the_matern_kernel_and_a_design_to_suit_the_dimension():
    def chosen(*parameters):
        options = study_of(parameters).problem.options
        return options.kernel, options.initial_trials

    assert chosen(UNIT, listed(7)) == ("matern", 4)
    assert chosen(*[integer(0, 1000)] * 9) == ("matern", 12)
    assert chosen(integer(0, 4), LABEL) == ("graph", 12)


@pytest.mark.parametrize("kind", [ArdRbf, ArdMatern])
def test_the_kernel_is_its_formula(kind):
    space, rng = Grid([UNIT[0], Axis(5, True), Axis(3, False)], CPU), np.random.default_rng(0)
    kernel, points = kind(space), space.sample(9, rng)
    Hyperparameters(kernel).load(rng.normal(size=8))
    with torch.no_grad():
        lengths = 0.01 + (kernel.log_length + kernel.log_stretches).exp()
        corners = (torch.eye(3).double()[points[:, 2]] - 1 / 3) / math.sqrt(2)
        lines = points[:, :2].double() / torch.tensor([TOP, 4]) - 0.5
        offsets = torch.hstack([lines / lengths[:2], corners / lengths[2]])
        trend = offsets @ offsets.T / (lines.new_tensor([1 / 12, 1 / 8, 1 / 3]) / lengths**2).sum()
        stationary = kind.correlation(torch.cdist(offsets, offsets) ** 2)
        expected = 1 + kernel.log_variance.exp() * stationary
        expected += kernel.log_linear.exp() * trend + kernel.log_quadratic.exp() * trend**2
        torch.testing.assert_close(kernel.gram(points), expected)
        cross, variances = kernel.at_positions(points.double(), points)
        torch.testing.assert_close((cross, variances), (expected, expected.diagonal()))


@torch.no_grad()
def test_thompsons_draws_have_the_posteriors_mean_and_covariance():
    study = seeded(study_of([UNIT] * 2, options={"acquisition": "thompson"}), bowl, 6)
    models = models_of(study)
    thompson, points = acquisition_for(models), models.space.sample(3, np.random.default_rng(1))
    context = Context.of_next_ask(thompson, models.data.finished(), 0)
    draws = [context.maximize(lambda context: context.score(points)).scores for _ in range(400)]
    (mean,), (covariance,) = models.objectives[0].model.joint(points[None])
    draws, largest = torch.stack(draws), float(covariance.max())
    torch.testing.assert_close(draws.mean(0), mean, atol=0.15 * largest**0.5, rtol=0)
    torch.testing.assert_close(draws.T.cov(), covariance, atol=0.15 * largest, rtol=0)
    torch.testing.assert_close(thompson.score(points.double()), draws[-1])


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_each_method_closes_in_on_an_inner_optimum(options):
    study = study_of([UNIT] * 2, options=options).run(bowl, 14)
    within = 0.05 if options.get("acquisition") in ("pi", "pes") else 0.01
    assert best(study) == pytest.approx([0.3, 0.6], abs=within)


def test_an_acquisition_function_without_gradients_is_searched_all_the_same(monkeypatch):
    monkeypatch.setattr(Acquisition, "is_differentiable", False)
    assert best(study_of([UNIT] * 2).run(bowl, 14)) == pytest.approx([0.3, 0.6], abs=0.01)


def test_floats_wide_integers_ordinals_and_labels_are_found_together():
    found = best(seeded(study_of(MIXED), mixed_bowl, 25).run(mixed_bowl, 10))
    assert found / [1, 1e9, 1, 1, 1] == pytest.approx([0.3, 0.6, 4, 2, 7], abs=0.02)


def test_the_few_axes_that_matter_are_found_among_many():
    found = best(seeded(study_of([UNIT] * 30), bowl, 40).run(bowl, 8))
    assert found[:2] == pytest.approx([0.3, 0.6], abs=0.02)


def test_a_discrete_space_is_used_up():
    study = study_of([listed(1, 2, 3), LABEL], options={"initial_trials": 4}).run(bowl, 4, batch=3)
    assert study.ask().shortfall == "exhausted"


@pytest.mark.parametrize("options", [{}, EVOLUTION], ids=str)
def test_a_corner_is_hit_exactly(options):
    study = study_of([UNIT] * 3, options=options).run(lambda x: x @ [1, -2, 3], 11)
    assert (TOP, 0, TOP) in study.points


@pytest.mark.parametrize("options", [{}, EVOLUTION], ids=str)
@pytest.mark.parametrize(
    ("parameters", "rules", "expected"),
    [
        ([UNIT] * 2, [total(2, at_most=0.6)], [0.1, 0.5]),
        ([UNIT] * 2, [total(2, at_least=1.2, at_most=1.2)], [0.5, 0.7]),
        ([UNIT] * 2, [total(2, at_least=1.2, at_most=1.200001)], [0.5, 0.7]),
        ([real(1e-3, 1, log=True), UNIT], [total(2, at_most=0.6)], [0.1, 0.5]),
        ([UNIT, UNIT, listed(2)], [Linear({0: -1, 1: -1, 2: 1}, at_least=1.4)], [0.1, 0.5, 2]),
    ],
    ids=["boundary", "equality", "sliver", "logarithmic", "locked"],
)
def test_an_optimum_on_a_linear_rule_is_reached_from_inside(parameters, rules, expected, options):
    study = seeded(study_of(parameters, *rules, options=options), bowl, 20).run(bowl, 3)
    assert all(keeps(study.problem, point, 1e-9) for point in study.points[20:])
    assert best(study) == pytest.approx(expected, abs=0.01)


def test_steps_and_changes_stay_within_their_limits():
    near = range(TOP * 2 // 5, TOP * 3 // 5)
    limits = {"baseline": (TOP // 2,) * 4, "max_changes": 2, "levels": {0: near}}
    study = seeded(study_of([UNIT] * 4, **limits), bowl, 25).run(bowl, 4)
    assert all(keeps(study.problem, point) for point in study.points[25:])
    assert best(study) == pytest.approx([0.4, 0.6, 0.5, 0.5], abs=0.01)


def test_an_optimum_on_a_metrics_bound_is_reached():
    study = study_of([UNIT] * 2, bounds=[OutcomeConstraint(1, at_most=0)])
    assert best(study.run(lambda x: [x.sum(), x @ x - 0.5], 15)).sum() > 0.998


def test_the_border_of_an_infeasible_region_is_bisected():
    study = study_of([UNIT] * 2)
    for _ in range(22):
        study.run(lambda x: x[0] - x[1] if x[0] <= 0.71 else None, 1)
        if study.outcomes[-1] == Outcome.FAILED:
            study.outcomes[-1] = Outcome.INFEASIBLE
    assert best(study) == pytest.approx([0.71, 0], abs=0.002)


def test_a_permutation_stays_one_beside_a_float():
    places = [(Axis(4, False), LABEL[1])] * 4
    study = study_of([UNIT, *places], permutations=(range(1, 5),))
    study.run(lambda x: -4 * (x[0] - 0.3) ** 2 - abs(x[1:] - [2, 0, 3, 1]).sum() / 8, 20)
    assert all(sorted(point[1:]) == [0, 1, 2, 3] for point in study.points)
    assert best(study) == pytest.approx([0.3, 2, 0, 3, 1], abs=0.1)


@pytest.mark.parametrize("options", [{}, {"acquisition": "thompson"}], ids=str)
def test_a_batch_is_spread_out(options):
    def waves(x):
        return np.sin(9 * x).sum()

    study = seeded(study_of([UNIT] * 3, options=options), waves, 15)
    study.ask(3), study.ask(8)
    assert pdist(np.array(study.points[15:]) / TOP).min() > 0.01


@pytest.mark.parametrize("options", [{}, *DRAWING], ids=str)
def test_a_converged_search_keeps_its_model_and_looks_further(options):
    study = seeded(study_of([UNIT] * 2, options=options), bowl, 12)
    for point in (
        np.random.default_rng(1).integers(-1000, 1000, (80, 2)) + np.array([0.3, 0.6]) * TOP
    ):
        study.add(point, bowl(point / TOP))
    study.run(bowl, 1, batch=5)
    assert abs(np.array(study.points[-5:]) / TOP - [0.3, 0.6]).max() > 1e-3
    assert pdist(np.array(study.points[-5:]) / TOP).min() > 1e-4


@pytest.mark.parametrize("options", [{}, EVOLUTION, *DRAWING], ids=str)
def test_a_new_optimizer_answers_alike_even_on_a_gpu(options):
    study = study_of(MIXED, Linear({0: 1, 2: 1}, at_most=4.2), options=options)
    seeded(study, mixed_bowl, 16).outcomes[:2] = Outcome.FAILED, Outcome.PENDING
    study.ask()
    kept = study.optimizer.suggest(study.request(2))
    with restarted_on_a_gpu(study):
        fresh = study.ask(2)
    assert fresh.fallback_cause is None
    sizes = [axis.size for axis in study.problem.axes]
    for ours, theirs in zip(kept.suggestions, fresh.suggestions, strict=True):
        assert np.divide(ours.point, sizes) == pytest.approx(
            np.divide(theirs.point, sizes), abs=1e-3
        )
