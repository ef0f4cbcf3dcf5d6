"""The threads behind `Study.optimize`.

Each slot is a thread, and one more sends the heartbeats. The calling thread only watches, so Ctrl-C
never lands between a result and its tell. All threads are daemons, because Python cannot interrupt
an evaluation and the process must be free to exit.
"""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ._protocol import Operation
from ._run import POLL_SECONDS, Run
from ._trial import BaseTrial


class ThreadRun(Run):
    _new_signal = threading.Event

    def execute(self, parallel: int, heartbeat_seconds: float) -> None:
        slots: list[threading.Thread] = []
        self._start(self._send_heartbeats(heartbeat_seconds))
        try:
            slots.extend(self._start(self._run_slot(slot)) for slot in range(parallel))
            _wait_until(lambda: _all_ended(slots) or self._exit_request() is not None)
            if (exit_request := self._exit_request()) is not None:
                raise exit_request
        except BaseException:
            self._wind_down(slots)
            raise
        finally:
            self._stop_heartbeats.set()
        self._conclude()

    def _wind_down(self, slots: list[threading.Thread]) -> None:
        with self._winding_down() as (releases, seconds):
            releasing = [self._start(release) for release in releases]
            _wait_until(lambda: _all_ended(releasing + self._not_evaluating(slots)), seconds)

    def _evaluate(self, trial: BaseTrial, call: partial[Any]) -> Any:
        return call()

    def _announce(self, trial: BaseTrial) -> None:
        with self._lock:
            self._advance(trial)
            if self._callback:
                self._callback(trial)

    def _start(self, operation: Operation[None]) -> threading.Thread:
        thread = threading.Thread(
            target=self._carry_out, args=[operation], name="nextbest-optimize", daemon=True
        )
        thread.start()
        return thread


def _all_ended(threads: list[threading.Thread]) -> bool:
    return not any(thread.is_alive() for thread in threads)


def _wait_until(condition: Callable[[], bool], seconds: float = math.inf) -> None:
    # Polled, because Ctrl-C does not interrupt a wait for a lock on Windows.
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
