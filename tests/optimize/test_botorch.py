"""The exact GP is a BoTorch model: stock code runs on it, and answers as on a stock one."""

import gpytorch
import numpy as np
import pytest
import torch
from botorch.acquisition import analytic
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement, logei
from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch
from botorch.models import ModelList
from botorch.models.gpytorch import GPyTorchModel
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from gpytorch import kernels
from torch.testing import assert_close

from nextbest.optimize.acquisition.analytic import log_expected_improvement
from nextbest.optimize.acquisition.hypervolume import Boxes
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.fit import Hyperparameters
from nextbest.optimize.models.kernels.stationary import MaternKernel, RbfKernel
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import KERNELS, acquisition_for, load
from tests.optimize.featured import study_with
from tests.optimize.study import CPU, Study, bowl, models_of, ordinals

SPACE = Grid(ordinals(3, size=9), CPU)
POINTS, CANDIDATES = SPACE.sample(36, np.random.default_rng(0)).split(12)[:2]
X, SETS = POINTS.double(), 0.9 * CANDIDATES.double().view(6, 2, 3) + 0.33
TARGETS = torch.stack([(X / 3).sin().sum(1) - 1.5, (X / 4).cos().sum(1) - 1.5])
NOISE = 0.01
STOCK_KERNELS = {RbfKernel: kernels.RBFKernel, MaternKernel: kernels.MaternKernel}


class StockGP(gpytorch.models.ExactGP, GPyTorchModel):
    _num_outputs = 1

    def __init__(self, kernel, inputs, targets, noise=NOISE):
        likelihood = gpytorch.likelihoods.GaussianLikelihood(
            noise_constraint=gpytorch.constraints.Positive()
        )
        super().__init__(inputs, targets, likelihood.double())
        self.covar_module, likelihood.noise = kernel, inputs.new_tensor(noise)
        self.requires_grad_(False).eval()

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(0 * x[..., 0], self.covar_module(x))


@pytest.fixture(autouse=True)
def tame_botorch(monkeypatch):
    """It draws from torch's global generator, and would take half a minute to compile a kernel."""
    monkeypatch.setattr(logei, "_try_load_fused_kernel", lambda: None)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def our_kernel(kind):
    """Away from its prior's mode."""
    kernel = kind(SPACE).requires_grad_(False)
    hyperparameters = Hyperparameters(kernel)
    hyperparameters.load(np.random.default_rng(0).normal(0, 0.5, len(hyperparameters)))
    return kernel


def twins(kind=MaternKernel, column=0):
    """Our process, and one that has none of our code in it."""
    ours = our_kernel(kind)
    constant = kernels.ConstantKernel().double()
    scaled = kernels.ScaleKernel(STOCK_KERNELS[kind]()).double()
    constant.constant, scaled.outputscale = torch.ones(()).double(), ours.log_variance.exp()[0]
    scaled.base_kernel.lengthscale = 8 * ours.log_length.exp()
    process = ExactGP(Factor(ours, NOISE, POINTS), TARGETS[column])
    return process, StockGP(constant + scaled, X, TARGETS[column])


