"""Nextbest as a user gets it: a server on SQLite, reached with the Python client."""

import atexit
import logging
import tempfile
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.cases import Asked, Case, Tell
from nextbest_client import Client, Trial


@cache
def client() -> Client:
    """Of this process's own server, which has one worker."""
    logging.getLogger("nextbest_client.messages").setLevel(logging.ERROR)
    folder = tempfile.TemporaryDirectory(prefix="nextbest-bench-")
    atexit.register(folder.cleanup)
    return Client.local(Path(folder.name, "studies.db"), workers=1, device="cpu")


def new_study_name() -> str:
    return f"benchmark-{uuid.uuid4().hex}"


def unless_fallback(trial: Trial) -> Trial:
    """A fallback is model-free, so it would pass a broken fit off as a result."""
    if trial.origin == "fallback":
        raise RuntimeError(f"the fit failed at trial {trial.number}")
    return trial


class ServedStudy:
    def __init__(self, case: Case, seed: int, **fields: Any) -> None:
        self.study = client().create_study(new_study_name(), **(case.spec | fields), seed=seed)
        self._pending: list[tuple[Asked, Trial]] = []

    def ask(self, count: int = 1) -> list[Asked]:
        if len(trials := self.study.ask_batch(count)) < count:
            raise RuntimeError("the study ended before its run did")
        asked = [(unless_fallback(trial).parameters, trial.task) for trial in trials]
        self._pending += zip(asked, trials, strict=True)
        return list(asked)

    def take(self, asked: Asked) -> Trial:
        """For a caller who ends the trial."""
        return self._pending.pop([each for each, _ in self._pending].index(asked))[1]

    def tell(self, asked: Asked, result: Tell) -> None:
        self.take(asked).tell(**result)

    def load(self, results: Iterable[tuple[Asked, Tell]]) -> None:
        self.study.import_trials(
            {"parameters": at, "task": task, **told} for (at, task), told in results
        )

    def best(self) -> list[Asked]:
        return [(each.parameters, each.task) for each in self.study.all_best()]
