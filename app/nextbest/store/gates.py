"""Locks between the threads of one process, made on demand for any key."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary


class Gates:
    def __init__(self, patience_seconds: float) -> None:
        self._patience_seconds = patience_seconds
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    @contextmanager
    def passing(self, key: Hashable) -> Iterator[None]:
        """One thread at a time for each key. Raises `TimeoutError` after too long a wait."""
        with self._guard:
            lock = self._locks.setdefault(key, threading.Lock())
        if not lock.acquire(timeout=self._patience_seconds):
            raise TimeoutError("earlier writes have not ended")
        try:
            yield
        finally:
            lock.release()
