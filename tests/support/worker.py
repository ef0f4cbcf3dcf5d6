import subprocess
import tempfile
from pathlib import Path

from tests.support.processes import NEXTBEST


class Worker:
    """A real `nextbest worker`."""

    def __init__(self, database, *arguments, program=NEXTBEST):
        self._command = [*program, "worker", "--database", database, *arguments]
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if self.process:
            self.kill()
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def last_line(self):
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 4096))
            return log.read().decode(errors="replace").rstrip().rpartition("\n")[2]

    @property
    def starts(self):
        return self._log.read_bytes().count(b"worker loaded")

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()
