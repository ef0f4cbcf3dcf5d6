"""The handle of a study: asks, tells and changes."""

import asyncio
import logging
import math
import os
import socket
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from .._async_run import AsyncRun
from .._errors import (
    AskFailedError,
    AskTimeoutError,
    NextbestError,
    NotFoundError,
    UnsafePlanError,
    UntoldResult,
)
from .._exports import Destination, csv_sink, trials_frame
from .._messages import log_message
from .._plan_runs import DEFAULT_ROUNDS, is_run, unchecked_runs
from .._progress import progress_bar
from .._protocol import (
    REPLY_SECONDS,
    Request,
    deadline_after,
    poll_pauses,
    seconds_until,
    study_path,
    trial_path,
)
from .._replies import (
    Batch,
    Imported,
    Plan,
    SpecChange,
    TrialRecord,
    TrialStatus,
    read,
    read_plan,
)
from .._results import (
    AsyncResult,
    Result,
    Results,
    kept_result,
    numbered_results,
    tell_body,
)
from .._run import DEFAULT_LEASE_SECONDS, HEARTBEATS_PER_LEASE, caller
from .._spec import study_changes
from .._threads import entered_in_thread, in_thread
from .._values import JSON, encode, plain, without_none
from .connection import AsyncConnection
from .trial import AsyncStageTrial, AsyncTrial
from .views import AsyncStudyViews

if TYPE_CHECKING:
    import pandas

logger = logging.getLogger("nextbest_client")


