"""The best known configuration of a guarded problem, by a search that sees into the simulator."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio.guarded import KEPT_COVERAGE, GuardedProblem
from nextbest.problems.radio.guarded_moves import Moves
from nextbest.problems.radio.layout import Floats, Indices

SWEEPS, KICKS = 120, 10
# Under a budget all cells compete, so runs differ as a whole, and not district by district.
BUDGET_RUNS = 6
# In the unit of the search: the live capacity of an average area.
TEMPERATURES = 0.2, 0.008
# What an area pays for a shortfall of all its live coverage: at least, as annealing starts and
# ends, and at first after a kick.
PENALTIES, KICK_PENALTY = (0.5, 5.0), 2.0
RISE, FALL, SETTLING_RISE = 1.3, 0.93, 3.0
# The price of a unit of the budget moves by this share after each cell's turn.
PRICE_STEP, LEAST_PRICE = 0.01, 0.002
AUDIBLE = 0.1
NEIGHBOURS = 8
# A kick draws from the choices that the cells have or, with these odds, from all alike.
BLIND_KICKS = 0.25
MENDING_ROUNDS, KICK_ROUNDS = 40, 8
# Keeps rounding from deciding whether a guard holds, or a move gains.
MARGIN = 1e-7


def best_guarded(
    problem: GuardedProblem,
    sweeps: int = SWEEPS,
    kicks: int = KICKS,
    *,
    guarded: bool = True,
    seed: int = 0,
) -> dict[str, float]:
    """A configuration that keeps the budget and, unless `guarded` is off, every guard.

    It anneals a cell's joint settings at a time, under a rising penalty for each area. No single
    change leads to two cells swapping their roles, so each cell is then forced `kicks` times into
    other settings, to which its neighbours adapt. Under a budget, it takes the best of
    several runs, which have a third of the kicks.
    """
    rng, kept = np.random.default_rng(seed), KEPT_COVERAGE if guarded else 0

    def run(kicks: int) -> dict[str, float]:
        search = _Search(problem, kept, rng)
        search.anneal(sweeps)
        for _ in range(kicks):
            search.kick_each()
        search.polish()
        return search.moves.configuration(search.best)

    if problem.budget is None:
        return run(kicks)
    return max((run(math.ceil(kicks / 3)) for _ in range(BUDGET_RUNS)), key=problem.gain)


class _Search:
    def __init__(self, problem: GuardedProblem, kept: float, rng: np.random.Generator) -> None:
        self.moves, self._rng, live = Moves(problem), rng, problem.live_kpis
        self.moves.look(AUDIBLE)
        #: Of all that were visited and allowed.
        self.best, self._best_capacity = self.moves.chosen.copy(), self.moves.capacity
        self._cells = range(len(self.best))
        self._neighbours = _neighbours(problem)
        self._unit = live.capacity.mean()
        self._budget = np.inf if problem.budget is None else problem.budget
        self._floors = kept * (1 + MARGIN) * live.coverage - MARGIN**2
        self._per_coverage = 1 / np.maximum(live.coverage, MARGIN**2)
        self._penalties, self._price = np.zeros(len(self.best)), 0.0

    def anneal(self, sweeps: int) -> None:
        schedule = np.geomspace(*TEMPERATURES, sweeps), np.geomspace(*PENALTIES, sweeps)
        for temperature, least in zip(*schedule, strict=True):
            factors = np.where(self._broken(), RISE, FALL)
            self._penalties = np.maximum(self._penalties * factors, least)
            self._sweep(self._cells, temperature)
        self._settle(set(self._cells), MENDING_ROUNDS, give_up=False)

    def kick_each(self) -> None:
        """Under a budget, only the changed cells."""
        cells = self._changed(self.best) if self._budget < np.inf else list(self._cells)
        choices = self.moves.costs.shape[1]
        odds = np.bincount(self.best[cells], minlength=choices) + BLIND_KICKS * len(cells) / choices
        for cell in self._rng.permutation(cells).tolist():
            others = odds * (np.arange(choices) != self.best[cell])
            self._kick(cell, int(self._rng.choice(choices, p=others / others.sum())))

    def polish(self) -> None:
        """Climbs by exact steps that break nothing."""
        self._return_to_best()
        self.moves.look(0)
        before = -np.inf
        while self._best_capacity > before:
            before = self._best_capacity
            for cell in self._cells:
                gains, shortfalls, _, added = self._outlook(cell)
                allowed = ~shortfalls.any(axis=1) & (self.moves.spent + added <= self._budget)
                self._take(cell, np.where(allowed, gains, -np.inf))

    def _kick(self, cell: int, choice: int) -> None:
        self._return_to_best()
        self._penalties[:], price = KICK_PENALTY, self._price
        self._choose(cell, choice)
        changed = self._sweep(self._neighbours[cell])
        self._settle(self._around([cell, *changed]), KICK_ROUNDS, give_up=True)
        self._price = price

    def _settle(self, cells: set[int], rounds: int, *, give_up: bool) -> None:
        """Climbs from these cells outwards, while whatever is broken costs ever more."""
        moves = self.moves
        for _ in range(rounds):
            changed = self._sweep(cells)
            is_beaten = not changed and moves.capacity < self._best_capacity
            if give_up and (is_beaten or (moves.chosen == self.best).all()):
                return
            broken = self._broken()
            self._penalties[broken] *= SETTLING_RISE
            cells = self._around([*changed, *np.flatnonzero(broken).tolist()])
            if moves.spent > self._budget:
                self._price *= RISE
                cells.update(self._changed(moves.chosen))
            if not cells:
                return

    def _sweep(self, cells: Iterable[int], temperature: float = 0) -> list[int]:
        """Returns those that changed."""
        changed = []
        for cell in self._rng.permutation(sorted(cells)).tolist():
            gains, shortfalls, areas, added = self._outlook(cell)
            scores = gains - (shortfalls * self._penalties[areas]).sum(axis=1) - self._price * added
            if self._take(cell, scores + temperature * self._rng.gumbel(size=len(scores))):
                changed.append(cell)
            if self._budget < np.inf:
                step = PRICE_STEP if self.moves.spent > self._budget else -PRICE_STEP
                self._price = max(self._price * (1 + step), LEAST_PRICE)
        return changed

    def _outlook(self, cell: int) -> tuple[Floats, Floats, Indices, Indices]:
        """For each choice its gain, its shortfalls in some areas, those, and its added cost."""
        capacity, areas, coverage = self.moves.effects(cell)
        shortfalls = (self._floors[areas] - self.moves.coverage[areas] - coverage).clip(0)
        added = self.moves.costs[cell] - self.moves.costs[cell, self.moves.chosen[cell]]
        return capacity / self._unit, shortfalls * self._per_coverage[areas], areas, added

    def _take(self, cell: int, scores: Floats) -> bool:
        choice = int(scores.argmax())
        gains = bool(scores[choice] > scores[self.moves.chosen[cell]] + MARGIN)
        if gains:
            self._choose(cell, choice)
        return gains

    def _choose(self, cell: int, choice: int) -> None:
        moves = self.moves
        moves.choose(cell, choice)
        is_better = moves.capacity > self._best_capacity + MARGIN**2
        if is_better and moves.spent <= self._budget and not self._broken().any():
            self.best, self._best_capacity = moves.chosen.copy(), moves.capacity

    def _return_to_best(self) -> None:
        for cell in np.flatnonzero(self.moves.chosen != self.best).tolist():
            self.moves.choose(cell, self.best[cell])

    def _changed(self, chosen: Indices) -> list[int]:
        return [cell for cell in self._cells if self.moves.costs[cell, chosen[cell]]]

    def _broken(self) -> NDArray[np.bool_]:
        return self.moves.coverage < self._floors

    def _around(self, cells: Iterable[int]) -> set[int]:
        return {each for cell in cells for each in (cell, *self._neighbours[cell])}


def _neighbours(problem: GuardedProblem) -> list[list[int]]:
    """For each cell, those that overlap with it most, either way."""
    numbers = {name: number for number, name in enumerate(problem.network.names)}
    weights = [defaultdict[int, float](float) for _ in numbers]
    for source, target, weight in problem.network.overlaps:
        weights[numbers[source]][numbers[target]] += weight
        weights[numbers[target]][numbers[source]] += weight
    return [sorted(own, key=own.__getitem__, reverse=True)[:NEIGHBOURS] for own in weights]
