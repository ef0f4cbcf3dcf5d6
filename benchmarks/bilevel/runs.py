"""One run on a TP problem, through the SDK's helper, and the check of what it found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.playing import new_study_name, unless_fallback
from nextbest.problems.bilevel import FEASIBLE_WITHIN, BilevelProblem, Function, Ranges, Vector
from nextbest_client import Client, bilevel, linear, real
from nextbest_client.bilevel import Bilevel, Level

ANSWER_WITHIN = 1e-6
"""By how much the follower's value may exceed its true minimum."""


@dataclass(frozen=True)
class Run:
    gap: float | None
    """From the optimum. None without a best, or if its follower's answer is not the best one."""
    follower_calls: int
    warm_calls: int
    cold_calls: int
    """The follower's, for a single descent at each trial, with and without `follower_start`."""


def helper(problem: BilevelProblem, **options: int) -> Bilevel:
    def by_name(function: Function) -> bilevel.Function:
        return lambda x, y: function(vector(x, "x"), vector(y, "y"))

    def level(prefix: str, ranges: Ranges, function: Function, *constraints: Function) -> Level:
        parameters = [real(f"{prefix}{n}", *ends) for n, ends in enumerate(ranges, 1)]
        return Level(parameters, by_name(function), list(map(by_name, constraints)))

    return Bilevel(
        level("x", problem.x_ranges, problem.leader, *problem.leader_constraints),
        level("y", problem.y_ranges, problem.follower, *problem.follower_constraints),
        **options,
    )


def vector(values: Mapping[str, Any], prefix: str) -> Vector:
    return np.array([values[f"{prefix}{n}"] for n in range(1, len(values) + 1)])


def play(client: Client, problem: BilevelProblem, leader_calls: int, seed: int) -> Run:
    """A trial is charged its calls of the leader's function, and one even if it made none."""
    solver = helper(problem)
    warm, cold = (helper(problem, restarts=0, checks=0) for _ in range(2))
    rules = [
        linear({f"x{n}": each for n, each in enumerate(coefficients, 1)}, at_most=most)
        for coefficients, most in problem.linear
    ]
    study = solver.create_study(client, new_study_name(), constraints=rules, seed=seed)
    while leader_calls > 0 and (trial := study.ask()):
        unless_fallback(trial)
        before = solver.calls.leader
        result = solver(trial.parameters, trial.follower_start)
        warm(trial.parameters, trial.follower_start)
        cold(trial.parameters)
        leader_calls -= max(1, solver.calls.leader - before)
        if leader_calls >= 0:
            trial.tell(result)
    best = study.best()
    gap = None
    if best and best.follower:
        x, y = vector(best.parameters, "x"), vector(best.follower["parameters"], "y")
        gap = verified_gap(problem, x, y)
    return Run(gap, solver.calls.follower, warm.calls.follower, cold.calls.follower)


def verified_gap(problem: BilevelProblem, x: Vector, y: Vector) -> float | None:
    """With the answer `y` or the exact one, whichever puts the leader further from the optimum."""
    exact = problem.exact_answer(x)
    excesses = [float(x @ coefficients) - most for coefficients, most in problem.linear]
    excesses += [constraint(x, y) for constraint in problem.leader_constraints]
    if (
        exact is None
        or not problem.follower_may(x, y)
        or problem.follower(x, y) > problem.follower(x, exact) + ANSWER_WITHIN
        or max(excesses, default=0) > FEASIBLE_WITHIN
    ):
        return None
    return max(float(abs(problem.leader(x, each) - problem.optimum)) for each in (y, exact))
