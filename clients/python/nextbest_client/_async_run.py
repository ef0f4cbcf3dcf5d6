"""The loop of `optimize` under asyncio: the same threads, which hand every coroutine to the loop.

So nothing that blocks, whether a plain function, a progress bar or a log, holds up the loop.
"""

import asyncio
import concurrent.futures
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

from ._run import POLL_SECONDS, Handle, Run, raise_if_told_to_stop
from ._threads import finished, start_thread

Tasks = set[asyncio.Task[Any]]


class AsyncRun(Run):
    @staticmethod
    def check_callable(function: object) -> None:
        """A coroutine function will do as well as a plain one."""

    async def execute(self, parallel: int) -> None:
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._evaluations: Tasks = set()
        self._other_tasks: Tasks = set()
        slots = start_thread(self._run_slots, parallel)
        # The end of `asyncio.run` cancels every task, and before Python 3.11 so does Ctrl-C.
        # Only that reaches the watcher.
        self._watcher = asyncio.create_task(finished(slots))
        try:
            await asyncio.wait([self._watcher])
            await finished(slots)
            slots.result()
        except GeneratorExit:
            raise
        except BaseException:
            await self._wind_down()
            raise
        self._conclude()

    async def _wind_down(self) -> None:
        with self._winding_down() as deadline:
            await _sleep_through_cancellation(0)
            # A second cancellation would cut a clean-up short.
            if not self._watcher.cancelled():
                for task in self._evaluations:
                    task.cancel()
            while time.monotonic() < deadline:
                if self._watcher.done() and not self._evaluations and self._is_settled():
                    break
                await _sleep_through_cancellation(POLL_SECONDS)
            self._is_over = True
            for task in self._other_tasks:
                task.cancel()

    def _request(self, method: Callable[..., object], *args: Any) -> Any:
        while True:
            try:
                return self._resolve(method(*args), self._other_tasks)
            except asyncio.CancelledError:
                # Asks, tells and releases have until the end of the wind-down.
                if self._is_over:
                    raise

    def _call_function(self, call: Callable[[], object]) -> object:
        return self._resolve(call(), self._evaluations)

    def _call_back(self, call: Callable[[], object]) -> object:
        return self._resolve(call(), self._other_tasks)

    def _report(self, trial: Handle, /, *args: Any, **fields: Any) -> object:
        """A coroutine awaits it, and a plain function in its thread waits for it."""
        if threading.current_thread() is not self._loop_thread:
            return super()._report(trial, *args, **fields)

        async def report() -> None:
            raise_if_told_to_stop(await cast(Awaitable[Handle], trial.report(*args, **fields)))

        return report()

    def _resolve(self, returned: object, tasks: Tasks) -> object:
        """If a call returned an awaitable, wait in this thread while one of `tasks` awaits it."""
        if not inspect.isawaitable(returned):
            return returned
        coroutine = self._await(returned, tasks)
        try:
            value, error = asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError from None
        finally:
            # Neither has started if the loop was closed, or the task cancelled at once.
            for each in filter(inspect.iscoroutine, (coroutine, returned)):
                each.close()
        if error is not None:
            raise error
        return value

    async def _await(
        self, awaitable: Awaitable[object], tasks: Tasks
    ) -> tuple[object, Exception | None]:
        """The value or the error. Raised, an error could pass for this task's own cancellation."""
        if tasks is self._evaluations and self._interrupted.is_set():
            raise asyncio.CancelledError
        task = asyncio.current_task()
        assert task is not None
        tasks.add(task)
        try:
            return await awaitable, None
        except Exception as error:
            return None, error
        except asyncio.CancelledError as cancellation:
            if tasks is not self._evaluations or await self._is_run_cancelled():
                raise
            failure = RuntimeError("Something that the evaluation awaited was cancelled.")
            failure.__cause__ = cancellation
            return None, failure
        finally:
            tasks.remove(task)

    async def _is_run_cancelled(self) -> bool:
        await _sleep_through_cancellation(0)  # The watcher's turn may come after this task's.
        return self._interrupted.is_set() or self._watcher.cancelled()


async def _sleep_through_cancellation(seconds: float) -> None:
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(seconds)
