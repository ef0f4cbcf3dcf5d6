from functools import partial

import numpy as np
import pytest

from benchmarks.permutations import baselines, runs
from nextbest.problems.orderings import Ordering, tour

MOVES = [baselines.swap, baselines.insert, baselines.reverse]


@pytest.mark.parametrize(
    "search", [baselines.genetic, *(partial(baselines.hill_climbing, move) for move in MOVES)]
)
def test_a_baseline_spends_its_evaluations_on_permutations_and_beats_chance(search):
    cities, asked = tour(1000), []
    watched = Ordering(30, lambda order: asked.append(sorted(order)) or cities.cost(order))
    found = runs.play(watched, search(30, np.random.default_rng(0)), 200)
    assert asked == [list(range(30))] * 200
    assert found < runs.play(cities, baselines.random_search(30, np.random.default_rng(0)), 200)
