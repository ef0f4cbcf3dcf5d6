"""One run of a program, with bounded memory, and an end for everything that it started."""

import math
import os
import re
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Protocol

import psutil

from ..._key import IN_PATH

# Room for a last line that is a tell with the parts of thousands of cells.
MAX_OUTPUT_BYTES = 8 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
MAX_KEPT_LINES = 1_000
MAX_WATCHED_LINE_BYTES = 64 * 2**10
POLL_SECONDS = 0.02
# How long processes get to end by themselves: when told to, and after the first has ended.
GRACE_SECONDS = 3.0
# Every process that a run starts inherits this variable, by which it is found once it is an orphan.
MARK = "NEXTBEST_RUN_ID"
SECRETS = ("NEXTBEST_TOKEN", "NEXTBEST_DATABASE")


@dataclass(frozen=True)
class Finished:
    """`code` is None if the program had to be stopped. The texts are the ends of its output."""

    code: int | None
    output: str
    errors: str
    last_line: bytes


class Watcher(Protocol):
    def add(self, line: bytes) -> None:
        """Takes each line of standard output that may be JSON as it comes, in another thread."""

    def should_stop(self) -> bool: ...


def run_program(
    command: Sequence[str],
    stdin: bytes,
    timeout: float | None,
    stop: threading.Event,
    watcher: Watcher,
) -> Finished:
    """Wait for the program, until the time-out, `stop` or the watcher says. Then end the rest."""
    mark = uuid.uuid4().hex
    # A file, since a pipe would block on a program that does not read it.
    with tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            command,
            bufsize=0,
            # On a pipe, Python would hold its reports back until it ends.
            env={"PYTHONUNBUFFERED": "1"} | _without_secrets() | {MARK: mark},
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A group of its own, on POSIX and on Windows: Ctrl-C must not look like a crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    assert process.stdout is not None
    assert process.stderr is not None
    output = _Tail(process.stdout, MAX_OUTPUT_BYTES, watcher.add)
    errors = _Tail(process.stderr, MAX_ERROR_BYTES)
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    try:
        while time.monotonic() < deadline and not (stop.is_set() or watcher.should_stop()):
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
                break
        if (code := process.poll()) == 0:
            # A filter such as `tee` may still be passing the result on.
            _await_closed((output, errors))
    finally:
        _end_family(process, mark)
    _await_closed((output, errors))
    last_line = output.lines()[-1]
    return Finished(code, output.text(), errors.text(), last_line)


def _without_secrets() -> dict[str, str]:
    """A simulator has no business with the server, and may well log its environment."""
    in_url = re.compile(f"(?<=://).*@|{IN_PATH.pattern}")
    return {
        name: in_url.sub("", value) if name.startswith("NEXTBEST_") else value
        for name, value in os.environ.items()
        if name not in SECRETS
    }


class _Tail(threading.Thread):
    """Drains a pipe, and keeps its last bytes."""

    def __init__(
        self, pipe: IO[bytes], size: int, take_line: Callable[[bytes], None] | None = None
    ) -> None:
        super().__init__(daemon=True)
        self._take_line, self._unended = take_line, b""
        self._pipe, self._size, self._kept = pipe, size, bytearray()
        self.start()

    def run(self) -> None:
        with self._pipe:
            while chunk := self._pipe.read(2**16):
                self._kept += chunk
                del self._kept[: -self._size]
                self._pass_on(chunk)
            self._pass_on(b"\n")

    def _pass_on(self, chunk: bytes) -> None:
        if self._take_line:
            ended, _, unended = (self._unended + chunk).replace(b"\r", b"\n").rpartition(b"\n")
            self._unended = unended[:MAX_WATCHED_LINE_BYTES]
            # A log can have millions of lines, and the program waits while they are looked at.
            if b"{" in ended:
                for line in ended.split(b"\n"):
                    self._take_line(line)

    def lines(self) -> list[bytes]:
        kept = bytes(self._kept).replace(b"\r\n", b"\n").replace(b"\r", b"\n").rstrip()
        return kept.rsplit(b"\n", MAX_KEPT_LINES)[-MAX_KEPT_LINES:]

    def text(self) -> str:
        """For people to read. No result is taken from this."""
        return b"\n".join(self.lines()).decode("utf-8", "backslashreplace")


def _await_closed(tails: Sequence[_Tail]) -> None:
    """A pipe closes when the last process that holds it ends, which a daemon may never do."""
    deadline = time.monotonic() + GRACE_SECONDS
    for tail in tails:
        tail.join(max(0.0, deadline - time.monotonic()))


def _end_family(process: "subprocess.Popen[bytes]", mark: str) -> None:
    """Ask first, so that a simulator can hand its licence back, and then insist."""
    family: set[psutil.Process] = set()
    for insist in (False, True):
        family |= _family(process, mark)
        for member in family:
            with suppress(psutil.Error):
                (member.kill if insist else member.terminate)()
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        if not family:
            break
    process.wait()


def _family(process: "subprocess.Popen[bytes]", mark: str) -> set[psutil.Process]:
    """The processes that have the program's mark or session, and their descendants."""
    found = set()
    born = psutil.Process().create_time()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            each = psutil.Process(pid)
            in_session = hasattr(os, "getsid") and os.getsid(pid) == process.pid
            if each in found or each.create_time() < born:
                continue
            if in_session or each.environ().get(MARK) == mark:
                found |= {each, *each.children(recursive=True)}
    return found


def _is_alive(member: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(member.is_running() and member.status() != psutil.STATUS_ZOMBIE)
    return False
