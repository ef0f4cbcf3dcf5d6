"""What every model, acquisition function and search promises.

The cases come from the tables in `strategy`, so a new row is tested as it stands.
"""

from dataclasses import replace
from itertools import chain, product
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nextbest.optimize.acquisition.base import Context
from nextbest.optimize.models import model_list
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.space.grid import points_of
from nextbest.optimize.space.tried import Keys, Tried
from nextbest.optimize.strategy import (
    ACQUISITIONS,
    ANY,
    KERNELS,
    MODELS,
    POSTERIOR_MEANS,
    SEARCHES,
    acquisition_for,
    load,
    search_for,
)
from tests.optimize.arranged import is_valid
from tests.optimize.featured import study_with
from tests.optimize.ruled import keeps, region_of
from tests.optimize.study import models_of

PROCESS = MODELS[-1]
"""It takes any metric."""
BASELINES = {row.name for row in MODELS if row.algorithm}
"""A paper's own model serves only that paper's study: of a permutation, without uncertainty."""

CLOSE = {"rtol": 1e-6, "atol": 1e-7}


@pytest.fixture(autouse=True)
def no_gradients():
    """As in an ask."""
    with torch.no_grad():
        yield


def trained(model, features, algorithm=None, **options):
    """A study's models, where this row of `MODELS` has the first refusal."""
    own = ("permutation",) if model.name in BASELINES else ()
    name = algorithm or model.algorithm or "gbo"
    study = study_with("parts", *features, *own, name=name, **options)
    with patch.object(model_list, "MODELS", (replace(model, algorithm=None), PROCESS)):
        models = models_of(study)
    assert models.kinds[0] == model.name, models.training.objections
    return models


def sample(space, count, seed=7):
    return space.sample(count, np.random.default_rng(seed))


def some_moves(space):
    return space.moves(sample(space, 3), space.changes(200, np.random.default_rng(0)))


def check_gradient(function, space, points):
    """Off the levels, where roughness makes a kernel jump, and along the ordered axes."""
    spans = space.tensor((space.sizes - 1.0) * (space.ordered & (space.sizes > 2)))
    positions = 0.93 * points * (spans > 0) + points * (spans == 0) + 0.03 * spans
    with torch.enable_grad():
        shift = torch.zeros_like(spans, requires_grad=True)
        assert torch.autograd.gradcheck(
            lambda shift: function(positions + shift * spans), shift, atol=1e-4, fast_mode=True
        )


# Models.

FEATURES = [
    (),
    ("average",),
    ("warm",),
    ("branches", "warm"),
    ("per_task", "warm", "permutation", "noisy"),
]
MODEL_CASES = [
    *((row, None, each) for row in MODELS for each in FEATURES[: 1 if row.algorithm else None]),
    *((PROCESS, row, each) for row in KERNELS[1:] for each in ((), FEATURES[-1])),
    (PROCESS, KERNELS[3], ("branches", "permutation", "per_task")),
]


def name_of(case):
    parts = (
        each if isinstance(each, tuple) else [each.code.split(":")[1]] for each in case if each
    )
    return "-".join(word for words in parts for word in words)


@pytest.fixture(scope="module", params=MODEL_CASES, ids=name_of)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def metric(case):
    """It is shared, so no test may add pending points to it."""
    return first_metric(*case)


def first_metric(model, kernel, features):
    options = {"algorithm": kernel.algorithm, "kernel": kernel.name} if kernel else {}
    return trained(model, features, **options).metrics[0]


def test_moves_and_positions_on_levels_equal_their_points(metric):
    model, moves = metric.model, some_moves(metric.data.space)
    points, others = points_of(moves), metric.data.points(metric.rows[:5])
    expected = vars(model.at(points))
    for where in moves, points.double(), points:
        assert_close(vars(model.at(where)), expected, **CLOSE)
        assert_close(model.mean(where), expected["mean"], **CLOSE)
        assert_close(model.prior(where, others), model.prior(others, points).T, **CLOSE)
    assert 0 < model.work_per_move <= model.work_per_point


def test_positions_have_the_right_gradients(metric, case):
    if case[0].name in BASELINES:
        pytest.skip("It is defined on levels only.")
    model, space = metric.model, metric.data.space

    def moments(positions):
        at = model.at(positions)
        return at.mean, at.variance, model.mean(positions), model.joint(positions[None])[1]

    check_gradient(moments, space, sample(space, 3))


