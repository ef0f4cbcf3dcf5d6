"""`nextbest serve`: the API and its workers."""

import signal
import sys
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial

from nextbest.access import has_tokens
from nextbest.api.guard import is_loopback
from nextbest.api.inputs import Service
from nextbest.api.server import Server, bind
from nextbest.errors import SetupError
from nextbest.store.database import Database
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.store.sqlite import SqliteDatabase
from nextbest.studies.jobs import Workers
from nextbest.worker.analyst import Analyst
from nextbest.worker.crew import Crew
from nextbest.worker.pool import LocalPool
from nextbest.worker.queue import Queue
from nextbest.worker.remote import work_as_child
from nextbest.worker.settings import WorkerSettings


def serve(
    host: str, port: int, location: str, size: int, settings: WorkerSettings, stop_with_stdin: bool
) -> None:
    # Uvicorn raises the signal again once it has stopped; by default that would skip our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(open_database(location)) as database:
        migrate(database)
        needs_token = has_tokens(database)
        if not is_loopback(host) and not needs_token:
            raise SetupError(
                f"Anyone who can reach {host} could change or delete every study. First run "
                "`nextbest token create NAME --role admin` on the same database."
            )
        workers, running = _workers_for(database, location, size, settings)
        with bind(host, port) as listener:
            server = Server(Service(database, workers, needs_token), listener)
            if stop_with_stdin:
                server.stop_when_stdin_closes()
            with running, Analyst(database, settings).running() if size else nullcontext():
                server.serve_until_stopped()


def _workers_for(
    database: Database, location: str, size: int, settings: WorkerSettings
) -> tuple[Workers, AbstractContextManager[None]]:
    if isinstance(database, SqliteDatabase):
        pool = LocalPool(database, size, settings)
        return pool, pool.running()
    return Queue(database), Crew(size, partial(work_as_child, location), settings).running()
