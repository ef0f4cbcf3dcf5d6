"""Keeps a Nextbest study in step with Optuna's storage, which is the record.

Nothing here is needed later: any process can make the study again from that storage.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from random import Random
from typing import TypeVar

import optuna
from optuna.trial import FrozenTrial

from .._blocking.client import Client
from .._blocking.study import Study
from .._blocking.trial import Trial
from .._errors import ConflictError, InvalidRequestError, NextbestError, NotFoundError
from .._messages import FALLBACK, log_message
from .._spec import boolean
from .._values import JSON
from ._ledger import Ledger, marks_of
from ._restating import restate
from ._runs import Goals, Run, key_of
from ._space import Space
from ._studies import check_match, fields_unlike, objectives_of, started_trials

Answer = TypeVar("Answer")

logger = logging.getLogger("nextbest_client")

ATTEMPTS = 20
FAILED_TO_SAMPLE = "nextbest:failed_to_sample"


@dataclass(frozen=True)
class Options:
    seed: int
    fields: JSON
    """Other fields of the spec."""
    is_private: bool = False
    """Whether the server is this process's alone, so that the others' trials reach it no other
    way."""


class Mirror:
    def __init__(self, client: Client, name: str, options: Options) -> None:
        self._client, self._name, self._options = client, name, options
        self._lock = threading.RLock()
        self._ledger: Ledger | None = None
        self._finished: dict[tuple[int, datetime | None], Run] = {}
        self._explained: set[str] = set()
        """The keys of the finished runs that `space` explains."""
        self._inferred_for: tuple[str, int] | None = None
        """The study's id and spec revision."""
        self._has_looked = self._has_run_out = self._has_fallen_back = False
        self.space = Space({})

    def update(self, study: optuna.Study, latest: FrozenTrial | None = None) -> Study | None:
        """Sends what is missing. `latest` is a trial that the storage is behind on.

        There is no study until a trial has taken a parameter.
        """
        with self._lock:
            if latest and self._ledger and self._ledger.link_of(key_of(latest)):
                # Its ask has brought the study up to date, and the server refuses what is stale.
                with suppress(ConflictError, InvalidRequestError, NotFoundError):
                    self._synchronise(study, latest, self._ledger.study)
                    return self._ledger.study
            return self._in_step(study, latest, lambda ledger: ledger.study)

    def ask(self, study: optuna.Study, trial: FrozenTrial, given: JSON) -> Trial | None:
        """A pending trial that has the `given` values. None if the space has nothing untried."""

        def ask(ledger: Ledger) -> Trial | None:
            run, fixed = Run.of(trial), self.space.fitting(given)
            if link := ledger.link_of(run.key):
                return link
            rng = Random(f"{self._options.seed} {trial.number}")
            wanted = self.space.with_untried(fixed, ledger.tried, rng)
            # A slice may be used up, or against the rules. The tell will put the values right.
            for each in filter(None, [wanted] if wanted == fixed else [wanted, fixed]):
                with suppress(InvalidRequestError):
                    link = link or self._ask(ledger, run, each)
            link = link or self._ask(ledger, run, {})
            if not (link or self._has_run_out):
                self._has_run_out = True
                logger.warning(
                    "%s: every configuration has been tried, so some repeat.", self._name
                )
            return link

        return self._in_step(study, trial, ask)

    def turn_down(self, link: Trial, message: str) -> None:
        """Teaches the search a limit that the spec does not state."""
        with self._lock, suppress(NotFoundError):
            link.mark_infeasible(message, metadata=marks_of(None))

    def _in_step(
        self, study: optuna.Study, latest: FrozenTrial | None, then: Callable[[Ledger], Answer]
    ) -> Answer | None:
        """Starts over if the study is changed or deleted meanwhile."""
        attempts = ATTEMPTS
        with self._lock:
            while True:
                try:
                    ledger = self._synchronise(study, latest)
                    return then(ledger) if ledger else None
                except (ConflictError, InvalidRequestError, NotFoundError) as error:
                    attempts -= 1
                    if not attempts or (error.status == 422 and not self._is_outdated()):
                        raise

    def _is_outdated(self) -> bool:
        if self._ledger is None:
            return False
        known = self._ledger.study
        present = self._find()
        return not present or (present.id, present.spec_revision) != (known.id, known.spec_revision)

    def _find(self) -> Study | None:
        try:
            return self._client.study(self._name)
        except NotFoundError as error:
            if error.code != "study_not_found":
                raise
            return None

    def _synchronise(
        self, study: optuna.Study, latest: FrozenTrial | None, known: Study | None = None
    ) -> Ledger | None:
        """With the `known` study, the server is read only for other processes' trials."""
        is_unborn = self._has_looked and self._ledger is None
        if is_unborn and not _has_values(started_trials(study)):
            return None
        # The spec before the trials: then no process undoes a change with an older view of them.
        found, trials = known or self._find(), started_trials(study)
        if found is None and not _has_values(trials):
            self._check_options(study)
            self._has_looked = True
            return None
        if latest is not None:
            trials = [latest if each.number == latest.number else each for each in trials]
        every_run = list(map(self._run_of, trials))
        runs = [run for run in every_run if run.values]
        if found is None:
            found = self._create(study, runs, latest or trials[-1])
            self._ledger = Ledger(found)
        elif self._ledger is None or self._ledger.study.id != found.id:
            self._ledger = self._join(study, found, runs)
        ledger = self._ledger
        ledger.study = found
        if known is None or not all(ledger.link_of(run.key) for run in runs):
            ledger.catch_up()
        ledger.release([run for run in every_run if run.is_finished and not run.values])

        goals = Goals(list(found.objectives), runs, found.required_metrics)
        stated = found.parameters
        is_same_spec = self._inferred_for == (found.id, found.spec_revision)
        # To infer takes a pass over every value of every trial, and seldom finds anything new.
        if not (is_same_spec and self._explains_all(runs)):
            self.space, before = Space.inferred(runs, stated), self.space
            if self.space != before:
                self._explained.clear()
        space = self.space
        owed = [run for run in runs if run.is_finished and not ledger.is_settled(run)]
        if not all(map(space.can_hold, owed)):
            # The server takes only what its spec allows, and keeps it through later changes.
            wider = Space.inferred(runs, stated, to_hold=owed)
            restate(found, wider, goals, runs)
            ledger.record(wider, goals, owed)
        restate(found, space, goals, runs)
        self._inferred_for = found.id, found.spec_revision
        own = key_of(latest) if latest else None
        ledger.record(space, goals, owed, own if known else None)
        ledger.fill_in(goals, runs)
        if self._options.is_private:
            for run in runs:
                if not (run.is_finished or run.key == own or ledger.link_of(run.key)):
                    self._hold_place(ledger, run)
        return ledger

    def _run_of(self, trial: FrozenTrial) -> Run:
        if known := self._finished.get(start := (trial.number, trial.datetime_start)):
            return known
        run = Run.of(trial)
        if run.is_finished:
            if trial.system_attrs.get(FAILED_TO_SAMPLE):
                run = Run(trial, run.key, {}, {})
            self._finished[start] = run
        return run

    def _explains_all(self, runs: Sequence[Run]) -> bool:
        for run in [run for run in runs if run.key not in self._explained]:
            if not self.space.explains(run):
                return False
            if run.is_finished:
                self._explained.add(run.key)
        return True

    def _check_options(self, study: optuna.Study) -> None:
        """Now, since the study can be made only after a trial, which may take hours."""
        fields = self._options.fields | {"seed": self._options.seed, "warm_start": None}
        spec: JSON = {"parameters": [boolean("x")], "objectives": objectives_of(study), **fields}
        self._client.check_study(name=self._name, **spec)

    def _create(self, study: optuna.Study, runs: Sequence[Run], cause: FrozenTrial) -> Study:
        space, objectives = Space.inferred(runs, []), objectives_of(study)
        return self._client.create_study(
            self._name,
            list(space.parameters.values()),
            objectives,
            # Processes that share a seed, and each have a server, must not make the same design.
            seed=(self._options.seed + cause.number) % 2**63,
            constraints=space.constraints([], Goals(list(objectives), runs).limits),
            **self._options.fields,
        )

    def _join(self, study: optuna.Study, found: Study, runs: Sequence[Run]) -> Ledger:
        check_match(study, found, {name for run in runs for name in run.values})
        for field in fields_unlike(found, self._options.fields):
            logger.warning(
                "%s exists already, and keeps its own `%s`. To change that, give a new `name`.",
                self._name,
                field,
            )
        return Ledger(found)

    def _hold_place(self, ledger: Ledger, run: Run) -> None:
        """Makes a trial pending that runs elsewhere, so that the search keeps away from it."""
        if self.space.configuration(run.values, {}).keys() == run.values.keys():
            with suppress(InvalidRequestError):
                self._ask(ledger, run, self.space.fitting(run.values))

    def _ask(self, ledger: Ledger, run: Run, fixed: JSON) -> Trial | None:
        batch = ledger.study.ask_batch(
            1, wait_for_others=False, fixed=fixed or None, metadata=marks_of(run)
        )
        if batch.reason in ("closed", "budget"):
            why = "is closed" if batch.reason == "closed" else "has spent its budget"
            raise NextbestError(f"The Nextbest study {self._name} {why}, and gives no more trials.")
        for link in batch:
            ledger.note(link)
            if link.origin == "fallback" and not self._has_fallen_back:
                self._has_fallen_back = True
                log_message(self._name, f"trial {link.number}", FALLBACK)
        return next(iter(batch), None)


def _has_values(trials: Sequence[FrozenTrial]) -> bool:
    return any(trial.params and not trial.system_attrs.get(FAILED_TO_SAMPLE) for trial in trials)
