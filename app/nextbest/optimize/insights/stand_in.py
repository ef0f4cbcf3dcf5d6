"""The default algorithm, which stands in where a study's own can't answer."""

from dataclasses import replace

from nextbest.optimize.contract import Problem
from nextbest.optimize.defaults import default_name, default_options

WITHOUT_A_PROCESS = ("random", "rbfn")
"""These have no uncertainty to report, or no model at all."""


def with_default_algorithm(problem: Problem) -> Problem:
    default = default_options(
        default_name(problem.axes),
        problem.axes,
        permutations=bool(problem.permutations),
        tasks=len(problem.tasks.weights) if problem.tasks else 0,
        warm=problem.earlier is not None,
    )
    return replace(problem, options=replace(default, initial_trials=problem.options.initial_trials))
