"""Ways to spend evaluations on several tasks, all through the service.

A run gives the true weighted value of what it recommends, after each of some counts of evaluations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.playing import asked, new_study_name
from benchmarks.tasks.problems import TaskProblem
from nextbest_client import Client, Study


@dataclass(frozen=True)
class Run:
    client: Client
    problem: TaskProblem
    goal: str
    seed: int
    marks: Sequence[int]

    def together(self, algorithm: dict[str, Any] | None = None) -> list[float]:
        """One study with tasks."""
        study, values = self._study_with_tasks(algorithm), []
        for count in np.diff(self.marks, prepend=0).tolist():
            self._evaluate(study, count)
            values.append(self._recommended(study))
        return values

    def at_random(self) -> list[float]:
        """Random tasks and configurations, with the same model to recommend from their results."""
        sampler, values = self._study_with_tasks({"name": "random", "initial_trials": 1}), []
        for count in np.diff(self.marks, prepend=0).tolist():
            self._evaluate(sampler, count)
            judge = self._study_with_tasks(None)
            judge.import_trials(
                {"parameters": trial.parameters, "task": trial.task, "metrics": trial.metrics}
                for trial in sampler.trials()
            )
            values.append(self._recommended(judge))
        return values

    def separately(self) -> list[float]:
        """A study for each task, with an equal share of the evaluations."""
        problem = self.problem
        found = [self._plain(task) for task in range(len(problem.items))]
        values: list[float] = (problem.weights @ found).tolist()
        return values

    def every_task(self) -> list[float]:
        """One study of the weighted mean, which takes an evaluation on every task."""
        return self._plain(None)

    def _plain(self, task: int | None) -> list[float]:
        """A study without tasks: of one of them, or else of their weighted mean."""
        problem, tasks = self.problem, len(self.problem.items)
        study = self._study(seed=self.seed * tasks + (task or 0))
        results = []
        for trial in asked(study, self.marks[-1] // tasks):
            at = trial.parameters
            results.append(problem.mean_value(at) if task is None else problem.value(at, task))
            trial.tell(results[-1])
        return [max(results[: mark // tasks]) for mark in self.marks]

    def _evaluate(self, study: Study, count: int) -> None:
        for trial in asked(study, count):
            trial.tell(
                self.problem.value(trial.parameters, self.problem.names.index(str(trial.task)))
            )

    def _recommended(self, study: Study) -> float:
        problem, best = self.problem, {each.task: each.parameters for each in study.all_best()}
        if self.goal == "average":
            return problem.mean_value(best[None])
        values = [problem.value(best[name], task) for task, name in enumerate(problem.names)]
        return float(problem.weights @ values)

    def _study_with_tasks(self, algorithm: dict[str, Any] | None) -> Study:
        tasks = {"goal": self.goal, "items": self.problem.items}
        return self._study(seed=self.seed, tasks=tasks, algorithm=algorithm)

    def _study(self, **fields: Any) -> Study:
        name, problem = new_study_name(), self.problem
        return self.client.create_study(
            name, problem.parameters, {"value": "maximize"}, graph=problem.graph, **fields
        )
