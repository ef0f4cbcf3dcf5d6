"""A study through plain HTTP, so that one client can time the servers of any release."""

import subprocess
import sysconfig
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.cases import Asked, Tell, as_json

OWN_PROGRAM = str(Path(sysconfig.get_path("scripts"), "nextbest"))
WAIT_SECONDS = 60
PARAMETERS_PER_IMPORT = 50_000


class RefusedError(Exception):
    """The server does not take this spec."""


@contextmanager
def serving(server: str | None = None) -> Iterator[httpx.Client]:
    """A `nextbest` program, by default ours, is started with one worker. A URL is used as it is."""
    server = server or OWN_PROGRAM
    with ExitStack() as stack:
        url = server if "://" in server else stack.enter_context(_started(server))
        yield stack.enter_context(httpx.Client(base_url=f"{url}/v1", timeout=None, trust_env=False))


@contextmanager
def _started(program: str) -> Iterator[str]:
    options = ["--port=0", "--workers=1", "--device=cpu"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        command = [program, "serve", f"--database={folder}/benchmark.db", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                lines = (line for line in process.stdout or () if " is listening on " in line)
                if not (ready := next(lines, None)):
                    raise RuntimeError(f"{program} did not start: {Path(log.name).read_text()}")
                yield ready.split()[-1]
            finally:
                process.terminate()


class HttpStudy:
    def __init__(self, http: httpx.Client, spec: Mapping[str, Any], seed: int) -> None:
        name = f"benchmark-{uuid.uuid4().hex}"
        self._http, self._path, self._spec = http, f"studies/{name}", spec
        reply = http.post("studies", json=as_json(spec) | {"name": name, "seed": seed})
        if reply.status_code == httpx.codes.UNPROCESSABLE_ENTITY:
            raise RefusedError(reply.text)
        reply.raise_for_status()

    def ask(self, count: int = 1) -> Asked:
        """Of a batch, the first trial."""
        self._trial = self.call("POST", "ask", {"count": count}).json()["trials"][0]
        # A fallback is quick and model-free, so it would pass a broken fit off as speed.
        if self._trial["origin"] == "fallback":
            raise RuntimeError(f"the fit failed at trial {self._trial['number']}")
        return self._trial["parameters"], self._trial.get("task")

    def tell(self, asked: Asked, result: Tell) -> None:
        self.call("POST", f"trials/{self._trial['number']}/tell", result)

    def add(self, results: Iterable[tuple[Asked, Tell]]) -> None:
        rows = [as_json({"parameters": at, "task": task, **told}) for (at, task), told in results]
        step = max(1, PARAMETERS_PER_IMPORT // len(self._spec["parameters"]))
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
