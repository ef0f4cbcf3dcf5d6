"""Workers for PostgreSQL. They share nothing with the servers but the database."""

import asyncio
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import procrastinate
import psycopg
import structlog
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager
from procrastinate.worker import Worker

from nextbest.errors import SetupError, UnavailableError
from nextbest.store.location import open_database
from nextbest.store.postgres import PostgresDatabase
from nextbest.studies.jobs import ANALYSES, SEARCH, Lane
from nextbest.worker.contract import MAX_ROUND_SECONDS
from nextbest.worker.pool import ProcessPool, load_computer
from nextbest.worker.queue import QUEUE_NAMES, REGISTER_ANALYST, TASK, Queues
from nextbest.worker.reaper import BEAT_SECONDS, Reaper, RoundInHand, exiting_after
from nextbest.worker.rounds import Rounds
from nextbest.worker.settings import WorkerSettings

log = structlog.get_logger()

# Releasing a study's lock sends no notification, so idle workers also have to look.
POLL_SECONDS = 0.5
SWEEP_SECONDS = 1.0
RECONNECT_SECONDS = 1.0
FORGET_WORKERS_SECONDS = 3600.0
# For an analyst to sign off, before the database is closed.
STOP_SECONDS = 5.0


class Consumer(ABC):
    """Takes rounds from one lane's queue, one at a time."""

    _manager_type = JobManager

    def __init__(self, database: PostgresDatabase, lane: Lane) -> None:
        self._database = database
        self._lane = lane
        self._queue_name = QUEUE_NAMES[lane]
        self._queues = Queues(database)
        self._rounds = Rounds(database, lane, partial(self._queues.wake, lane=lane))
        self._in_hand: RoundInHand | None = None
        self._worker_id: int | None = None
        self._draining = False
        self._on_ready: Callable[[], None] | None = None

    @abstractmethod
    def _serve(self, study_id: str, was_lost: bool) -> None:
        """`was_lost`: the consumer that had this round before fell silent."""

    def drain(self, *_signal: object) -> None:
        """Has `run` return once the round in hand is committed."""
        self._draining = True

    def run(self, on_ready: Callable[[], None] | None = None) -> None:
        """Outlasts any outage of the database."""
        self._on_ready = on_ready
        # psycopg cannot use Windows' default loop.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(self._work_until_drained())

    async def _work_until_drained(self) -> None:
        structlog.contextvars.bind_contextvars(queue=self._queue_name)
        sweeping = asyncio.create_task(self._sweep_for_ever())
        while not self._draining:
            try:
                await asyncio.to_thread(self._database.ping)
                await self._work_while_connected()
            except (ConnectorException, UnavailableError, psycopg.Error) as error:
                log.warning("worker lost the database", cause=str(error.__cause__ or error))
                await asyncio.sleep(RECONNECT_SECONDS)
        sweeping.cancel()
        log.info("worker stopped")

    async def _work_while_connected(self) -> None:
        app = procrastinate.App(connector=_Connector(self._database.conninfo))
        app.job_manager = self._manager_type(app.connector)
        app.task(name=TASK, pass_context=True)(self._take_round)
        worker: Any = Worker(
            app,
            queues=[self._queue_name],
            concurrency=1,
            fetch_job_polling_interval=POLL_SECONDS,
            delete_jobs="always",
            install_signal_handlers=False,
            # The reaper sends the heartbeats, and we abort no jobs.
            update_heartbeat_interval=float("inf"),
            abort_job_polling_interval=float("inf"),
            stalled_worker_timeout=FORGET_WORKERS_SECONDS,
        )
        async with app.open_async():
            if self._worker_id is not None:
                # Left behind by an outage, it would pass for a worker that an ask has killed.
                await app.job_manager.unregister_worker(self._worker_id)
            reaper = Reaper(
                app.job_manager, self._database, self._queue_name, lambda: self._in_hand
            )
            working = asyncio.create_task(worker.run())
            while not working.done():
                if worker.worker_id is None:
                    await asyncio.wait([working], timeout=0.01)
                    continue
                self._worker_id = worker.worker_id
                if self._on_ready:
                    self._on_ready()
                    self._on_ready = None
                if self._draining:
                    worker.stop()
                await reaper.tick(worker.worker_id)
                await asyncio.wait([working], timeout=BEAT_SECONDS)
            await working

    def _take_round(self, context: procrastinate.JobContext, study_id: str) -> None:
        self._in_hand = RoundInHand(context.job.id, study_id)
        try:
            self._serve(study_id, was_lost=bool(context.job.attempts))
        finally:
            self._in_hand = None

    async def _sweep_for_ever(self) -> None:
        while True:
            try:
                with suppress(UnavailableError):
                    await asyncio.to_thread(self._queues.sweep, self._lane)
            except Exception:
                # Nobody awaits this task, so it would end unnoticed.
                log.exception("sweep failed")
            await asyncio.sleep(SWEEP_SECONDS)


