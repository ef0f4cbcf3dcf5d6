"""Keeps a trial reserved from its ask until its tell is acknowledged."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ._errors import NextbestError
from ._threads import start_thread


class Lease:
    """A thread sends one trial's heartbeats, and shares no lock that anything slow could hold.

    The same thread releases the trial, so no heartbeat comes after the release and revives it.
    """

    def __init__(
        self, heartbeat: Callable[[], object], release: Callable[[], object], seconds: float
    ) -> None:
        self._ended, self._needs_release = threading.Event(), True
        self.thread = start_thread(lambda: self._hold(heartbeat, release, seconds))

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
