"""How close each method comes to the best known value in a given number of evaluations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.cache import Cache
from benchmarks.methods.base import Method
from benchmarks.problems import Family, Problem

RANDOM_MEAN_SAMPLES = 2000
# Raise this after any change to a long search or to how the random mean is taken.
REFERENCE_VERSION = "1"
# Kept values may come from a machine that rounds differently.
MATCH_TOLERANCE = 1e-9

#: Evaluations used so far and the new best value, at each improvement.
Improvements = Sequence[tuple[int, float]]


@dataclass(frozen=True)
class RegretCase:
    family: Family
    seeds: range
    #: The numbers of evaluations to report on, ascending. A run stops at the last.
    checkpoints: tuple[int, ...]
    peers: tuple[Method, ...]

    @property
    def evaluations(self) -> int:
        return self.checkpoints[-1]


def measure_regret(
    case: RegretCase, methods: Sequence[Method], cache: Cache, advance: Callable[[], None]
) -> dict[Method, NDArray[np.float64]]:
    """Each method's regret as [seed, evaluation]. Calls `advance` after each run."""
    regrets: dict[Method, list[NDArray[np.float64]]] = {method: [] for method in methods}
    for seed in case.seeds:
        problem = case.family.build(seed)
        best_so_far = {}
        for method in methods:
            improvements = _kept_or_fresh_run(case, method, problem, seed, cache)
            best_so_far[method] = _best_so_far(improvements, case.evaluations)
            advance()
        reference = cache.get(
            f"{case.family.key}/reference",
            f"seed {seed}",
            f"{REFERENCE_VERSION} on {problem.fingerprint()}",
            partial(_reference, problem),
        )
        best_known = max(reference["best"], *(best[-1] for best in best_so_far.values()))
        for method, best in best_so_far.items():
            regret = (best_known - best) / (best_known - reference["random_mean"])
            regrets[method].append(np.where(regret < MATCH_TOLERANCE, 0, regret))
    return {method: np.stack(rows) for method, rows in regrets.items()}


def _kept_or_fresh_run(
    case: RegretCase, method: Method, problem: Problem, seed: int, cache: Cache
) -> Improvements:
    run = partial(_run, method, problem, seed, case.evaluations)
    if method.version is None:
        return run()
    return cache.get(
        f"{case.family.key}/{method.key}",
        f"seed {seed}, {case.evaluations} evaluations",
        f"{method.version()} on {problem.fingerprint()}",
        run,
    )


def _run(method: Method, problem: Problem, seed: int, evaluations: int) -> Improvements:
    search = method.start(problem, seed, {})
    improvements: list[tuple[int, float]] = []
    for used in range(1, evaluations + 1):
        value = problem.evaluate(search.ask())
        search.tell(value)
        if not improvements or value > improvements[-1][1]:
            improvements.append((used, value))
    return improvements


def _best_so_far(improvements: Improvements, evaluations: int) -> NDArray[np.float64]:
    best = np.empty(evaluations)
    for used, value in improvements:
        best[used - 1 :] = value
    return best


def _reference(problem: Problem) -> Mapping[str, float]:
    rng = np.random.default_rng(0)
    values = [problem.evaluate(problem.sample(rng)) for _ in range(RANDOM_MEAN_SAMPLES)]
    return {"best": problem.long_search(), "random_mean": float(np.mean(values))}