class RemoteWorker(Consumer):
    """Serves the asks. It computes in its own process, so a round can take it down."""

    def __init__(self, database: PostgresDatabase, settings: WorkerSettings) -> None:
        super().__init__(database, SEARCH)
        self._compute = load_computer(settings)

    def _serve(self, study_id: str, was_lost: bool) -> None:
        # Heartbeats go on while a computation hangs. Dying hands the round to another worker.
        with exiting_after(MAX_ROUND_SECONDS):
            if was_lost:
                self._rounds.blame(study_id)
            # At once, even after a crash: the ask has already waited for its turn.
            self._rounds.serve(study_id, self._compute)


class _AnalystManager(JobManager):
    async def register_worker(self) -> int:
        return int((await self.connector.execute_query_one_async(REGISTER_ANALYST))["id"])


class Analyst(Consumer):
    """Serves the analyses, from a thread of a worker or a server. A child process computes."""

    _manager_type = _AnalystManager

    def __init__(self, database: PostgresDatabase, settings: WorkerSettings) -> None:
        super().__init__(database, ANALYSES)
        self._pool = ProcessPool(1, settings, on_demand=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leaving abandons the analysis in hand, which stays open for the next analyst."""
        thread = threading.Thread(target=self.run, daemon=True)
        thread.start()
        try:
            with self._pool.running():
                yield
        finally:
            self.drain()
            thread.join(STOP_SECONDS)

    def _serve(self, study_id: str, was_lost: bool) -> None:
        """An analysis is blamed for the loss of the child, and never for that of its parent."""
        self._rounds.serve(study_id, self._pool.processes[0].compute)


class _Connector(procrastinate.PsycopgConnector):
    def __init__(self, conninfo: str) -> None:
        super().__init__(
            conninfo=conninfo,
            min_size=1,
            max_size=1,
            timeout=3,
            reconnect_timeout=3,
            configure=_hold_no_locks,
        )

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        """Procrastinate stops listening for good if its first try to reconnect fails."""
        while True:
            with suppress(ConnectorException):
                await super().listen_notify(on_notification, channels)
            await asyncio.sleep(RECONNECT_SECONDS)


async def _hold_no_locks(connection: psycopg.AsyncConnection[Any]) -> None:
    """A worker that froze between a statement and its commit would keep a job's row locked."""
    await connection.set_autocommit(True)


def open_shared_database(location: str) -> PostgresDatabase:
    database = open_database(location)
    if not isinstance(database, PostgresDatabase):
        raise SetupError(
            "A separate worker needs a PostgreSQL URL as --database. With SQLite, "
            "`nextbest serve --workers N` runs them."
        )
    return database


@contextmanager
def running_as_children(
    database: PostgresDatabase, location: str, size: int, settings: WorkerSettings
) -> Iterator[None]:
    """A server's own workers: `size` of them, and one analyst if there are any."""
    settings = replace(settings, starts_cold=False)
    with (
        ProcessPool(size, settings, partial(_work_as_child, location)).running(),
        Analyst(database, settings).running() if size else nullcontext(),
    ):
        yield


def _work_as_child(location: str, pipe: Connection, settings: WorkerSettings) -> None:
    with closing(open_shared_database(location)) as database:
        worker = RemoteWorker(database, settings)
        signal.signal(signal.SIGTERM, worker.drain)
        worker.run(on_ready=lambda: pipe.send("ready"))
