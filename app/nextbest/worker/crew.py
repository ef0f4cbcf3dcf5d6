"""Keeps the server's own worker processes running."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from nextbest.errors import SetupError, UnavailableError
from nextbest.worker.process import ChildMain, WorkerProcess
from nextbest.worker.rounds import WorkerDiedError
from nextbest.worker.settings import WorkerSettings

log = structlog.get_logger()

CHECK_SECONDS = 0.2
DRAIN_SECONDS = 10


class Crew:
    def __init__(self, size: int, main: ChildMain, settings: WorkerSettings) -> None:
        self.size = size
        self.processes: list[WorkerProcess] = []
        self.stopping = threading.Event()
        self._main = main
        self._settings = settings

    @contextmanager
    def running(self) -> Iterator[None]:
        """Enters once every worker is ready. One that dies after that is replaced."""
        self.processes = [WorkerProcess(self._main, self._settings) for _ in range(self.size)]
        try:
            try:
                for process in self.processes:
                    process.wait_until_ready()
            except WorkerDiedError:
                raise SetupError("A worker died while it was starting.") from None
            for place in range(self.size):
                threading.Thread(target=self._keep_filled, args=(place,), daemon=True).start()
            yield
        finally:
            self._stop()

    def _keep_filled(self, place: int) -> None:
        while not self.stopping.wait(CHECK_SECONDS):
            if self.processes[place].is_ready or self.stopping.is_set():
                continue
            log.warning("worker died; starting another", pid=self.processes[place].pid)
            self.processes[place].kill()
            try:
                self.processes[place] = WorkerProcess(self._main, self._settings)
                self.processes[place].wait_until_ready()
            except (WorkerDiedError, UnavailableError, SetupError, OSError) as error:
                log.warning("worker did not start", cause=repr(error))

    def _stop(self) -> None:
        self.stopping.set()
        deadline = time.monotonic() + DRAIN_SECONDS
        for process in self.processes:
            process.ask_to_stop()
        for process in self.processes:
            process.kill(after_seconds=max(0, deadline - time.monotonic()))
