import numpy as np
import pytest

from nextbest.problems.radio import RadioNetwork, best_known
from nextbest.problems.scenarios import (
    SCENARIO_WEIGHTS,
    DrawnFunctions,
    traffic_scenarios,
    weighted_scenario,
)


def test_scenarios_differ_in_their_optima_and_add_up_to_the_weighted_one():
    scenarios = traffic_scenarios(RadioNetwork(0, cells=12, adjustable=12), seed=0)
    optima = [best_known(each, starts=2)[0] for each in scenarios.values()]
    assert len({tuple(tilts.values()) for tilts in optima}) >= 4
    mean = sum(SCENARIO_WEIGHTS[name] * each.reward(optima[0]) for name, each in scenarios.items())
    assert weighted_scenario(scenarios).reward(optima[0]) == pytest.approx(mean)


def test_drawn_functions_have_the_covariance_of_their_kernel():
    positions = np.random.default_rng(0).uniform(0, 100, (2000, 2))
    functions = DrawnFunctions(0, dimension=2, tasks=3)
    here = functions.values(positions)
    further = functions.values(positions + np.array([functions.LENGTH, 0]))
    covariances = here[:, 0] @ np.column_stack([here, further[:, 0]]) / len(here)
    assert covariances == pytest.approx(np.exp([0, -0.5, -2, -0.5]), abs=0.15)
