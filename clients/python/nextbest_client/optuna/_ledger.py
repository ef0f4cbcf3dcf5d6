"""Which trial of a Nextbest study stands for which of Optuna's, whichever process made it."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from .._blocking.study import Study, Trial
from .._errors import ConflictError
from .._protocol import PAGE_SIZE, Request
from .._values import JSON
from ._runs import Run

KEY, NUMBER = "optuna_key", "optuna_number"
OPEN = ("pending", "expired", "queued")


def marks_of(run: Run | None) -> JSON:
    """The metadata that links a trial to this run, or to none."""
    return {KEY: run and run.key, NUMBER: run and run.trial.number}


class Ledger:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.tried: dict[str, set[Any]] = defaultdict(set)
        self._links: dict[str, Trial] = {}
        self._read = self._imports = 0

    def catch_up(self) -> None:
        """Reads the trials that are new since the last time."""
        while True:
            query = {"cursor": self._read, "limit": PAGE_SIZE}
            page = self.study._connection.call("GET", f"{self.study._path}/trials", query=query)
            for trial in self.study._handles(page["items"]):
                self._read = trial.number
                self._imports += trial.origin == "imported"
                self.note(trial)
            if page["next"] is None:
                return

    def note(self, trial: Trial) -> None:
        for name, value in trial.parameters.items():
            if isinstance(value, Hashable):
                self.tried[name].add(value)
        if key := trial.metadata.get(KEY):
            self._links[key] = trial

    def link_of(self, key: str) -> Trial | None:
        trial = self._links.get(key)
        return trial if trial and trial.metadata.get(KEY) == key else None

    def is_settled(self, run: Run) -> bool:
        trial = self.link_of(run.key)
        return trial is not None and trial.status not in OPEN

    def add(self, rows: list[JSON]) -> None:
        """Imports them, unless another process has imported since `catch_up`: then see again.

        Processes that know of the same imports send the same key, which only one can use.
        """
        body, key = {"trials": rows}, f"optuna-after-{self._imports}"
        try:
            self.study._connection.send(
                Request("POST", f"{self.study._path}/trials", body, None, key)
            )
        except ConflictError as error:
            if error.code != "idempotency_key_reused":
                raise
        self.catch_up()
