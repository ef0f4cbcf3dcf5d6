"""Listens on a socket and runs the application until it is told to stop."""

import os
import socket
import sys
import threading
from contextlib import AbstractContextManager, closing

import uvicorn

from nextbest.access import has_tokens
from nextbest.api.app import create_app
from nextbest.api.guard import is_loopback
from nextbest.api.inputs import Service
from nextbest.api.private import private_if_keyed
from nextbest.errors import SetupError
from nextbest.startup import lasting_imports
from nextbest.store.database import Database
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.store.sqlite import SqliteDatabase
from nextbest.studies.jobs import Workers
from nextbest.worker.local import LocalWorkers
from nextbest.worker.pool import ProcessPool

GRACE_SECONDS = 10
# Longer than clients keep an idle connection, so that it is never closed under a request.
KEEP_ALIVE_SECONDS = 75
# A request gives up the GIL at each statement, and waits this long to get it back from a thread
# that is building a large reply. At Python's 5 ms, an ask would lose a quarter of a second.
SWITCH_SECONDS = 0.0002


def serve_with(pool: ProcessPool, host: str, port: int, location: str, stdin: int | None) -> None:
    """Until a signal comes, or `stdin` closes."""
    sys.setswitchinterval(SWITCH_SECONDS)
    with closing(open_database(location)) as database:
        migrate(database)
        needs_token = has_tokens(database)
        if not is_loopback(host) and not needs_token:
            raise SetupError(
                f"Anyone who can reach {host} could change or delete every study. First run "
                "`nextbest token create NAME --role admin` on the same database."
            )
        workers, running = _workers_for(database, location, pool)
        with _bind(host, port) as listener:
            with lasting_imports():
                server = Server(Service(database, workers, needs_token), listener)
            if stdin is not None:
                server.stop_when_closed(stdin)
            with running:
                server.run([listener])


def _workers_for(
    database: Database, location: str, pool: ProcessPool
) -> tuple[Workers, AbstractContextManager[None]]:
    """On PostgreSQL they take their jobs from its queue, and `pool` only says how many."""
    if isinstance(database, SqliteDatabase):
        local = LocalWorkers(database, pool)
        return local, local.running()
    from nextbest.store.postgres import PostgresDatabase
    from nextbest.worker.queue import Queues
    from nextbest.worker.remote import running_as_children

    assert isinstance(database, PostgresDatabase)
    return Queues(database), running_as_children(
        database, location, len(pool.processes), pool.settings
    )


def _bind(host: str, port: int) -> socket.socket:
    """Reserves the port. Connections are refused until the server is ready for them."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Only when the protocol is named does asyncio turn off Nagle's delay of 40 ms a reply.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from None
    return listener


class Server(uvicorn.Server):
    def __init__(self, service: Service, listener: socket.socket) -> None:
        config = uvicorn.Config(
            private_if_keyed(create_app(service), listener.getsockname()[1]),
            log_config=None,
            access_log=False,
            ws="none",
            # Nothing depends on the caller's address or scheme.
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._service = service
        self._listener = listener

    def stop_when_closed(self, pipe: int) -> None:
        """A pipe closes however its other end dies, which no signal guarantees."""

        def watch() -> None:
            while os.read(pipe, 1024):
                pass
            self.should_exit = True

        threading.Thread(target=watch, daemon=True).start()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self._listener.getsockname()[:2]
        address = f"[{host}]" if ":" in host else host
        # `Client.local` reads the address from the first line.
        url = f"http://{address}:{port}"
        lines = f"Nextbest is listening on {url}", f"Dashboard: {url}/", f"Reference: {url}/docs"
        print("\n".join(lines), flush=True)

    async def on_tick(self, counter: int) -> bool:
        transports = [connection.transport for connection in self.server_state.connections]
        self._service.outbox.drop_stalled(transports)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.waiters.dismiss()
        await super().shutdown(sockets)
