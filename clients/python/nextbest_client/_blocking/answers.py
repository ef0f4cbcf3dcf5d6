# Generated from _asyncio/answers.py by generate_blocking.py. Do not edit.
"""What a study has found: the best, plans, insights and predictions."""

from collections.abc import Mapping
from typing import Any

from .._exports import Destination, Sink, csv_sink
from .._messages import log_message
from .._protocol import (
    Request,
)
from .._replies import (
    Best,
    BestList,
    Insights,
    Plan,
    Predictions,
    StudyRecord,
    read,
    read_plan,
)
from .._values import JSON, without_none
from .connection import Connection


class StudyAnswers(StudyRecord):
    _connection: Connection
    _path: str

    def best(self, task: str | None = None) -> Best | None:
        """The best configuration so far, or None while there is no usable result.

        Where each task has its own, name the task. Several objectives have no single best, and
        need `all_best`.
        """
        if len(self.objectives) > 1:
            raise ValueError(f"{self.name} has several objectives: all_best() is its Pareto set.")
        if task is None and self.is_per_task:
            raise ValueError(
                f"{self.name} has a best for each of the tasks {self.task_names}: "
                "name one, as in best(task=...), or use all_best()."
            )
        return next(iter(self.all_best(task)), None)

    def all_best(self, task: str | None = None) -> BestList:
        """The one best or the Pareto set, which is empty before a result.

        Where each task has its own, it lists those of each in turn, or only those of `task`.
        """
        if task not in (None, self.target) and not self.is_per_task:
            whose = f"a best only for its target, {self.target!r}" if self.target else None
            raise ValueError(
                f"{self.name} has {whose or 'no best for each task'}: leave `task` out."
            )
        if task is not None and task not in self.task_names:
            raise ValueError(f"{self.name} has no task {task!r}: name one of {self.task_names}.")
        reply = self._computed("best")
        reply["best"] = [entry for entry in reply["best"] if task in (None, entry.get("task"))]
        log_message(self.name, "best", reply.get("message"))
        return BestList(reply)

    def plan(
        self,
        max_changes: float | None = None,
        *,
        trial: int | str | None = None,
        task: str | None = None,
        stages: int | None = None,
    ) -> Plan:
        """The changes from the baseline to the best configuration.

        Args:
            max_changes: Asks for the best plan of at most this many, which may be only predicted.
                In a study with `costs` it is a budget.
            trial: Leads to this trial's configuration instead, such as one of a Pareto set.
            task: Whose plan it is, where each task has its own best.
            stages: Cuts it into so many of about equal cost, each safe to stop after.
        """
        query: JSON = {"max_changes": max_changes, "trial": trial, "task": task, "stages": stages}
        reply = self._computed("plan", **query)
        log_message(self.name, "plan", reply.get("message"))
        return read_plan(reply)

    def export_plan(
        self,
        file: Destination,
        max_changes: float | None = None,
        *,
        trial: int | str | None = None,
        task: str | None = None,
        stages: int | None = None,
    ) -> None:
        """Write `plan` as CSV, to a path or a binary file. Its message is only logged."""
        query: JSON = {"max_changes": max_changes, "trial": trial, "task": task, "stages": stages}
        self.plan(**query)
        with csv_sink(file) as sink:
            self._computed("plan", sink, **query, format="csv")

    def insights(self, metric: str | None = None, *, timeout: float | None = None) -> Insights:
        """Which parameters matter, how well the model predicts, and whether to stop.

        Args:
            metric: An objective or a constrained metric. By default, the first objective.
            timeout: Seconds until it raises `TimeoutError`.
        """
        insights = read(Insights, self._computed("insights", timeout=timeout, metric=metric))
        log_message(self.name, "insights", insights.model.warning if insights.model else None)
        return insights

    def predict(
        self, parameters: Mapping[str, Any], *, task: str | None = None
    ) -> Predictions | None:
        """What the model expects of each metric, or None while there is no result.

        Parameters that are left out take the baseline's values. In a study with tasks, it is for
        their weighted mean unless one is named.
        """
        if not isinstance(parameters, Mapping):
            raise TypeError("`predict` takes one configuration, as a dict of names and values.")
        body = without_none(parameters=dict(parameters), task=task)
        reply = self._connection.until_ready(Request("POST", f"{self._path}/predict", body))
        log_message(self.name, "prediction", reply.get("message"))
        return None if reply["predicted"] is None else Predictions(reply)

    def _computed(
        self, view: str, sink: Sink | None = None, timeout: float | None = None, **query: Any
    ) -> JSON:
        request = Request("GET", f"{self._path}/{view}", query=without_none(**query), sink=sink)
        return self._connection.until_ready(request, timeout)
