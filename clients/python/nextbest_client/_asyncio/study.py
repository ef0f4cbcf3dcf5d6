"""The handles of a study and of a trial."""

import asyncio
import logging
import math
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, SupportsFloat

from .._async_run import AsyncRun
from .._errors import (
    AskFailedError,
    AskTimeoutError,
    ConflictError,
    EvaluationError,
    NextbestError,
    NotFoundError,
    ServerError,
    UnreachableError,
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
    Best,
    BestList,
    Imported,
    Insights,
    Plan,
    Predictions,
    SpecChange,
    TrialRecord,
    TrialStatus,
    read,
    read_plan,
)
from .._reports import REPORT_SECONDS, SILENT_SECONDS, is_left_out, report_body
from .._results import (
    AsyncResult,
    Result,
    Results,
    kept_result,
    numbered_results,
    reported_failure,
    tell_body,
)
from .._run import DEFAULT_LEASE_SECONDS, HEARTBEATS_PER_LEASE, caller
from .._spec import study_changes
from .._threads import entered_in_thread, in_thread
from .._values import JSON, encode, plain, without_none
from .connection import AsyncConnection
from .views import AsyncStudyViews

if TYPE_CHECKING:
    import pandas

logger = logging.getLogger("nextbest_client")


class AsyncTrial(TrialRecord):
    """One configuration to evaluate, and later its result.

    The attributes are as of the last call: each method updates them and returns the handle.
    Calls go by `id`, so a late one cannot land in a newer study of the same name.
    """

    def __init__(self, study: "AsyncStudy", reply: JSON) -> None:
        self._study, self._is_in_run, self._silent_until = study, False, 0.0
        self._load(reply)

    async def tell(self, /, result: Result | None = None, **fields: Any) -> "AsyncTrial":
        """Report the result: a number, a dict of metrics, or a whole tell as the HTTP API has it.

        `fields` are the other fields of a tell: `parts` (parameter name to its share of the first
        objective, or to its shares by metric), `follower` (a dict of `parameters` and `value`),
        `standard_errors`, `parameters` (what was really run, where it differs), `replace` (an
        admin's correction), `message` and `metadata`. A metric that was not measured is None.
        If the result cannot be stored, the exception holds it in `untold`.
        """
        self._load(await self._study._tell(self.id, result, fields))
        return self

    async def fail(self, /, message: str | None = None, **fields: Any) -> "AsyncTrial":
        """Report that the evaluation broke. Of a very long message, the end is kept."""
        return await self.tell(status="failed", message=message, **fields)

    async def mark_infeasible(self, /, message: str | None = None, **fields: Any) -> "AsyncTrial":
        """Report that the configuration is not allowed."""
        return await self.tell(status="infeasible", message=message, **fields)

    async def report(
        self, /, step: SupportsFloat, value: Result | None = None, **fields: Any
    ) -> "AsyncTrial":
        """Send the result so far, as a number or a dict of metrics, and learn `should_stop`.

        `step` is the work done, such as epochs. NaN or infinity says that the run has diverged.
        It renews the lease. Past 500 reports, ever fewer are sent, to stay within the limit.
        """
        body = report_body(step, value, fields, self._study.objectives)
        is_wanted = not is_left_out(body, self.reports)
        if not self._is_in_run:
            return await (self._call("POST", "/report", body) if is_wanted else self.heartbeat())
        if is_wanted and time.monotonic() >= self._silent_until:
            path = f"{trial_path(self._study._path, self.id)}/report"
            request = Request("POST", path, body, max_retry_seconds=REPORT_SECONDS)
            try:
                self._load((await self._study._connection.send(request)).body)
            except (ConflictError, ServerError, UnreachableError):
                # The evaluation is worth more than a point of its curve, and is still taken.
                self._silent_until = time.monotonic() + SILENT_SECONDS
        return self

    async def stop(self, /, message: str | None = None, **fields: Any) -> "AsyncTrial":
        """Tell that the run was ended early. Its reports teach the model, and it is never best."""
        return await self.tell(status="stopped", message=message, **fields)

    async def heartbeat(self) -> "AsyncTrial":
        """Renew the lease."""
        return await self._call("POST", "/heartbeat", {})

    async def release(self) -> "AsyncTrial":
        """Give the trial back unevaluated, at no cost. Its configuration will be offered again."""
        return await self._call("POST", "/release", {})

    async def exclude(self, excluded: bool = True) -> "AsyncTrial":
        """Hide a wrong result from the model and from `best`; `exclude(False)` undoes that."""
        return await self._call("PATCH", body={"excluded": excluded})

    async def refresh(self) -> "AsyncTrial":
        """Read the trial again."""
        return await self._call("GET")

    async def _call(self, method: str, action: str = "", body: JSON | None = None) -> "AsyncTrial":
        path = trial_path(self._study._path, self.id) + action
        self._load(await self._study._connection.call(method, path, body))
        return self


