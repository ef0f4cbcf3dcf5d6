"""How long a method keeps its caller waiting, for an ask and a tell."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.methods.base import Method, Results, Search
from benchmarks.problems import Family, Levels, Problem

SEED = 0
# Enough to be past every method's initial design, so that the warm-up reaches its model.
WARM_UP_RESULTS = 30
WARM_UP_ROUNDS = 2


@dataclass(frozen=True)
class SpeedCase:
    family: Family
    #: How many random results a study holds when the timing starts.
    results: int
    peer: Method


def measure_speed(
    case: SpeedCase, method: Method, rounds: int, advance: Callable[[], None]
) -> list[float]:
    """The seconds that each round took, the first fit included and the evaluation left out."""
    problem = case.family.build(SEED)
    # Imports and other one-off costs of a process fall on a throwaway study.
    warm_up = method.start(problem, SEED + 1, _random_results(problem, WARM_UP_RESULTS, SEED + 1))
    for _ in range(WARM_UP_ROUNDS):
        _time_round(warm_up, problem)

    search = method.start(problem, SEED, _random_results(problem, case.results, SEED))
    seconds = []
    for _ in range(rounds):
        seconds.append(_time_round(search, problem))
        advance()
    return seconds


def _time_round(search: Search, problem: Problem) -> float:
    started = time.perf_counter()
    levels = search.ask()
    asked = time.perf_counter()
    value = problem.evaluate(levels)
    evaluated = time.perf_counter()
    search.tell(value)
    return (asked - started) + (time.perf_counter() - evaluated)


def _random_results(problem: Problem, count: int, seed: int) -> Results:
    rng = np.random.default_rng(seed)
    results: dict[Levels, float] = {}
    while len(results) < count:
        levels = problem.sample(rng)
        results[levels] = problem.evaluate(levels)
    return results
