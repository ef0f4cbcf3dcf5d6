"""What a study has found."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ._downloads import Destination, csv_sink
from ._insights import Insights, read_insights
from ._messages import log_message
from ._methods import operation
from ._operations import StudyOperations
from ._plan import Plan, read_plan
from ._protocol import Operation, invoke, within
from ._records import Best, BestList, Predictions, StudyRecord, read_predictions


class StudyAnswers(StudyRecord):
    """The methods of `Study` and `AsyncStudy` that consult the model.

    Whatever the server says beside an answer is its `message`, and is logged as a warning too.
    """

    _operations: StudyOperations

    @operation
    def best(self, task: str | None = None) -> Operation[Best | None]:
        """The best configuration so far, or None while there is no usable result.

        Where each task has its own, name the task. Several objectives have no single best, and
        need `all_best`.
        """
        require_single_best(self, task)
        entries = yield from invoke(self.all_best)
        return next((entry for entry in entries if entry.task == task), None)

    @operation
    def all_best(self) -> Operation[BestList]:
        """The Pareto set, or the best of each task, or the one best; none before a result."""
        entries = BestList((yield from self._operations.best()))
        log_message(self.name, "best", entries.message)
        return entries

    @operation
    def plan(
        self, max_changes: int | None = None, *, trial: int | str | None = None
    ) -> Operation[Plan]:
        """The changes from the baseline to the best configuration.

        Args:
            max_changes: Asks for the best plan of at most this many, which may be only predicted.
            trial: Leads to this trial's configuration instead, such as one of a Pareto set.
        """
        plan = read_plan((yield from self._operations.plan(max_changes, trial)))
        log_message(self.name, "plan", plan.message)
        return plan

    @operation
    def insights(
        self, metric: str | None = None, *, timeout: float | None = None
    ) -> Operation[Insights]:
        """Which parameters matter, how well the model predicts, and whether to stop.

        Args:
            metric: An objective or a constrained metric. By default, the first objective.
            timeout: Seconds until it raises `TimeoutError`.
        """
        insights = read_insights((yield from self._operations.insights(metric, timeout)))
        log_message(self.name, "insights", insights.model.warning if insights.model else None)
        return insights

    @operation
    def predict(
        self, parameters: Mapping[str, Any], *, task: str | None = None
    ) -> Operation[Predictions | None]:
        """What the model expects of each metric, or None while there is no result.

        Parameters that are left out take the baseline's values. In a study with tasks, it is for
        their weighted mean unless one is named.
        """
        reply = yield from self._operations.predict(parameters, task)
        by_metric, message = read_predictions(reply["predicted"]), reply.get("message")
        log_message(self.name, "prediction", message)
        return None if by_metric is None else Predictions(by_metric, message)

    @operation
    def export_plan(
        self, file: Destination, max_changes: int | None = None, *, trial: int | str | None = None
    ) -> Operation[None]:
        """Write `plan` as CSV, to a path or a binary file. Its message is only logged."""
        yield from invoke(self.plan, max_changes, trial=trial)
        yield from within(csv_sink(file), partial(self._operations.plan, max_changes, trial))


def require_single_best(study: StudyRecord, task: str | None) -> None:
    if len(study.objectives) > 1:
        raise ValueError(f"{study.name} has several objectives: all_best() is its Pareto set.")
    names = study.task_names if study.tasks and study.tasks["goal"] == "per_task" else []
    if names and task not in names:
        raise ValueError(
            f"{study.name} has a best for each of the tasks {names}: "
            "name one, as in best(task=...), or use all_best()."
        )
    if task is not None and not names:
        raise ValueError(f"{study.name} has no best for each task: leave `task` out.")
