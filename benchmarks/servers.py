"""Private servers for the product's runs."""

import logging
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nextbest_client import Client

#: Gives the client of the calling thread's server.
Connect = Callable[[], Client]


@contextmanager
def servers() -> Iterator[Connect]:
    """Each thread gets a server with one worker, started when the thread first needs it.

    So a study stays with the worker that holds its caches, however many run at once.
    """
    own = threading.local()
    with ExitStack() as stack:
        messages = logging.getLogger("nextbest_client.messages")
        stack.callback(messages.setLevel, messages.level)
        messages.setLevel(logging.ERROR)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextbest-bench-")))

        def connect() -> Client:
            if not hasattr(own, "client"):
                database = folder / f"{uuid.uuid4().hex}.db"
                own.client = stack.enter_context(Client.local(database, workers=1, device="cpu"))
            client: Client = own.client
            return client

        yield connect
