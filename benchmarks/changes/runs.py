"""A study that is widened once it has converged, and one that starts afresh with the wide range."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.changes.problems import Widening
from benchmarks.regression.local_study import LocalStudy

LEFT_OF_THE_GAIN = 0.1
"""The new optimum is found once no more than this share is left of what it gains over the old."""


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    build: Callable[[int], Widening]
    #: Before the change.
    evaluations: int
    #: Of a run after it, or of a fresh one.
    limit: int
    seeds: int = 10


def evaluations_needed(row: Row, seed: int) -> list[int]:
    """After the change, and from a fresh start. One over the limit stands for never."""
    problem = row.build(seed)
    study = new_study(problem, seed, is_wide=False)
    reached = max(evaluate(study, problem) for _ in range(row.evaluations))
    goal = problem.optimum - LEFT_OF_THE_GAIN * (problem.optimum - reached)
    study.widen(problem.wide)
    fresh = new_study(problem, seed, is_wide=True)
    return [until(goal, each, problem, row.limit) for each in (study, fresh)]


def new_study(problem: Widening, seed: int, is_wide: bool) -> LocalStudy:
    parameters = problem.wide if is_wide else problem.narrow
    return LocalStudy(
        parameters=parameters, objectives={"y": "maximize"}, seed=seed, **problem.fields
    )


def evaluate(study: LocalStudy, problem: Widening) -> float:
    (asked,) = study.ask()
    result = problem.tell(asked[0])
    study.tell(asked, result)
    return float(result["value"])


def until(goal: float, study: LocalStudy, problem: Widening, limit: int) -> int:
    return next((n for n in range(1, limit + 1) if evaluate(study, problem) >= goal), limit + 1)
