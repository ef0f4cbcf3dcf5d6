"""What a process remembers of a study's trials, brought up to date from the rows that changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.store.tables import trials
from nextbest.studies.scope import Row, Select, StudyScope, rows_of
from nextbest.studies.trials.records import FINISHED

Copy = TypeVar("Copy")

_WITNESS = rows_of(trials, *trials.c["number", "revision", "id", "finished_at", "excluded"])
_SAME_TRIAL = _WITNESS.where(trials.c.number == sa.bindparam("trial"))
# As an expression, so that the planner walks back by revision and not through the statuses.
IS_FINISHED = trials.c.status.concat("").in_(FINISHED)
_IS_NEWER = trials.c.revision > sa.bindparam("since")
_LATEST = _WITNESS.where(IS_FINISHED, _IS_NEWER).order_by(trials.c.revision.desc()).limit(1)


def changed_rows(*columns: Any) -> Select:
    """Those whose revision is above `since`."""
    return rows_of(trials, *columns).where(_IS_NEWER)


def latest_result(study: StudyScope, since: int = -1) -> Row | None:
    """The trial that was last told, excluded or restored."""
    return study.run(_LATEST, since=since).first()


@dataclass(frozen=True)
class _Entry(Generic[Copy]):
    copy: Copy
    spec_key: int
    revision: int
    last_number: int
    rewrites: int
    witness: Row | None


class Mirror(Generic[Copy]):
    """A database that is restored from a backup counts its revisions over again. So a copy stands
    only while the latest result that it holds is still there, and what came later is read anew.
    No copy outlasts a correction, so each may take it that a result never changes."""

    def __init__(self, capacity: int, size_of: Callable[[Copy], int]) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[str, _Entry[Copy]] = LRUCache(
            capacity, lambda entry: min(size_of(entry.copy), capacity)
        )

    def read(self, study: StudyScope, update: Callable[[Copy | None, int], Copy]) -> Copy:
        """`update` gets the copy, which it must not alter, and the `since` of `changed_rows`."""
        with self._lock:
            entry = self._entries.get(study.id)
        if entry is None or not _stands(study, entry):
            latest, copy = latest_result(study), update(None, -1)
        else:
            since = entry.witness.revision if entry.witness else -1
            latest = latest_result(study, since) or entry.witness
            if (entry.revision, entry.witness) == (study.row.revision, latest):
                return entry.copy
            copy = update(entry.copy, since)
        with self._lock:
            counts = study.row.revision, study.row.last_number, study.row.rewrites
            self._entries[study.id] = _Entry(copy, study.spec_key, *counts, latest)
        return copy


def _stands(study: StudyScope, entry: _Entry[Copy]) -> bool:
    if (entry.spec_key, entry.rewrites) != (study.spec_key, study.row.rewrites):
        return False
    if entry.revision > study.row.revision or entry.last_number > study.row.last_number:
        return False
    witness = entry.witness
    return witness is None or study.run(_SAME_TRIAL, trial=witness.number).first() == witness
