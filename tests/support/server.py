import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.support.processes import NEXTBEST, has_torch


class Server:
    """A real `nextbest serve`, which keeps its port across restarts."""

    def __init__(self, database, *arguments):
        self.database = str(database)
        self.arguments = arguments
        self.port = 0
        self.process = None
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        self._folder.cleanup()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        options = ["--port", str(self.port), "--database", self.database, "--stop-with-stdin"]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*NEXTBEST, "serve", *options, *self.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        line = self.process.stdout.readline()
        assert line, f"the server did not start:\n{self.log}"
        self.port = int(line.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self._reap()

    def stop(self):
        self.process.terminate()
        self._reap()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        return [child for child in self.children() if has_torch(child)]

    def _reap(self):
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
