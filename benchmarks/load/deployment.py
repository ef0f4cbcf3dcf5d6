"""One replica with its workers, on a database that syncs every commit to the disk."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.postgres import Postgres
from tests.support.server import Server


@dataclass(frozen=True)
class Footprint:
    replica_bytes: int
    worker_bytes: int
    connections: int | None


@contextmanager
def deployed(postgres_programs: Path | None, workers: int) -> Iterator[Server]:
    """On SQLite unless PostgreSQL's programs are given."""
    with ExitStack() as stack:
        if postgres_programs:
            location = stack.enter_context(Postgres(postgres_programs, fsync=True)).new_database()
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
