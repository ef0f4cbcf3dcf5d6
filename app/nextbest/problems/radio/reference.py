"""The two ends of the scale of regret: the best known reward, and that of a random guess."""

import numpy as np

from nextbest.problems.radio.layout import Floats, Indices
from nextbest.problems.radio.network import RadioNetwork
from nextbest.problems.radio.propagation import TILTS, quality

# Gains below this are rounding, and following them could make the search cycle.
MIN_GAIN = 1e-13
# As shares of what a typical cell gains from its best tilt, against its mean one.
FIRST_TEMPERATURE, LAST_TEMPERATURE = 0.3, 0.02
MAX_UNDONE = 4


def random_mean(network: RadioNetwork, samples: int = 2000) -> float:
    """The mean reward of uniformly random tilts."""
    draws = np.random.default_rng(0).integers(len(TILTS), size=(samples, len(network.cells)))
    return float(np.mean([network.reward_at(levels) for levels in draws]))


def best_known(network: RadioNetwork, starts: int = 200) -> tuple[dict[str, int], float]:
    """The best tilts, and their reward, that coordinate search finds from `starts` random ones."""
    rng = np.random.default_rng(0)
    search = _CoordinateSearch(network)
    draws = rng.integers(len(TILTS), size=(starts, len(network.cells)), dtype=np.intp)
    best = max((search.climb(start, rng) for start in draws), key=network.reward_at)
    return network.tilts_at(best), network.reward_at(best)


def annealed(network: RadioNetwork, sweeps: int = 120) -> Indices:
    """The levels that one long coordinate search ends on, taking ever fewer steps downhill.

    A new start loses about as much in one district as it gains in another, so in a large network
    this finds far better tilts than `best_known`.
    """
    rng, cells = np.random.default_rng(0), len(network.cells)
    search = _CoordinateSearch(network)
    search.climb(network.live_levels[:cells], rng)
    typical_gain = -np.median([search.gains(cell).mean() for cell in range(cells)])
    for temperature in typical_gain * np.geomspace(FIRST_TEMPERATURE, LAST_TEMPERATURE, sweeps):
        for cell in rng.permutation(cells):
            noise = temperature * rng.gumbel(size=len(TILTS))
            search.tilt(cell, int((search.gains(cell) + noise).argmax()))
    return search.climb(search.levels, rng)


def best_within(network: RadioNetwork, max_changes: int, rounds: int = 100) -> Indices:
    """The best levels found that differ from the live ones in at most `max_changes` cells.

    Each round undoes a few changes of the best so far, makes one at random, and goes on greedily.
    """
    rng, cells = np.random.default_rng(0), len(network.cells)
    search, live = _CoordinateSearch(network), network.live_levels[:cells]
    best = live
    for _ in range(rounds if max_changes else 0):
        start = best.copy()
        undone = rng.permutation(np.flatnonzero(best != live))[: rng.integers(MAX_UNDONE) + 1]
        start[undone] = live[undone]
        start[rng.integers(cells)] = rng.integers(len(TILTS))
        search.start(start)
        while True:
            changed = np.flatnonzero(search.levels != live)
            free = changed if len(changed) >= max_changes else np.arange(cells)
            gains = np.array([search.gains(cell) for cell in free.tolist()])
            if gains.max() <= MIN_GAIN:
                break
            place, level = divmod(int(gains.argmax()), len(TILTS))
            search.tilt(free[place], level)
        best = max(best, search.levels, key=network.reward_at)
    return best


class _CoordinateSearch:
    """Tilts one cell at a time, looking only at the pixels that the cell reaches."""

    def __init__(self, network: RadioNetwork) -> None:
        self._links = network.links
        self._traffic = network.layout.traffic
        link_cells = network.links.cells
        ends = np.bincount(link_cells.ravel(), minlength=len(network.cells)).cumsum()
        by_cell = np.split(np.argsort(link_cells, axis=None, kind="stable"), ends[:-1])
        self._reach = [np.unravel_index(flat, link_cells.shape) for flat in by_cell]
        self._powers = [self._links.power_mw[:, links, pixels] for links, pixels in self._reach]

    def start(self, levels: Indices) -> None:
        self.levels = levels.copy()
        self._received = self._links.received_mw(levels)
        self._strongest, self._total = self._links.strongest_and_total_mw(self._received)

    def climb(self, start: Indices, rng: np.random.Generator) -> Indices:
        """Levels that no change to a single cell improves."""
        self.start(start)
        improved = True
        while improved:
            improved = False
            for cell in rng.permutation(len(start)):
                gains = self.gains(cell)
                if gains.max() > MIN_GAIN:
                    self.tilt(cell, int(gains.argmax()))
                    improved = True
        return self.levels

    def gains(self, cell: int) -> Floats:
        """What each of the cell's levels would add to the reward, the others held."""
        strongest, total = self._without(cell)
        own = self._powers[cell]
        qualities = quality(np.maximum(strongest, own), total + own)
        rewards = (self._traffic[self._reach[cell][1]] * qualities).sum(axis=1)
        gains: Floats = rewards - rewards[self.levels[cell]]
        return gains

    def tilt(self, cell: int, level: int) -> None:
        if level != self.levels[cell]:
            (links, pixels), own = self._reach[cell], self._powers[cell][level]
            strongest, total = self._without(cell)
            self._strongest[pixels], self._total[pixels] = np.maximum(strongest, own), total + own
            self._received[links, pixels], self.levels[cell] = own, level

    def _without(self, cell: int) -> tuple[Floats, Floats]:
        """The strongest and the total power of the other cells, within this one's reach."""
        (links, pixels), own = self._reach[cell], self._powers[cell][self.levels[cell]]
        strongest, total = self._strongest[pixels], self._total[pixels] - own
        served = np.flatnonzero(own == strongest)
        others = self._received.take(pixels[served], axis=1)
        others[links[served], np.arange(len(served))] = 0
        strongest[served], total[served] = self._links.strongest_and_total_mw(
            others, pixels[served]
        )
        return strongest, total