class AsyncStudy(AsyncStudyViews):
    """A study on the server. Whoever may share its client may share a handle.

    The attributes, `counts` among them, are as of the last `refresh` or `update`. An ask
    refreshes them too, if someone has changed the spec.
    Whatever the server says beside an answer is its `message`, and is logged as a warning too.
    """

    def __init__(self, connection: AsyncConnection, reply: JSON) -> None:
        self._connection, self._path = connection, study_path(reply["name"])
        # The keys of asks that the caller left before their answer, by request body.
        self._unclaimed_keys: dict[bytes, list[str]] = {}
        self._load(reply)

    async def ask(self, /, *, timeout: float | None = None, **fields: Any) -> AsyncTrial | None:
        """The next trial to evaluate, or None when the study is over.

        Waits while the server computes, and while all that is left is out with other workers;
        after `timeout` seconds it raises `AskTimeoutError`.
        `fields` are the other fields of an ask: `fixed` (values that the trial must have), `task`,
        `worker`, `lease_seconds`, `metadata`.
        """
        trials = await self.ask_batch(1, timeout=timeout, **fields)
        return trials[0] if trials else None

    async def ask_batch(
        self,
        /,
        count: int,
        *,
        timeout: float | None = None,
        wait_for_others: bool = True,
        **fields: Any,
    ) -> Batch[AsyncTrial]:
        """Like `ask`, for `count` trials: fewer near the study's end, and none once it is over.

        Without `wait_for_others`, there are also none while all that is left is out with other
        workers; the batch's `reason` is then "pending".
        """
        body = without_none(count=count, **fields)
        deadline, pauses = deadline_after(timeout), poll_pauses()
        while True:
            batch = await self._ask_once(body, deadline)
            if batch or batch.reason != "pending" or not wait_for_others:
                return batch
            if not seconds_until(deadline):
                raise AskTimeoutError("What is left of the study is still out with other workers.")
            await asyncio.sleep(min(next(pauses), seconds_until(deadline)))

    async def tell(
        self, /, trial: AsyncTrial | int | str, result: Result | None = None, **fields: Any
    ) -> AsyncTrial:
        """Like `Trial.tell`, also for a trial known only by its number or id."""
        if isinstance(trial, AsyncTrial):
            return await trial.tell(result, **fields)
        if isinstance(trial, TrialRecord):
            raise TypeError(f"{trial!r} is from the other kind of client: pass its `id`.")
        return AsyncTrial(self, await self._tell(trial, result, fields))

    async def tell_batch(self, results: Results, *, replace: bool = False) -> list[AsyncTrial]:
        """Many results, all or none, as in `{trial: 0.8, 7: {"status": "failed"}}`.

        They may also be pairs, or whole tells that each have a `trial`. That is a handle, a
        number or an id. If they cannot be stored, the exception holds them in `untold`.
        """
        pairs, fields = numbered_results(results), {"replace": replace or None}
        names = [each.id if isinstance(each, TrialRecord) else each for each, _ in pairs]
        tells = [
            tell_body(result, fields) | {"trial": name}
            for name, (_, result) in zip(names, pairs, strict=True)
        ]
        if not tells:
            return []
        try:
            reply = await self._connection.call("POST", f"{self._path}/tell", {"results": tells})
        except NextbestError as error:
            for name, (_, result) in zip(names, pairs, strict=True):
                error.untold.append(UntoldResult(name, kept_result(result, {})))
            raise
        for (trial, _), told in zip(pairs, reply["trials"], strict=True):
            if isinstance(trial, TrialRecord):
                trial._load(told)
        return await in_thread(self._handles, reply["trials"])

    async def optimize(
        self,
        function: Callable[..., AsyncResult],
        trials: int | None = None,
        *,
        parallel: int = 1,
        task: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        retry_failed: bool = False,
        callback: Callable[[AsyncTrial], object] | None = None,
        progress: bool = True,
        worker: str | None = None,
        lease_seconds: float | None = None,
    ) -> None:
        """Ask, call `function` on each trial's parameters, and tell what it returns.

        An exception, NaN or infinity makes a failed trial; if the first three all fail, this
        raises `EvaluationError`. After any error the running evaluations are finished and told
        first. On Ctrl-C or cancellation they are released instead. A warning is logged at the
        first trial that the server chose without its model, whose `origin` is "fallback".

        Args:
            function: Returns what `Trial.tell` takes: a number, a dict of metrics, or a whole tell
                such as `{"value": 1.5, "parts": {...}}` or `{"status": "infeasible"}`. If it has
                further arguments named `task`, `follower_start` or `trial`, it is given those.
                One named `report` is like `Trial.report`, but raises `StoppedEarly` to end the run.
                `trial` and `report` must have no default.
                It is called in a thread, but under asyncio a coroutine function is awaited.
            trials: How many more to evaluate. By default, until the study is over.
            parallel: How many to evaluate at once.
            task: The only task to evaluate. By default the server chooses each trial's.
            fixed: Values that every trial has. It ends when none with them is left.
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
        for each in (function, callback):
            AsyncRun.check_callable(each)
        await self.refresh()
        if lease_seconds is None:
            lease_seconds = self.lease_seconds or DEFAULT_LEASE_SECONDS
        call_for = caller(function, self, task)
        worker = worker or f"{socket.gethostname()[:200]}:{os.getpid()}"
        body = without_none(worker=worker, lease_seconds=lease_seconds, task=task, fixed=fixed)

        failed = await self.trials(status="failed") if retry_failed else []
        failed = [each for each in failed if not (each.excluded or each.outside)]
        retries = [each for each in reversed(failed) if task in (None, each.task)]
        wanted = plain(fixed or {})
        retries = [each for each in retries if each.parameters | wanted == each.parameters]
        ask = partial(self._next_trial, body, retries)
        interval = lease_seconds / HEARTBEATS_PER_LEASE
        heartbeat = partial(self._heartbeat, interval)

        async with entered_in_thread(progress_bar, self, trials, enabled=progress) as advance:
            callbacks = [advance, callback] if callback else [advance]
            await AsyncRun(ask, heartbeat, interval, call_for, callbacks, trials).execute(parallel)
        # Every result is stored, so an outage now is no reason to raise.
        with suppress(NextbestError):
            await self.refresh()

    async def import_trials(
        self,
        rows: Iterable[Mapping[str, Any]],
        *,
        skip_invalid: bool = False,
        dry_run: bool = False,
    ) -> Imported[AsyncTrial]:
        """Add earlier results, all or none: each row has `parameters` and the fields of a tell.

        A row without a result is queued, and handed out by a later ask. With `skip_invalid`, rows
        that do not fit the study are left out, each with a logged warning.
        The list's `message`, which is logged too, says what must be known before acting.
        With `dry_run` nothing is added and the list is empty, with the same errors and message.
        """
        body = {"trials": await in_thread(list, rows), "skip_invalid": skip_invalid}
        query = {"dry_run": True} if dry_run else None
        request = Request("POST", f"{self._path}/trials", body, query, uuid.uuid4().hex)
        response = await self._connection.send(request)
        reply = response.body
        for skipped in reply["skipped"]:
            logger.warning("Not imported: %s: %s", skipped["field"], skipped["message"])
        log_message(self.name, "import", reply.get("message"))
        return Imported(await in_thread(self._handles, reply["trials"]), reply)

    async def trial(self, trial: int | str) -> AsyncTrial:
        """The trial of this number or id."""
        return AsyncTrial(self, await self._connection.call("GET", trial_path(self._path, trial)))

    async def trials(
        self, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> list[AsyncTrial]:
        """Every trial that matches, by number."""
        path = f"{self._path}/trials"
        replies = await self._connection.all_pages(path, status=status, worker=worker)
        return await in_thread(self._handles, replies)

    async def export(
        self, file: Destination, *, status: TrialStatus | None = None, worker: str | None = None
    ) -> None:
        """Write the trials that match as CSV, to a path or a binary file."""
        query = without_none(status=status, worker=worker, format="csv")
        async with entered_in_thread(csv_sink, file) as sink:
            request = Request("GET", f"{self._path}/trials", query=query, sink=sink)
            await self._connection.send(request)

    async def dataframe(self) -> "pandas.DataFrame":
        """The trials by number, with columns `parameters.NAME`, `metrics.NAME`, `status`, ..."""
        return await in_thread(trials_frame, self, await self.trials())

    async def check_plan(
        self,
        function: Callable[..., AsyncResult],
        stages: int | None = None,
        *,
        max_changes: float | None = None,
        trial: int | str | None = None,
        task: str | None = None,
        rounds: int = DEFAULT_ROUNDS,
        parallel: int = 1,
        callback: Callable[[AsyncTrial], object] | None = None,
    ) -> Plan:
        """Like `plan`, but evaluate what is only predicted, and plan again until nothing is.

        Every stage of the plan that it returns is simulated and safe. After `rounds` of
        evaluations without one, it raises `UnsafePlanError`, and at a failure `EvaluationError`.
        The runs are imported, so they need no budget. The other arguments are as for `optimize`.
        """
        if min(parallel, rounds) < 1:
            raise ValueError(f"parallel and rounds must be at least 1, not {parallel}, {rounds}.")
        for each in (function, callback):
            AsyncRun.check_callable(each)
        call_for, done = caller(function, self, task), list[JSON]()
        question: JSON = {"max_changes": max_changes, "trial": trial, "task": task}
        while True:
            plan = read_plan(await self._computed("plan", stages=stages, **question))
            if not (runs := unchecked_runs(self, plan)):
                log_message(self.name, "plan", plan.message)
                return plan
            if not rounds or any(run in done for run in runs):
                cause = "a result did not count" if rounds else "the rounds are used up"
                spent = f"{len(done):,} simulation{'s' * (len(done) > 1)}"
                raise UnsafePlanError(
                    f"No plan is shown to be safe: after {spent} it needs "
                    f"{len(runs):,} more, and {cause}. {plan.message or ''}".rstrip()
                )
            waiting = await self._stage_trials(runs)
            callbacks = [callback] if callback else []
            ask = partial(next, iter([(each, None) for each in waiting]))
            await AsyncRun(
                ask,
                AsyncStageTrial.heartbeat,
                DEFAULT_LEASE_SECONDS,
                call_for,
                callbacks,
                len(runs),
            ).execute(parallel)
            rounds, done = rounds - 1, done + runs

    async def _stage_trials(self, runs: list[JSON]) -> list[AsyncStageTrial]:
        """One for each run. Those that an earlier attempt left queued are taken up."""
        queued = [each for each in await self.trials(status="queued") if not each.outside]
        if new := [run for run in runs if not any(is_run(each, run) for each in queued)]:
            queued += await self.import_trials(new)
        return [AsyncStageTrial(self, next(t.raw for t in queued if is_run(t, r))) for r in runs]

    async def refresh(self) -> "AsyncStudy":
        """Read the study again."""
        self._load(await self._connection.call("GET", self._path))
        return self

    async def wait_until_finished(self, timeout: float | None = None) -> "AsyncStudy":
        """Wait until no ask can give a trial, and none is pending.

        After `timeout` seconds it raises `TimeoutError`.
        """
        deadline, pauses = deadline_after(timeout), poll_pauses()
        while True:
            reply = await self._connection.send(Request("GET", self._path).waiting_until(deadline))
            self._load(reply.body)
            if self.finished:
                return self
            if not seconds_until(deadline):
                raise TimeoutError(f"The study {self.name} has not finished.")
            await asyncio.sleep(min(next(pauses), seconds_until(deadline)))

    async def update(self, /, **changes: Any) -> "AsyncStudy":
        """Change `budget`, `lease_seconds`, `state`, or the spec. No trial is lost.

        `parameters`, `groups`, `graph`, `constraints`, `baseline` and `layout` are each replaced
        whole, and None removes what is optional. `earlier_values` says what each new parameter was
        in the trials so far, and `earlier_unknown` lists those of which nobody knows that.
        `earlier_outdated=True` says that the system has changed, so that none of them is best.
        With `spec_revision=study.spec_revision`, it raises `ConflictError` if someone else has
        changed the spec since this handle read it.
        """
        body = await in_thread(study_changes, self, changes)
        request = Request("PATCH", self._path, body, idempotency_key=uuid.uuid4().hex)
        self._load((await self._connection.send(request)).body)
        return self

    async def preview_update(self, /, **changes: Any) -> SpecChange:
        """What `update` would do. It raises the same errors, and changes nothing."""
        body = await in_thread(study_changes, self, changes)
        request = Request("PATCH", self._path, body, {"dry_run": True})
        return read(SpecChange, (await self._connection.send(request)).body)

    async def close(self) -> "AsyncStudy":
        """Stop handing out trials. Results are still taken; `update(state="open")` reopens."""
        return await self.update(state="closed")

    async def delete(self) -> None:
        """Remove the study and its trials for good. It is no error if it has already gone."""
        # This is also what a retry finds after a lost reply.
        with suppress(NotFoundError):
            await self._connection.call("DELETE", self._path)

    async def _ask_once(self, body: JSON, deadline: float = math.inf) -> Batch[AsyncTrial]:
        """Make one ask and wait for its answer, which may hold no trials.

        The server finishes an ask even when its caller has timed out or was interrupted. The next
        ask with the same body collects those trials, which would otherwise stay pending.
        """
        signature = encode(body)
        try:
            key, resumed = self._unclaimed_keys.get(signature, []).pop(), True
        except IndexError:
            key, resumed = uuid.uuid4().hex, False
        request = Request("POST", f"{self._path}/ask", body, idempotency_key=key)
        try:
            while (
                reply := await self._connection.send(request.waiting_until(deadline))
            ).status == 202:
                if not seconds_until(deadline):
                    raise AskTimeoutError("The server is still working on the ask.")
                request = Request("GET", f"{self._path}/asks/{reply.body['id']}")
            if any(each["spec_revision"] > self.spec_revision for each in reply.body["trials"]):
                await self.refresh()
        except BaseException:
            self._unclaimed_keys.setdefault(signature, []).append(key)
            raise
        answer = reply.body
        if answer["status"] == "failed":
            raise AskFailedError(answer["message"])
        if resumed:
            answer["trials"] = [trial for trial in answer["trials"] if trial["status"] == "pending"]
            for trial in self._handles([each for each in answer["trials"] if each.get("outside")]):
                answer["trials"].remove(trial.raw)
                await trial.release()
            if not answer["trials"]:
                return await self._ask_once(body, deadline)
        return Batch(self._handles(answer["trials"]), answer)

    async def _next_trial(
        self, body: JSON, retries: list[AsyncTrial]
    ) -> tuple[AsyncTrial | None, str | None]:
        with suppress(IndexError):
            return retries.pop(), None
        batch = await self._ask_once(body)
        return next(iter(batch), None), batch.reason

    async def _tell(self, trial: int | str, result: Result | None, fields: JSON) -> JSON:
        path, body = f"{trial_path(self._path, trial)}/tell", tell_body(result, fields)
        try:
            return await self._connection.call("POST", path, body)
        except NextbestError as error:
            if (kept := kept_result(result, fields)) is not None:
                error.untold.append(UntoldResult(trial, kept))
            raise

    async def _heartbeat(self, patience: float, trial: AsyncTrial) -> None:
        """Leaves the handle alone, since the reply may come after that of the trial's tell.

        `patience` bounds the seconds for a reply, and those for retries.
        """
        path, timeout = (
            f"{trial_path(self._path, trial.id)}/heartbeat",
            min(patience, REPLY_SECONDS),
        )
        await self._connection.send(
            Request("POST", path, {}, timeout=timeout, max_retry_seconds=patience)
        )

    def _handles(self, replies: list[JSON]) -> list[AsyncTrial]:
        return [AsyncTrial(self, reply) for reply in replies]
