"""The private server behind `Client.local`."""

import atexit
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import httpx

from . import _key
from ._errors import LocalServerError
from ._route import Route
from ._threads import in_thread, result_of, start_thread

if TYPE_CHECKING:
    from . import AsyncClient

ClientT = TypeVar("ClientT", bound="AsyncClient")

READY_PREFIX = b"Nextbest is listening on "
STOP_SECONDS = 10.0
MAX_QUOTED_LOG_BYTES = 4_000


class LocalServer:
    """A server process.

    The server runs for as long as its standard input is open. The system closes that pipe however
    this process ends, so not even SIGKILL leaves a server behind.
    """

    def __init__(self, database: str, workers: int | None, device: str | None, port: int) -> None:
        _require_server_package()
        self.key = _key.new_key()
        # A file, since a pipe would block the server once it filled up.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            _command(workers, device, port),
            # Not arguments, which other users could read. A URL may hold a password.
            env=os.environ | {"NEXTBEST_DATABASE": database, _key.VARIABLE: self.key},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Out of Ctrl-C's reach on POSIX and on Windows: the script still has results to tell.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        atexit.register(self.close)
        try:
            self.url = self._await_url()
        except BaseException:
            # A server that is still starting would finish that before it looked at its input.
            self._process.terminate()
            self.close()
            raise

    @contextmanager
    def reporting_exit(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            # Nobody restarts this server, so there is no outage to ride out.
            if self._process.poll() is not None and not self._log.closed:
                raise self._failure("has stopped") from error
            raise

    def close(self) -> None:
        atexit.unregister(self.close)
        self._stop()
        self._log.close()

    def _await_url(self) -> str:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if line.startswith(READY_PREFIX):
                return str(line.removeprefix(READY_PREFIX).decode("ascii").strip())
        self._stop()
        raise self._failure("did not start")

    def _stop(self) -> None:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._process.stdin.close()
        # A forked child of this process may still hold the pipe open.
        for insist in (self._process.terminate, self._process.kill):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
                break
            insist()
        self._process.wait()
        self._process.stdout.close()

    def _failure(self, what: str) -> LocalServerError:
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(0, size - MAX_QUOTED_LOG_BYTES))
        tail = self._log.read().decode("utf-8", "replace").strip()
        return LocalServerError(
            f"The local server {what} (exit code {self._process.returncode}).\n{tail}".strip()
        )


class LocalTransport(httpx.HTTPTransport):
    """Owns the server, so that closing the client stops it."""

    def __init__(self, server: LocalServer) -> None:
        super().__init__(**Route(httpx.URL(server.url)).transport_options())
        self._server = server

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        with self._server.reporting_exit():
            return super().handle_request(request)

    def close(self) -> None:
        super().close()
        self._server.close()


class AsyncLocalTransport(httpx.AsyncHTTPTransport):
    """Like `LocalTransport`, under asyncio."""

    def __init__(self, server: LocalServer) -> None:
        super().__init__(**Route(httpx.URL(server.url)).transport_options())
        self._server = server

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        with self._server.reporting_exit():
            return await super().handle_async_request(request)

    async def aclose(self) -> None:
        try:
            await super().aclose()
        finally:
            await in_thread(self._server.close)


class Starting(Generic[ClientT]):
    """Await it for the client, or use it in `async with`."""

    def __init__(self, start: Callable[[], ClientT]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, ClientT]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> ClientT:
        import asyncio

        starting = start_thread(self._start)
        try:
            self._client = await result_of(starting)
        except asyncio.CancelledError:
            # The caller's loop may have ended by the time that there is a server to stop.
            start_thread(lambda: asyncio.run(starting.result().close()))
            raise
        return self._client

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()


def has_server_package() -> bool:
    spec = importlib.util.find_spec("nextbest")
    # A mere folder of that name, such as a clone, has a spec without an origin.
    return spec is not None and spec.origin is not None


def _require_server_package() -> None:
    if not has_server_package():
        raise LocalServerError(
            "Client.local needs the server, and only the client is installed. Connect to a "
            "running one with Client(url). Or uninstall nextbest-client, and run `pip install .` "
            "in a clone of Nextbest."
        )


def _command(workers: int | None, device: str | None, port: int) -> list[str]:
    # Without -P, a `queue.py` in the working folder would take the place of Python's own.
    command = [sys.executable, "-P", "-m", "nextbest", "serve", "--stop-with-stdin"]
    command += ["--host", _key.HOST, "--port", str(port)]
    if workers is not None:
        command += ["--workers", str(workers)]
    if device is not None:
        command += ["--device", device]
    return command
