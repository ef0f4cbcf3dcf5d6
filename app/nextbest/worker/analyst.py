"""Serves plans, insights and predictions in a process of their own, so that no ask waits for one.

That process holds a second copy of torch, so it runs only while they are in demand.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from nextbest.errors import SetupError, UnavailableError
from nextbest.store.database import Database
from nextbest.studies.jobs import ANALYSES, ANALYSIS_WANTED, studies_with_open_jobs, wake_analysts
from nextbest.worker.loading import compute_on_request
from nextbest.worker.process import WorkerProcess
from nextbest.worker.rounds import Rounds, WorkerDiedError
from nextbest.worker.settings import WorkerSettings
from nextbest.worker.snapshot import Computed, Snapshot

log = structlog.get_logger()

# For the announcements that were missed, and the claims of analysts that have died.
POLL_SECONDS = 2.0
MAX_IDLE_SECONDS = 1800.0
# For a transaction to end, before the database is closed.
STOP_SECONDS = 5.0


class Analyst:
    def __init__(self, database: Database, settings: WorkerSettings) -> None:
        self._database = database
        self._settings = settings
        self._rounds = Rounds(database, ANALYSES, wake_analysts)
        self._wanted = threading.Event()
        self._stopping = threading.Event()
        self._process: WorkerProcess | None = None
        self._last_used = time.monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leaving abandons the analysis in hand, which stays open for the next analyst."""
        with self._database.listen(self._hear):
            thread = threading.Thread(target=self._work, daemon=True)
            thread.start()
            try:
                yield
            finally:
                self._stopping.set()
                self._wanted.set()
                self._end_process()
                thread.join(STOP_SECONDS)

    def _hear(self, announcement: str) -> None:
        if announcement == ANALYSIS_WANTED:
            self._wanted.set()

    def _work(self) -> None:
        while not self._stopping.is_set():
            self._wanted.clear()
            try:
                with suppress(UnavailableError):
                    self._give_each_study_a_round()
            except Exception:
                log.exception("round failed")
            if time.monotonic() - self._last_used > MAX_IDLE_SECONDS:
                self._end_process()
            self._wanted.wait(POLL_SECONDS)

    def _give_each_study_a_round(self) -> None:
        for study_id in studies_with_open_jobs(self._database, ANALYSES):
            with self._database.claim(study_id) as is_ours:
                if is_ours and not self._stopping.is_set():
                    self._rounds.serve(study_id, self._compute)

    def _compute(self, snapshot: Snapshot) -> Computed:
        process = self._process
        if process is None or not process.is_ready:
            process = self._start_process()
        self._last_used = time.monotonic()
        return process.compute(snapshot)

    def _start_process(self) -> WorkerProcess:
        self._end_process()
        try:
            process = self._process = WorkerProcess(compute_on_request, self._settings)
            process.wait_until_ready()
        except (WorkerDiedError, SetupError, OSError) as error:
            # No fault of the job's, which stays open for the next try.
            log.warning("analyst did not start", cause=repr(error))
            raise UnavailableError("no_worker", "The analyst did not start.") from None
        return process

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.ask_to_stop()
            process.kill()
