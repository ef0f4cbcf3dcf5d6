"""The key that keeps a machine's other users out of the server of `Client.local`.

It is not part of the server's URL, which gets printed and put on command lines. The server leaves
it in a file that only its user can read, where that user's other clients find it.
"""

import os
import re
import secrets
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

VARIABLE = "NEXTBEST_LOCAL_KEY"
HEADER = "Nextbest-Key"
HOST = "127.0.0.1"
# A browser cannot be given a header, so the server also takes the key as a prefix of the path.
IN_PATH = re.compile(r"/(nbk_[\w-]+)", re.ASCII)


def new_key() -> str:
    return "nbk_" + secrets.token_urlsafe(32)


@contextmanager
def published(key: str, port: int) -> Iterator[None]:
    # The name's random end keeps anyone from taking it first.
    descriptor, name = tempfile.mkstemp(prefix=_file_prefix(port))
    try:
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
            file.write(key)
        yield
    finally:
        Path(name).unlink(missing_ok=True)


class KeyFinder(httpx.Auth):
    """Answers a server on this machine that asks for its key."""

    def __init__(self) -> None:
        self._key: str | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield _with_key(request, self._key) if self._key else request
        if _asks_for_key(response) and request.url.host in (HOST, "localhost"):
            # There are several if a killed server on the same port has left its own.
            for key in _published_keys(request.url.port or 80):
                if not _asks_for_key((yield _with_key(request, key))):
                    self._key = key
                    return


def _asks_for_key(response: httpx.Response) -> bool:
    return bool(response.headers.get("WWW-Authenticate") == HEADER)


def _with_key(request: httpx.Request, key: str) -> httpx.Request:
    # `localhost` is also ::1, where someone else may listen on the same port.
    request.url = request.url.copy_with(host=HOST)
    request.headers[HEADER] = key
    return request


def _published_keys(port: int) -> list[str]:
    keys = []
    for path in Path(tempfile.gettempdir()).glob(f"{_file_prefix(port)}*"):
        with suppress(FileNotFoundError):
            # On Windows the folder is the user's own. Elsewhere, anyone can put anything in it.
            if os.name == "nt" or path.lstat().st_uid == os.geteuid():
                keys.append(path.read_text("ascii"))
    return keys


def _file_prefix(port: int) -> str:
    return f"nextbest-key-{port}-"
