"""The two ends of the scale of regret: the best known reward, and that of a random guess."""

import numpy as np
from numpy.typing import ArrayLike

from nextbest.problems.radio.layout import Floats, Indices
from nextbest.problems.radio.network import RadioNetwork
from nextbest.problems.radio.propagation import TILTS, coverage_and_capacity
from nextbest.problems.radio.reception import Reception

# Gains below this are rounding, and following them could make the search cycle.
MIN_GAIN = 1e-13
# As shares of what a typical cell gains from its best tilt, against its mean one.
FIRST_TEMPERATURE, LAST_TEMPERATURE = 0.3, 0.02
MAX_UNDONE = 4
EVEN = 0.5
"""The weight of coverage in the reward. The rest is that of capacity."""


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


def climbed(network: RadioNetwork, levels: ArrayLike) -> Indices:
    """Where coordinate search ends from some levels."""
    return _CoordinateSearch(network).climb(np.array(levels, np.intp), np.random.default_rng(0))


def annealed(network: RadioNetwork, sweeps: int = 120, of_coverage: float = EVEN) -> Indices:
    """The levels that one long coordinate search ends on, taking ever fewer steps downhill.

    A new start loses about as much in one district as it gains in another, so in a large network
    this finds far better tilts than `best_known`.
    """
    rng, cells = np.random.default_rng(0), len(network.cells)
    search = _CoordinateSearch(network, of_coverage)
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


def best_known_front(network: RadioNetwork, weights: int = 13, explored: int = 1000) -> Floats:
    """[point, (coverage, capacity)] from long searches for several weightings of the two, and then
    from every single change of so many points of their front."""
    rng, searches = np.random.default_rng(0), [_CoordinateSearch(network, w) for w in (1, 0)]
    points = np.array([annealed(network, of_coverage=w) for w in np.linspace(0, 1, weights)])
    values = np.array([(k.coverage, k.capacity) for k in map(network.kpis_at, points)])
    is_new, cells = np.ones(len(points), np.bool_), range(len(network.cells))
    for _ in range(explored):
        order = np.lexsort(-values.T[::-1])
        rises = np.diff(np.maximum.accumulate(values[order, 1]), prepend=-np.inf)
        kept = order[rises > MIN_GAIN]
        points, values, is_new = points[kept], values[kept], is_new[kept]
        if not is_new.any():
            break
        centre = rng.choice(np.flatnonzero(is_new))
        is_new[centre], gains = False, []
        for search in searches:
            search.start(points[centre])
            gains.append(np.concatenate([search.gains(cell) for cell in cells]))
        changed, levels = np.nonzero(np.arange(len(TILTS)) != points[centre, :, None])
        near = np.where(changed[:, None] == cells, levels[:, None], points[centre])
        reached = values[centre] + np.transpose(gains)[changed * len(TILTS) + levels]
        points, values = np.vstack([points, near]), np.vstack([values, reached])
        is_new = np.append(is_new, np.ones(len(near), np.bool_))
    return values[: len(kept)]


class _CoordinateSearch:
    """Tilts one cell at a time, looking only at the pixels that the cell reaches."""

    def __init__(self, network: RadioNetwork, of_coverage: float = EVEN) -> None:
        self._links, self._of_coverage = network.links, of_coverage
        self._traffic = network.layout.traffic
        self._heard = Reception(
            self._links.cells, len(network.cells), self._links.strongest_and_total_mw
        )
        self._reach = self._heard.reach
        self._powers = [self._links.power_mw[:, links, pixels] for links, pixels in self._reach]

    def start(self, levels: Indices) -> None:
        self.levels = levels.copy()
        self._heard.start(self._links.received_mw(levels))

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
        own = self._powers[cell]
        strongest, total = self._heard.without(*self._reach[cell], own[self.levels[cell]])
        covered, capacity = coverage_and_capacity(np.maximum(strongest, own), total + own)
        qualities = self._of_coverage * covered + (1 - self._of_coverage) * capacity
        rewards = (self._traffic[self._reach[cell][1]] * qualities).sum(axis=1)
        gains: Floats = rewards - rewards[self.levels[cell]]
        return gains

    def tilt(self, cell: int, level: int) -> None:
        if level != self.levels[cell]:
            self._heard.change(cell, self._powers[cell][level])
            self.levels[cell] = level
