"""One run of a program, with bounded memory, and an end for everything that it started."""

import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

# Room for a last line that is a tell with the parts of thousands of cells.
MAX_OUTPUT_BYTES = 8 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
MAX_KEPT_LINES = 1_000
POLL_SECONDS = 0.1
# How long processes get to end by themselves: when told to, and after the first has ended.
GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Finished:
    """`code` is None if the program had to be stopped. The texts are the ends of its output."""

    code: int | None
    output: str
    errors: str


def run_program(
    command: Sequence[str], stdin: bytes, timeout: float | None, stop: threading.Event
) -> Finished:
    """Wait for the program, but end it at the time-out or when `stop` is set."""
    # A file, since a pipe would block on a program that does not read it.
    with tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A group of its own, on POSIX and on Windows: Ctrl-C must not look like a crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    assert process.stdout is not None
    assert process.stderr is not None
    output, errors = _Tail(process.stdout, MAX_OUTPUT_BYTES), _Tail(process.stderr, MAX_ERROR_BYTES)
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    code = None
    while code is None and time.monotonic() < deadline and not stop.is_set():
        with suppress(subprocess.TimeoutExpired):
            code = process.wait(POLL_SECONDS)
    if code is None:
        _end_tree(process, (output, errors))
    else:
        _await_closed((output, errors))
    return Finished(code, output.text(), errors.text())


class _Tail(threading.Thread):
    """Drains a pipe, and keeps its last bytes."""

    def __init__(self, pipe: IO[bytes], size: int) -> None:
        super().__init__(daemon=True)
        self._pipe, self._size, self._kept = pipe, size, bytearray()
        self.start()

    def run(self) -> None:
        with self._pipe:
            while chunk := self._pipe.read(2**16):
                self._kept += chunk
                del self._kept[: -self._size]

    def text(self) -> str:
        kept = self._kept.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rstrip()
        lines = kept.rsplit(b"\n", MAX_KEPT_LINES)[-MAX_KEPT_LINES:]
        # Line by line, as a program may print a file that starts with a byte-order mark.
        return "\n".join(line.decode("utf-8-sig", "backslashreplace") for line in lines)


def _await_closed(tails: Sequence[_Tail]) -> None:
    """A pipe closes when the last process that holds it ends, which a daemon may never do."""
    deadline = time.monotonic() + GRACE_SECONDS
    for tail in tails:
        tail.join(max(0.0, deadline - time.monotonic()))


def _end_tree(process: "subprocess.Popen[bytes]", tails: Sequence[_Tail]) -> None:
    """Ask first, so that a simulator can hand its licence back, and then insist."""
    import psutil

    family = {psutil.Process(process.pid)} if process.poll() is None else set()
    for insist in (False, True):
        for member in list(family):
            with suppress(psutil.Error):
                family.update(member.children(recursive=True))
        for member in family:
            with suppress(psutil.Error):
                (member.kill if insist else member.terminate)()
        if insist and sys.platform != "win32":
            # The group also holds the orphans, whose descent can no longer be traced.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        _await_closed(tails)
    process.wait()