def test_joint_covariances_agree_with_the_marginals_and_are_positive_semidefinite(metric):
    model, data = metric.model, metric.data
    points = torch.cat([sample(data.space, 140), data.points(metric.rows[:10])])
    at, ((mean,), (whole,)) = model.at(points), model.joint(points[None])
    assert_close((mean, whole.diagonal(), whole), (at.mean, at.variance, whole.T), **CLOSE)
    assert torch.linalg.eigvalsh(whole).min() > -1e-7
    means, blocks = model.joint(points.view(50, 3, -1))
    assert_close(means.flatten(), mean, **CLOSE)
    assert_close(blocks, torch.einsum("aiaj->aij", whole.view(50, 3, 50, 3)), **CLOSE)


def test_pending_points_keep_the_means_and_raise_no_variance(case):
    metric = first_metric(*case)
    model, points = metric.model, sample(metric.data.space, 30)
    before, residuals = model.at(points), model.residuals()
    assert_close(model.add_pending(points[:4]), before.mean[:4], **CLOSE)
    after = model.at(points)
    assert_close((after.mean, model.residuals()), (before.mean, residuals), **CLOSE)
    assert_close(vars(model.at(points, pending=False)), vars(before), **CLOSE)
    assert (after.variance <= before.variance + 1e-9).all()
    if case[0].name not in BASELINES:
        assert (after.variance[:4] < model.noise + 1e-6).all()


def test_task_means_are_the_means_on_each_task(metric):
    model, tasks = metric.model, metric.data.tasks
    moves = some_moves(tasks.settings)
    settings = points_of(moves)
    expected = [model.mean(tasks.join(settings, task)) for task in range(tasks.count)]
    for where in moves, settings, settings.double():
        assert_close(model.task_means(where), torch.stack(expected, 1), **CLOSE)


