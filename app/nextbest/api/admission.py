"""Makes requests queue on the event loop, where waiting costs neither a thread nor much memory."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

# Of the 40 request threads. The rest serve reads and health checks while writes are stuck.
WRITERS = 24
# One to hold the study's lock, and one to get ready meanwhile.
WRITERS_PER_STUDY = 2
LARGE_UPLOADS = 4
# A reply is built whole, and its size is not known before. More threads would be no faster.
READERS_PER_ROUTE = 4


class Admission:
    def __init__(self) -> None:
        self.large_upload = asyncio.Semaphore(LARGE_UPLOADS)
        # Parsed, a body can take fifteen times its size.
        self.large_parse = asyncio.Lock()
        # However many pages are open, they take one thread and one connection.
        self.dashboard = asyncio.Lock()
        self.readers: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(READERS_PER_ROUTE)
        )
        self._writers = asyncio.Semaphore(WRITERS)
        self._by_study: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def writing(self, study: str) -> AsyncIterator[None]:
        rivals = self._by_study.setdefault(study, asyncio.Semaphore(WRITERS_PER_STUDY))
        async with rivals, self._writers:
            yield
