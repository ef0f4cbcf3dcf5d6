"""One trial of a Nextbest study for each of Optuna's, whichever process makes it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

from .._blocking.study import Study
from .._blocking.trial import Trial
from .._errors import ConflictError
from .._protocol import PAGE_SIZE, Request
from .._values import JSON
from ._curves import reports_of, send_reports
from ._runs import Goals, Run
from ._space import Space

KEY, NUMBER = "optuna_key", "optuna_number"
OPEN = ("pending", "expired", "queued")
ROWS_AT_ONCE = 200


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

    def release(self, runs: Sequence[Run]) -> None:
        """Gives back what was asked for these, which ended before they could take a value."""
        for link in filter(None, (self.link_of(run.key) for run in runs)):
            if link.status == "pending" and link.refresh().status == "pending":
                link.release()

    def record(
        self, space: Space, goals: Goals, runs: Sequence[Run], own: str | None = None
    ) -> None:
        """Tells those that were asked for, and imports the others. `own` has just ended here."""

        def row_of(run: Run, suggested: JSON) -> JSON:
            whole = space.configuration(run.values, suggested)
            unused = [name for name in whole if name not in run.values]
            metadata = marks_of(run) | ({"unused": unused} if unused else {})
            return goals.result_of(run) | {"parameters": whole, "metadata": metadata}

        def curve_of(run: Run) -> JSON:
            """An added trial of several objectives may have one, but does not say of which."""
            return {"reports": reports_of(run.trial)} if len(self.study.objectives) == 1 else {}

        while owed := [run for run in runs if not self.is_settled(run)]:
            for run in owed:
                link = self.link_of(run.key)
                # Usually the process that ran it has told it meanwhile.
                if link and (run.key == own or link.refresh().status in OPEN):
                    # Its lease may have run out, if the study has leases.
                    with suppress(ConflictError):
                        send_reports(link, run.trial)
                    link.tell(**row_of(run, link.parameters))
            if new := [run for run in owed if not self.link_of(run.key)][:ROWS_AT_ONCE]:
                self._add([row_of(run, {}) | curve_of(run) for run in new])

    def fill_in(self, goals: Goals, runs: Sequence[Run]) -> None:
        """Corrects results told before a constraint first showed, which could never be best."""
        limited = {each["metric"] for each in goals.limits}

        def corrections() -> list[tuple[Trial, JSON]]:
            found = []
            for run in runs:
                link = self.link_of(run.key)
                if not (link and link.metrics) or link.excluded or limited <= link.metrics.keys():
                    continue
                if metrics := goals.result_of(run).get("metrics"):
                    found.append((link, {"metrics": metrics | link.metrics}))
            return found

        if not (limited and corrections()):
            return
        # Another process may have done it, or an admin have excluded or corrected some.
        for trial in self.study.trials():
            if trial.status not in OPEN:
                self.note(trial)
        owed = corrections()
        for start in range(0, len(owed), ROWS_AT_ONCE):
            self.study.tell_batch(owed[start : start + ROWS_AT_ONCE], replace=True)

    def _add(self, rows: list[JSON]) -> None:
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
