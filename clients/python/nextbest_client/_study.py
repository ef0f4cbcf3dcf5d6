"""The handle of a study."""

import inspect
import os
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ._answers import StudyAnswers
from ._async_connection import AsyncConnection
from ._async_run import AsyncRun
from ._calling import caller
from ._connection import Connection
from ._dataframe import trials_frame
from ._downloads import Destination, csv_sink
from ._errors import NextbestError
from ._messages import log_message
from ._methods import Awaiting, Blocking, fluent, operation
from ._operations import StudyOperations
from ._progress import progress_bar
from ._protocol import Operation, invoke, within
from ._records import TrialRecord, TrialStatus
from ._results import Result
from ._run import Run
from ._trial import AsyncTrial, BaseTrial, Batch, Imported, Trial, TrialT
from ._values import JSON, without_none

if TYPE_CHECKING:
    import pandas

DEFAULT_LEASE_SECONDS = 60.0
# One that hangs for a whole interval leaves time for the next.
HEARTBEATS_PER_LEASE = 4

ReturnedT = TypeVar("ReturnedT")


class BaseStudy(StudyAnswers, Generic[TrialT, ReturnedT]):
    """The methods of `Study` and `AsyncStudy`."""

    _trial_class: type[TrialT]
    _run_class: ClassVar[type[Run]]

    def __init__(self, connection: Connection | AsyncConnection, reply: JSON) -> None:
        self._connection = connection
        self._operations = StudyOperations(reply["name"])
        self._load(reply)

    @operation
    def ask(self, /, *, timeout: float | None = None, **fields: Any) -> Operation[TrialT | None]:
        """The next trial to evaluate, or None when the study is over.

        Waits while the server computes, and while all that is left is out with other workers;
        after `timeout` seconds it raises `AskTimeoutError`.
        `fields` are the other fields of an ask: `task`, `worker`, `lease_seconds`, `metadata`.
        """
        trials = yield from invoke(self.ask_batch, 1, timeout=timeout, **fields)
        return trials[0] if trials else None

    @operation
    def ask_batch(
        self,
        /,
        count: int,
        *,
        timeout: float | None = None,
        wait_for_others: bool = True,
        **fields: Any,
    ) -> Operation[Batch[TrialT]]:
        """Like `ask`, for `count` trials: fewer near the study's end, and none once it is over.

        Without `wait_for_others`, there are also none while all that is left is out with other
        workers; the batch's `reason` is then "pending".
        """
        body = without_none(count=count, **fields)
        answer = yield from self._operations.ask(body, timeout, wait_for_others)
        return Batch(self._handles(answer["trials"]), answer)

    @operation
    def tell(
        self, /, trial: TrialT | int | str, result: Result | None = None, **fields: Any
    ) -> Operation[TrialT]:
        """Like `Trial.tell`, also for a trial known only by its number or id."""
        if isinstance(trial, BaseTrial):
            if isinstance(trial, Awaiting) != isinstance(self, Awaiting):
                raise TypeError(f"{trial!r} is from the other kind of client: pass its `id`.")
            yield from invoke(trial.tell, result, **fields)
            return trial
        return self._handle((yield from self._operations.tell(trial, result, fields)))

    @operation
    def optimize(
        self,
        function: Callable[..., ReturnedT],
        trials: int | None = None,
        *,
        parallel: int = 1,
        task: str | None = None,
        retry_failed: bool = False,
        callback: Callable[[TrialT], object] | None = None,
        progress: bool = True,
        worker: str | None = None,
        lease_seconds: float | None = None,
    ) -> Operation[None]:
        """Ask, call `function` on each trial's parameters, and tell what it returns.

        An exception, NaN or infinity makes a failed trial; if the first three all fail, this
        raises `EvaluationError`. After any error the running evaluations are finished and told
        first. On Ctrl-C or cancellation they are released instead. A warning is logged at the
        first trial that the server chose without its model, whose `origin` is "fallback".

        Args:
            function: Returns what `Trial.tell` takes: a number, a dict of metrics, or a whole tell
                such as `{"value": 1.5, "parts": {...}}` or `{"status": "infeasible"}`. If it has
                further arguments named `task`, `follower_start` or `trial`, it is given those.
                It is called in a thread, except that `AsyncStudy` awaits a coroutine function.
            trials: How many more to evaluate. By default, until the study is over.
            parallel: How many to evaluate at once.
            task: The only task to evaluate. By default the server chooses each trial's.
            retry_failed: Start with the study's failed trials, whose failure a result replaces.
            callback: Is called in the same way with each finished trial, one at a time.
            progress: Whether to draw a bar, if standard error is a terminal.
            worker: The label of the trials. By default, the host's name and the process id.
            lease_seconds: How long the trials stay reserved if this process dies.
                By default the study's lease, or else a minute.
        """
        if parallel < 1:
            raise ValueError(f"parallel must be at least 1, not {parallel}.")
        if trials is not None and trials < 0:
            raise ValueError(f"trials must be at least 0, not {trials}.")
        if isinstance(self, Blocking) and any(
            map(inspect.iscoroutinefunction, (function, callback))
        ):
            raise TypeError("A blocking client cannot await a coroutine function: use AsyncClient.")
        yield from invoke(self.refresh)
        if lease_seconds is None:
            lease_seconds = self.lease_seconds or DEFAULT_LEASE_SECONDS
        call_for = caller(function, self, task)
        worker = worker or f"{socket.gethostname()[:200]}:{os.getpid()}"
        body = without_none(worker=worker, lease_seconds=lease_seconds, task=task)

        failed = (yield from invoke(self.trials, status="failed")) if retry_failed else []
        retries = [t for t in reversed(failed) if not t.excluded and task in (None, t.task)]
        ask = partial(self._ask_once, body, retries)
        interval = lease_seconds / HEARTBEATS_PER_LEASE
        heartbeat = partial(self._heartbeat, interval)

        def execute(advance: Callable[[TrialRecord], None]) -> Operation[object]:
            callbacks = [advance, callback] if callback else [advance]
            run = self._run_class(ask, heartbeat, interval, call_for, callbacks, trials)
            return invoke(run.execute, parallel)

        yield from within(progress_bar(self, trials, enabled=progress), execute)
        # Every result is stored, so an outage now is no reason to raise.
        with suppress(NextbestError):
            yield from invoke(self.refresh)

    @operation
    def import_trials(
        self,
        rows: Iterable[Mapping[str, Any]],
        *,
        skip_invalid: bool = False,
        dry_run: bool = False,
    ) -> Operation[Imported[TrialT]]:
        """Add earlier results, all or none: each row has `parameters` and the fields of a tell.

        A row without a result is queued, and handed out by a later ask. With `skip_invalid`, rows
        that do not fit the study are left out, each with a logged warning.
        The list's `message`, which is logged too, says what must be known before acting.
        With `dry_run` nothing is added and the list is empty, with the same errors and message.
        """
        reply = yield from self._operations.import_trials(rows, skip_invalid, dry_run)
        log_message(self.name, "import", reply.get("message"))
        return Imported((yield from invoke(self._handles, reply["trials"])), reply)

    @operation
    def trial(self, trial: int | str) -> Operation[TrialT]:
        """The trial of this number or id."""
        return self._handle((yield from self._operations.read_trial(trial)))

    @operation
    def trials(
        self, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> Operation[list[TrialT]]:
        """Every trial that matches, by number."""
        replies = yield from self._operations.list_trials(status, worker)
        return (yield from invoke(self._handles, replies))

    @operation
    def export(
        self, file: Destination, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> Operation[None]:
        """Write the trials that match as CSV, to a path or a binary file."""
        yield from within(csv_sink(file), partial(self._operations.export, status, worker))

    @operation
    def dataframe(self) -> Operation["pandas.DataFrame"]:
        """The trials by number, with columns `parameters.NAME`, `metrics.NAME`, `status`, ..."""
        trials = yield from invoke(self.trials)
        return (yield from invoke(trials_frame, self, trials))

    @fluent
    def refresh(self) -> Operation[None]:
        """Read the study again."""
        self._load((yield from self._operations.read()))

    @fluent
    def update(self, /, **changes: Any) -> Operation[None]:
        """Change `budget`, `lease_seconds` or `state`. None lifts a budget or a lease."""
        self._load((yield from self._operations.update(changes)))

    @fluent
    def close(self) -> Operation[None]:
        """Stop handing out trials. Results are still taken; `update(state="open")` reopens."""
        yield from invoke(self.update, state="closed")

    @operation
    def delete(self) -> Operation[None]:
        """Remove the study and its trials for good. It is no error if it has already gone."""
        yield from self._operations.delete()

    @operation
    def _ask_once(
        self, body: JSON, retries: list[TrialT]
    ) -> Operation[tuple[TrialT | None, str | None]]:
        with suppress(IndexError):
            return retries.pop(), None
        answer = yield from self._operations.ask_once(body)
        return next(iter(self._handles(answer["trials"])), None), answer["reason"]

    @operation
    def _heartbeat(self, patience: float, trial: TrialT) -> Operation[None]:
        """Leaves the handle alone, since the reply may come after that of the trial's tell."""
        yield from self._operations.heartbeat(trial.id, patience)

    def _handle(self, reply: JSON) -> TrialT:
        return self._trial_class(self._connection, self._operations, reply)

    def _handles(self, replies: list[JSON]) -> list[TrialT]:
        return [self._handle(reply) for reply in replies]


class Study(BaseStudy[Trial, Result], Blocking):
    """A study on the server. Threads may share a handle.

    The attributes, `counts` among them, are as of the last `refresh` or `update`.
    """

    _trial_class = Trial
    _run_class = Run


class AsyncStudy(BaseStudy[AsyncTrial, Result | Awaitable[Result]], Awaiting):
    """A `Study` whose methods are coroutines. The tasks of one loop may share a handle."""

    _trial_class = AsyncTrial
    _run_class = AsyncRun
