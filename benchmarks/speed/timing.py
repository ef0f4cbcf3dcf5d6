"""The stopwatch that every speed benchmark uses. Evaluations are never on the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol, TypeVar

from benchmarks.methods.base import Results, Search
from benchmarks.runs import build_problem, random_results
from nextbest.problems.problem import Levels, Problem

SEED = 0
ROUNDS = 50
BATCH = 32
BATCHES = 3
# Enough to be past every method's initial design, so that the warm-up reaches its model.
WARM_UP_RESULTS = 30
WARM_UP_ROUNDS = 2

T = TypeVar("T")
S = TypeVar("S", bound=Search)


class BatchSearch(Search, Protocol):
    def ask_batch(self, count: int) -> list[Levels]: ...


@dataclass(frozen=True)
class Size:
    problem_name: str
    #: How many random results a study holds when the timing starts.
    results: int

    @property
    def problem(self) -> Problem:
        return build_problem(self.problem_name, SEED)

    @property
    def cells(self) -> list[str]:
        """The number of parameters and of results, for a table."""
        return [str(len(self.problem.parameters)), f"{self.results:,}"]


@dataclass(frozen=True)
class Timings:
    """Seconds, one entry for each call."""

    asks: list[float] = field(default_factory=list)
    tells: list[float] = field(default_factory=list)

    @property
    def mean_ask(self) -> float:
        return fmean(self.asks)

    @property
    def mean_round(self) -> float:
        return fmean(self.asks) + fmean(self.tells)


def warmed_up(start: Callable[[Problem, int, Results], S], size: Size) -> S:
    """A new search, after imports and other one-off costs have fallen on a throwaway one."""
    problem = size.problem
    throwaway = start(problem, SEED + 1, random_results(problem, WARM_UP_RESULTS, SEED + 1))
    time_rounds(throwaway, problem, WARM_UP_ROUNDS)
    return start(problem, SEED, random_results(problem, size.results, SEED))


def time_rounds(
    search: Search, problem: Problem, rounds: int, after_each: Callable[[], object] = lambda: None
) -> Timings:
    timings = Timings()
    for _ in range(rounds):
        levels = clocked(timings.asks, search.ask)
        clocked(timings.tells, search.tell, levels, problem.evaluate(levels))
        after_each()
    return timings


def time_batches(search: BatchSearch, problem: Problem, batches: int) -> Timings:
    timings = Timings()
    for _ in range(batches):
        for levels in clocked(timings.asks, search.ask_batch, BATCH):
            clocked(timings.tells, search.tell, levels, problem.evaluate(levels))
    return timings


def clocked(seconds: list[float], call: Callable[..., T], *arguments: object) -> T:
    """Makes the call, and adds the time that it took to `seconds`."""
    started = time.perf_counter()
    result = call(*arguments)
    seconds.append(time.perf_counter() - started)
    return result
