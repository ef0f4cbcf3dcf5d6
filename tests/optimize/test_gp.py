from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm
from torch.testing import assert_close

from nextbest.optimize.acquisition.base import Scored
from nextbest.optimize.models import fit
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.fit import (
    EXPECTED_NOISE,
    NOISE_SPREAD,
    ODDS_OF_NOISE,
    Hyperparameters,
    Sample,
    choose_rows,
)
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import acquisition_for
from tests.optimize.study import CPU, MIXED, Study, edges, models_of

SPACE = Grid(MIXED, CPU)
POINTS, CANDIDATES = SPACE.sample(26, np.random.default_rng(0)).split(20)
TARGETS = torch.tensor(np.random.default_rng(1).normal(size=20))
NOISE = 1e-3
SAMPLE = Sample(POINTS, TARGETS, torch.zeros_like(TARGETS))


@pytest.fixture
def kernel():
    with torch.no_grad():
        yield GraphKernel(SPACE, edges((0, 2, 1.0)))


@pytest.fixture
def process(kernel):
    return ExactGP(Factor(kernel, NOISE, POINTS), TARGETS)


def noisy_covariance(kernel, points, noise=NOISE):
    return kernel.forward(points, points) + noise * torch.eye(len(points)).double()


def textbook_posterior(kernel, points=POINTS, targets=TARGETS):
    cross = kernel.forward(CANDIDATES, points)
    gain = cross @ noisy_covariance(kernel, points).inverse()
    return gain @ targets, kernel.forward(CANDIDATES, CANDIDATES) - gain @ cross.T


def acquisition(name, kernel):
    """On the textbook's process, with an incumbent of 0.5."""
    models = models_of(Study(MIXED, acquisition=name, beta=3.0).add_random(3))
    process = ExactGP(Factor(kernel, NOISE, POINTS), TARGETS)
    models.metrics[0] = models.objectives[0] = replace(models.metrics[0], model=process)
    made = acquisition_for(models)
    made.best_f = 0.5
    return made


def test_pending_points_act_as_results_at_their_posterior_mean(kernel, process):
    believed = textbook_posterior(kernel)[0][:2]
    assert_close(process.add_pending(CANDIDATES[:2]), believed, rtol=1e-5, atol=1e-6)
    mean, covariance = textbook_posterior(
        kernel, torch.cat([POINTS, CANDIDATES[:2]]), torch.cat([TARGETS, believed])
    )
    posterior = process.posterior(CANDIDATES.double())
    assert_close(posterior.mean[:, 0], mean, rtol=1e-5, atol=1e-6)
    assert_close(posterior.variance[:, 0], covariance.diagonal())


@pytest.mark.parametrize(
    "points", [POINTS, POINTS[:4], POINTS.flip(0), torch.cat([POINTS[:6], CANDIDATES])]
)
def test_an_updated_factor_equals_a_new_one(kernel, points):
    factor = Factor(kernel, NOISE, POINTS[:10])
    factor.update(points)
    assert_close(factor.lower, torch.linalg.cholesky(noisy_covariance(kernel, points)))


def test_a_new_result_costs_the_factor_one_row(kernel, monkeypatch):
    factor, between, rows = Factor(kernel, NOISE, POINTS[:-1]), kernel.between, []
    monkeypatch.setattr(kernel, "between", lambda a, b: rows.append(len(a)) or between(a, b))
    factor.update(POINTS)
    assert rows == [1]


@pytest.mark.parametrize("repeats", [False, True])
def test_a_pool_picks_as_full_conditioning_would(repeats, kernel):
    points, rng = SPACE.sample(40, np.random.default_rng(2)), np.random.default_rng(0)
    fast, full = (acquisition("ei", kernel) for _ in range(2))
    fast.models.problem = replace(fast.models.problem, noisy=repeats)
    pool = fast.pool(Scored(points, fast.points(points)), 10, rescored=1)
    barred = torch.zeros(len(points), dtype=torch.bool)
    while not pool.is_spent:
        place = full.points(points).masked_fill(barred, -torch.inf).argmax()
        point = pool.pick(rng)
        assert torch.equal(point, points[place])
        full.add_pending(point[None])
        barred[place] = not repeats


