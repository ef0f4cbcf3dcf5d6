"""A worker as a child of the server, which keeps torch out of the server and dies with it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from nextbest.errors import SetupError, UnavailableError
from nextbest.logs import configure_logging
from nextbest.worker.rounds import MAX_ROUND_SECONDS, WorkerDiedError
from nextbest.worker.settings import WorkerSettings
from nextbest.worker.snapshot import Computed, Snapshot

ChildMain = Callable[[Connection, WorkerSettings], None]
"""Runs in the child. It sends something down the pipe once it is ready."""


class WorkerProcess:
    def __init__(self, main: ChildMain, settings: WorkerSettings) -> None:
        # Or the child would start by importing any `signal.py` in the working folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(main, theirs, settings), daemon=True)
        self._process.start()
        theirs.close()
        self._was_ready = self._was_stopped = False
        self.pid = self._process.pid

    def wait_until_ready(self) -> None:
        self._receive()
        self._was_ready = True

    @property
    def is_ready(self) -> bool:
        return self._was_ready and self._process.is_alive()

    def compute(self, snapshot: Snapshot) -> Computed:
        try:
            self._pipe.send(snapshot)
        except OSError:
            raise self._loss() from None
        computed: Computed = self._receive()
        return computed

    def ask_to_stop(self) -> None:
        self._was_stopped = True
        self._process.terminate()

    def kill(self, after_seconds: float = 0) -> None:
        """Safe at any moment: the process holds nothing but caches."""
        self._process.join(after_seconds)
        self._process.kill()
        self._process.join()

    def _receive(self) -> Any:
        try:
            if not self._pipe.poll(MAX_ROUND_SECONDS):
                raise TimeoutError
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self.kill()
            raise self._loss() from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _loss(self) -> Exception:
        if self._was_stopped:
            # We ended it ourselves, which is no fault of the job.
            return UnavailableError("stopping", "The server is stopping.")
        return WorkerDiedError()


def _run(main: ChildMain, pipe: Connection, settings: WorkerSettings) -> None:
    # Ctrl-C reaches the whole process group; the server decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # HiGHS prints now and then, and nobody reads the output of a local server: it would fill up.
    with suppress(OSError):
        os.dup2(2, 1)
    configure_logging(settings.log_level)
    with suppress(EOFError, ConnectionError):
        try:
            main(pipe, settings)
        except SetupError as error:
            pipe.send(error)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
