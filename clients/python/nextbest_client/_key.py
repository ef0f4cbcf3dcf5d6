"""The key that keeps a machine's other users out of the server of `Client.local`.

It is not part of the server's URL, which gets printed and put on command lines. The server leaves
it in a file that only its user can read, where that user's other clients find it.
"""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


def published_keys(port: int) -> list[str]:
    keys = []
    for path in Path(tempfile.gettempdir()).glob(f"{_file_prefix(port)}*"):
        with suppress(FileNotFoundError):
            # On Windows the folder is the user's own. Elsewhere, anyone can put anything in it.
            if os.name == "nt" or path.lstat().st_uid == os.geteuid():
                keys.append(path.read_text("ascii"))
    return keys


def _file_prefix(port: int) -> str:
    return f"nextbest-key-{port}-"