def test_told_noise_is_added_to_each_results_own_variance(kernel):
    told = torch.linspace(0, 2, len(POINTS)).double()
    factor = Factor(kernel, NOISE, POINTS)
    factor.update(POINTS, told)
    gain = kernel.gram(POINTS) @ (noisy_covariance(kernel, POINTS) + told.diag()).inverse()
    assert_close(TARGETS - ExactGP(factor, TARGETS).residuals(), gain @ TARGETS)


def test_thompson_sampling_picks_a_point_as_often_as_it_is_the_best(kernel):
    mean, covariance = textbook_posterior(kernel)
    rng, scoring = np.random.default_rng(0), acquisition("thompson", kernel)
    draws = rng.multivariate_normal(mean.numpy(), covariance.numpy(), 20_000)
    expected = np.bincount(draws.argmax(1), minlength=6)
    scored = Scored(CANDIDATES, scoring.points(CANDIDATES))
    picks = torch.stack([scoring.pool(scored, 1, 1).pick(rng) for _ in range(300)])
    shares = (picks[:, None] == CANDIDATES).all(2).double().mean(0).numpy()
    assert shares == pytest.approx(expected / 20_000, abs=0.08)


@pytest.mark.parametrize("odds", [0, ODDS_OF_NOISE], ids=["few results", "enough for noise"])
def test_the_fit_minimises_the_negative_log_posterior(kernel, odds, monkeypatch):
    monkeypatch.setattr(fit, "MIN_RESULTS_TO_SHOW_NOISE", len(POINTS) + (not odds))
    hyperparameters = Hyperparameters(kernel)

    def direct(vector):
        hyperparameters.load(vector)
        covariance = noisy_covariance(kernel, POINTS, hyperparameters.noise)
        likelihood = multivariate_normal(cov=covariance).logpdf(TARGETS)
        mean, sd = kernel.noise_prior
        log_noise, noisy = mean + sd * vector[0], norm(np.log(EXPECTED_NOISE), NOISE_SPREAD)
        either = norm(mean, sd).pdf(log_noise) + odds * noisy.pdf(log_noise)
        return -likelihood - np.log(either) - norm.logpdf(vector[1:]).sum()

    start = np.random.default_rng(0).normal(size=len(hyperparameters))
    fitted = hyperparameters.fit(SAMPLE, start, steps=30)
    loss, gradient = hyperparameters.loss(start, SAMPLE, two_modes=odds > 0)
    gain = loss - hyperparameters.loss(fitted, SAMPLE, two_modes=odds > 0)[0]
    assert gradient == pytest.approx(approx_fprime(start, direct, 1e-6), rel=1e-3, abs=1e-3)
    assert gain == pytest.approx(direct(start) - direct(fitted), rel=1e-5)
    assert gain > 1


def test_a_fit_ends_once_its_steps_gain_next_to_nothing(kernel):
    def loss_and_calls(least_gain):
        hyperparameters, calls = Hyperparameters(kernel, least_gain=least_gain), []
        loss = hyperparameters.loss
        hyperparameters.loss = lambda *given: calls.append(1) or loss(*given)
        fitted = hyperparameters.fit(SAMPLE, np.zeros(len(hyperparameters)), 30, both_modes=False)
        return loss(fitted, SAMPLE, True)[0], len(calls)

    (early, few), (lowest, many) = map(loss_and_calls, (fit.LEAST_GAIN, 0))
    assert few < many / 2
    assert lowest < early < lowest + 0.5


def test_a_capped_training_set_keeps_the_best_and_the_latest_and_grows_by_rows():
    targets = np.random.default_rng(0).normal(size=5001)
    before, after = choose_rows(targets[:-1], 256), choose_rows(targets, 256)
    assert len(set(after)) == len(after) <= 256
    assert set(np.argsort(targets)[-100:]) <= set(after)
    assert after.tolist() == [*before, 5000]
