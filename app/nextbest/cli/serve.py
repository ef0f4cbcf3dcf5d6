"""`nextbest serve`: the API and its workers."""

import signal
import sys
from contextlib import AbstractContextManager, closing

from nextbest.access import has_tokens
from nextbest.api.guard import is_loopback
from nextbest.api.inputs import Service
from nextbest.api.server import Server, bind
from nextbest.errors import SetupError
from nextbest.store.database import Database
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.store.postgres import PostgresDatabase
from nextbest.studies.jobs import Workers
from nextbest.worker.local import LocalWorkers
from nextbest.worker.queue import Queues
from nextbest.worker.remote import running_as_children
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
            with running:
                server.serve_until_stopped()


def _workers_for(
    database: Database, location: str, size: int, settings: WorkerSettings
) -> tuple[Workers, AbstractContextManager[None]]:
    if not isinstance(database, PostgresDatabase):
        local = LocalWorkers(database, size, settings)
        return local, local.running()
    return Queues(database), running_as_children(database, location, size, settings)
