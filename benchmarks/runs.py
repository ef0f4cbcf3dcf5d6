"""One method on one problem with one seed, from its first ask to its last tell."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.methods.base import Method, Results, Search
from nextbest.problems.catalogue import PROBLEMS
from nextbest.problems.problem import Levels, Problem

# Streams of a seed, apart from those that the problems draw from.
START_STREAM, CLOCK_STREAM = 11, 12
# Simulations take log-normal times, so results come back well out of order.
LOG_DURATION_SD = 0.5
RECOMMEND_EVERY = 10
# Kept values may come from a machine that rounds differently.
MATCH_TOLERANCE = 1e-9

#: At each change of a method's best configuration: the evaluations used, and its true value.
Trace = list[tuple[int, float]]


@dataclass(frozen=True)
class Setup:
    """What all methods of a comparison share."""

    problem: str
    evaluations: int
    #: So many of the evaluations are random ones, which all methods share and start from.
    random_start: int = 0


@dataclass(frozen=True)
class Run:
    setup: Setup
    method: Method
    seed: int

    @property
    def problem(self) -> Problem:
        return build_problem(self.setup.problem, self.seed)


@cache
def build_problem(name: str, seed: int) -> Problem:
    return PROBLEMS[name](seed)


def random_results(problem: Problem, count: int, seed: int) -> Results:
    """For `count` different configurations."""
    rng, observe = np.random.default_rng([seed, START_STREAM]), problem.observer(seed)
    results: dict[Levels, float] = {}
    while len(results) < count:
        levels = problem.sample(rng)
        results[levels] = observe(levels)
    return results


def play(run: Run) -> Trace:
    problem = run.problem
    known = random_results(problem, run.setup.random_start, run.seed)
    search = run.method.start(problem, run.seed, known)

    def results() -> Iterator[float]:
        yield from known.values()
        yield from _simulate(run, search, problem.observer(run.seed))

    if problem.noise_sd:
        return _recommendations(problem, search, results(), run.setup.evaluations)
    return _improvements(problem, results())


def _simulate(run: Run, search: Search, observe: Callable[[Levels], float]) -> Iterator[float]:
    """Yields each result once it is told. A simulator asks again the moment that it is free.

    The clock is simulated, so the order of asks and tells depends on the seed alone.
    """
    rng = np.random.default_rng([run.seed, CLOCK_STREAM])
    unasked = run.setup.evaluations - run.setup.random_start
    running: list[tuple[float, Levels]] = []
    now = 0.0
    while unasked or running:
        while unasked and len(running) < run.method.simulators:
            heapq.heappush(running, (now + rng.lognormal(sigma=LOG_DURATION_SD), search.ask()))
            unasked -= 1
        now, levels = heapq.heappop(running)
        value = observe(levels)
        search.tell(levels, value)
        yield value


def _improvements(problem: Problem, results: Iterator[float]) -> Trace:
    ceiling = problem.best_known() - MATCH_TOLERANCE if problem.best_is_proven else np.inf
    trace: Trace = []
    for used, value in enumerate(results, start=1):
        if not trace or value > trace[-1][1]:
            trace.append((used, value))
        if value >= ceiling:
            break  # No later evaluation could add to the trace.
    return trace


def _recommendations(
    problem: Problem, search: Search, results: Iterator[float], evaluations: int
) -> Trace:
    """Under noise a method is judged by what it recommends, not by the best that it came across."""
    return [
        (used, problem.evaluate(search.recommend()))
        for used, _ in enumerate(results, start=1)
        if used % RECOMMEND_EVERY == 0 or used == evaluations
    ]
