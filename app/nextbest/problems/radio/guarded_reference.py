"""The best known configuration of a guarded problem, by a search that sees into the simulator."""

import itertools
from dataclasses import dataclass

import numpy as np

from nextbest.problems.radio.areas import Settings
from nextbest.problems.radio.guarded import KEPT_COVERAGE, GuardedProblem, parameter_name
from nextbest.problems.radio.layout import Floats, Indices
from nextbest.problems.radio.propagation import from_db, likely_coverage_and_capacity
from nextbest.problems.radio.reception import Reception

SWEEPS = 300
# In the unit of the search: the live capacity of an average area.
TEMPERATURES = 0.05, 0.002
# What an area pays for a shortfall of all its live coverage, at first, and at the end at least.
PENALTIES = 0.5, 5.0
RISE, FALL = 1.3, 0.93
PRICE_STEP = 0.01
# A cell's choices are judged on the pixels where it can reach this share of the live interference.
AUDIBLE = 0.05
# Keeps rounding from deciding whether a guard holds.
MARGIN = 1e-7
MAX_REPAIRS = 60


def best_guarded(
    problem: GuardedProblem, sweeps: int = SWEEPS, *, guarded: bool = True, seed: int = 0
) -> dict[str, float]:
    """Anneals one cell's settings at a time, jointly, under a rising penalty for each area.

    The result keeps the budget and, unless `guarded` is off, every guard.
    """
    search = _Search(problem, KEPT_COVERAGE if guarded else 0, np.random.default_rng(seed))
    for temperature, least in zip(
        np.geomspace(*TEMPERATURES, sweeps), np.geomspace(*PENALTIES, sweeps), strict=True
    ):
        search.sweep(temperature)
        search.reweigh(least, FALL)
    search.finish()
    return search.configuration()


@dataclass(frozen=True)
class _View:
    """Some of the pixels that a cell reaches, area by area."""

    links: Indices
    pixels: Indices
    #: [choice, pixel]
    power_mw: Floats
    areas: Indices
    starts: Indices


