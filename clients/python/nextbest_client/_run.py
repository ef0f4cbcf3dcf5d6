"""The threads behind `Study.optimize`.

Each slot is a thread that asks, evaluates and tells, and one more thread sends the heartbeats.
The calling thread only watches, so Ctrl-C never lands between a result and its tell. All threads
are daemons, because Python cannot interrupt an evaluation and the process must be free to exit.
"""

import atexit
import logging
import math
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from ._errors import (
    CannotEvaluateError,
    EvaluationError,
    NextbestError,
    UnreachableError,
    UntoldResult,
)
from ._operations import poll_pauses
from ._results import Result, checked_result, reported_failure
from ._trial import Trial

logger = logging.getLogger("nextbest_client")

FAILURES_TO_GIVE_UP = 3
# How long an interrupted run waits for its last tells and releases.
WIND_DOWN_SECONDS = 5.0
# Ctrl-C also kills a simulator's subprocess, and its slot may notice before the calling thread
# does. A failure is held back this long so as not to blame the configuration for that.
FAILURE_DELAY_SECONDS = 0.25
LOGGED_CHARACTERS = 500


class Run:
    """One call of `optimize`.

    Args:
        ask: Gives a trial, or None and the server's reason.
        evaluate: Gives a trial's result.
        on_told: Is called with each finished trial, one at a time.
        trials: How many to evaluate at most.
    """

    def __init__(
        self,
        ask: Callable[[], tuple[Trial | None, str | None]],
        evaluate: Callable[[Trial], Result],
        on_told: Callable[[Trial], None],
        trials: int | None,
    ) -> None:
        self._ask = ask
        self._evaluate = evaluate
        self._on_told = on_told
        self._stop_asking = threading.Event()
        self._interrupted = threading.Event()
        self._stop_heartbeats = threading.Event()

        self._lock = threading.Lock()  # Guards everything below.
        self._asks_left = math.inf if trials is None else trials
        self._evaluating: dict[Trial, threading.Thread] = {}
        self._untold: dict[Trial, UntoldResult] = {}
        self._errors: list[BaseException] = []
        # The first trials to start, not to finish: crashes tend to overtake good evaluations.
        self._first_trials: list[Trial] = []
        self._first_failures = 0
        self._any_succeeded = False
        self._ended_by: str | None = None

    def execute(self, parallel: int, heartbeat_seconds: float) -> None:
        slots: list[threading.Thread] = []
        heart = _start(self._send_heartbeats, heartbeat_seconds)
        try:
            slots.extend(_start(self._run_slot) for _ in range(parallel))
            _wait_until(lambda: _all_ended(slots) or self._exit_request() is not None)
            if (exit_request := self._exit_request()) is not None:
                raise exit_request
        except BaseException:
            self._wind_down(slots, heart)
            raise
        finally:
            self._stop_heartbeats.set()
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
        """A SystemExit or KeyboardInterrupt that an evaluation raised, which counts as Ctrl-C."""
        return next((error for error in self._errors if not isinstance(error, Exception)), None)

    def _wind_down(self, slots: list[threading.Thread], heart: threading.Thread) -> None:
        """Release the running trials, and give the asks and tells under way a moment to end."""

        def release(trial: Trial) -> None:
            heart.join()  # A heartbeat still on its way would revive the trial.
            _release(trial)

        try:
            with self._lock:
                self._stop_asking.set()
                self._stop_heartbeats.set()
                self._interrupted.set()
                releases = [_start(release, trial) for trial in self._evaluating]
            _wait_until(lambda: _all_ended(releases + self._talking(slots)), WIND_DOWN_SECONDS)
        finally:
            self._log_untold()
            # An evaluation may yet finish, and the process exit in the middle of its tell.
            atexit.register(self._log_untold)

    def _talking(self, slots: list[threading.Thread]) -> list[threading.Thread]:
        """The slots that are not held up by an evaluation."""
        with self._lock:
            return [slot for slot in slots if slot not in self._evaluating.values()]

    def _run_slot(self) -> None:
        try:
            while (trial := self._next_trial()) is not None:
                try:
                    result = checked_result(self._evaluate(trial))
                except CannotEvaluateError as error:
                    with self._lock:
                        del self._evaluating[trial]
                    self._stop_with(error)
                    _release(trial)
                    raise
                except Exception as failure:
                    summary = "".join(traceback.format_exception_only(failure)).strip()
                    message = "".join(traceback.format_exception(failure))
                    told = {"status": "failed", "message": message}
                    self._tell_failure(trial, told, summary, failure)
                else:
                    if (reported := reported_failure(result)) is None:
                        self._tell_result(trial, result)
                    else:
                        self._tell_failure(trial, result, reported)
        except BaseException as error:
            self._stop_with(error)
            if self._interrupted.is_set():
                self._log_untold()

    def _next_trial(self) -> Trial | None:
        with self._lock:
            if self._asks_left <= 0:
                return None
            self._asks_left -= 1
        pauses = poll_pauses()
        while not self._stop_asking.is_set():
            trial, reason = self._ask()
            if trial is not None:
                return self._take_on(trial)
            if reason == "pending":
                self._stop_asking.wait(next(pauses))
            else:
                self._ended_by = reason
                self._stop_asking.set()
        return None

    def _take_on(self, trial: Trial) -> Trial | None:
        """Start on the trial, or give it back if the run was stopped during its ask."""
        with self._lock:
            if not (self._interrupted.is_set() or self._errors):
                self._evaluating[trial] = threading.current_thread()
                if len(self._first_trials) < FAILURES_TO_GIVE_UP:
                    self._first_trials.append(trial)
                return trial
        _release(trial)
        return None

    def _tell_result(self, trial: Trial, result: Result) -> None:
        with self._lock:
            self._any_succeeded = True
            self._untold[trial] = UntoldResult(trial.id, result)
            del self._evaluating[trial]
        try:
            trial.tell(result)
        except NextbestError as error:
            self._stop_with(error)
            if not isinstance(error, UnreachableError):
                _release(trial)
            raise
        with self._lock:
            self._untold.pop(trial, None)
            self._on_told(trial)

    def _tell_failure(
        self, trial: Trial, told: Result, summary: str, cause: Exception | None = None
    ) -> None:
        self._interrupted.wait(FAILURE_DELAY_SECONDS)
        with self._lock:
            del self._evaluating[trial]
            if self._interrupted.is_set():
                return  # The wind-down releases it.
        logger.warning("Trial %d failed: %s", trial.number, _first_and_last_line(summary))
        trial.tell(told)
        with self._lock:
            self._on_told(trial)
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

    def _send_heartbeats(self, seconds: float) -> None:
        while not self._stop_heartbeats.wait(seconds):
            with self._lock:
                trials = list(self._evaluating)
            for trial in trials:
                # A lost lease is no reason to stop: a late result is still taken.
                with suppress(NextbestError):
                    if not self._stop_heartbeats.is_set():
                        trial.heartbeat()

    def _log_untold(self) -> None:
        """The last resort, when no exception can carry the results."""
        with self._lock:
            untold, self._untold = self._untold, {}
        for result in untold.values():
            logger.error("%s", result)


def _first_and_last_line(text: str) -> str:
    first, *rest = text.strip().splitlines() or [""]
    return " ".join([first, *rest[-1:]])[:LOGGED_CHARACTERS]


def _release(trial: Trial) -> None:
    # If this fails, the lease runs out instead.
    with suppress(NextbestError):
        trial.release()


def _start(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="nextbest-optimize", daemon=True)
    thread.start()
    return thread


def _all_ended(threads: list[threading.Thread]) -> bool:
    return not any(thread.is_alive() for thread in threads)


def _wait_until(condition: Callable[[], bool], seconds: float = math.inf) -> None:
    # Polled, because Ctrl-C does not interrupt a wait for a lock on Windows.
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
