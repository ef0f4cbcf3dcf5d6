"""A study in this process, until it has spent some amounts."""

import math
from collections.abc import Sequence

from benchmarks.fidelity.problems import TARGET, Simulators
from benchmarks.regression.local_study import LocalStudy

PRICE = 0.1
"""Of every task but the target."""


def play(problem: Simulators, seed: int, marks: Sequence[int], alone: bool) -> list[list[float]]:
    """By each total cost: the value of `best` on the target, and the count of cheap trials."""
    costs = {task: 1 if task == TARGET else PRICE for task in problem.by_task}
    items = [{"name": task, "cost": cost} for task, cost in costs.items()]
    tasks = None if alone else {"goal": "target", "target": TARGET, "items": items}
    study, spent, cheap = LocalStudy(**problem.fields, seed=seed, tasks=tasks), 0.0, 0
    reached: list[list[float]] = []
    while True:
        (asked,) = study.ask()
        task = asked[1] or TARGET
        spent += costs[task]
        if round(spent, 6) > marks[len(reached)]:
            best = [problem.value(configuration) for configuration, _ in study.best()]
            reached.append([max(best, default=-math.inf), cheap])
        if len(reached) == len(marks):
            return reached
        study.tell(asked, problem.by_task[task](asked[0]))
        cheap += task != TARGET
