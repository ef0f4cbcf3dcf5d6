"""Lets a request wait for a job without holding a thread or a database connection."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar

from nextbest.store.database import Database

# For what is not announced, as a lease that runs out, or is missed, as when another server shares
# the SQLite file.
POLL_SECONDS = 2.0


class _HasStatus(Protocol):
    @property
    def status(self) -> str: ...


Job = TypeVar("Job", bound=_HasStatus)
Seen = TypeVar("Seen")


class Waiters:
    def __init__(self) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}
        self._dismissed = False

    @contextmanager
    def listening_to(self, database: Database) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def relay(job_id: str) -> None:
            loop.call_soon_threadsafe(self._wake, job_id)

        with database.listen(relay):
            yield

    def dismiss(self) -> None:
        """Ends every wait now, so that a server that is stopping need not sit them out."""
        self._dismissed = True
        for job_id in self._events:
            self._wake(job_id)

    async def wait(self, job_id: str, seconds: float, read: Callable[[], Awaitable[Job]]) -> Job:
        """The job once it has ended, or as it stands when the time is up."""
        return await self.wait_until(job_id, seconds, read, lambda job: job.status != "running")

    async def wait_until(
        self,
        subject: str,
        seconds: float,
        read: Callable[[], Awaitable[Seen]],
        has_ended: Callable[[Seen], bool],
    ) -> Seen:
        """The same for anything whose end is announced as `subject`."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        with self.watching(subject) as ended:
            while True:
                ended.clear()
                seen = await read()
                left = deadline - loop.time()
                if has_ended(seen) or left <= 0 or self._dismissed:
                    return seen
                await self.pause(ended, left)

    async def pause(self, ended: asyncio.Event, at_most: float) -> float:
        """Until it is worth looking again. Returns the seconds that this took."""
        started = time.monotonic()
        if not self._dismissed:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(at_most, POLL_SECONDS)):
                    await ended.wait()
        return time.monotonic() - started

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """The event is set when its end is announced."""
        event = asyncio.Event()
        watchers = self._events.setdefault(job_id, set())
        watchers.add(event)
        try:
            yield event
        finally:
            watchers.remove(event)
            if not watchers:
                del self._events[job_id]

    def _wake(self, job_id: str) -> None:
        for event in self._events.get(job_id, ()):
            event.set()
