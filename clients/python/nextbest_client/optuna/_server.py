"""The sampler's client, in whichever process the sampler ends up."""

import copy
import os
import shutil
import tempfile
import threading
import weakref
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from .._blocking.client import Client
from .._blocking.connection import Connection
from .._errors import LocalServerError
from .._local import has_server_package
from .._route import Route

RETRY_SECONDS = 120.0

_starting = threading.Lock()
_local_clients: dict[int, Client] = {}


class Server:
    """A deep copy shares it. A pickle holds its address, and no secret."""

    def __init__(self, client: Client | str | None) -> None:
        if client is None and (url := os.environ.get("NEXTBEST_URL")):
            client = url
        if client is None and not has_server_package():
            raise LocalServerError(
                "NextbestSampler has no client, and cannot start a server since only "
                "nextbest-client is installed. Pass `Client(url)` for a running one, or set "
                "NEXTBEST_URL. Or uninstall nextbest-client, and run `pip install .` in a clone "
                "of Nextbest."
            )
        self._client = self._owned(Client(client)) if isinstance(client, str) else client
        self._process = os.getpid()

    @property
    def is_private(self) -> bool:
        return self._client is None

    def client(self) -> Client:
        if self._client is None:
            return _local_client()
        if self._process != os.getpid():
            # A forked process would read the replies on its parent's connections.
            client, settings = copy.copy(self._client), self._client._settings
            route = Route.from_environment(settings.base_url)
            client._connection = Connection(settings, route, RETRY_SECONDS, None)
            self._client, self._process = self._owned(client), os.getpid()
        return self._client

    def _owned(self, client: Client) -> Client:
        weakref.finalize(self, client.close)
        return client

    def __deepcopy__(self, memo: object) -> "Server":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Server, (self._client and self._client.url,)


def _local_client() -> Client:
    """One for all of a process's samplers. Its file is not kept, since Optuna has the record."""
    with _starting:
        if (process := os.getpid()) not in _local_clients:
            folder = tempfile.mkdtemp(prefix="nextbest-optuna-")
            # Unlike `atexit`, these also run at the end of a process that multiprocessing forked.
            Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)
            _local_clients[process] = Client.local(Path(folder, "studies.db"), workers=1)
            Finalize(None, _local_clients[process].close, exitpriority=1)
        return _local_clients[process]
