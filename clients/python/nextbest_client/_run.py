"""The loop of `optimize`.

Each of the `parallel` slots is a thread that asks, evaluates and tells. The calling thread only
watches, so Ctrl-C never lands between a result and its tell.
"""

import atexit
import inspect
import logging
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from ._errors import (
    CannotEvaluateError,
    EvaluationError,
    NextbestError,
    StoppedEarly,
    UnreachableError,
    UntoldResult,
)
from ._messages import FALLBACK
from ._protocol import poll_pauses
from ._replies import StudyRecord, TrialRecord
from ._results import Result, checked_result, reported_failure
from ._threads import start_thread

if TYPE_CHECKING:
    from . import AsyncTrial, Trial

Handle: TypeAlias = "Trial | AsyncTrial"
Reporter: TypeAlias = Callable[..., object]

logger = logging.getLogger("nextbest_client")

DEFAULT_LEASE_SECONDS = 60.0
# One that hangs for a whole interval leaves time for the next.
HEARTBEATS_PER_LEASE = 4
FAILURES_TO_GIVE_UP = 3
# How long an interrupted run waits for its last tells and releases.
WIND_DOWN_SECONDS = 5.0
# Ctrl-C also kills a simulator's subprocess, and its slot may notice before the calling thread
# does. A failure is held back this long so as not to blame the configuration for that.
FAILURE_DELAY_SECONDS = 0.25
MAX_LOGGED_CHARACTERS = 500
# Waits are polled, because Ctrl-C does not interrupt a wait for a lock on Windows.
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class _Outcome:
    """What to tell. A failure also has a summary, and perhaps an exception."""

    result: Result
    failure: str | None = None
    cause: Exception | None = None


class Lease:
    """Keeps a trial reserved from its ask until its tell is acknowledged.

    A thread sends its heartbeats, and shares no lock that anything slow could hold.
    The same thread releases the trial, so no heartbeat comes after the release and revives it.
    """

    def __init__(
        self, heartbeat: Callable[[], object], release: Callable[[], object], seconds: float
    ) -> None:
        self._ended, self._needs_release = threading.Event(), True
        self.thread = start_thread(self._hold, heartbeat, release, seconds)

    def release(self) -> None:
        """Give the trial back, unless the lease has been dropped. It does not wait."""
        self._ended.set()

    def drop(self) -> None:
        """Stop the heartbeats, and send nothing more."""
        self._needs_release = False
        self._ended.set()

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
        self.thread.result()

    def _hold(
        self, heartbeat: Callable[[], object], release: Callable[[], object], seconds: float
    ) -> None:
        while not self._ended.wait(seconds):
            # A lost lease is no reason to stop: a late result is still taken.
            with suppress(NextbestError):
                heartbeat()
        if self._needs_release:
            # If this fails, the lease runs out instead.
            with suppress(NextbestError):
                release()