class _Search:
    def __init__(self, problem: GuardedProblem, kept: float, rng: np.random.Generator) -> None:
        network, live = problem.network, problem.live_kpis
        if len({cell.motor for cell in network.cells}) < len(network.cells):
            raise ValueError("the search needs a motor for each cell")
        self._problem, self._rng, self._signals = problem, rng, network.signals
        self._names = [[parameter_name(c, s) for s in problem.settings] for c in network.cells]
        self._choices = [
            list(itertools.product(*(problem.values[name] for name in own))) for own in self._names
        ]
        cells = range(len(network.cells))
        self._costs = np.array(
            [[problem.cost(self._named(c, k)) for k in range(len(self._choices[c]))] for c in cells]
        )
        self._budget = np.inf if problem.budget is None else problem.budget
        self._unit = live.capacity.mean()
        self._floors = kept * (1 + MARGIN) * live.coverage
        self._per_coverage = 1 / np.maximum(live.coverage, np.finfo(float).tiny ** 0.5)
        self._penalties, self._price = np.full(len(cells), PENALTIES[0]), 0.0

        # Links that no cell has are given to an extra one, which never changes.
        link_cells = np.where(self._signals.cells < 0, len(cells), self._signals.cells)
        self._heard = Reception(link_cells, len(cells) + 1, lambda mw, _: (mw.max(0), mw.sum(0)))
        self._powers = [self._power_mw(cell) for cell in cells]
        self._best, self._best_capacity = self._costs.argmin(axis=1), -np.inf
        self._start(self._best)
        disturbance = self._heard.total - self._heard.strongest + self._signals.noise_mw
        self._views = [self._view(cell, AUDIBLE * disturbance) for cell in cells]

    def sweep(self, temperature: float) -> bool:
        """Whether anything changed."""
        before = self._chosen.copy()
        for cell in self._rng.permutation(len(before)).tolist():
            scores = self._scores(cell)
            scores[before[cell]] += MARGIN
            self._choose(cell, (scores + temperature * self._rng.gumbel(size=len(scores))).argmax())
            if self._budget < np.inf:
                step = PRICE_STEP * np.sign(self._spent - self._budget + 0.5)
                self._price = max(self._price, TEMPERATURES[1]) * (1 + step)
        return bool((before != self._chosen).any())

    def reweigh(self, least: float, fall: float) -> None:
        factors = np.where(self._coverage < self._floors, RISE, fall)
        self._penalties = np.maximum(self._penalties * factors, least)

    def finish(self) -> None:
        """Mends the guards that are still broken, and then climbs by steps that break none."""
        self._views = [self._view(c, 0 * self._signals.noise_mw) for c in range(len(self._views))]
        for _ in range(MAX_REPAIRS):
            if self._is_allowed():
                break
            self.reweigh(0, 1)
            self.sweep(0)
        self._start(self._best)
        self._penalties[:], self._price, self._is_strict = 1 / MARGIN**2, 0.0, True
        while self.sweep(0):
            pass

    def configuration(self) -> dict[str, float]:
        named = (self._named(cell, choice) for cell, choice in enumerate(self._best))
        return {name: value for own in named for name, value in own.items()}

    _is_strict = False

    def _scores(self, cell: int) -> Floats:
        view, now = self._views[cell], self._chosen[cell]
        prices = self._price * self._costs[cell]
        if self._is_strict:
            spent = self._spent - self._costs[cell, now] + self._costs[cell]
            prices = np.where(spent > self._budget, np.inf, 0)
        own, traffic = view.power_mw, self._signals.traffic[view.pixels]
        strongest, total = self._heard.without(view.links, view.pixels, own[now])
        noise = self._signals.noise_mw[view.pixels]
        covered, rate = likely_coverage_and_capacity(np.maximum(strongest, own), total + own, noise)
        by_area = np.add.reduceat(covered * traffic, view.starts, axis=1)
        shortfalls = (self._floors - self._coverage)[view.areas] - (by_area - by_area[now])
        weights = self._penalties[view.areas] * self._per_coverage[view.areas]
        scores: Floats = rate @ traffic / self._unit - shortfalls.clip(0) @ weights - prices
        return scores

    def _choose(self, cell: int, choice: np.intp) -> None:
        if choice != self._chosen[cell]:
            self._heard.change(cell, self._powers[cell][choice])
            self._spent += self._costs[cell, choice] - self._costs[cell, self._chosen[cell]]
            self._chosen[cell] = choice
            self._account(self._heard.reach[cell][1])

    def _start(self, chosen: Indices) -> None:
        self._chosen, received = chosen.copy(), np.zeros(self._signals.cells.shape)
        for cell, choice in enumerate(chosen):
            received[self._heard.reach[cell]] = self._powers[cell][choice]
        self._heard.start(received)
        self._spent = self._costs[np.arange(len(chosen)), chosen].sum()
        self._by_pixel = np.zeros((2, len(self._signals.traffic)))
        self._coverage, self._capacity = np.zeros(len(chosen)), 0.0
        self._account(np.arange(len(self._signals.traffic)))

    def _account(self, pixels: Indices) -> None:
        """Brings the KPIs up to date with those pixels, and keeps the best that is allowed."""
        heard, signals = self._heard, self._signals
        now = signals.traffic[pixels] * likely_coverage_and_capacity(
            heard.strongest[pixels], heard.total[pixels], signals.noise_mw[pixels]
        )
        covered, rate = now - self._by_pixel[:, pixels]
        self._by_pixel[:, pixels] = now
        areas = self._problem.network.areas[pixels]
        self._coverage += np.bincount(areas, covered, len(self._coverage))
        self._capacity += rate.sum()
        if self._capacity > self._best_capacity and self._is_allowed():
            self._best, self._best_capacity = self._chosen.copy(), self._capacity

    def _is_allowed(self) -> bool:
        return bool(self._spent <= self._budget and (self._coverage >= self._floors).all())

    def _named(self, cell: int, choice: int) -> dict[str, float]:
        return dict(zip(self._names[cell], self._choices[cell][choice], strict=True))

    def _power_mw(self, cell: int) -> Floats:
        """[choice, pixel] over its reach."""
        network, columns = self._problem.network, np.transpose(self._choices[cell])[..., None]
        live = Settings(*(each[[cell]] for each in network.live))
        choices = live._replace(**dict(zip(self._problem.settings, columns, strict=True)))
        return from_db(network.received_dbm(self._heard.reach[cell], choices))

    def _view(self, cell: int, audible_mw: Floats) -> _View:
        (links, pixels), power = self._heard.reach[cell], self._powers[cell]
        areas = self._problem.network.areas[pixels]
        kept = np.flatnonzero(power.max(axis=0) >= audible_mw[pixels])
        kept = kept[areas[kept].argsort(kind="stable")]
        by_area = np.unique(areas[kept], return_index=True)
        return _View(links[kept], pixels[kept], power.take(kept, axis=1), *by_area)
