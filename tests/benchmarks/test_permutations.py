from functools import partial

import numpy as np
import pytest

from benchmarks.methods import orderings
from nextbest.problems.orderings import Ordering, tour

MOVES = [orderings.swap, orderings.insert, orderings.reverse]


@pytest.mark.parametrize(
    "search", [orderings.genetic, *(partial(orderings.hill_climbing, move) for move in MOVES)]
)
def test_a_baseline_spends_its_evaluations_on_permutations_and_beats_chance(search):
    cities, asked = tour(1000), []
    watched = Ordering(30, lambda order: asked.append(sorted(order)) or cities.cost(order))
    found = orderings.lowest_cost(watched, search(30, np.random.default_rng(0)), 200)
    assert asked == [list(range(30))] * 200
    assert found < orderings.lowest_cost(
        cities, orderings.random_search(30, np.random.default_rng(0)), 200
    )
