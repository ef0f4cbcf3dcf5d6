"""The tasks behind `AsyncStudy.optimize`.

Each slot is a task, and one more sends the heartbeats. The calling task only watches, so its
cancellation never lands between a result and its tell. When `asyncio.run` ends, though, it cancels
every task at once, and before Python 3.11 so does Ctrl-C. The run's own tasks therefore put off a
cancellation until the wind-down is over.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from ._errors import UntoldResult
from ._offloading import finished, is_coroutine_call, outcome_of, start_thread
from ._protocol import Operation, invoke
from ._run import POLL_SECONDS, Run, logger
from ._trial import BaseTrial

Task = asyncio.Task[Any]

# The loop holds its tasks only weakly, and a slot whose thread still evaluates outlives its run.
_alive: set[Task] = set()


class _Signal:
    def __init__(self) -> None:
        self._future: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def set(self) -> None:
        if not self.is_set():
            self._future.set_result(None)

    def is_set(self) -> bool:
        return self._future.done()

    async def wait(self, timeout: float | None = None) -> bool:
        await asyncio.wait([self._future], timeout=timeout)
        return self.is_set()


class TaskRun(Run):
    _new_signal = _Signal

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._announcing = asyncio.Lock()
        self._in_coroutine: set[Task] = set()
        self._all_cancelled = False
        self._is_over = False

    async def execute(self, parallel: int, heartbeat_seconds: float) -> None:
        heart = self._start(self._send_heartbeats(heartbeat_seconds))
        slots = [self._start(self._run_slot(slot)) for slot in range(parallel)]
        try:
            running = set(slots)
            while running:
                _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                if (exit_request := self._exit_request()) is not None:
                    raise exit_request
        except GeneratorExit:
            raise
        except BaseException:
            await self._wind_down(slots)
            raise
        finally:
            self._is_over = True
            self._stop_heartbeats.set()
            heart.cancel()
        try:
            await asyncio.wait([heart])
        except asyncio.CancelledError:
            self._log_untold()
            raise
        self._conclude()

    async def _wind_down(self, slots: list[Task]) -> None:
        with self._winding_down() as (releases, seconds):
            deadline = time.monotonic() + seconds
            await _sleep_through_cancellation(0)
            # A second cancellation would cut an evaluation's own clean-up short.
            if not self._all_cancelled:
                for slot in self._in_coroutine:
                    slot.cancel()
            releasing = [self._start(release) for release in releases]
            while time.monotonic() < deadline:
                awaited = [*releasing, *self._in_coroutine, *self._not_evaluating(slots)]
                if all(task.done() for task in awaited):
                    break
                await _sleep_through_cancellation(POLL_SECONDS)
            if self._all_cancelled:
                for task in slots + releasing:
                    task.cancel()

    async def _evaluate(self, trial: BaseTrial, call: partial[Any]) -> Any:
        returned = call() if is_coroutine_call(call) else await self._in_thread(trial, call)
        if not inspect.isawaitable(returned):
            return returned
        if self._interrupted.is_set() and inspect.iscoroutine(returned):
            returned.close()  # The wind-down came while a thread was making the coroutine.
            raise asyncio.CancelledError
        slot = asyncio.current_task()
        assert slot is not None
        self._in_coroutine.add(slot)
        try:
            return await returned
        finally:
            self._in_coroutine.remove(slot)

    async def _in_thread(self, trial: BaseTrial, call: partial[Any]) -> Any:
        evaluation = start_thread(call)
        try:
            await self._despite_cancellation(finished, evaluation)
        except asyncio.CancelledError:
            evaluation.add_done_callback(partial(_log_orphan, trial))
            raise
        return evaluation.result()

    async def _announce(self, trial: BaseTrial) -> None:
        async with self._announcing:
            self._advance(trial)
            if self._callback:
                await outcome_of(partial(self._callback, trial))

    def _see_through(self, function: Callable[..., Any], *args: Any) -> Operation[Any]:
        return invoke(self._despite_cancellation, function, *args)

    async def _despite_cancellation(
        self, function: Callable[..., Awaitable[Any]], *args: Any
    ) -> Any:
        while True:
            try:
                return await function(*args)
            except asyncio.CancelledError:
                if self._is_over:
                    raise
                self._all_cancelled = True

    def _start(self, operation: Operation[None]) -> Task:
        task = asyncio.create_task(self._carry_out(operation), name="nextbest-optimize")
        _alive.add(task)
        task.add_done_callback(_alive.discard)
        return task


async def _sleep_through_cancellation(seconds: float) -> None:
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(seconds)


def _log_orphan(trial: BaseTrial, evaluation: Future[Any]) -> None:
    """The last resort, for a thread that has outlived the loop."""
    if evaluation.exception() is None and not inspect.isawaitable(evaluation.result()):
        logger.error("%s", UntoldResult(trial.id, evaluation.result()))
