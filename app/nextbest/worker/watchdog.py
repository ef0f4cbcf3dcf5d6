"""Ends a process whose work has hung, and shows where."""

import faulthandler
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

log = structlog.get_logger()

GRACE_SECONDS = 5


@contextmanager
def exiting_after(seconds: float) -> Iterator[None]:
    timer = threading.Timer(seconds, _dump_stacks_and_exit, [seconds])
    timer.daemon = True
    timer.start()
    # For a hang that holds the GIL, and so stops the timer. It comes second because it reads
    # the stacks without the GIL, and crashes if a thread is changing its own just then.
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True)
    try:
        yield
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()


def _dump_stacks_and_exit(seconds: float) -> None:
    log.error("a round has hung; exiting", seconds=seconds)
    faulthandler.dump_traceback()
    os._exit(1)
