"""A child process that computes for the server, so that the server never loads torch."""

import multiprocessing
import os
import signal
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any

from nextbest.errors import SetupError
from nextbest.optimize.contract import Answer
from nextbest.worker.rounds import WorkerDiedError
from nextbest.worker.snapshot import Snapshot

# The optimiser bounds its work far below this, so a process that takes longer is stuck.
LONGEST_SILENCE_SECONDS = 600


class ComputeProcess:
    def __init__(self, device: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_compute_until_orphaned, args=(theirs, device, threads), daemon=True
        )
        self._process.start()
        theirs.close()
        self.pid = self._process.pid
        self.device: str | None = None
        """The device that the process got, once it is ready."""

    def wait_until_ready(self) -> None:
        self.device = self._receive()

    @property
    def is_ready(self) -> bool:
        return self.device is not None and self._process.is_alive()

    def __call__(self, snapshot: Snapshot) -> Answer:
        try:
            self._pipe.send(snapshot)
        except OSError:
            raise WorkerDiedError from None
        answer: Answer = self._receive()
        return answer

    def kill(self) -> None:
        """Safe at any moment: the process holds nothing but caches."""
        self._process.kill()
        self._process.join()

    def _receive(self) -> Any:
        try:
            if not self._pipe.poll(LONGEST_SILENCE_SECONDS):
                raise TimeoutError
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self.kill()
            raise WorkerDiedError from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _compute_until_orphaned(pipe: Connection, device: str, threads: int) -> None:
    # Ctrl-C reaches the whole process group; the server decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from nextbest.worker.compute import Computer

    try:
        computer = Computer(device, threads)
    except SetupError as error:
        pipe.send(error)
        return
    reply: object = str(computer.device)
    while True:
        try:
            pipe.send(reply)
            snapshot = pipe.recv()
        except (EOFError, OSError):
            return
        try:
            reply = computer(snapshot)
        except Exception:
            # As text, because unpickling the exception itself could load torch in the server.
            reply = RuntimeError(traceback.format_exc())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
