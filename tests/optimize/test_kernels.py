import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nextbest.optimize.contract import Axis, Branch
from nextbest.optimize.models.fit import Hyperparameters
from nextbest.optimize.models.kernels import base
from nextbest.optimize.models.kernels import graph as graph_kernel
from nextbest.optimize.models.kernels.branches import with_branches
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.models.kernels.stationary import ArdMatern, ArdRbf
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import KERNELS, load
from tests.optimize.study import CPU, MIXED, edges, uneven

GRAPH = edges((0, 2, 1.0), (2, 0, -2.0), (4, 5, 0.5), (1, 4, 9.0))
WEIGHTS = np.zeros((5, 5))
WEIGHTS[[0, 1, 3, 4], [1, 0, 4, 3]] = np.array([3, 3, 0.5, 0.5]) / 7
LONG = (*MIXED, Axis(2**53, True), Axis(10_000, False), Axis(40, True))
UNEVEN = (uneven(0, 1, 2, 7, 10), *MIXED[1:-1], uneven(0, 3, 4))
LONG_UNEVEN = (*UNEVEN, Axis(2**53, True), uneven(*range(20), *range(20, 80, 3)))


def prepared(kind, axes, graph=None, count=15):
    """A kernel away from its prior's mode, with its space and some points."""
    space, rng = Grid(axes, CPU), np.random.default_rng(0)
    made = kind(space, graph).requires_grad_(False)
    hyperparameters = Hyperparameters(made)
    hyperparameters.load(rng.normal(size=len(hyperparameters)))
    return made, space, space.sample(count, rng)


def graph_kernel_by_definition(made, space, points, weights, axes=MIXED):
    value = {name.split("log_")[1]: logs.exp().numpy() for name, logs in made.named_parameters()}
    terms, squares, d = [], 0, space.dimension
    for i, (size, ordered) in enumerate(zip(space.sizes, space.ordered, strict=True)):
        places, identity = axes[space.free[i]].coordinates or np.linspace(0, 1, size), np.eye(size)
        gaps = np.subtract.outer(places, places) ** 2 if ordered else 1 - identity
        roughness = value["roughness"] * min(1, 4 / (size - 1)) ** 2
        smooth = np.exp(-gaps / (2 * value["length"] ** 2))
        table = smooth + roughness * identity if ordered else identity
        table = (identity - 1 / size) @ table @ (identity - 1 / size)
        at_points = np.ix_(points[:, i], points[:, i])
        terms.append(value["amplitudes"][i] ** 2 * table[at_points] / table.diagonal().mean())
        squares = squares + gaps[at_points] * (value["amplitudes"][i] / value["rest_length"]) ** 2
    pairs = value["edges"] * weights + value["pairs"] * (1 - np.eye(d)) / (d * (d - 1))
    interactions = np.einsum("ij,imn,jmn->mn", pairs, terms, terms)
    matern = (1 + np.sqrt(5 * squares) + 5 * squares / 3) * np.exp(-np.sqrt(5 * squares))
    return 1 + value["main"] / d * sum(terms) + interactions + value["rest"] * matern


@pytest.mark.parametrize("dense_axes", [0, 256], ids=["sparse", "dense"])
@pytest.mark.parametrize(("graph", "weights"), [(GRAPH, WEIGHTS), (None, 0)], ids=["graph", "none"])
@pytest.mark.parametrize("axes", [MIXED, UNEVEN], ids=["even", "uneven"])
def test_the_graph_kernel_equals_its_definition(axes, graph, weights, dense_axes, monkeypatch):
    monkeypatch.setattr(graph_kernel, "MAX_DENSE_AXES", dense_axes)
    made, space, points = prepared(GraphKernel, axes, graph)
    expected = graph_kernel_by_definition(made, space, points.numpy(), weights, axes)
    assert_close(made(points.double()).to_dense(), torch.tensor(expected))


