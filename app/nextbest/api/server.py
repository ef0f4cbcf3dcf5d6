"""Listens on a socket and runs the application until it is told to stop."""

import os
import socket
import threading

import uvicorn

from nextbest.api.app import create_app
from nextbest.api.inputs import Service
from nextbest.api.private import private_if_keyed
from nextbest.errors import SetupError

GRACE_SECONDS = 10
# Longer than clients keep an idle connection, so that it is never closed under a request.
KEEP_ALIVE_SECONDS = 75


def bind(host: str, port: int) -> socket.socket:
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
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._service = service
        self._listener = listener

    def serve_until_stopped(self) -> None:
        self.run([self._listener])

    def stop_when_stdin_closes(self) -> None:
        """A pipe closes however its other end dies, which no signal guarantees."""
        # Workers must not inherit it: on Windows, Python hangs as it starts if another process is
        # reading its standard input.
        pipe, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)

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
