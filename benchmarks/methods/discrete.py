"""Searches of a discrete problem by levels, and one run of them from first ask to last tell."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from benchmarks.cases import Asked, Case, Configuration, Tell, single
from benchmarks.estimates import MATCH_TOLERANCE, Trace
from nextbest.problems.problem import Levels, Problem
from nextbest_client import boolean, categorical, ordinal

# Streams of a seed, apart from those that the problems draw from.
START_STREAM, CLOCK_STREAM = 11, 12
# Simulations take log-normal times, so results come back well out of order.
LOG_DURATION_SD = 0.5
RECOMMEND_EVERY = 10

Results = Mapping[Levels, float]


class Search(Protocol):
    def ask(self) -> Levels: ...

    def tell(self, levels: Levels, value: float) -> None: ...

    def recommend(self) -> Levels:
        """The configuration to put into service, given that the results were noisy."""


Start = Callable[[Problem, int, Results], Search]
"""Of a problem, a seed and the results to start from."""


class StudySearch:
    """A study, ours or Optuna's, with no settings but the graph and whether there is noise."""

    def __init__(
        self, create: Callable[[Case, int], Any], problem: Problem, seed: int, results: Results
    ) -> None:
        parameters = [_parameter(name, problem) for name in problem.parameters]
        self._values = {each["name"]: each.get("values", [False, True]) for each in parameters}
        fields: dict[str, Any] = {
            "graph": problem.graph,
            "noisy": True if problem.noise_sd else None,
        }
        case = single(parameters, lambda at: problem.evaluate(self.levels(at)), **fields)
        self.study = create(case, seed)
        if results:
            self.study.load([self._told(*each) for each in results.items()])

    def levels(self, configuration: Configuration) -> Levels:
        return tuple(values.index(configuration[name]) for name, values in self._values.items())

    def ask(self) -> Levels:
        return self.levels(self.study.ask()[0][0])

    def tell(self, levels: Levels, value: float) -> None:
        self.study.tell(*self._told(levels, value))

    def recommend(self) -> Levels:
        return self.levels(self.study.best()[0][0])

    def _told(self, levels: Levels, value: float) -> tuple[Asked, Tell]:
        pairs = zip(self._values.items(), levels, strict=True)
        told: Tell = {"metrics": {"value": value}}
        asked = {name: values[level] for (name, values), level in pairs}, None
        return asked, told if value > -math.inf else {"status": "infeasible"}


def _parameter(name: str, problem: Problem) -> dict[str, Any]:
    values = problem.parameters[name]
    if name in problem.ordered:
        return ordinal(name, values)
    return boolean(name) if len(values) == 2 else categorical(name, values)


def best_on_average(results: Iterable[tuple[Levels, float]]) -> Levels:
    """The recommendation of a method that has no model of the mean."""
    repeats = defaultdict(list)
    for levels, value in results:
        repeats[levels].append(value)
    return max(repeats, key=lambda levels: fmean(repeats[levels]))


def trace_of(
    start: Start,
    problem: Problem,
    seed: int,
    evaluations: int,
    random_start: int = 0,
    simulators: int = 1,
) -> Trace:
    """The first `random_start` evaluations are random ones, the same for all methods.

    Under noise a method is judged by the true value of what it recommends. Otherwise a run that
    reaches a proven optimum stops there, which changes no figure.
    """
    rng, observe = np.random.default_rng([seed, START_STREAM]), problem.observer(seed)
    known: dict[Levels, float] = {}
    while len(known) < random_start:
        levels = problem.sample(rng)
        known[levels] = observe(levels)
    search = start(problem, seed, known)

    def results() -> Iterator[float]:
        yield from known.values()
        yield from _simulate(search, problem, seed, evaluations - random_start, simulators)

    if problem.noise_sd:
        return [
            (used, problem.evaluate(search.recommend()))
            for used, _ in enumerate(results(), 1)
            if used % RECOMMEND_EVERY == 0 or used == evaluations
        ]
    ceiling = problem.best_known() - MATCH_TOLERANCE if problem.best_is_proven else np.inf
    trace: list[tuple[int, float]] = []
    for used, value in enumerate(results(), 1):
        if not trace or value > trace[-1][1]:
            trace.append((used, value))
        if value >= ceiling:
            break
    return trace


def _simulate(
    search: Search, problem: Problem, seed: int, unasked: int, simulators: int
) -> Iterator[float]:
    """Yields each result once it is told. A simulator asks again the moment that it is free.

    The clock is simulated, so the order of asks and tells depends on the seed alone.
    """
    rng, observe = np.random.default_rng([seed, CLOCK_STREAM]), problem.observer(seed)
    running: list[tuple[float, Levels]] = []
    now = 0.0
    while unasked or running:
        while unasked and len(running) < simulators:
            heapq.heappush(running, (now + rng.lognormal(sigma=LOG_DURATION_SD), search.ask()))
            unasked -= 1
        now, levels = heapq.heappop(running)
        search.tell(levels, value := observe(levels))
        yield value
