from itertools import permutations, product

import numpy as np
import pytest
import torch

from nextbest.optimize.contract import Axis, Options, Problem
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tried import Keys, Tried
from tests.optimize.study import CPU, MIXED, ordinals

SPACE = Grid(MIXED, CPU)
EVERY_POINT = list(product(*map(range, SPACE.sizes)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def as_set(points):
    return set(map(tuple, points.tolist()))


def steps(space, one, other):
    pairs = zip(one, other, space.ordered, strict=True)
    return sum(abs(a - b) if ordered else int(a != b) for a, b, ordered in pairs)


def test_locked_axes_are_dropped_and_put_back():
    point = SPACE.from_rows(np.array([[4, 0, 3, 1, 6, 2]], dtype=np.uint8))[0]
    assert point.tolist() == [4, 3, 1, 6, 2]
    assert SPACE.to_point(point) == (4, 0, 3, 1, 6, 2)


@pytest.mark.parametrize("radius", [1, 2, 3, 7, 10**30])
def test_a_ball_is_every_point_within_its_radius(radius, rng):
    centre = (0, 2, 1, 3, 2)
    ball = SPACE.ball(torch.tensor(centre), radius, 10_000, rng)
    assert sorted(map(tuple, ball.tolist())) == [
        point for point in EVERY_POINT if steps(SPACE, centre, point) <= radius
    ]


@pytest.mark.parametrize("radius", [2, 50, 10**12])
def test_a_ball_over_the_limit_is_sampled_out_to_its_rim(radius, rng):
    space = Grid([Axis(2**53, True)] * 30 + [Axis(10_000, False)], CPU)
    centre = [2**52] * 30 + [7]
    ball = space.ball(torch.tensor(centre), radius, 200, rng)
    assert len(ball) == 200
    assert len(as_set(ball)) > 100
    assert max(steps(space, centre, point) for point in ball.tolist()) == radius


def test_neighbours_are_one_step_from_a_parent(rng):
    parents = [(0, 2, 1, 3, 2), (4, 0, 0, 6, 1)]
    children = as_set(SPACE.neighbours(torch.tensor(parents), 1000, rng))
    assert children - set(parents) == {
        point for point in EVERY_POINT if any(steps(SPACE, point, p) == 1 for p in parents)
    }


def test_crossover_exchanges_each_supernode_between_each_pair(rng):
    parents = [(0, 0, 0, 0), (1, 1, 1, 1), (2, 3, 4, 2)]
    supernodes = np.array([0, 1, 0, 2])
    children = Grid(ordinals(4), CPU).crossover(torch.tensor(parents), supernodes, 1000, rng)
    assert as_set(children) == {
        tuple(np.where(supernodes == taken, giver, taker).tolist())
        for taker, giver in permutations(parents, 2)
        for taken in range(3)
    }


def test_moves_reach_every_other_level_of_a_short_axis(rng):
    base = (0, 2, 1, 3, 2)
    moves = SPACE.moves(torch.tensor([base]), SPACE.changes(1000, rng))
    assert as_set(moves.points[0]) == {
        point for point in EVERY_POINT if np.count_nonzero(np.subtract(point, base)) == 1
    }


def test_moves_along_a_long_axis_are_both_short_and_long(rng):
    space = Grid([Axis(10**6, True)], CPU)
    jumps = space.moves(torch.tensor([[500_000]]), space.changes(1000, rng)).levels - 500_000
    assert {-1, 1} <= set(jumps[0].tolist())
    assert jumps.min() < -100_000
    assert jumps.max() > 100_000


def whole(space):
    return Region(space, Problem(tuple(map(Axis, space.sizes, space.ordered)), None, Options(), 0))


def test_the_one_untried_point_of_a_space_is_found(rng):
    space = Grid(ordinals(6, size=6), CPU)
    rows = space.everything().numpy()
    tried = Tried(whole(space), Keys(space, seed=0), np.delete(rows, 12_345, axis=0))
    assert tried.sample_untried(8, rng).tolist() == [rows[12_345].tolist()]


def test_points_of_a_vast_space_are_told_apart_by_one_level():
    space = Grid([Axis(2**53, True)] * 4, CPU)
    top = 2**53 - 1
    tried = Tried(whole(space), Keys(space, seed=0), np.array([[top] * 4]))
    points = torch.tensor([[top] * 4, [top, top, top, top - 1], [top, top, top, top - 1]])
    assert tried.untried(points).tolist() == [[top, top, top, top - 1]]
