"""A worker for PostgreSQL. It shares nothing with the servers but the database."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import procrastinate
import psycopg
import structlog
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException
from procrastinate.worker import Worker

from nextbest.errors import SetupError, UnavailableError
from nextbest.store.location import open_database
from nextbest.store.postgres import PostgresDatabase
from nextbest.studies.jobs import SEARCH
from nextbest.worker.loading import load_computer
from nextbest.worker.queue import TASK, Queue
from nextbest.worker.recovery import BEAT_SECONDS, RoundInHand, Watch, sweep_for_ever
from nextbest.worker.rounds import MAX_ROUND_SECONDS, Rounds
from nextbest.worker.settings import WorkerSettings
from nextbest.worker.watchdog import exiting_after

log = structlog.get_logger()

# Releasing a study's lock sends no notification, so idle workers also have to look.
POLL_SECONDS = 0.5
RECONNECT_SECONDS = 1.0
FORGET_WORKERS_SECONDS = 3600.0


class RemoteWorker:
    def __init__(self, database: PostgresDatabase, settings: WorkerSettings) -> None:
        self._database = database
        self._queue = Queue(database)
        self._rounds = Rounds(database, SEARCH, self._queue.wake)
        self._compute = load_computer(settings)
        self._in_hand: RoundInHand | None = None
        self._worker_id: int | None = None
        self._draining = False
        self._on_ready: Callable[[], None] | None = None

    def drain(self, *_signal: object) -> None:
        """Has `run` return once the round in hand is committed."""
        self._draining = True

    def run(self, on_ready: Callable[[], None] | None = None) -> None:
        """Outlasts any outage of the database."""
        self._on_ready = on_ready
        # psycopg cannot use Windows' default loop.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(self._work_until_drained())
        log.info("worker stopped")

    async def _work_until_drained(self) -> None:
        sweeping = asyncio.create_task(sweep_for_ever(self._database, self._queue))
        while not self._draining:
            try:
                await asyncio.to_thread(self._database.ping)
                await self._work_while_connected()
            except (ConnectorException, UnavailableError, psycopg.Error) as error:
                log.warning("worker lost the database", cause=str(error.__cause__ or error))
                await asyncio.sleep(RECONNECT_SECONDS)
        sweeping.cancel()

    async def _work_while_connected(self) -> None:
        app = procrastinate.App(connector=_Connector(self._database.conninfo))
        app.task(name=TASK, pass_context=True)(self._take_round)
        worker: Any = Worker(
            app,
            concurrency=1,
            fetch_job_polling_interval=POLL_SECONDS,
            delete_jobs="always",
            install_signal_handlers=False,
            # `Watch` sends the heartbeats, and we abort no jobs.
            update_heartbeat_interval=float("inf"),
            abort_job_polling_interval=float("inf"),
            stalled_worker_timeout=FORGET_WORKERS_SECONDS,
        )
        async with app.open_async():
            if self._worker_id is not None:
                # Left behind by an outage, it would pass for a worker that an ask has killed.
                await app.job_manager.unregister_worker(self._worker_id)
            watch = Watch(app.job_manager, self._database, lambda: self._in_hand)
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
                await watch.tick(worker.worker_id)
                await asyncio.wait([working], timeout=BEAT_SECONDS)
            await working

    def _take_round(self, context: procrastinate.JobContext, study_id: str) -> None:
        self._in_hand = RoundInHand(context.job.id, study_id)
        try:
            # Heartbeats go on while a computation hangs. Dying hands the round to another worker.
            with exiting_after(MAX_ROUND_SECONDS):
                if context.job.attempts:
                    self._rounds.blame(study_id)
                # At once, even after a crash: the ask has already waited for its turn.
                self._rounds.serve(study_id, self._compute)
        finally:
            self._in_hand = None


class _Connector(procrastinate.PsycopgConnector):
    def __init__(self, conninfo: str) -> None:
        super().__init__(
            conninfo=conninfo,
            min_size=2,
            max_size=2,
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


def work_as_child(location: str, pipe: Connection, settings: WorkerSettings) -> None:
    with closing(open_shared_database(location)) as database:
        worker = RemoteWorker(database, settings)
        signal.signal(signal.SIGTERM, worker.drain)
        worker.run(on_ready=lambda: pipe.send("ready"))
