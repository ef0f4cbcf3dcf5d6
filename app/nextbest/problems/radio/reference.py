"""The two ends of the scale of regret: the best known reward, and that of a random guess."""

import numpy as np

from nextbest.problems.radio.layout import Floats, Indices
from nextbest.problems.radio.network import RadioNetwork
from nextbest.problems.radio.propagation import TILTS, quality

# Gains below this are rounding, and following them could make the search cycle.
MIN_GAIN = 1e-13


def random_mean(network: RadioNetwork, samples: int = 2000, seed: int = 0) -> float:
    """The mean reward of uniformly random tilts."""
    draws = np.random.default_rng(seed).integers(len(TILTS), size=(samples, len(network.cells)))
    return float(np.mean([network.reward_at(levels) for levels in draws]))


def best_known(
    network: RadioNetwork, starts: int = 200, seed: int = 0
) -> tuple[dict[str, int], float]:
    """The best tilts, and their reward, that coordinate search finds from `starts` random ones."""
    rng = np.random.default_rng(seed)
    search = _CoordinateSearch(network)
    draws = rng.integers(len(TILTS), size=(starts, len(network.cells)), dtype=np.intp)
    best = max((search.climb(start, rng) for start in draws), key=network.reward_at)
    return network.tilts_at(best), network.reward_at(best)


class _CoordinateSearch:
    """Gives one cell at a time its best tilt, looking only at the pixels that the cell reaches."""

    def __init__(self, network: RadioNetwork) -> None:
        self._links = network.links
        self._traffic = network.layout.traffic
        link_cells = network.links.cells
        ends = np.bincount(link_cells.ravel(), minlength=len(network.cells)).cumsum()
        by_cell = np.split(np.argsort(link_cells, axis=None, kind="stable"), ends[:-1])
        self._reach = [np.unravel_index(flat, link_cells.shape) for flat in by_cell]

    def climb(self, start: Indices, rng: np.random.Generator) -> Indices:
        """Levels that no change to a single cell improves."""
        levels = start.copy()
        received = self._links.received_mw(levels)
        improved = True
        while improved:
            improved = False
            for cell in rng.permutation(len(levels)):
                rewards = self._local_rewards(cell, received)
                if rewards.max() > rewards[levels[cell]] + MIN_GAIN:
                    levels[cell] = rewards.argmax()
                    links, pixels = self._reach[cell]
                    received[links, pixels] = self._links.power_mw[levels[cell], links, pixels]
                    improved = True
        return levels

    def _local_rewards(self, cell: int, received_mw: Floats) -> Floats:
        """The reward earned within the cell's reach at each of its levels, the others held."""
        links, pixels = self._reach[cell]
        others = received_mw.take(pixels, axis=1)
        others[links, np.arange(len(pixels))] = 0
        strongest, total = self._links.strongest_and_total_mw(others, pixels)
        own = self._links.power_mw[:, links, pixels]
        weighted = self._traffic[pixels] * quality(np.maximum(strongest, own), total + own)
        rewards: Floats = weighted.sum(axis=1)
        return rewards
