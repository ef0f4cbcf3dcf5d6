"""`nextbest serve`: the API and its workers."""

import signal
import sys
from contextlib import closing

from nextbest.api.guard import is_loopback
from nextbest.api.inputs import Service
from nextbest.api.server import Server, bind
from nextbest.errors import SetupError
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.worker.cores import default_workers
from nextbest.worker.pool import LocalPool


def serve(
    host: str, port: int, location: str, workers: int | None, device: str, stop_with_stdin: bool
) -> None:
    if not is_loopback(host):
        raise SetupError(
            f"Anyone who can reach {host} could change or delete every study, because there are "
            "no access tokens. Listen on 127.0.0.1, and reach it through an SSH tunnel."
        )
    # Uvicorn raises the signal again once it has stopped; by default that would skip our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with bind(host, port) as listener, closing(open_database(location)) as database:
        migrate(database)
        pool = LocalPool(database, default_workers() if workers is None else workers, device)
        server = Server(Service(database, pool), listener)
        if stop_with_stdin:
            server.stop_when_stdin_closes()
        with pool.running():
            server.serve_until_stopped()
