"""Judges a study's trials again for the next revision of its spec, in one pass."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import sqlalchemy as sa

from nextbest.spec.fields import Value, identity
from nextbest.spec.results import Result
from nextbest.spec.revisions.past import UNKNOWN, Reader, Reading
from nextbest.store.tables import trials
from nextbest.studies.definition import Definition
from nextbest.studies.scope import SETTINGS, STUDY, Row, StudyScope, rows_of
from nextbest.studies.trials.allocation import is_waiting
from nextbest.studies.trials.records import FINISHED, UPDATE_TRIALS, Fields, digest_of, trial_digest
from nextbest.studies.trials.tell import result_columns

_VERDICT = ("digest", "score", "outside", "outdated", "superseded")
_READ = rows_of(trials, *trials.c["number", "status", "origin", "task", "metrics"], *SETTINGS)
_READ = _READ.add_columns(*trials.c[_VERDICT]).order_by(trials.c.number)
_WRITE = UPDATE_TRIALS.where(trials.c.number == sa.bindparam("trial"))


class Review:
    """A trial's own values stay as they are stored. Only what follows from the spec is new."""

    def __init__(self, study: StudyScope, revised: Definition, outdates: bool) -> None:
        """If it `outdates` them, that holds for all trials but those that are still queued."""
        self._study, self._revised, self._outdates = study, revised, outdates
        self.put_outside = self.brought_back = self.dropped = 0
        self.unknown: dict[str, int] = {}
        """Active parameters without a value, each with the first such trial."""
        self.completed: set[str] = set()
        """Those that the revision gives a value in some trial that had none."""
        self._strays: dict[str, dict[Hashable, Any]] = defaultdict(dict)
        self._verdicts: list[Fields] = []
        self._pending: list[tuple[Row, Fields]] = []
        self._answered: set[str] = set()

        reader = Reader(revised.space, revised.past)
        query = _READ.add_columns(is_waiting(study.now).label("is_waiting"))
        with study.run(query.execution_options(yield_per=study.definition.rows_at_once)) as rows:
            for row in rows:
                self._judge(row, reader.read(study.configuration_of(row), row.spec_revision))
        self._judge_retries()

    @property
    def strayed(self) -> list[str]:
        return list(self._strays)

    def former_values(self, name: str) -> list[Value]:
        """The different values that trials have, and the parameter no longer has."""
        return [each for each in self._strays.get(name, {}).values() if each != UNKNOWN]

    def store(self) -> None:
        shared = {STUDY.key: self._study.id, "revision": self._study.row.revision}
        if self._verdicts:
            self._study.execute(_WRITE, [each | shared for each in self._verdicts])

    def _judge(self, row: Row, reading: Reading) -> None:
        revised, (settings, strays, supplied) = self._revised, reading
        for name, value in strays.items():
            self._strays[name][identity(value)] = value
        for name in supplied:
            if revised.past.earlier_value(name, row.spec_revision) == UNKNOWN:
                self.unknown.setdefault(name, row.number)
            elif self._study.definition.past.earlier_value(name, row.spec_revision) == UNKNOWN:
                self.completed.add(name)
        outdated = row.outdated or (self._outdates and row.status != "queued")
        outside = bool(outdated or strays or revised.validator.fault_of(settings))
        told = Result(row.status, None if outside else row.metrics)
        verdict = {
            "digest": digest_of(row.number)
            if outdated
            else trial_digest(revised.space, settings, row.task),
            "score": result_columns(revised, settings, told)["score"],
            "outside": outside,
            "outdated": outdated,
            "superseded": row.superseded,
        }
        self.put_outside += outside > row.outside
        self.brought_back += outside < row.outside
        self.dropped += outside and bool(row.is_waiting)
        if row.status in FINISHED and row.status != "failed":
            self._answered.add(verdict["digest"])
        if row.status == "pending":
            self._pending.append((row, verdict))
        else:
            self._keep(row, verdict)

    def _judge_retries(self) -> None:
        """Without a parameter, different trials may be the same; with one more, they may differ."""
        is_noisy = self._revised.spec.noisy
        for row, verdict in self._pending:
            if verdict["digest"] != row.digest and not is_noisy and row.origin != "imported":
                verdict["superseded"] = verdict["digest"] in self._answered
            if not verdict["superseded"]:
                self._answered.add(verdict["digest"])
            self._keep(row, verdict)

    def _keep(self, row: Row, verdict: Fields) -> None:
        if any(getattr(row, column) != verdict[column] for column in _VERDICT):
            self._verdicts.append(verdict | {"trial": row.number})
