from dataclasses import replace

import numpy as np
import pytest
import torch

from nextbest.optimize.contract import Axis
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.factors import Factors
from nextbest.optimize.models.additive.local import CONSTANT_VARIANCE, LocalGPs, LocalParameters
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.additive.posterior import posteriors
from nextbest.optimize.models.additive.tables import Tables, paired_slopes
from nextbest.optimize.space.grid import Grid
from tests.optimize.study import CPU, ordinals, uneven

UNEVEN = uneven(0, 1, 5), uneven(0, 1, 2, 3, 19, 35, 36), uneven(*range(30), *range(30, 200, 4))


def basis_of(axes):
    return Basis(axes, Grid(axes, CPU))


@pytest.mark.parametrize(
    "axis", [Axis(2, True), Axis(5, True), Axis(17, False), Axis(500, True), *UNEVEN]
)
def test_features_are_centred_and_orthogonal_with_a_variance_of_one(axis):
    levels = torch.arange(axis.size)[:, None] * torch.tensor([1, 0])
    features, locked = basis_of([axis, Axis(1, True)])(levels).unbind(1)
    covariance = features.T @ features / axis.size
    assert features.mean(0).abs().max() < 1e-9
    assert (covariance - covariance.diag().diag()).abs().max() < 1e-9
    assert covariance.trace().item() == pytest.approx(1)
    assert not locked.any()


@pytest.mark.parametrize("axis", UNEVEN)
def test_the_first_feature_is_a_straight_line_in_the_coordinates(axis):
    features = basis_of([axis])(torch.arange(axis.size)[:, None])
    assert np.corrcoef(features[:, 0, 0], axis.coordinates)[0, 1] == pytest.approx(1)


MIXING = torch.eye(4).double() + torch.tensor(np.random.default_rng(1).normal(size=(4, 4))) / 4


def kernel_of(left, right):
    own, *others = torch.einsum("mar,nar->amn", left @ MIXING.T, right @ MIXING.T)
    m = 0.3 * others[0] + 0.2 * others[1]
    return CONSTANT_VARIANCE + own + m + 0.5 * own * m + 0.4 * m**2 / 0.5


def test_tables_give_the_exact_posterior_of_any_one_change():
    rng, basis = np.random.default_rng(0), basis_of(ordinals(3))
    points = torch.tensor(rng.integers(5, size=(15, 3)))
    targets, effects = torch.tensor(rng.normal(size=(3, 15))), torch.tensor([1, 0.3, 0.2]).double()
    ones, tasks = torch.ones_like(effects), torch.zeros(15, dtype=torch.int64)
    data = PartsData(basis(points).permute(1, 2, 0), targets, targets**0, 0, ones, tasks, ones[:1])
    rows = torch.arange(3), effects, effects.new_tensor([0.5, 0.4]), effects.new_full((2,), 0.1)
    loadings, shapes = (torch.tensor(rng.normal(size=size)) for size in [(3, 2), (2, 4)])
    shared = ones, ones, ones[:, None], loadings.expand(3, -1, -1), shapes.expand(3, -1, -1)
    shared += (MIXING.expand(3, -1, -1),)
    fitted = LocalParameters(*(row.expand(3, -1) for row in rows), *shared)
    anchor = torch.tensor([1, 4, 0])
    (posterior,) = posteriors(data, fitted, torch.tensor([0]))
    first = posterior.expand(basis(anchor), task=0)
    assert torch.allclose(posterior.slopes(basis(anchor), task=0), first.slopes)
    at_zero = first.slopes - paired_slopes(first.pairs, basis(anchor)[None])
    pairs = torch.cat([first.pairs, 0 * first.pairs, 0 * first.pairs])
    tables = Tables(basis, at_zero[0], fitted.slots, pairs, anchor)

    def kernel(left, right):
        return kernel_of(basis(left), basis(right))

    def prior_mean(points):
        return (basis(points) @ MIXING.T * (loadings @ shapes)).sum((1, 2))

    inverse = (kernel(points, points) + 0.1 * torch.eye(15).double()).inverse()
    for axis, level in [(0, 3), (1, 0), (2, 2)]:
        pair = torch.stack([anchor, anchor.index_fill(0, torch.tensor(axis), level)])
        contrast, change = effects.new_tensor([-1, 1]), basis(pair).diff(dim=0)[0, axis]
        cross = contrast @ kernel(pair, points)
        variance = contrast @ kernel(pair, pair) @ contrast - cross @ inverse @ cross
        if axis:  # Tables leave out what m² holds of an axis paired with itself.
            squares = (basis(points)[:, axis] @ MIXING.T @ MIXING @ change).square()
            cross = cross - 0.4 * effects[axis] ** 2 / 0.5 * squares
        else:
            assert change @ first.covariances[0, 0] @ change == pytest.approx(variance.item())
        gain = tables.gains(pair)[1]
        expected = contrast @ prior_mean(pair) + cross @ inverse @ (targets[0] - prior_mean(points))
        assert gain.item() == pytest.approx(expected.item())


