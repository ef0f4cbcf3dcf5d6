"""Methods with no model, which any model has to beat. Neither tries a configuration twice."""

import math

import numpy as np

from benchmarks.methods.discrete import Results, best_on_average
from nextbest.problems.problem import Levels, Problem

# Raise this after any change to what the searches below suggest.
VERSION = "1"


class RandomSearch:
    def __init__(self, problem: Problem, seed: int, results: Results) -> None:
        self._problem = problem
        self._rng = np.random.default_rng(seed)
        self._results = dict(results)

    def ask(self) -> Levels:
        if len(self._results) == math.prod(self._problem.sizes):
            raise ValueError("every configuration has been tried")
        while (levels := self._problem.sample(self._rng)) in self._results:
            pass
        return levels

    def tell(self, levels: Levels, value: float) -> None:
        self._results[levels] = value

    def recommend(self) -> Levels:
        return best_on_average(self._results.items())


class HillClimbing(RandomSearch):
    """Changes one parameter at random and keeps any gain. On a peak, it starts anew at random.

    It jumps to any level: on the radio network, steps of one level made a weaker peer.
    """

    def __init__(self, problem: Problem, seed: int, results: Results) -> None:
        super().__init__(problem, seed, results)
        self._current = max(results, key=results.__getitem__, default=None)

    def tell(self, levels: Levels, value: float) -> None:
        super().tell(levels, value)
        if self._current is None or value > self._results[self._current]:
            self._current = levels

    def ask(self) -> Levels:
        if self._current is not None and (untried := self._untried_neighbours(self._current)):
            return untried[self._rng.integers(len(untried))]
        self._current = None
        return super().ask()

    def _untried_neighbours(self, levels: Levels) -> list[Levels]:
        neighbours = [
            (*levels[:index], level, *levels[index + 1 :])
            for index, size in enumerate(self._problem.sizes)
            for level in range(size)
        ]
        return [neighbour for neighbour in neighbours if neighbour not in self._results]
