import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import psutil

from tests.support.processes import NEXTBEST, has_torch


class Server:
    """A real `nextbest serve`, which keeps its port across restarts."""

    process: subprocess.Popen[str]

    def __init__(
        self,
        database: str | Path,
        *arguments: str,
        log_under: Path | None = None,
        program: list[str] = NEXTBEST,
    ) -> None:
        self._program = program
        self.database = str(database)
        self.arguments = arguments
        self.port = 0
        self._folder = tempfile.TemporaryDirectory(dir=log_under)
        self._log = Path(self._folder.name, "log")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self) -> None:
        assert self.try_start(), f"the server did not start:\n{self.log}"

    def try_start(self) -> bool:
        options = ["--port", str(self.port), "--database", self.database, "--stop-with-stdin"]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._program, "serve", *options, *self.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        assert self.process.stdout
        line = self.process.stdout.readline()
        if line:
            self.port = int(line.rpartition(":")[2])
        else:
            self._reap()
        return bool(line)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self._reap()

    def stop(self) -> None:
        self.process.terminate()
        self._reap()

    def children(self) -> list[psutil.Process]:
        return list(psutil.Process(self.process.pid).children(recursive=True))

    def workers(self) -> list[psutil.Process]:
        return [child for child in self.children() if has_torch(child)]

    def _reap(self) -> None:
        self.process.wait()
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.close()
        self.process.stdout.close()
