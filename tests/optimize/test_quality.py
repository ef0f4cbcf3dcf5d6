"""The search finds good points, on small problems where chance would not."""

import numpy as np
import pytest

from nextbest.optimize.contract import Axis
from tests.optimize.study import Study, bowl, edges, ordinals


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"acquisition": "ucb"},
        {"acquisition": "pi"},
        {"acquisition": "thompson"},
        {"kernel": "rbf", "refine": False},
        {"kernel": "matern", "genetic_every": 10},
        {"name": "lsbo"},
    ],
    ids=str,
)
def test_every_method_finds_the_top_of_a_bowl_among_3125_points(options):
    assert Study(ordinals(5), **options).run(bowl, 36).best == (1, 2, 3, 1, 2)


def test_the_default_handles_a_mix_of_axes():
    def value(point):
        tilt, _, kind, switch, power = point
        return (
            -((tilt - 6) ** 2) / 10 + [0, 2, 1, 3, 0.5][kind] - abs(power - 2 - 3 * switch) + switch
        )

    axes = [Axis(9, True), Axis(1, False), Axis(5, False), Axis(2, False), Axis(8, True)]
    assert Study(axes).run(value, 36).best == (6, 0, 3, 1, 5)


def test_the_right_graph_solves_a_chain_of_pure_interactions():
    signs = np.random.default_rng(0).choice([-1, 1], 15)

    def agreement(point):
        spins = 2 * np.array(point) - 1
        return float(signs @ (spins[1:] * spins[:-1]))

    chain = edges(*((i, i + 1, 1.0) for i in range(15)))
    assert agreement(Study(ordinals(16, size=2), chain).run(agreement, 30).best) == 15


@pytest.mark.parametrize("size", [10**6, 2**53])
def test_the_search_travels_along_long_axes(size):
    def closeness(point):
        return -float(np.square(np.array(point) / size - [0.123, 0.789]).sum())

    study = Study(ordinals(2, size), initial_trials=4).run(closeness, 24)
    assert closeness(study.best) > -(0.005**2)


def test_a_batch_spreads_out_instead_of_crowding_one_peak():
    study = Study(ordinals(2, 1000), initial_trials=0).add_random(
        5, lambda p: np.sin(p / 200).sum()
    )
    batch = np.array([suggestion.point for suggestion in study.ask(4)])
    gaps = abs(batch[:, None] - batch).sum(-1)[np.triu_indices(4, 1)]
    assert gaps.min() > 30
