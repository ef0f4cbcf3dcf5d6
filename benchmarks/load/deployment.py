"""One replica with its workers, on a database that syncs every commit to the disk."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.postgres import Postgres, find_programs
from tests.support.server import Server


@dataclass(frozen=True)
class Footprint:
    replica_bytes: int
    worker_bytes: int
    connections: int | None


@contextmanager
def deployed(on_postgres: bool, workers: int) -> Iterator[Server]:
    with ExitStack() as stack:
        if on_postgres:
            programs = find_programs() or sys.exit(
                "PostgreSQL is not installed: no pg_ctl was found."
            )
            location = stack.enter_context(Postgres(programs, fsync=True)).new_database()
        else:
            location = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "load.db"))
        yield stack.enter_context(Server(location, "--workers", str(workers), "--device", "cpu"))


def footprint_of(server: Server) -> Footprint:
    """Resident memory, and the connections that PostgreSQL has open besides this one."""
    connections = None
    if server.database.startswith("postgresql"):
        with psycopg.connect(server.database) as connection:
            others = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend'"
            connections = connection.execute(others).rowcount - 1
    workers = server.workers()
    return Footprint(
        replica_bytes=workers[0].parent().memory_info().rss,
        worker_bytes=max(worker.memory_info().rss for worker in workers),
        connections=connections,
    )
