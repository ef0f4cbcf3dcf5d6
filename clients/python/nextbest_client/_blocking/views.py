# Generated from _asyncio/views.py by generate_blocking.py. Do not edit.
"""A study as a notebook shows it: a summary, and the dashboard's figures."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._messages import log_message
from .._protocol import Request, view_path
from .._replies import StudyRecord
from .._values import JSON, without_none
from .answers import StudyAnswers

# Each is imported where it is used: Plotly is optional, and both would slow every program's start.
if TYPE_CHECKING:
    from .._figures import Figure
    from .._summary import Summary

# A cell must not hang for the sake of its output.
SUMMARY_SECONDS = 5.0


class StudyViews(StudyAnswers):
    """Each `plot_` method returns a Plotly figure, and needs the extra `plots`."""

    def summary(self) -> "Summary":
        """Where the study stands now, in a few lines. The handle stays as it is."""
        from .._summary import Summary

        request = Request("GET", self._path, timeout=SUMMARY_SECONDS, max_retry_seconds=0)
        study = StudyRecord()
        study._load((self._connection.send(request)).body)
        with suppress(TimeoutError):
            return Summary(study, self._computed("best", timeout=SUMMARY_SECONDS))
        return Summary(study, None, "The server is still working on the best configuration.")

    def _repr_html_(self) -> str:
        from .._summary import summary_html

        return summary_html(self, self.summary)

    def plot_progress(self, objective: str | None = None, *, task: str | None = None) -> "Figure":
        """Each result and the best so far, against trials.

        By default it is of the first objective, on every task or else on the target.
        """
        from .._figures import progress

        objective, task = self._objective(objective), self._task(task)
        return progress(self, self._progress(), objective, task)

    def plot_importance(self, metric: str | None = None, *, most: int = 30) -> "Figure":
        """The shares of the `most` important parameters. `metric` is as for `insights`."""
        from .._figures import importance

        if most < 1:
            raise ValueError(f"most must be at least 1, not {most}.")
        return importance(self._insights(metric), most)

    def plot_effect(self, parameter: str, metric: str | None = None) -> "Figure":
        """How far each value moves the metric from its average, within two standard deviations."""
        from .._figures import effect

        spec = self._view("outline")
        stated = next((each for each in spec["parameters"] if each["name"] == parameter), None)
        if stated is None:
            raise ValueError(f"{self.name} has no parameter {parameter!r}.")
        insights = self._insights(metric)
        own = next((each for each in insights["effects"] if each["parameter"] == parameter), None)
        if own is None or not own["values"]:
            raise ValueError(f"{parameter!r} has no curve: it is locked, or a permutation.")
        entries = (self._computed("best"))["best"]
        best = entries[0]["parameters"] if len(entries) == 1 else {}
        return effect(insights, own, stated, spec["baseline"] or {}, best)

    def plot_front(
        self, x: str | None = None, y: str | None = None, *, task: str | None = None
    ) -> "Figure":
        """The Pareto front among the other results, in two objectives: by default, the first two.

        Where each task has a front of its own, name the task.
        """
        from .._figures import front

        if len(self.objectives) == 1:
            raise ValueError(f"{self.name} has one objective, and so no front: see plot_progress.")
        task = self._task(task)
        if self.is_per_task and task is None:
            raise ValueError(f"{self.name} has a front for each of {self.task_names}: name a task.")
        others = (name for name in self.objectives if name not in (x, y))
        axes = [next(others) if name is None else self._objective(name) for name in (x, y)]
        best = self._computed("best")
        log_message(self.name, "best", best["message"])
        entries = [each for each in best["best"] if task is None or each.get("task", task) == task]
        return front(self, self._progress(), entries, axes)

    def plot_curves(self, objective: str | None = None, *, task: str | None = None) -> "Figure":
        """What the best and the latest trials reported, against steps. Defaults are as for
        `plot_progress`."""
        from .._figures import curves

        view = self._view("curves", metric=self._objective(objective), task=self._task(task))
        return curves(view)

    def _objective(self, name: str | None) -> str:
        if name is not None and name not in self.objectives:
            raise ValueError(f"{name!r} is no objective: name one of {list(self.objectives)}.")
        return next(iter(self.objectives)) if name is None else name

    def _task(self, name: str | None) -> str | None:
        if name is not None and name not in self.task_names:
            raise ValueError(f"{self.name} has no task {name!r}: it has {self.task_names}.")
        return self.target if name is None else name

    def _progress(self) -> JSON:
        objectives = (self._view(""))["summary"]["objectives"]
        return self._view("progress") | {"baseline": [own["baseline"] for own in objectives]}

    def _insights(self, metric: str | None) -> JSON:
        insights = self._computed("insights", metric=metric)
        if insights["model"] is None:
            raise ValueError(f"{self.name} has too few results for insights: they need three.")
        log_message(self.name, "insights", insights["model"]["warning"])
        return insights

    def _view(self, view: str, **query: Any) -> JSON:
        return self._connection.call("GET", view_path(self.name, view), query=without_none(**query))