def assert_same_posterior(ours, stock, at=SETS, **options):
    one, other = (model.posterior(at, **options).mvn for model in (ours, stock))
    assert_close(one.mean, other.mean, rtol=0, atol=1e-5)
    assert_close(one.covariance_matrix, other.covariance_matrix, rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", STOCK_KERNELS)
def test_the_posterior_is_that_of_a_stock_model_with_stock_kernels(kind):
    doubled = ScalarizedPosteriorTransform(torch.tensor([2.0]).double())
    for options in {}, {"observation_noise": True}, {"posterior_transform": doubled}:
        assert_same_posterior(*twins(kind), **options)


@pytest.mark.parametrize("row", KERNELS, ids=lambda row: row.code)
def test_the_posterior_is_that_of_a_stock_model_with_our_kernel(row):
    kernel = our_kernel(load(row))
    assert_same_posterior(
        ExactGP(Factor(kernel, NOISE, POINTS), TARGETS[0]), StockGP(kernel, X, TARGETS[0])
    )


def test_a_fitted_kernel_across_tasks_permutations_and_an_earlier_study_serves_a_stock_model():
    models = models_of(study_with("average", "permutation", "warm"))
    fitted = models.objectives[0].model
    stock = StockGP(fitted.factor.kernel, fitted.points.double(), fitted.targets, fitted.noise)
    sets = models.space.sample(6, np.random.default_rng(0)).double().view(2, 3, -1)
    assert_same_posterior(ExactGP(fitted.factor, fitted.targets), stock, sets)


def test_conditioning_gives_a_new_model_like_a_stock_ones():
    (ours, stock), more, results = twins(), CANDIDATES[:3].double(), TARGETS[1, :3, None]
    assert_same_posterior(ours, stock)  # GPyTorch conditions only once it has predicted.
    conditioned = [model.condition_on_observations(more, results) for model in (ours, stock)]
    assert_same_posterior(*conditioned)
    assert_same_posterior(ours, stock)
    assert_same_posterior(ours.condition_on_observations(more, results, 1e9 * results**0), stock)
    ours.add_pending(CANDIDATES[5:])
    assert_same_posterior(ours.condition_on_observations(more, results), conditioned[1])


@pytest.mark.parametrize("given", [(SETS[0], X[:2, :1]), (X[None], X[None, :, :1]), (X, X)])
def test_conditioning_refuses_what_the_factor_cannot_hold(given):
    with pytest.raises(ValueError, match="whole levels"):
        twins()[0].condition_on_observations(*given)


@pytest.mark.parametrize("features", [("warm",), ("average",), ("parts",)], ids=str)
def test_conditioning_a_studys_model_moves_its_mean_by_the_kalman_gain(features):
    models = models_of(study_with(*features))
    model, points = models.objectives[0].model, models.space.sample(5, np.random.default_rng(9))
    with torch.no_grad():
        (mean,), (covariance,) = model.joint(points[None])
        moved = model.condition_on_observations(points[:1].double(), mean[:1, None] + 1)
        gain = covariance[0] / (covariance[0, 0] + model.noise)
        assert_close(moved.mean(points), mean + gain, rtol=0, atol=1e-4)


def noisy_improvement(first, second):
    return qLogNoisyExpectedImprovement(first, X, prune_baseline=False, cache_root=False)


def noisy_hypervolume(first, second):
    return qLogNoisyExpectedHypervolumeImprovement(ModelList(first, second), [-2.0, -2.0], X)


def on_both(build):
    for models in zip(twins(column=0), twins(RbfKernel, column=1), strict=True):
        torch.manual_seed(0)
        acquisition = build(*models)
        acquisition(SETS)  # It seeds its sampler on first use.
        yield acquisition


@pytest.mark.parametrize("build", [noisy_improvement, noisy_hypervolume])
class TestMonteCarlo:
    def test_values_and_gradients_are_those_on_a_stock_model(self, build):
        sets = SETS.clone().requires_grad_()
        ours, stock = (acquisition(sets) for acquisition in on_both(build))
        slopes = [torch.autograd.grad(values.sum(), sets)[0] for values in (ours, stock)]
        assert_close(ours, stock, rtol=1e-4, atol=1e-4)
        assert_close(*slopes, rtol=1e-3, atol=1e-3)
        assert slopes[0].abs().max() > 0.01

    def test_a_gradient_search_finds_the_same_peak(self, build):
        bounds = torch.tensor([[0.0] * 3, [8.0] * 3]).double()
        ours, stock = (
            optimize_acqf(each, bounds, 1, 2, batch_initial_conditions=SETS[:2, :1])
            for each in on_both(build)
        )
        assert_close(ours, stock, rtol=0, atol=0.02)
        assert (ours[0] - SETS[:2, 0]).norm(dim=1).min() > 0.1

    def test_a_discrete_search_picks_the_same_batch(self, build):
        found = (optimize_acqf_discrete(each, 2, CANDIDATES.double())[0] for each in on_both(build))
        assert torch.equal(*found)


@pytest.mark.parametrize("features", [(), ("warm",), ("average",), ("parts",)], ids=str)
def test_botorchs_noisy_improvement_at_its_defaults_ascends_on_a_studys_own_model(features):
    models = models_of(study_with(*features))
    model, start = models.objectives[0].model, models.starts(1).double()
    improvement = qLogNoisyExpectedImprovement(model, *model.train_inputs)
    bounds = models.space.tensor(np.stack([0.0 * models.space.sizes, models.space.sizes - 1]))
    labels = np.flatnonzero(~models.space.ordered).tolist()
    _, value = optimize_acqf(
        improvement,
        bounds,
        q=1,
        num_restarts=2,
        raw_samples=16,
        fixed_features={axis: float(start[0, axis]) for axis in labels},
        options={"maxiter": 10},
    )
    assert (
        value
        > improvement(models.space.sample(9, np.random.default_rng(9)).double()[:, None]).max()
    )


def test_predictive_entropy_search_runs_on_the_model_itself():
    ours, stock = (qPredictiveEntropySearch(model, SETS[:3, 0])(SETS[3:]) for model in twins())
    assert_close(ours, stock, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["ei", "pi", "ucb"])
def test_our_analytic_functions_are_botorchs(name):
    models = models_of(Study(ordinals(3, size=9), acquisition=name, beta=3.0).add_random(8, bowl))
    ours, model = acquisition_for(models), models.objectives[0].model
    best_f = torch.tensor(ours.best_f, dtype=torch.float64)
    stock = {
        "ei": analytic.LogExpectedImprovement(model, best_f),
        "pi": analytic.LogProbabilityOfImprovement(model, best_f),
        "ucb": analytic.UpperConfidenceBound(model, beta=3.0),
    }[name]
    positions = SETS.flatten(0, 1).clone().requires_grad_()
    values = ours.score(positions), stock(positions[:, None])
    assert_close(*values, rtol=1e-6, atol=1e-6)
    assert_close(
        *(torch.autograd.grad(each.sum(), positions) for each in values), rtol=1e-5, atol=1e-6
    )


def test_our_log_improvement_is_botorchs_far_into_both_tails():
    gains = torch.tensor([-900, -30, -2, 0, 0.5, 9, 11, 1e4]).double().requires_grad_()
    values = log_expected_improvement(gains, torch.ones_like(gains)), analytic._log_ei_helper(gains)
    assert_close(*values)
    assert_close(*(torch.autograd.grad(each.sum(), gains) for each in values), rtol=1e-4, atol=1e-6)


@pytest.mark.filterwarnings("ignore::botorch.exceptions.warnings.NumericsWarning")
@pytest.mark.parametrize("objectives", [2, 3])
def test_our_hypervolume_improvement_is_botorchs_but_for_the_girth(objectives, monkeypatch):
    monkeypatch.setattr("nextbest.optimize.acquisition.hypervolume.GIRTH", 1e-100)
    results = torch.cat([TARGETS, -TARGETS.sum(0, keepdim=True)])[:objectives]
    factor, reference = twins()[0].factor, np.full(objectives, -3.0)
    models = [ExactGP(factor, own) for own in results]
    partitioning = FastNondominatedPartitioning(torch.tensor(reference), results.T)
    stock = ExpectedHypervolumeImprovement(ModelList(*models), reference.tolist(), partitioning)
    ats = [model.at(CANDIDATES) for model in models]
    means, sds = torch.stack([at.mean for at in ats], 1), torch.stack([at.sd for at in ats], 1)
    ours = Boxes(reference, results.T.numpy(), np.zeros(objectives), CPU).log_gain(means, sds)
    assert_close(ours.exp(), stock(CANDIDATES.double()[:, None]))
