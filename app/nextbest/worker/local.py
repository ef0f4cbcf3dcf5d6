"""Workers for SQLite. Each is a thread that reads and commits, and a process that computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import structlog

from nextbest.errors import UnavailableError
from nextbest.store.database import Database
from nextbest.studies.jobs import ANALYSES, SEARCH, Lane, studies_with_open_jobs
from nextbest.studies.scope import StudyScope
from nextbest.worker.pool import CHECK_SECONDS, ProcessPool
from nextbest.worker.rounds import Rounds

log = structlog.get_logger()

SWEEP_SECONDS = 2.0


class LocalWorkers:
    """A queue and a pool for each lane: the given workers, and one analyst if there are any."""

    def __init__(self, database: Database, pool: ProcessPool) -> None:
        self._database = database
        self._pools = {
            SEARCH: pool,
            ANALYSES: ProcessPool(min(len(pool.processes), 1), pool.settings, on_demand=True),
        }
        self._queues = {lane: FairQueue() for lane in self._pools}

    def wake(self, study: StudyScope, lane: Lane = SEARCH) -> None:
        study.transaction.after_commit.append(partial(self._queues[lane].add, study.id))

    def count_alive(self) -> int:
        return sum(process.is_ready for process in self._pools[SEARCH].processes)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._pools[SEARCH].running(), self._pools[ANALYSES].running():
            for lane, pool in self._pools.items():
                rounds = Rounds(self._database, lane, partial(self.wake, lane=lane))
                threading.Thread(target=self._sweep, args=(lane,), daemon=True).start()
                for worker in range(len(pool.processes)):
                    work = partial(self._work, lane, rounds, worker)
                    threading.Thread(target=work, daemon=True).start()
            yield

    def _sweep(self, lane: Lane) -> None:
        """Finds the jobs that an earlier server left open, or that an outage interrupted."""
        stopping = self._pools[lane].stopping
        while not stopping.is_set():
            with suppress(UnavailableError):
                for study_id in studies_with_open_jobs(self._database, lane):
                    self._queues[lane].add(study_id)
            stopping.wait(SWEEP_SECONDS)

    def _work(self, lane: Lane, rounds: Rounds, worker: int) -> None:
        pool, queue = self._pools[lane], self._queues[lane]
        process = pool.processes[worker]

        def can_serve() -> bool:
            """While a process is being replaced, the others take its share."""
            return pool.on_demand or process.is_ready

        while not pool.stopping.is_set():
            if not can_serve():
                pool.stopping.wait(CHECK_SECONDS)
            elif study_id := queue.take(worker, CHECK_SECONDS):
                try:
                    if can_serve():
                        rounds.serve(study_id, process.compute)
                    else:
                        queue.add(study_id)
                except Exception:
                    log.exception("round failed", study_id=study_id)
                queue.finish(worker)


class FairQueue:
    """Studies take turns, one round at a time and never two at once.

    A study goes back to the worker that last served it, whose cache is warm, unless that worker
    is busy and another is not.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, None] = {}
        self._serving: dict[int, str] = {}
        self._last_served: dict[int, str] = {}
        self._idle: set[int] = set()

    def add(self, study_id: str) -> None:
        with self._changed:
            self._waiting.setdefault(study_id)
            self._changed.notify_all()

    def take(self, worker: int, timeout: float) -> str | None:
        """The study that has waited longest, or None if none comes in time."""
        with self._changed:
            self._idle.add(worker)
            study_id = self._changed.wait_for(lambda: self._next_for(worker), timeout)
            self._idle.remove(worker)
            if study_id is not None:
                del self._waiting[study_id]
                self._last_served = {w: s for w, s in self._last_served.items() if s != study_id}
                self._serving[worker] = self._last_served[worker] = study_id
            self._changed.notify_all()
            return study_id

    def finish(self, worker: int) -> None:
        with self._changed:
            del self._serving[worker]
            self._changed.notify_all()

    def _next_for(self, worker: int) -> str | None:
        reserved = {self._last_served.get(other) for other in self._idle - {worker}}
        reserved.update(self._serving.values())
        return next((study for study in self._waiting if study not in reserved), None)
