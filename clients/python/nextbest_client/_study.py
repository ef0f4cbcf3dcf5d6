"""The handle of a study."""

import os
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ._calling import evaluator
from ._connection import Connection
from ._dataframe import trials_frame
from ._downloads import Destination, csv_sink
from ._errors import NextbestError
from ._insights import Insights, read_insights
from ._operations import StudyOperations
from ._plan import Plan, read_plan
from ._progress import progress_bar
from ._records import Best, Prediction, StudyRecord, TrialStatus, read_best, read_predictions
from ._results import Result
from ._run import Run
from ._trial import Batch, Trial
from ._values import JSON, without_none

if TYPE_CHECKING:
    import pandas

DEFAULT_LEASE_SECONDS = 60.0


class Study(StudyRecord):
    """A study on the server. Threads may share a handle.

    The attributes, `counts` among them, are as of the last `refresh` or `update`.
    """

    def __init__(self, connection: Connection, reply: JSON) -> None:
        self._connection = connection
        self._operations = StudyOperations(reply["name"])
        self._load(reply)

    def ask(self, *, timeout: float | None = None, **fields: Any) -> Trial | None:
        """The next trial to evaluate, or None when the study is over.

        Waits while the server computes, and while all that is left is out with other workers;
        after `timeout` seconds it raises `AskTimeoutError`.
        `fields` are the other fields of an ask: `task`, `worker`, `lease_seconds`, `metadata`.
        """
        trials = self.ask_batch(1, timeout=timeout, **fields)
        return trials[0] if trials else None

    def ask_batch(
        self,
        count: int,
        *,
        timeout: float | None = None,
        wait_for_others: bool = True,
        **fields: Any,
    ) -> Batch:
        """Like `ask`, for `count` trials: fewer near the study's end, and none once it is over.

        Without `wait_for_others`, there are also none while all that is left is out with other
        workers; the batch's `reason` is then "pending".
        """
        body = without_none(count=count, **fields)
        answer = self._connection.run(self._operations.ask(body, timeout, wait_for_others))
        return Batch(self._handles(answer["trials"]), answer)

    def tell(self, trial: Trial | int | str, result: Result | None = None, **fields: Any) -> Trial:
        """Like `Trial.tell`, also for a trial known only by its number or id."""
        if isinstance(trial, Trial):
            return trial.tell(result, **fields)
        return self._handle(self._connection.run(self._operations.tell(trial, result, fields)))

    def optimize(
        self,
        function: Callable[..., Result],
        trials: int | None = None,
        *,
        parallel: int = 1,
        task: str | None = None,
        retry_failed: bool = False,
        callback: Callable[[Trial], object] | None = None,
        progress: bool = True,
        worker: str | None = None,
        lease_seconds: float | None = None,
    ) -> None:
        """Ask, call `function` on each trial's parameters, and tell what it returns.

        An exception, NaN or infinity makes a failed trial; if the first three all fail, this
        raises `EvaluationError`. After any error the running evaluations are finished and told
        first. On Ctrl-C they are released instead.

        Args:
            function: Returns what `Trial.tell` takes: a number, a dict of metrics, or a whole tell
                such as `{"value": 1.5, "parts": {...}}` or `{"status": "infeasible"}`. If it has
                further arguments named `task`, `follower_start` or `trial`, it is given those.
                It is always called in a thread.
            trials: How many more to evaluate. By default, until the study is over.
            parallel: How many to evaluate at once.
            task: The only task to evaluate. By default the server chooses each trial's.
            retry_failed: Start with the study's failed trials, whose failure a result replaces.
            callback: Is called with each finished trial, one at a time.
            progress: Whether to draw a bar, if standard error is a terminal.
            worker: The label of the trials. By default, the host's name and the process id.
            lease_seconds: How long the trials stay reserved if this process dies.
                By default the study's lease, or else a minute.
        """
        if parallel < 1:
            raise ValueError(f"parallel must be at least 1, not {parallel}.")
        if trials is not None and trials < 0:
            raise ValueError(f"trials must be at least 0, not {trials}.")
        self.refresh()
        if lease_seconds is None:
            lease_seconds = self.lease_seconds or DEFAULT_LEASE_SECONDS
        evaluate = evaluator(function, self, task)
        worker = worker or f"{socket.gethostname()[:200]}:{os.getpid()}"
        body = without_none(worker=worker, lease_seconds=lease_seconds, task=task)

        failed = self.trials(status="failed") if retry_failed else []
        retries = [t for t in reversed(failed) if not t.excluded and task in (None, t.task)]

        def ask() -> tuple[Trial | None, str | None]:
            with suppress(IndexError):
                return retries.pop(), None
            answer = self._connection.run(self._operations.ask_once(body))
            return next(iter(self._handles(answer["trials"])), None), answer["reason"]

        with progress_bar(self, trials, enabled=progress) as advance:

            def on_told(trial: Trial) -> None:
                advance(trial)
                if callback:
                    callback(trial)

            run = Run(ask, evaluate, on_told, trials)
            run.execute(parallel, heartbeat_seconds=lease_seconds / 3)
        # Every result is stored, so an outage now is no reason to raise.
        with suppress(NextbestError):
            self.refresh()

    def import_trials(
        self, rows: Iterable[Mapping[str, Any]], *, skip_invalid: bool = False
    ) -> list[Trial]:
        """Add earlier results, all or none: each row has `parameters` and the fields of a tell.

        A row without a result is queued, and handed out by a later ask. With `skip_invalid`, rows
        that do not fit the study are left out, each with a logged warning.
        """
        return self._handles(
            self._connection.run(self._operations.import_trials(rows, skip_invalid))
        )

    def trial(self, trial: int | str) -> Trial:
        """The trial of this number or id."""
        return self._handle(self._connection.run(self._operations.read_trial(trial)))

    def trials(
        self, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> list[Trial]:
        """Every trial that matches, by number."""
        return self._handles(self._connection.run(self._operations.list_trials(status, worker)))

    def best(self, task: str | None = None) -> Best | None:
        """The best configuration so far, or None while there is no usable result.

        Where each task has its own, name the task. Several objectives have no single best, and
        need `all_best`.
        """
        if len(self.objectives) > 1:
            raise ValueError(f"{self.name} has several objectives: all_best() is its Pareto set.")
        tasks = self.tasks["items"] if self.tasks and self.tasks["goal"] == "per_task" else []
        names = [item["name"] for item in tasks]
        if names and task not in names:
            raise ValueError(
                f"{self.name} has a best for each of the tasks {names}: "
                "name one, as in best(task=...), or use all_best()."
            )
        if task is not None and not names:
            raise ValueError(f"{self.name} has no best for each task: leave `task` out.")
        return next((entry for entry in self.all_best() if entry.task == task), None)

    def all_best(self) -> list[Best]:
        """The Pareto set, or the best of each task, or the one best; none before a result."""
        return [read_best(entry) for entry in self._connection.run(self._operations.best())]

    def plan(self, max_changes: int | None = None, *, trial: int | str | None = None) -> Plan:
        """The changes from the baseline to the best configuration.

        Args:
            max_changes: Asks for the best plan of at most this many, which may be only predicted.
            trial: Leads to this trial's configuration instead, such as one of a Pareto set.
        """
        return read_plan(self._connection.run(self._operations.plan(max_changes, trial)))

    def insights(self, metric: str | None = None, *, timeout: float | None = None) -> Insights:
        """Which parameters matter, how well the model predicts, and whether to stop.

        Args:
            metric: An objective or a constrained metric. By default, the first objective.
            timeout: Seconds until it raises `TimeoutError`. The study's asks are served first.
        """
        return read_insights(self._connection.run(self._operations.insights(metric, timeout)))

    def predict(
        self, parameters: Mapping[str, Any], *, task: str | None = None
    ) -> dict[str, Prediction] | None:
        """What the model expects of each metric, or None while there is no result.

        Parameters that are left out take the baseline's values. In a study with tasks, it is for
        their weighted mean unless one is named.
        """
        reply = self._connection.run(self._operations.predict(parameters, task))
        return read_predictions(reply["predicted"])

    def export_plan(
        self, file: Destination, max_changes: int | None = None, *, trial: int | str | None = None
    ) -> None:
        """Write `plan` as CSV, to a path or a binary file."""
        with csv_sink(file) as sink:
            self._connection.run(self._operations.plan(max_changes, trial, sink))

    def export(
        self, file: Destination, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> None:
        """Write the trials that match as CSV, to a path or a binary file."""
        with csv_sink(file) as sink:
            self._connection.run(self._operations.export(status, worker, sink))

    def dataframe(self) -> "pandas.DataFrame":
        """The trials by number, with columns `parameters.NAME`, `metrics.NAME`, `status`, ..."""
        return trials_frame(self, self.trials())

    def refresh(self) -> "Study":
        """Read the study again."""
        self._load(self._connection.run(self._operations.read()))
        return self

    def update(self, **changes: Any) -> "Study":
        """Change `budget`, `lease_seconds` or `state`. None lifts a budget or a lease."""
        self._load(self._connection.run(self._operations.update(changes)))
        return self

    def close(self) -> "Study":
        """Stop handing out trials. Results are still taken; `update(state="open")` reopens."""
        return self.update(state="closed")

    def delete(self) -> None:
        """Remove the study and its trials for good. It is no error if it has already gone."""
        self._connection.run(self._operations.delete())

    def _handle(self, reply: JSON) -> Trial:
        return Trial(self._connection, self._operations, reply)

    def _handles(self, replies: list[JSON]) -> list[Trial]:
        return [self._handle(reply) for reply in replies]
