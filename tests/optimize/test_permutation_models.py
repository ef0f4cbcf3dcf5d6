import itertools

import numpy as np
import pytest
import torch

from nextbest.optimize.contract import Axis
from nextbest.optimize.models.fit import Hyperparameters, Sample
from nextbest.optimize.models.kernels import permutation
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.models.kernels.permutation import (
    DISTANCES,
    OrderDistances,
    PermutationKernel,
)
from nextbest.optimize.models.rbf_network import RadialDistance, RbfNetwork
from nextbest.problems.orderings import hamming_cone, tour
from tests.optimize.arranged import arrangement

MIXED = (Axis(6, True), 5, Axis(3, False), 2, 3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plain_distances(one, other):
    def links(order):
        return set(zip(order, np.roll(order, -1), strict=True))

    def apart(one, other):
        """Position, Kendall and adjacency."""
        places = np.argsort(one), np.argsort(other)
        pairs = itertools.combinations(range(len(one)), 2)
        turned = sum(
            (places[0][i] < places[0][j]) != (places[1][i] < places[1][j]) for i, j in pairs
        )
        cut = links(one) - links(other) - links(other[::-1])
        return abs(places[0] - places[1]).sum(), turned, len(cut)

    names = ["position", "kendall", "adjacency"]
    inverses = apart(np.argsort(one), np.argsort(other))
    heights = np.array([16, 6, 2, 1, 0, -1, -2, -6, -16])
    columns = [abs(np.argsort(one) % row - np.argsort(other) % row).sum() for row in (3, 4, 2, 5)]
    return {
        **{f"column {grid}": each for grid, each in enumerate(columns)},
        **dict(zip(names, apart(one, other), strict=True)),
        **{f"inverse {name}": each for name, each in zip(names, inverses, strict=True)},
        "hamming": (one != other).sum(),
        "ends": abs(heights[np.argsort(one)] - heights[np.argsort(other)]).sum(),
        "succession": len(links(one) - links(other)),
    }


def test_each_distance_is_in_proportion_to_its_definition(rng):
    space = arrangement(9)
    left, right = space.sample(5, rng), space.sample(3, rng)
    defined = [plain_distances(*pair) for pair in itertools.product(left.numpy(), right.numpy())]
    computed = OrderDistances(space.orders).between(left, right).flatten(1).numpy()
    for name, found in zip(DISTANCES, computed, strict=True):
        expected = np.array([each[name] for each in defined])
        assert found / found.sum() == pytest.approx(expected / expected.sum()), name


@pytest.mark.parametrize("sizes", [(12,), (2, 3, 9), (250,), (1000,)], ids=str)
def test_distances_are_0_to_the_same_order_and_about_1_to_a_random_one(sizes, rng):
    space = arrangement(*sizes)
    orders = space.sample(40, rng)
    distances = OrderDistances(space.orders).between(orders, orders)
    assert not distances.diagonal(dim1=1, dim2=2).any()
    assert distances.sum((1, 2)).numpy() / (40 * 39) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "sizes", [(16,), (17,), (127,), (128,), (256,), (257,), (2,) * 40], ids=str
)
def test_narrow_sums_do_not_overflow(sizes, rng, monkeypatch):
    space = arrangement(*sizes)
    rising = space.orders.positions - space.orders.offsets
    orders = torch.cat([space.sample(3, rng), rising[None], rising.flip(0)[None]])
    narrow = OrderDistances(space.orders).between(orders, orders)
    monkeypatch.setattr(permutation, "_narrowest", lambda _: torch.int64)
    assert torch.equal(narrow, OrderDistances(space.orders).between(orders, orders))


@pytest.mark.parametrize("parameters", [(4,), MIXED, (3,) * 6, (1, Axis(6, True))], ids=str)
def test_the_kernel_is_a_covariance_however_it_is_computed(parameters, rng):
    space = arrangement(*parameters)
    kernel = PermutationKernel(space, None, GraphKernel)
    hyperparameters = Hyperparameters(kernel)
    hyperparameters.load(rng.normal(size=len(hyperparameters)))
    points = space.sample(40, rng)
    fitting = kernel.gram(points).detach()
    with torch.no_grad():
        matrix = kernel.between(points, points)
        torch.testing.assert_close(kernel.gram(points), matrix)
        torch.testing.assert_close(kernel.variance(points), matrix.diagonal())
    torch.testing.assert_close(fitting, matrix)
    assert torch.linalg.eigvalsh(matrix).min() > -1e-9


def precedences(order):
    return float(np.triu(np.random.default_rng(1).normal(size=(8, 8))[order][:, order]).sum())


def on_two_rows(order):
    """Each item belongs in one of four columns."""
    return float(abs(order.argsort() % 4 - np.array([2, 0, 3, 3, 1, 0, 2, 1])).sum())


@pytest.mark.parametrize(
    ("cost", "distance"),
    [
        (tour(1000, 8).cost, "adjacency"),
        (lambda order: tour(1000, 8).cost(order.argsort()), "inverse adjacency"),
        (hamming_cone(1000, 8).cost, "hamming"),
        (precedences, "kendall"),
        (on_two_rows, "column 1"),
    ],
)
def test_the_fit_picks_the_distance_that_explains_the_results(cost, distance, rng):
    space = arrangement(8)
    kernel, points = PermutationKernel(space, None, GraphKernel), space.sample(80, rng)
    costs = space.tensor(np.array([cost(order) for order in points.numpy()]))
    sample = Sample(points, (costs - costs.mean()) / costs.std(), 0 * costs)
    hyperparameters = Hyperparameters(kernel)
    hyperparameters.load(hyperparameters.fit(sample, np.zeros(len(hyperparameters)), 30))
    weights = kernel.log_weights.detach().exp().numpy() * [*DISTANCES.values()]
    assert [*DISTANCES][weights.argmax()] == distance


@pytest.mark.parametrize(
    ("name", "expected"), [("hamming", [0, 2, 3, 4, 5]), ("swap", [0, 1, 2, 2, 4])]
)
def test_the_papers_distances(name, expected):
    written = ["01234", "10234", "12034", "10324", "12340"]
    orders = torch.tensor([list(map(int, each)) for each in written])
    assert RadialDistance(arrangement(5), name).between(orders[:1], orders).tolist() == [expected]


@pytest.mark.parametrize("name", ["hamming", "swap"])
def test_distances_after_swaps_are_those_of_the_swapped_points(name, rng):
    space = arrangement(*MIXED)
    distance, points = RadialDistance(space, name), space.sample(9, rng)
    swaps = space.orders.shuffles(np.arange(space.orders.swaps))
    for base, found in zip(
        points[:2], distance.after_swaps(points[:2], swaps, points), strict=True
    ):
        orders, plain = space.split(base.expand(space.orders.swaps, -1))
        swapped = space.join(space.orders.shuffled(orders, swaps), plain)
        torch.testing.assert_close(found, distance.between(swapped, points))


@pytest.mark.parametrize("name", ["hamming", "swap"])
def test_the_network_passes_through_its_results_and_averages_repeats(name, rng):
    space = arrangement(20)
    distance, points = RadialDistance(space, name), space.sample(30, rng)
    targets = space.tensor(rng.normal(size=30))
    distance.among(points[:12])  # What it keeps of these is then extended.
    points[-1] = points[0]
    network = RbfNetwork(distance, points, targets)
    targets[[0, -1]] = targets[[0, -1]].mean()
    torch.testing.assert_close(network.mean(points), targets)
