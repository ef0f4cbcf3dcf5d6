"""Daemon threads, and waiting for them under asyncio, which the blocking client never loads."""

import contextvars
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")


def start_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Call the function in a daemon thread of its own.

    An executor will not do: long evaluations would fill it and hold up the tells. And Python cannot
    interrupt a thread, but waits for an executor's before it exits.
    """
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[call], name="nextbest", daemon=True).start()
    return future


async def finished(future: Future[Any]) -> None:
    """Wait for a thread. Unlike with `asyncio.wrap_future`, cancelling leaves its future alone."""
    import asyncio

    if future.done():
        return
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    await done.wait()


async def result_of(future: Future[T]) -> T:
    await finished(future)
    return future.result()


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """A first cancellation waits for the function, which may be using the caller's files."""
    import asyncio

    future = start_thread(function, *args, **kwargs)
    try:
        await finished(future)
    except asyncio.CancelledError:
        await finished(future)
        raise
    return future.result()


@asynccontextmanager
async def entered_in_thread(
    manager: Callable[P, AbstractContextManager[T]], /, *args: P.args, **kwargs: P.kwargs
) -> AsyncIterator[T]:
    """For a context manager that blocks as it opens and completes."""
    with ExitStack() as stack:
        yield await in_thread(lambda: stack.enter_context(manager(*args, **kwargs)))
        await in_thread(stack.close)
