import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch

from nextbest.optimize.contract import Axis
from nextbest.optimize.space.permutation import space_of
from tests.optimize.arranged import arrangement, is_valid, problem_of
from tests.optimize.study import CPU

LEVELS, KINDS = Axis(4, ordered=True), Axis(3, ordered=False)
SPACES = [(7,), (2,), (LEVELS, 5, Axis(1, True), 1, 2, KINDS, 3), (1, LEVELS), (2,) * 9, (300,)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rows(points):
    return [tuple(row) for row in points.tolist()]


def one_move_from(order):
    order, reached = list(order), set()
    for i, j in itertools.permutations(range(len(order)), 2):
        swapped, inserted = order.copy(), order.copy()
        swapped[i], swapped[j] = order[j], order[i]
        inserted.insert(j, inserted.pop(i))
        reached |= {tuple(swapped), tuple(inserted)}
        if i < j:
            reached.add((*order[:i], *order[i : j + 1][::-1], *order[j + 1 :]))
    return reached


@pytest.mark.parametrize("parameters", SPACES, ids=str)
def test_every_way_of_making_points_gives_valid_ones_within_its_limit(parameters, rng):
    problem = problem_of(*parameters)
    space = space_of(problem, CPU)
    parents = space.sample(6, rng)
    for points in (
        parents,
        space.from_unit_cube(rng.random((6, space.dimension))),
        space.from_unit_cube(np.zeros(space.dimension))[None],
        space.neighbours(parents, 40, rng),
        space.crossover(parents, np.arange(space.dimension), 40, rng),
        space.ball(parents[0], 1, 40, rng),
        space.ball(parents[0], 10**18, 8, rng),
        space.combine(parents[0], parents, parents).flatten(0, 1),
    ):
        assert 0 < len(points) <= 40
        assert all(is_valid(problem, space.to_point(point)) for point in points)


def test_a_space_lists_each_of_its_points_once():
    problem = problem_of(3, KINDS, 1, 4)
    space = space_of(problem, CPU)
    points = {space.to_point(point) for point in space.everything()}
    assert len(points) == space.size == 6 * 3 * 24
    assert all(is_valid(problem, point) for point in points)
    assert arrangement(1000).size == math.factorial(1000)


def test_samples_are_uniform(rng):
    counts = Counter(rows(arrangement(3, 2).sample(6000, rng)))
    assert len(counts) == 12
    assert all(430 < count < 570 for count in counts.values())


def test_neighbours_are_each_swap_insertion_reversal_and_plain_step_once(rng):
    point = torch.tensor([[3, 0, 5, 1, 4, 2, 1, 2, 0, 1]])
    expected = [(*order, 1, 2, 0, 1) for order in one_move_from((3, 0, 5, 1, 4, 2))]
    expected += [(3, 0, 5, 1, 4, 2, level, 2, 0, 1) for level in (0, 2)]
    expected += [(3, 0, 5, 1, 4, 2, 1, *order) for order in one_move_from((2, 0, 1))]
    found = arrangement(6, LEVELS, 3).neighbours(point, len(expected), rng)
    assert sorted(rows(found)) == sorted(expected)


def test_a_sample_of_neighbours_keeps_room_for_plain_steps_and_swaps(rng):
    space = arrangement(200, KINDS)
    point = space.sample(1, rng)
    changed = Counter((space.neighbours(point, 102, rng) != point).sum(1).tolist())
    assert (changed[1], changed[2]) == (2, 50)


def test_a_small_ball_holds_just_what_its_steps_reach(rng):
    start = (2, 0, 4, 1, 3)
    near = one_move_from(start)
    expected = {(*start, level) for level in (0, 1, 2)} | {(*order, 1) for order in near}
    expected |= {(*far, 0) for order in near for far in {order} | one_move_from(order)}
    found = arrangement(5, LEVELS).ball(torch.tensor([*start, 0]), 2, 10_000, rng)
    assert set(rows(found)) == expected


def test_cycle_crossover_mixes_whole_cycles(rng):
    parents = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 0, 3, 5, 4]])[:, None].repeat(1, 50, 1)
    assert set(rows(arrangement(6).orders.cycle_crossover(*parents, rng))) == {
        (*head, 3, *tail) for head in [(0, 1, 2), (1, 2, 0)] for tail in [(4, 5), (5, 4)]
    }


def test_order_crossover_puts_a_stretch_into_the_givers_sequence(rng):
    parents = torch.tensor([[0, 1, 2, 3], [3, 1, 0, 2]])[:, None].repeat(1, 200, 1)
    children = set(rows(arrangement(4).orders.order_crossover(*parents, rng)))
    assert children == {(0, 1, 2, 3), (1, 0, 2, 3), (0, 1, 3, 2), (0, 3, 1, 2), (3, 1, 0, 2)}


def test_combining_makes_both_changes():
    base, swapped, stepped = torch.tensor([[3, 2, 1, 0, 0], [2, 3, 1, 0, 0], [3, 2, 0, 1, 1]])
    both = arrangement(4, LEVELS).combine(base, swapped[None], stepped[None])
    assert both.tolist() == [[[2, 3, 0, 1, 1]]]
