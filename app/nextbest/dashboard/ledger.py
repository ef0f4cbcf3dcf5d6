"""A short line for each trial, to sort and plot by. Only what has changed is read again."""

import threading
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest import limits
from nextbest.spec.goals import Bounds, keeps
from nextbest.spec.space import Space, StoredPoint
from nextbest.store.tables import trials
from nextbest.studies.scope import Row, StudyScope, rows_of

CACHED_LINES = 2 * limits.TRIALS_PER_STUDY
# A study with more has no column for any of its parameters.
SHOWN_AXES = 12
FETCHED_ROWS = 256

_CHANGED = (
    rows_of(
        trials,
        *trials.c["number", "status", "origin", "excluded", "score", "task", "worker"],
        *trials.c["finished_at", "metrics"],
    )
    .where(trials.c.revision > sa.bindparam("since"))
    .execution_options(yield_per=FETCHED_ROWS)
)
_CHANGED_WITH_POINTS = _CHANGED.add_columns(trials.c.point)


class Line(NamedTuple):
    number: int
    status: str
    """As stored: a lease that has run out does not show."""
    origin: str
    excluded: bool
    score: float | None
    task: int | None
    worker: str | None
    finished_at: datetime | None
    metrics: dict[str, float]
    """The modelled ones."""
    point: StoredPoint

    def is_feasible(self, bounds: Bounds | None) -> bool:
        return self.score is not None and bounds is not None and keeps(bounds, self.metrics)


@dataclass(frozen=True)
class _Ledger:
    revision: int
    lines: dict[int, Line]


_ledgers: LRUCache[str, _Ledger] = LRUCache(CACHED_LINES, lambda ledger: len(ledger.lines) + 10)
_ledgers_lock = threading.Lock()


def parameter_columns(space: Space) -> list[str]:
    return list(space.scales) if len(space.axes) <= SHOWN_AXES else []


def lines_of(study: StudyScope) -> Collection[Line]:
    """By number."""
    with _ledgers_lock:
        known = _ledgers.get(study.id)
    if known is None or known.revision > study.row.revision:
        known = _Ledger(-1, {})
    query = _CHANGED_WITH_POINTS if parameter_columns(study.definition.space) else _CHANGED
    modelled = study.definition.goals.signs
    changed = sorted(_line(row, modelled) for row in study.run(query, since=known.revision))
    lines = known.lines | {line.number: line for line in changed}
    with _ledgers_lock:
        _ledgers[study.id] = _Ledger(study.row.revision, lines)
    return lines.values()


def _line(row: Row, modelled: Collection[str]) -> Line:
    metrics = {name: row.metrics[name] for name in modelled} if row.status == "complete" else {}
    return Line._make([*row[:8], metrics, getattr(row, "point", ())])