def test_residuals_and_leave_one_out_are_about_the_results_that_it_holds(metric):
    model, points = metric.model, metric.data.points(metric.rows)
    residuals, (misses, variances) = model.residuals(), model.leave_one_out()
    assert_close(model.mean(points) + residuals, torch.tensor(metric.targets), rtol=0, atol=1e-5)
    assert misses.shape == variances.shape == residuals.shape
    assert residuals.norm() < misses.norm()
    assert (variances > model.at(points).variance + model.noise - 1e-9).all()
    if type(model).leave_one_out is ExactGP.leave_one_out:
        factor = Factor(model.factor.kernel, model.noise, points[1:])
        at = ExactGP(factor, model.targets[1:], model.prior_mean).at(points[:1])
        expected = metric.targets[0] - at.mean, at.variance + model.noise
        assert_close((misses[:1], variances[:1]), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("shape", [(1,), (4,), (5, 1), (2, 3, 4)], ids=str)
def test_the_posterior_has_botorchs_shapes(metric, shape):
    model, points = metric.model, sample(metric.data.space, int(np.prod(shape)))
    X, at = points.double().view(*shape, -1), model.at(points)
    posterior, told = model.posterior(X), torch.full((*shape, 1), 0.5).double()
    assert_close(posterior.mean, at.mean.view(*shape, 1), **CLOSE)
    assert posterior.rsample(torch.Size([6])).shape == (6, *shape, 1)
    for given, noise in (False, 0), (True, model.noise), (told, 0.5):
        variance = model.posterior(X, observation_noise=given).variance
        assert_close(variance, at.variance.view(*shape, 1) + noise, **CLOSE)


# Acquisition functions.


def serves(model, row):
    """Those for tasks rest on the process's kernel. The others ask no more than any model has."""
    if row.model:
        return row.model == model.name
    return model is PROCESS or (row.goal in ("single", "front") and model.name not in BASELINES)


def goals_of(row):
    if row.goal == "front" or (row.goal is None and row.model not in BASELINES):
        fronts = [("front",), ("front", "per_task"), ("front", "average")]
        return fronts if row.goal else [(), ("per_task",), ("average",), *fronts]
    return [(row.goal,) if row.goal else ()]


ACQUISITION_CASES = [
    (row, model, goal)
    for row, model in product(ACQUISITIONS, MODELS)
    if serves(model, row)
    for goal in goals_of(row)
]
every_acquisition = pytest.mark.parametrize("pairing", ACQUISITION_CASES, ids=name_of)


def context_of(acquisition, work=2**20):
    models = acquisition.models
    tried = Tried(region_of(models.problem), Keys(models.space, 0), models.data.history.points)
    return replace(Context.of_next_ask(acquisition, tried, drawn=0), work=work)


def drawn(acquisition):
    """After one search, for which it has drawn whatever it draws."""
    points = sample(acquisition.models.space, 40)
    context_of(acquisition).maximize(lambda context: context.score(points))
    return acquisition


def built(pairing, *features):
    row, model, goal = pairing
    return drawn(load(row)(trained(model, (*goal, *features))))


@every_acquisition
@pytest.mark.parametrize(
    "features", [(), ("bound", "failure", "warm")], ids=["free", "constrained"]
)
def test_scores_are_finite_and_the_same_for_moves_points_and_positions(pairing, features):
    acquisition = built(pairing, *features)
    space = acquisition.models.space
    moves = some_moves(space)
    points = points_of(moves)
    scores = acquisition.points(points)
    assert scores.isfinite().all()
    assert scores.std() > 0
    assert_close(acquisition.moves(moves).flatten(), scores, rtol=1e-4, atol=1e-4)
    assert 0 < acquisition.work_per_move <= acquisition.work_per_point
    if acquisition.is_differentiable:
        assert_close(acquisition.score(points.double()), scores, rtol=1e-4, atol=1e-4)
        check_gradient(acquisition.score, space, points[scores.argmax(), None])


@every_acquisition
def test_a_pending_point_loses_worth_or_else_each_search_draws_anew(pairing):
    acquisition = built(pairing)
    context = context_of(acquisition)
    points = context.tried.untried(
        acquisition.models.space.neighbours(context.starts[:1], 60, context.rng)
    )
    before = context.maximize(lambda context: context.score(points)).best(1)
    acquisition.add_pending(before.points)
    if acquisition.shares_searches:
        assert acquisition.points(before.points) < before.scores - 1e-3
    else:
        context.maximize(lambda context: context.score(points))
        assert abs(acquisition.points(before.points) - before.scores) > 1e-3


@every_acquisition
def test_what_is_sure_to_break_a_bound_scores_under_what_is_sure_to_keep_it(pairing):
    row, model, goal = pairing
    models = trained(model, (*goal, "bound"), count=60)
    acquisition, points = drawn(load(row)(models)), sample(models.space, 300)
    chances = models.log_feasibility_on(points, models.tasks.weights).exp()
    own = models.log_feasibility(points).exp()
    breaks, holds = own < 1e-9, chances > 0.5
    assert breaks.sum() > 5
    assert holds.sum() > 5
    scores = acquisition.points(points)
    assert not breaks[scores.argmax()]
    lost = models.tempered(acquisition.value(points)) - scores
    assert lost[breaks].median() > lost[holds].median() + 10


@pytest.mark.parametrize(
    "pairing",
    [
        (row, model, goal)
        for row, model in product(POSTERIOR_MEANS, MODELS)
        if row.model in (None, model.name)
        for goal in [(), ("average",)][: 1 if model.name in BASELINES else None]
    ],
    ids=name_of,
)
def test_a_posterior_mean_ranks_settings_as_the_model_does(pairing):
    row, model, goal = pairing
    models = trained(model, goal)
    points, blend = sample(models.space, 50), models.tasks.weights
    scores = drawn(load(row)(models, blend)).points(points)
    means = models.objectives[0].blend_moments(points, blend)[0]
    assert torch.equal(scores.argsort(), means.argsort())


# Searches.


def model_for(search):
    own = (row for row in MODELS if row.algorithm and row.algorithm == search.algorithm)
    named = (row for row in MODELS if row.name == search.model)
    return next(chain(own, named), PROCESS)


SEARCH_CASES = [
    (row, features)
    for row in SEARCHES
    for features in [
        (),
        ("permutation", "bound", "failure"),
        ("front",),
        ("per_task", "warm"),
        ("branches",),
    ]
    if model_for(row).name not in BASELINES or not {"front", "per_task"} & {*features}
]


@pytest.mark.parametrize("pairing", SEARCH_CASES, ids=name_of)
@pytest.mark.parametrize("work", [1, 2**24], ids=["no work", "much"])
def test_a_search_finds_different_untried_points_that_keep_the_rules(pairing, work):
    row, features = pairing
    options = {} if row.name == ANY else {"search": row.name}
    models = trained(model_for(row), ("rules", *features), row.algorithm, **options)
    search, acquisition = search_for(models), acquisition_for(models)
    assert type(search) is load(row)
    found = replace(context_of(acquisition, work), picks=3).maximize(search)
    points, problem = [*map(models.space.to_point, found.points)], models.problem
    assert 0 < len(set(points)) == len(points)
    assert not set(points) & set(map(tuple, models.data.history.points.tolist()))
    assert all(keeps(problem, point) and is_valid(problem, point) for point in points)
    assert_close(found.scores, acquisition.points(found.points), rtol=1e-4, atol=1e-4)
    if work > 1:
        anywhere = region_of(problem).sample(100, np.random.default_rng(0))
        assert found.scores.max() > acquisition.points(anywhere).quantile(0.8)
