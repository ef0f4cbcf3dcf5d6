"""Problems with several tasks: a network's traffic scenarios, and functions drawn from a GP."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio import RadioNetwork, with_shifted_traffic
from nextbest.problems.streams import stream

Floats = NDArray[np.float64]

#: The share of the week that each stands for.
SCENARIO_WEIGHTS = {"busy-hour": 0.3, "office": 0.2, "evening": 0.2, "night": 0.2, "event": 0.1}
#: Of each scenario's map of log traffic with the busy hour's.
CORRELATIONS = {"office": 0.7, "evening": 0.7, "night": 0.3}
CROWD_RADIUS_M = 200.0
CROWD_SHARE = 0.1


def traffic_scenarios(network: RadioNetwork, seed: int) -> dict[str, RadioNetwork]:
    """The same cells under five maps of traffic. The network's own is that of the busy hour.

    At the event, a crowd gathers somewhere among the adjustable cells.
    """
    rng, layout = stream(seed), network.layout
    scenarios = {"busy-hour": network}
    for name, correlation in CORRELATIONS.items():
        scenarios[name] = with_shifted_traffic(network, int(rng.integers(2**31)), correlation)
    sites = layout.site_positions_m[layout.cell_sites[: len(network.cells)]]
    venue = rng.uniform(sites.min(axis=0), sites.max(axis=0))
    crowd = np.exp(-np.square((layout.pixel_positions_m - venue) / CROWD_RADIUS_M).sum(axis=1) / 2)
    traffic = (1 - CROWD_SHARE) * layout.traffic + CROWD_SHARE * crowd / crowd.sum()
    return scenarios | {"event": network.with_traffic(traffic)}


def weighted_scenario(scenarios: Mapping[str, RadioNetwork]) -> RadioNetwork:
    """The network whose reward is the weighted mean of theirs, as a reward is linear in traffic."""
    maps = [SCENARIO_WEIGHTS[name] * each.layout.traffic for name, each in scenarios.items()]
    return scenarios["busy-hour"].with_traffic(np.sum(maps, axis=0))


class DrawnFunctions:
    """One draw of a Gaussian process on the unit cube times a line of tasks, with an RBF kernel.

    The draw is a sum of random Fourier features, so it can be evaluated anywhere.
    """

    WAVES = 512
    LENGTH, TASK_LENGTH = 0.25, 0.5

    def __init__(self, seed: int, dimension: int, tasks: int) -> None:
        rng = stream(seed)
        self.dimension = dimension
        #: Where each task lies on the line.
        self.features = np.linspace(0, 1, tasks)
        self._frequencies = rng.standard_normal((dimension, self.WAVES)) / self.LENGTH
        shifts = self.features[:, None] * rng.standard_normal(self.WAVES) / self.TASK_LENGTH
        self._phases = shifts + rng.uniform(0, 2 * math.pi, self.WAVES)
        self._heights = rng.standard_normal(self.WAVES) * math.sqrt(2 / self.WAVES)

    def values(self, positions: Floats) -> Floats:
        """[position, task] at [position, axis]."""
        angles = positions @ self._frequencies
        cosines, sines = self._heights * np.cos(self._phases), self._heights * np.sin(self._phases)
        values: Floats = np.cos(angles) @ cosines.T - np.sin(angles) @ sines.T
        return values
