"""Local workers. Each is a thread that reads and commits, and a process that computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import structlog

from nextbest.errors import SetupError, UnavailableError
from nextbest.optimize.contract import Answer
from nextbest.store.database import Database
from nextbest.studies.jobs import studies_with_open_jobs
from nextbest.studies.scope import StudyScope
from nextbest.worker.cores import threads_per_worker
from nextbest.worker.process import ComputeProcess
from nextbest.worker.rounds import Rounds, WorkerDiedError
from nextbest.worker.snapshot import Snapshot
from nextbest.worker.turns import Turns

log = structlog.get_logger()

IDLE_CHECK_SECONDS = 0.5
SWEEP_SECONDS = 2.0


class LocalPool:
    def __init__(self, database: Database, size: int, device: str) -> None:
        self._database = database
        self._size = size
        self._start_process = partial(ComputeProcess, device, threads_per_worker(size))
        self._rounds = Rounds(database)
        self._turns = Turns()
        self._processes: list[ComputeProcess] = []
        self._stopping = threading.Event()

    def wake(self, study: StudyScope) -> None:
        study.transaction.after_commit.append(partial(self._turns.add, study.id))

    def count_alive(self) -> int:
        return sum(process.is_ready for process in self._processes)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Enters once every worker is ready."""
        self._processes = [self._start_process() for _ in range(self._size)]
        try:
            try:
                for process in self._processes:
                    _await(process)
            except WorkerDiedError:
                raise SetupError("A worker died while it was starting.") from None
            threading.Thread(target=self._sweep, daemon=True).start()
            for worker in range(self._size):
                threading.Thread(target=self._work, args=(worker,), daemon=True).start()
            yield
        finally:
            self._stopping.set()
            for process in self._processes:
                process.kill()

    def _sweep(self) -> None:
        """Finds the asks that an earlier server left open, or that an outage interrupted."""
        while not self._stopping.is_set():
            with suppress(UnavailableError):
                for study_id in studies_with_open_jobs(self._database):
                    self._turns.add(study_id)
            self._stopping.wait(SWEEP_SECONDS)

    def _work(self, worker: int) -> None:
        while not self._stopping.is_set():
            try:
                if not self._processes[worker].is_ready:
                    self._replace(worker)
                elif study_id := self._turns.take(worker, IDLE_CHECK_SECONDS):
                    self._take_turn(worker, study_id)
            except UnavailableError:
                self._stopping.wait(IDLE_CHECK_SECONDS)
            except Exception:
                log.exception("worker failed")
                self._stopping.wait(SWEEP_SECONDS)

    def _replace(self, worker: int) -> None:
        log.warning("worker died; starting another", pid=self._processes[worker].pid)
        self._processes[worker].kill()
        self._processes[worker] = self._start_process()
        with suppress(WorkerDiedError):
            _await(self._processes[worker])

    def _take_turn(self, worker: int, study_id: str) -> None:
        process = self._processes[worker]
        try:
            if not process.is_ready or self._rounds.serve(study_id, partial(self._ask, process)):
                self._turns.add(study_id)
        finally:
            self._turns.finish(worker)

    def _ask(self, process: ComputeProcess, snapshot: Snapshot) -> Answer:
        try:
            return process(snapshot)
        except WorkerDiedError:
            if self._stopping.is_set():
                # We killed it ourselves, which is no fault of the ask.
                raise UnavailableError("stopping", "The server is stopping.") from None
            raise


def _await(process: ComputeProcess) -> None:
    process.wait_until_ready()
    log.info("worker ready", pid=process.pid, device=process.device)
