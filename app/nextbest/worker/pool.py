"""Workers for SQLite. Each is a thread that reads and commits, and a process that computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import structlog

from nextbest.errors import UnavailableError
from nextbest.store.database import Database
from nextbest.studies.jobs import SEARCH, studies_with_open_jobs
from nextbest.studies.scope import StudyScope
from nextbest.worker.crew import Crew
from nextbest.worker.loading import compute_on_request
from nextbest.worker.process import WorkerProcess
from nextbest.worker.rounds import Rounds
from nextbest.worker.settings import WorkerSettings
from nextbest.worker.turns import Turns

log = structlog.get_logger()

IDLE_CHECK_SECONDS = 0.2
SWEEP_SECONDS = 2.0


class LocalPool:
    def __init__(self, database: Database, size: int, settings: WorkerSettings) -> None:
        self._database = database
        self._crew = Crew(size, compute_on_request, settings)
        self._rounds = Rounds(database, SEARCH, self.wake)
        self._turns = Turns()
        self._stopping = self._crew.stopping

    def wake(self, study: StudyScope) -> None:
        study.transaction.after_commit.append(partial(self._turns.add, study.id))

    def count_alive(self) -> int:
        return sum(process.is_ready for process in self._crew.processes)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._crew.running():
            threading.Thread(target=self._sweep, daemon=True).start()
            for worker in range(self._crew.size):
                threading.Thread(target=self._work, args=(worker,), daemon=True).start()
            yield

    def _sweep(self) -> None:
        """Finds the asks that an earlier server left open, or that an outage interrupted."""
        while not self._stopping.is_set():
            with suppress(UnavailableError):
                for study_id in studies_with_open_jobs(self._database, SEARCH):
                    self._turns.add(study_id)
            self._stopping.wait(SWEEP_SECONDS)

    def _work(self, worker: int) -> None:
        while not self._stopping.is_set():
            process = self._crew.processes[worker]
            if not process.is_ready:
                self._stopping.wait(IDLE_CHECK_SECONDS)
            elif study_id := self._turns.take(worker, IDLE_CHECK_SECONDS):
                self._take_turn(process, study_id)
                self._turns.finish(worker)

    def _take_turn(self, process: WorkerProcess, study_id: str) -> None:
        if not process.is_ready:
            self._turns.add(study_id)
            return
        try:
            self._rounds.serve(study_id, process.compute)
        except Exception:
            log.exception("round failed", study_id=study_id)