def test_a_process_by_itself_gives_the_exact_posterior_anywhere():
    rng, basis = np.random.default_rng(0), basis_of(ordinals(3))
    seen, new = (basis(torch.tensor(rng.integers(5, size=(count, 3)))) for count in (15, 4))
    targets, ones = torch.tensor(rng.normal(size=(3, 15))), torch.ones(3).double()
    tasks = torch.zeros(15, dtype=torch.int64)
    data = PartsData(seen.permute(1, 2, 0), targets, targets**0, 0, ones, tasks, ones[:1])
    rows = torch.arange(3), *map(ones.new_tensor, ([1, 0.3, 0.2], [0.5, 0.4], [0.1, 0.1]))
    shared = ones, ones, ones[:, None], ones.new_zeros(3, 3, 2), ones.new_zeros(3, 2, 4)
    shared += (MIXING.expand(3, -1, -1),)
    fitted = LocalParameters(*(row.expand(3, -1) for row in rows), *shared)
    (posterior,) = posteriors(data, fitted, torch.tensor([0]))
    means, variances = posterior.at(new.permute(1, 2, 0), (new @ MIXING.T).square().sum(2).T, 0)

    cross = kernel_of(new, seen)
    weights = cross @ (kernel_of(seen, seen) + 0.1 * torch.eye(15).double()).inverse()
    assert means[0].tolist() == pytest.approx((weights @ targets[0]).tolist())
    expected = (kernel_of(new, new) - weights @ cross.T).diagonal()
    assert variances[0].tolist() == pytest.approx(expected.tolist())


def test_kept_factors_gain_only_the_rows_that_they_lack(monkeypatch):
    rng, basis, ones = np.random.default_rng(0), basis_of(ordinals(3)), torch.ones(3).double()
    features = basis(torch.tensor(rng.integers(5, size=(30, 3)))).permute(1, 2, 0)
    present, tasks = torch.tensor(rng.random((3, 30)) < 0.8).double(), torch.arange(30) % 2
    targets = torch.tensor(rng.normal(size=(3, 30))) * present
    data = PartsData(features, targets, present, 4, ones, tasks, ones[:2])
    rows = torch.arange(3), *map(ones.new_tensor, ([1, 0.3, 0.2], [0.5, 0.4], [0.1, 0.2]))
    shared = 0.9 * ones, 0.8 * ones, ones.new_ones(3, 2), ones.new_ones(3, 3, 2)
    shared += ones.new_ones(3, 2, 4), MIXING.expand(3, -1, -1)
    fitted, factors = LocalParameters(*(row.expand(3, -1) for row in rows), *shared), Factors(1)
    starts, grams_from = [], LocalGPs._grams_from
    monkeypatch.setattr(
        LocalGPs, "_grams_from", lambda own, start: starts.append(start) or grams_from(own, start)
    )

    def first_computed(own_trials, fitted):
        sample = data.keeping(torch.tensor(own_trials))
        (anew,) = posteriors(sample, fitted)
        starts.clear()
        (kept,) = posteriors(sample, fitted, factors=factors)
        expansions = (each.expand(features[..., 0], task=1) for each in (kept, anew))
        assert all(map(torch.allclose, *expansions))
        return starts

    assert first_computed(range(5), fitted) == [0]
    assert first_computed(range(6), fitted) == [4 + 5]
    assert first_computed(range(26), fitted) == [4 + 6]
    assert first_computed(range(20), fitted) == []
    assert first_computed([0, 1, 2, 7, 8], fitted) == [4 + 3]
    assert first_computed([0, 1, 2, 7, 8], replace(fitted, noise=2 * fitted.noise)) == [0]


GROUPED = [Axis(5, True), Axis(4, True), Axis(4, True), Axis(3, True), Axis(3, False)]
GROUPED_BASIS = Basis(GROUPED, Grid(GROUPED, CPU), [(0, 1), (0, 2, 3), ()])


def test_axes_form_a_block_if_they_are_in_just_the_same_groups():
    assert GROUPED_BASIS.blocks.tolist() == [0, 1, 2, 2, 3]
    assert GROUPED_BASIS.roles.tolist() == [0, 1, 1, 2, 0]


def test_the_joint_features_of_a_block_are_centred_and_orthogonal():
    features = GROUPED_BASIS(torch.cartesian_prod(*(torch.arange(x.size) for x in GROUPED)))
    covariances = features.permute(1, 2, 0) @ features.transpose(0, 1) / len(features)
    assert features.mean(0).abs().max() < 1e-9
    assert (covariances - GROUPED_BASIS.variances.diag_embed()).abs().max() < 1e-9
    assert GROUPED_BASIS.variances[2][(GROUPED_BASIS.degrees > 0).sum(1) == 2].any()


def test_tables_of_blocks_give_the_same_for_moves_as_for_the_points_that_they_lead_to():
    rng, basis = np.random.default_rng(0), GROUPED_BASIS
    slots, rank = torch.tensor([[2, 0, 1], [2, 3, 0], [1, 2, 3]]), basis.rank
    effects, pairs = (torch.tensor(rng.normal(size=s)) for s in [(4, rank), (3, 3, rank, rank)])
    pairs[:, 0] = 0
    bases = basis.space.sample(3, rng)
    tables, moves = Tables(basis, effects, slots, pairs, bases[0]), basis.space.changes(99, rng)
    moves = basis.space.moves(bases, moves)

    def by_definition(points):
        features = basis(points)
        paired = "mpkr,pkrs,mps->m", features[:, slots], pairs, features[:, slots[:, 0]]
        return (features * effects).sum((1, 2)) + torch.einsum(*paired)

    points = moves.points.flatten(0, 1)
    expected = (by_definition(points) - by_definition(bases[:1])).tolist()
    assert tables.values(moves).tolist() == pytest.approx(expected)
    assert tables.values(points).tolist() == pytest.approx(expected)