class Run:
    """One call of `optimize`.

    Args:
        ask: Gives a trial, or None and the server's reason.
        heartbeat: Renews a trial's lease.
        call_for: Gives the call that evaluates a trial, from that and its `report`.
        callbacks: Are called with each finished trial, one at a time.
        trials: How many to evaluate at most.
    """

    def __init__(
        self,
        ask: Callable[[], object],
        heartbeat: Callable[[Any], object],
        heartbeat_seconds: float,
        call_for: Callable[[Handle, Reporter], Callable[[], object]],
        callbacks: Sequence[Callable[[Any], object]],
        trials: int | None,
    ) -> None:
        self._ask, self._call_for, self._callbacks = ask, call_for, callbacks
        self._heartbeat, self._heartbeat_seconds = heartbeat, heartbeat_seconds
        self._stop_asking, self._interrupted = threading.Event(), threading.Event()
        self._calling_back = threading.Lock()
        self._slots: list[Future[None]] = []
        self._is_over = False  # The wind-down has ended, and nobody waits for the slots.

        self._lock = threading.Lock()  # Guards everything below. Nothing that may block holds it.
        self._asks_left = math.inf if trials is None else trials
        self._evaluating: dict[int, Lease] = {}  # By slot.
        self._untold: dict[Handle, UntoldResult] = {}
        self._errors: list[BaseException] = []
        # The first trials to start, not to finish: crashes tend to overtake good evaluations.
        self._first_trials: list[Handle] = []
        self._first_failures = 0
        self._any_succeeded = False
        self._any_fell_back = False
        self._ended_by: str | None = None

    @staticmethod
    def check_callable(function: object) -> None:
        if inspect.iscoroutinefunction(function):
            raise TypeError("A blocking client cannot await a coroutine function: use AsyncClient.")

    def execute(self, parallel: int) -> object:
        try:
            self._run_slots(parallel)
        except BaseException:
            with self._winding_down() as deadline:
                while not self._is_settled() and time.monotonic() < deadline:
                    time.sleep(POLL_SECONDS)
            raise
        self._conclude()
        return None

    def _request(self, method: Callable[..., object], *args: Any) -> Any:
        """Call a method of the client. It must be safe to repeat."""
        return method(*args)

    def _call_function(self, call: Callable[[], object]) -> object:
        return call()

    def _call_back(self, call: Callable[[], object]) -> object:
        return call()

    def _report(self, trial: Handle, /, *args: Any, **fields: Any) -> object:
        """The `report` that a function is given."""
        raise_if_told_to_stop(self._request(partial(trial.report, *args, **fields)))
        return None

    def _run_slots(self, parallel: int) -> None:
        self._slots.extend(start_thread(self._run_slot, slot) for slot in range(parallel))
        while not self._interrupted.is_set():
            has_ended = all(slot.done() for slot in self._slots)
            # A SystemExit or the like that an evaluation raised counts as Ctrl-C.
            for error in self._errors:
                if not isinstance(error, Exception):
                    raise error
            if has_ended:
                return
            time.sleep(POLL_SECONDS)

    def _conclude(self) -> None:
        if self._errors:
            error = self._errors[0]
            if isinstance(error, NextbestError):
                error.untold = list(self._untold.values())
            else:
                self._log_untold()
            raise error
        if self._ended_by and not self._first_trials:
            logger.warning("Nothing was evaluated: the study is over (%s).", self._ended_by)

    @contextmanager
    def _winding_down(self) -> Iterator[float]:
        """Release the running trials, and give the time until which to wait for `_is_settled`."""
        try:
            with self._lock:
                self._stop_asking.set()
                self._interrupted.set()
                for lease in self._evaluating.values():
                    lease.release()
            yield time.monotonic() + WIND_DOWN_SECONDS
        finally:
            self._is_over = True
            self._log_untold()
            # An evaluation may yet finish, and the process exit in the middle of its tell.
            atexit.register(self._log_untold)

    def _is_settled(self) -> bool:
        """Whether every slot has ended, or is still evaluating a trial that has been released."""
        with self._lock:
            return all(
                (self._evaluating[number].thread if number in self._evaluating else slot).done()
                for number, slot in enumerate(self._slots)
            )

    def _run_slot(self, slot: int) -> None:
        with self._stopping_on_error():
            while (trial := self._next_trial()) is not None:
                heartbeat = partial(self._request, self._heartbeat, trial)
                release = partial(self._request, trial.release)
                # An error stops the run before the release, so no slot asks for the retry.
                with (
                    Lease(heartbeat, release, self._heartbeat_seconds) as lease,
                    self._stopping_on_error(),
                ):
                    if outcome := self._evaluate(slot, trial, lease):
                        self._tell(trial, outcome, lease)

    def _next_trial(self) -> "Handle | None":
        with self._lock:
            if self._asks_left <= 0:
                return None
            self._asks_left -= 1
        pauses = poll_pauses()
        trial: Handle | None = None
        while trial is None and not self._stop_asking.is_set():
            trial, reason = self._request(self._ask)
            if reason == "pending":
                self._stop_asking.wait(next(pauses))
            elif trial is None:
                self._ended_by = reason
                self._stop_asking.set()
        return trial

    def _evaluate(self, slot: int, trial: Handle, lease: Lease) -> _Outcome | None:
        """None if the run was stopped during the ask, or if Ctrl-C may have caused a failure."""
        with self._lock:
            if self._interrupted.is_set() or self._errors:
                return None
            self._evaluating[slot] = lease
            if len(self._first_trials) < FAILURES_TO_GIVE_UP:
                self._first_trials.append(trial)
            is_first_fallback = trial.origin == "fallback" and not self._any_fell_back
            self._any_fell_back |= is_first_fallback
        try:
            if is_first_fallback:
                logger.warning("Trial %d is a fallback: %s", trial.number, FALLBACK)
            outcome = self._outcome_of(trial)
            if outcome.failure:
                return None if self._interrupted.wait(FAILURE_DELAY_SECONDS) else outcome
            with self._lock:
                self._any_succeeded = True
                self._untold[trial] = UntoldResult(trial.id, outcome.result)
            return outcome
        finally:
            with self._lock:
                del self._evaluating[slot]

    def _outcome_of(self, trial: Handle) -> _Outcome:
        trial._is_in_run = True
        try:
            returned = self._call_function(self._call_for(trial, partial(self._report, trial)))
            if trial.status == "stopped" or (returned is None and trial.should_stop):
                raise StoppedEarly
            result = checked_result(returned)
        except StoppedEarly as stop:
            return _Outcome({"status": "stopped", "message": str(stop) or None})
        except CannotEvaluateError:
            raise
        except Exception as error:
            result = {"status": "failed", "message": "".join(traceback.format_exception(error))}
            return _Outcome(result, "".join(traceback.format_exception_only(error)).strip(), error)
        return _Outcome(result, reported_failure(result))

    def _tell(self, trial: Handle, outcome: _Outcome, lease: Lease) -> None:
        if outcome.failure:
            logger.warning("Trial %d failed: %s", trial.number, _digest(outcome.failure))
        try:
            self._request(trial.tell, outcome.result)
        except UnreachableError:
            lease.drop()  # A release would wait out the same outage again.
            raise
        lease.drop()
        with self._lock:
            self._untold.pop(trial, None)
        with self._calling_back:
            for callback in self._callbacks:
                self._call_back(partial(callback, trial))
        if outcome.failure:
            self._count_failure(trial, outcome)

    def _count_failure(self, trial: Handle, outcome: _Outcome) -> None:
        with self._lock:
            self._first_failures += trial in self._first_trials
            if self._first_failures == FAILURES_TO_GIVE_UP and not self._any_succeeded:
                raise EvaluationError(
                    f"The first {FAILURES_TO_GIVE_UP} evaluations all failed. "
                    f"The latest: {outcome.failure}",
                    advice="Failed configurations count as tried. Once the function is fixed, "
                    "`retry_failed=True` evaluates them again.",
                ) from outcome.cause

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with self._lock:
                must_wait = self._evaluating and not self._errors and isinstance(error, Exception)
                self._errors.append(error)
                self._stop_asking.set()
            if self._is_over:
                self._log_untold()
            elif must_wait and not self._interrupted.is_set():
                logger.warning("Stopping once the running evaluations end: %s", error)

    def _log_untold(self) -> None:
        """The last resort, when no exception can carry the results."""
        with self._lock:
            untold, self._untold = self._untold, {}
        for result in untold.values():
            logger.error("%s", result)