class AsyncStageTrial(AsyncTrial):
    """A queued trial that `check_plan` runs without an ask, so no budget or queue holds it back."""

    async def tell(self, /, result: Result | None = None, **fields: Any) -> "AsyncTrial":
        # A failed stage is never offered again, and the fault is more likely the function's.
        if result is not None and (failure := reported_failure(result)):
            raise EvaluationError(f"Trial {self.number} failed, and stays queued: {failure}")
        await self.refresh()
        if self.status == "queued":
            return await super().tell(result, **fields)
        # Another worker has asked for it meanwhile, and will tell its own result.
        row = without_none(task=self.task) | tell_body(result, fields)
        row["parameters"] = self.parameters | dict(row.get("parameters", {}))
        (own,) = await self._study.import_trials([row])
        self._load(own.raw)
        return self

    async def report(
        self, /, step: SupportsFloat, value: Result | None = None, **fields: Any
    ) -> "AsyncTrial":
        """It runs to its end, whatever it reports."""
        return self

    async def heartbeat(self) -> "AsyncTrial":
        """It has no lease."""
        return self

    async def release(self) -> "AsyncTrial":
        """It stays queued; or with the worker that has asked for it."""
        return self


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

    async def best(self, task: str | None = None) -> Best | None:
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
        return next(iter(await self.all_best(task)), None)

    async def all_best(self, task: str | None = None) -> BestList:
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
        reply = await self._computed("best")
        reply["best"] = [entry for entry in reply["best"] if task in (None, entry.get("task"))]
        log_message(self.name, "best", reply.get("message"))
        return BestList(reply)

    async def plan(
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
        reply = await self._computed("plan", **query)
        log_message(self.name, "plan", reply.get("message"))
        return read_plan(reply)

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

    async def export_plan(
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
        await self.plan(**query)
        async with entered_in_thread(csv_sink, file) as sink:
            await self._computed("plan", sink, **query, format="csv")

    async def insights(
        self, metric: str | None = None, *, timeout: float | None = None
    ) -> Insights:
        """Which parameters matter, how well the model predicts, and whether to stop.

        Args:
            metric: An objective or a constrained metric. By default, the first objective.
            timeout: Seconds until it raises `TimeoutError`.
        """
        insights = read(Insights, await self._computed("insights", timeout=timeout, metric=metric))
        log_message(self.name, "insights", insights.model.warning if insights.model else None)
        return insights

    async def predict(
        self, parameters: Mapping[str, Any], *, task: str | None = None
    ) -> Predictions | None:
        """What the model expects of each metric, or None while there is no result.

        Parameters that are left out take the baseline's values. In a study with tasks, it is for
        their weighted mean unless one is named.
        """
        if not isinstance(parameters, Mapping):
            raise TypeError("`predict` takes one configuration, as a dict of names and values.")
        body = without_none(parameters=dict(parameters), task=task)
        reply = await self._connection.until_ready(Request("POST", f"{self._path}/predict", body))
        log_message(self.name, "prediction", reply.get("message"))
        return None if reply["predicted"] is None else Predictions(reply)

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
