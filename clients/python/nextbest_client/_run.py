"""The rules of `optimize`, as operations that threads or tasks carry out.

Each slot asks, evaluates and tells. Beside the slots run the heartbeats.
"""

import atexit
import logging
import math
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ClassVar, Protocol

from ._errors import (
    CannotEvaluateError,
    EvaluationError,
    NextbestError,
    UnreachableError,
    UntoldResult,
)
from ._operations import poll_pauses
from ._protocol import Call, Operation, T, invoke
from ._results import Result, checked_result, reported_failure
from ._trial import BaseTrial

logger = logging.getLogger("nextbest_client")

FAILURES_TO_GIVE_UP = 3
# How long an interrupted run waits for its last tells and releases.
WIND_DOWN_SECONDS = 5.0
# Ctrl-C also kills a simulator's subprocess, and its slot may notice before the calling thread
# does. A failure is held back this long so as not to blame the configuration for that.
FAILURE_DELAY_SECONDS = 0.25
LOGGED_CHARACTERS = 500
POLL_SECONDS = 0.02


class Signal(Protocol):
    """A `threading.Event`, or its like whose `wait` is a coroutine."""

    def set(self) -> None: ...
    def is_set(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> object: ...


class Run(ABC):
    """One call of `optimize`.

    Args:
        carry_out: The connection's `run`.
        ask: Gives a trial, or None and the server's reason.
        call_for: Gives the call that evaluates a trial.
        advance: Is called with each finished trial, one at a time, and after it `callback`.
        trials: How many to evaluate at most.
    """

    _new_signal: ClassVar[type[Signal]]

    def __init__(
        self,
        carry_out: Callable[[Operation[None]], Any],
        ask: Callable[[], object],
        call_for: Callable[[BaseTrial], partial[Any]],
        advance: Callable[[BaseTrial], None],
        callback: Callable[[Any], object] | None,
        trials: int | None,
    ) -> None:
        self._carry_out, self._ask, self._call_for = carry_out, ask, call_for
        self._advance, self._callback = advance, callback
        self._stop_asking, self._interrupted = self._new_signal(), self._new_signal()
        self._stop_heartbeats, self._heart_stopped = self._new_signal(), self._new_signal()

        self._lock = threading.Lock()  # Guards everything below. It is never held across a step.
        self._asks_left = math.inf if trials is None else trials
        self._evaluating: dict[BaseTrial, int] = {}  # To the number of its slot.
        self._untold: dict[BaseTrial, UntoldResult] = {}
        self._errors: list[BaseException] = []
        # The first trials to start, not to finish: crashes tend to overtake good evaluations.
        self._first_trials: list[BaseTrial] = []
        self._first_failures = 0
        self._any_succeeded = False
        self._ended_by: str | None = None

    @abstractmethod
    def execute(self, parallel: int, heartbeat_seconds: float) -> object:
        """Start the slots and the heartbeats, watch them, and then wind down or conclude."""

    @abstractmethod
    def _evaluate(self, trial: BaseTrial, call: partial[Any]) -> object: ...

    @abstractmethod
    def _announce(self, trial: BaseTrial) -> object: ...

    def _see_through(self, function: Callable[..., Any], *args: Any) -> Operation[Any]:
        """A call that is safe to repeat, and that an interruption must not cut short."""
        return invoke(function, *args)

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

    def _exit_request(self) -> BaseException | None:
        """A SystemExit or the like that an evaluation raised, which counts as Ctrl-C."""
        return next((error for error in self._errors if not isinstance(error, Exception)), None)

    @contextmanager
    def _winding_down(self) -> Iterator[tuple[list[Operation[None]], float]]:
        """Gives the releases to start, and how long to wait for them and for asks and tells."""

        def release(trial: BaseTrial) -> Operation[None]:
            # A heartbeat still on its way would revive the trial.
            yield from self._see_through(self._heart_stopped.wait)
            yield from self._release(trial)

        try:
            with self._lock:
                self._stop_asking.set()
                self._stop_heartbeats.set()
                self._interrupted.set()
                releases = [release(trial) for trial in self._evaluating]
            yield releases, WIND_DOWN_SECONDS
        finally:
            self._log_untold()
            # An evaluation may yet finish, and the process exit in the middle of its tell.
            atexit.register(self._log_untold)

    def _not_evaluating(self, slots: list[T]) -> list[T]:
        with self._lock:
            busy = set(self._evaluating.values())
        return [slot for number, slot in enumerate(slots) if number not in busy]

    def _run_slot(self, slot: int) -> Operation[None]:
        try:
            while (trial := (yield from self._next_trial(slot))) is not None:
                try:
                    returned = yield Call(partial(self._evaluate, trial, self._call_for(trial)))
                    result = checked_result(returned)
                except CannotEvaluateError as error:
                    with self._lock:
                        del self._evaluating[trial]
                    self._stop_with(error)
                    yield from self._release(trial)
                    raise
                except Exception as failure:
                    summary = "".join(traceback.format_exception_only(failure)).strip()
                    message = "".join(traceback.format_exception(failure))
                    told = {"status": "failed", "message": message}
                    yield from self._tell_failure(trial, told, summary, failure)
                else:
                    if (reported := reported_failure(result)) is None:
                        yield from self._tell_result(trial, result)
                    else:
                        yield from self._tell_failure(trial, result, reported)
        except BaseException as error:
            self._stop_with(error)
            if self._interrupted.is_set():
                self._log_untold()

    def _next_trial(self, slot: int) -> Operation[BaseTrial | None]:
        with self._lock:
            if self._asks_left <= 0:
                return None
            self._asks_left -= 1
        pauses = poll_pauses()
        while not self._stop_asking.is_set():
            trial, reason = yield from self._see_through(self._ask)
            if trial is not None:
                return (yield from self._take_on(trial, slot))
            if reason == "pending":
                yield from self._see_through(self._stop_asking.wait, next(pauses))
            else:
                self._ended_by = reason
                self._stop_asking.set()
        return None

    def _take_on(self, trial: BaseTrial, slot: int) -> Operation[BaseTrial | None]:
        """Start on the trial, or give it back if the run was stopped during its ask."""
        with self._lock:
            if not (self._interrupted.is_set() or self._errors):
                self._evaluating[trial] = slot
                if len(self._first_trials) < FAILURES_TO_GIVE_UP:
                    self._first_trials.append(trial)
                return trial
        yield from self._release(trial)
        return None

    def _tell_result(self, trial: BaseTrial, result: Result) -> Operation[None]:
        with self._lock:
            self._any_succeeded = True
            self._untold[trial] = UntoldResult(trial.id, result)
            del self._evaluating[trial]
        try:
            yield from self._see_through(trial.tell, result)
        except NextbestError as error:
            self._stop_with(error)
            if not isinstance(error, UnreachableError):
                yield from self._release(trial)
            raise
        with self._lock:
            self._untold.pop(trial, None)
        yield from invoke(self._announce, trial)

    def _tell_failure(
        self, trial: BaseTrial, told: Result, summary: str, cause: Exception | None = None
    ) -> Operation[None]:
        yield from self._see_through(self._interrupted.wait, FAILURE_DELAY_SECONDS)
        with self._lock:
            del self._evaluating[trial]
            if self._interrupted.is_set():
                return  # The wind-down releases it.
        logger.warning("Trial %d failed: %s", trial.number, _first_and_last_line(summary))
        yield from self._see_through(trial.tell, told)
        yield from invoke(self._announce, trial)
        with self._lock:
            self._first_failures += trial in self._first_trials
            if self._first_failures == FAILURES_TO_GIVE_UP and not self._any_succeeded:
                raise EvaluationError(
                    f"The first {FAILURES_TO_GIVE_UP} evaluations all failed. "
                    f"The latest: {summary}",
                    advice="Failed configurations count as tried. Once the function is mended, "
                    "`retry_failed=True` evaluates them again.",
                ) from cause

    def _stop_with(self, error: BaseException) -> None:
        with self._lock:
            if self._evaluating and not self._errors and isinstance(error, Exception):
                logger.warning("Stopping once the running evaluations end: %s", error)
            self._errors.append(error)
            self._stop_asking.set()

    def _send_heartbeats(self, seconds: float) -> Operation[None]:
        try:
            while not (yield from self._see_through(self._stop_heartbeats.wait, seconds)):
                with self._lock:
                    trials = list(self._evaluating)
                for trial in trials:
                    # A lost lease is no reason to stop: a late result is still taken.
                    with suppress(NextbestError):
                        if not self._stop_heartbeats.is_set():
                            yield from self._see_through(trial.heartbeat)
        finally:
            self._heart_stopped.set()

    def _release(self, trial: BaseTrial) -> Operation[None]:
        # If this fails, the lease runs out instead.
        with suppress(NextbestError):
            yield from self._see_through(trial.release)

    def _log_untold(self) -> None:
        """The last resort, when no exception can carry the results."""
        with self._lock:
            untold, self._untold = self._untold, {}
        for result in untold.values():
            logger.error("%s", result)


def _first_and_last_line(text: str) -> str:
    first, *rest = text.strip().splitlines() or [""]
    return " ".join([first, *rest[-1:]])[:LOGGED_CHARACTERS]
