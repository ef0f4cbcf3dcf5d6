"""What a process remembers of a study's trials, brought up to date from the rows that changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.store.tables import trials
from nextbest.studies.records import FINISHED
from nextbest.studies.scope import Row, Select, StudyScope, rows_of

Copy = TypeVar("Copy")

_WITNESS = rows_of(trials, *trials.c["number", "revision", "id", "finished_at", "excluded"])
_SAME_TRIAL = _WITNESS.where(trials.c.number == sa.bindparam("trial"))
# As an expression, so that the planner walks back by revision and not through the statuses.
IS_FINISHED = trials.c.status.concat("").in_(FINISHED)
_LATEST = _WITNESS.where(IS_FINISHED).order_by(trials.c.revision.desc()).limit(1)


def changed_rows(*columns: Any) -> Select:
    """Those whose revision is above `since`."""
    return rows_of(trials, *columns).where(trials.c.revision > sa.bindparam("since"))


def latest_result(study: StudyScope) -> Row | None:
    """The trial that was last told, excluded or restored."""
    return study.run(_LATEST).first()


@dataclass(frozen=True)
class _Entry(Generic[Copy]):
    copy: Copy
    revision: int
    last_number: int
    witness: Row | None


class Mirror(Generic[Copy]):
    """A database that is restored from a backup counts its revisions over again. So a copy stands
    only while the latest result that it holds is still there, and what came later is read anew."""

    def __init__(self, capacity: int, size_of: Callable[[Copy], int]) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[str, _Entry[Copy]] = LRUCache(
            capacity, lambda entry: min(size_of(entry.copy), capacity)
        )

    def read(self, study: StudyScope, update: Callable[[Copy | None, int], Copy]) -> Copy:
        """`update` gets the copy, which it must not alter, and the `since` of `changed_rows`."""
        with self._lock:
            entry = self._entries.get(study.id)
        latest = latest_result(study)
        if entry is None or not _stands(study, entry, latest):
            copy = update(None, -1)
        elif (entry.revision, entry.witness) == (study.row.revision, latest):
            return entry.copy
        else:
            copy = update(entry.copy, entry.witness.revision if entry.witness else -1)
        with self._lock:
            self._entries[study.id] = _Entry(
                copy, study.row.revision, study.row.last_number, latest
            )
        return copy


def _stands(study: StudyScope, entry: _Entry[Copy], latest: Row | None) -> bool:
    if entry.revision > study.row.revision or entry.last_number > study.row.last_number:
        return False
    witness = entry.witness
    if witness is None or witness == latest:
        return True
    return study.run(_SAME_TRIAL, trial=witness.number).first() == witness
