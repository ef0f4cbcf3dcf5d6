"""TP1 to TP10 through the SDK's helper, beside the figures of Kieffer et al."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks.methods import served_study
from benchmarks.methods.served_study import new_study_name, unless_fallback
from benchmarks.rows import Figure, Options, Row, entry, ours
from nextbest.problems.bilevel import FEASIBLE_WITHIN, TP, BilevelProblem, Function, Ranges, Vector
from nextbest_client import Client, bilevel, linear, real
from nextbest_client.bilevel import Bilevel, Level

ANSWER_WITHIN = 1e-6
"""By how much the follower's value may exceed its true minimum."""
CALLS = {
    "tp1": (15, 211, 1559),
    "tp2": (35, 35, 383),
    "tp3": (30, 90, 1129),
    "tp4": (60, 17, 335),
    "tp5": (55, 57, 320),
    "tp6": (20, 12, 182),
    "tp7": (25, 73, 320),
    "tp8": (35, 38, 414),
    "tp9": (20, 17, 396),
    "tp10": (20, 21, 974),
}
"""Our leader calls, chosen on the tuning seeds; and the paper's of the leader and the follower."""


def rows(_: Options) -> list[Row]:
    return [_row(key, *calls) for key, calls in CALLS.items()]


def _row(key: str, leader_calls: int, *paper: int) -> Row:
    def served(seed: int, calls: int) -> dict[str, float]:
        figures = play(served_study.client(), TP[key], calls, seed)
        return figures | {"Solved": figures["Gap"] <= max(0.01, abs(TP[key].optimum) / 1000)}

    figures = [
        entry("Solved", ".0%"),
        Figure("Leader calls", lambda run: run.evaluations, ".0f"),
        entry("Follower calls", ",.0f"),
        entry("Gap", ".1e", np.median),
        entry("Saved by `follower_start`", ".0%"),
    ]
    note = "The paper has {:,} leader calls and {:,} follower calls.".format(*paper)
    return Row(key, 10, leader_calls, [ours(served)], figures, note=note)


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


def play(client: Client, problem: BilevelProblem, leader_calls: int, seed: int) -> dict[str, float]:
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
    best, gap = study.best(), None
    if best and best.follower:
        x, y = vector(best.parameters, "x"), vector(best.follower["parameters"], "y")
        gap = verified_gap(problem, x, y)
    return {
        "Gap": math.inf if gap is None else gap,
        "Follower calls": solver.calls.follower,
        "Saved by `follower_start`": 1 - warm.calls.follower / cold.calls.follower,
    }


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