@pytest.mark.parametrize("dense_axes", [0, 256], ids=["sparse", "dense"])
@pytest.mark.parametrize(
    "axes", [MIXED * 6, LONG * 4, LONG_UNEVEN * 4], ids=["short", "long", "uneven"]
)
def test_points_that_differ_on_few_axes_get_the_same_numbers_from_those_alone(
    axes, dense_axes, monkeypatch
):
    monkeypatch.setattr(graph_kernel, "MAX_DENSE_AXES", dense_axes)
    made, _, points = prepared(GraphKernel, axes, GRAPH)
    path = torch.where(torch.arange(24)[:, None] > torch.arange(points.shape[1]), *points[:2])
    whole = made.between(path, points)
    monkeypatch.setattr(graph_kernel, "COSTLY_POINT", 0)
    monkeypatch.delattr(GraphKernel, "between")
    assert_close(made.cross(path, points), whole, rtol=0, atol=1e-12)


def test_axes_too_long_for_a_table_follow_the_same_definition():
    made, space, points = prepared(GraphKernel, (*MIXED[:-1], Axis(300, False)), GRAPH)
    points[:5, -1] = 7
    expected = graph_kernel_by_definition(made, space, points.numpy(), WEIGHTS)
    assert_close(made.cross(points, points), torch.tensor(expected))


@pytest.mark.parametrize("kind", [*map(load, KERNELS)])
@pytest.mark.parametrize(
    "axes", [MIXED, LONG, UNEVEN, LONG_UNEVEN], ids=["short", "long", "uneven", "long uneven"]
)
class TestEveryKernel:
    def test_is_positive_semidefinite(self, kind, axes):
        made, _, points = prepared(kind, axes, GRAPH, count=200)
        assert torch.linalg.eigvalsh(made.forward(points, points)).min() > -1e-9

    def test_gives_the_same_numbers_in_chunks(self, kind, axes, monkeypatch):
        made, _, points = prepared(kind, axes, GRAPH, count=30)
        whole = made.between(points, points)
        monkeypatch.setattr(base, "ELEMENTS_IN_CACHE", 1)
        monkeypatch.setattr(base, "rows_per_chunk", lambda elements: 7)
        assert_close(made.cross(points, points), whole)
        assert_close(made.gram(points), whole)
        assert_close(made.forward(points, points, diag=True), whole.diagonal())

    def test_gives_the_same_numbers_for_moves_as_for_their_points(self, kind, axes):
        made, space, points = prepared(kind, axes, GRAPH)
        moves = space.moves(points[:3], space.changes(500, np.random.default_rng(0)))
        moved = moves.points.flatten(0, 1)
        cross, variances = made.at_moves(moves, points)
        assert_close(cross, made.forward(moved, points))
        assert_close(variances, made.forward(moved, moved).diagonal())


ROUND = (*LONG_UNEVEN, Axis(12, True, period=12), Axis(4, False))
BRANCHES = (Branch({0: (1, 2)}, {2: 0}), Branch({0: (1,), 2: (1,)}, {4: 1, 5: 0}))


@pytest.mark.parametrize("kind", [ArdRbf, ArdMatern, GraphKernel])
@pytest.mark.parametrize("axes", [UNEVEN, ROUND, MIXED * 110], ids=["short", "long", "many"])
@pytest.mark.parametrize("branches", [(), BRANCHES], ids=["plain", "conditional"])
def test_a_gradient_in_closed_form_is_that_of_autograd(kind, axes, branches):
    space, rng = Grid(axes, CPU, branches), np.random.default_rng(0)
    made, points = with_branches(kind, space, GRAPH), space.sample(12, rng)
    hyperparameters, logs = Hyperparameters(made), list(made.parameters())
    hyperparameters.load(rng.normal(size=len(hyperparameters)))
    made.train()
    weights = space.tensor(rng.normal(size=(12, 12)))
    expected = torch.autograd.grad(made.between(points, points), logs, weights)
    assert_close(torch.autograd.grad(made.gram(points), logs, weights), expected)
    with torch.no_grad():
        gram, pullback = made.gram_with_gradient(points)
        assert_close(gram, made.between(points, points))
        assert_close([*map(pullback((weights + weights.T) / 2).get, logs)], expected)
