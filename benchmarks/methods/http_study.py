"""A study through plain HTTP, so that one client can time the servers of any release."""

import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.cases import Asked, Case, Tell, as_json
from benchmarks.methods.served_study import new_study_name

OWN_PROGRAM = str(Path(sysconfig.get_path("scripts"), "nextbest"))
WAIT_SECONDS = 60
VALUES_PER_IMPORT = 50_000


class RefusedError(Exception):
    """The server does not take this spec."""


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    process: psutil.Process

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def processor_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.processes())

    def peak_bytes(self) -> int:
        """Of its largest process, a worker. Only Linux tells the peak; elsewhere it is the size."""

        def peak(process: psutil.Process) -> int:
            status = Path(f"/proc/{process.pid}/status")
            found = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
            return 1024 * int(found[1]) if found else int(process.memory_info().rss)

        return max(map(peak, self.processes()))


@contextmanager
def serving(program: str = OWN_PROGRAM) -> Iterator[Server]:
    """Of a `nextbest` program, with one worker."""
    options = ["--port=0", "--workers=1", "--device=cpu"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [program, "serve", f"--database={folder}/studies.db", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                lines = (line for line in process.stdout or () if " is listening on " in line)
                if not (ready := next(lines, None)):
                    raise RuntimeError(f"{program} did not start: {Path(log.name).read_text()}")
                url = f"{ready.split()[-1]}/v1"
                with httpx.Client(base_url=url, timeout=None, trust_env=False) as http:
                    yield Server(http, psutil.Process(process.pid))
            finally:
                process.terminate()


class HttpStudy:
    """Trials are told in the order in which they were asked for."""

    def __init__(self, server: Server, case: Case, seed: int) -> None:
        name, self._pending = new_study_name(), list[int]()
        self._http, self._path, self._case = server.http, f"studies/{name}", case
        reply = self._http.post("studies", json=as_json(case.spec) | {"name": name, "seed": seed})
        if reply.status_code == httpx.codes.UNPROCESSABLE_ENTITY:
            raise RefusedError(reply.text)
        reply.raise_for_status()

    def ask(self, count: int = 1) -> list[Asked]:
        trials = self.call("POST", "ask", {"count": count}).json()["trials"]
        # A fallback is quick and model-free, so it would pass a broken fit off as speed.
        if len(trials) < count or any(trial["origin"] == "fallback" for trial in trials):
            raise RuntimeError("the fit failed, or the study ended before its run did")
        self._pending += [trial["number"] for trial in trials]
        return [(trial["parameters"], trial.get("task")) for trial in trials]

    def tell(self, asked: Asked, result: Tell) -> None:
        self.call("POST", f"trials/{self._pending.pop(0)}/tell", result)

    def load(self, results: Iterable[tuple[Asked, Tell]]) -> None:
        rows = [as_json({"parameters": at, "task": task, **told}) for (at, task), told in results]
        step = max(1, VALUES_PER_IMPORT // len(self._case.parameters))
        for first in range(0, len(rows), step):
            self.call("POST", "trials", {"trials": rows[first : first + step]})

    def call(self, method: str, path: str, body: Any = None) -> httpx.Response:
        """Waits until the answer has been computed."""
        reply = self._http.request(method, f"{self._path}/{path}", json=body)
        while reply.status_code == httpx.codes.ACCEPTED:
            place = reply.headers.get("Location")
            again = self._http.base_url.join(place) if place else reply.url
            reply = self._http.get(again.copy_set_param("wait", WAIT_SECONDS))
        return reply.raise_for_status()