def raise_if_told_to_stop(trial: TrialRecord) -> None:
    if trial.should_stop:
        raise StoppedEarly


def caller(
    function: Callable[..., object], study: StudyRecord, task: str | None
) -> Callable[[TrialRecord, Reporter], partial[Any]]:
    """Gives a trial's call: its parameters, and whichever of the other arguments are named."""
    named = _later_arguments(function)
    offered = {"task": study.tasks, "follower_start": study.follower}
    fields = [name for name, applies in offered.items() if applies and name in named]
    required = {name for name, each in named.items() if each.default is inspect.Parameter.empty}
    if study.tasks and task is None and not ("trial" in required or "task" in fields):
        raise TypeError(
            f"The study {study.name} has tasks, so the function must know which one to run: "
            "define it as f(parameters, task), or give optimize one `task`."
        )

    def call_for(trial: TrialRecord, report: Reporter) -> partial[Any]:
        extras = {name: getattr(trial, name) for name in fields}
        handles = {"trial": trial, "report": report}
        extras |= {name: handles[name] for name in required & handles.keys()}
        return partial(function, trial.parameters | trial.earlier_values, **extras)

    return call_for


def _later_arguments(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    try:
        return dict(list(inspect.signature(function).parameters.items())[1:])
    except ValueError:  # Some built-in functions have no signature.
        return {}


def _digest(text: str) -> str:
    """The first and the last line."""
    first, *rest = text.strip().splitlines() or [""]
    return " ".join([first, *rest[-1:]])[:MAX_LOGGED_CHARACTERS]
