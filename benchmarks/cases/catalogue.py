"""The product's test problems as cases. All are maximised, so a cost has its sign turned."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from benchmarks.archive import Reference, short_digest
from benchmarks.cases import Case, Configuration, single
from nextbest.problems.catalogue import PROBLEMS
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import Ordering
from nextbest.problems.problem import Problem
from nextbest_client import categorical, ordinal, permutation

Build = Callable[[int], Problem]


@lru_cache(64)
def problem_of(name: str, seed: int) -> Problem:
    return PROBLEMS[name](seed)


def discrete(name: str, seed: int) -> Case:
    return of_problem(problem_of(name, seed))


def of_problem(problem: Problem) -> Case:
    kind, listed = ordinal if problem.ordered else categorical, problem.parameters.items()

    def evaluate(at: Configuration) -> float:
        return problem.evaluate(tuple(values.index(at[name]) for name, values in listed))

    parameters = [kind(name, list(values)) for name, values in listed]
    case = single(parameters, evaluate, graph=problem.graph, noisy=bool(problem.noise_sd))
    return replace(case, noise_sd=problem.noise_sd)


def continuous(name: str, seed: int) -> Case:
    function = FUNCTIONS[name](seed)
    return single(function.parameters, lambda at: -function.evaluate(at))


def ordering(generate: Callable[[int], Ordering], seed: int) -> Case:
    problem = generate(seed)
    parameters = [permutation("order", range(problem.size))]
    return single(parameters, lambda at: -problem.cost(np.array(at["order"])))


def fingerprints(build: Build) -> Callable[[int], str]:
    """By seed, of the function and its noise."""

    @cache
    def fingerprint(seed: int) -> str:
        problem, rng = build(seed), np.random.default_rng(0)
        observe = problem.observer(0)
        probes = [f"{observe(problem.sample(rng)):.8g}" for _ in range(8)]
        return short_digest(repr((problem.sizes, probes)))

    return fingerprint


def ends_of_regret(folder: str, build: Build) -> Reference:
    """The best known value, and the mean of 2,000 random configurations."""

    def search(seed: int) -> list[float]:
        return [build(seed).best_known(), build(seed).random_values().mean()]

    return Reference(folder, fingerprints(build), search)


@cache
def reference_of(name: str) -> Reference:
    # Noise moves neither end.
    name = name.removesuffix("-noisy")
    return ends_of_regret(name, lambda seed: problem_of(name, seed))
