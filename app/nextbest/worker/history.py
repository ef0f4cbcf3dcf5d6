"""A study's trials as arrays for the optimiser, reading only the rows that have changed."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.optimize.contract import History, Outcome
from nextbest.store.tables import trials
from nextbest.studies.handout import MAY_BE_RETRIED
from nextbest.studies.records import has_lapsed
from nextbest.studies.scope import NOW, Row, StudyScope, rows_of

CACHED_BYTES = 256 * 2**20
BATCH_ROWS = 1_000
OUTCOMES = {
    "complete": Outcome.COMPLETE,
    "pending": Outcome.PENDING,
    "queued": Outcome.PENDING,
    "failed": Outcome.FAILED,
    "infeasible": Outcome.FAILED,
    "expired": Outcome.ABANDONED,
}
COLUMNS = trials.c["number", "point", "status", "excluded", "score", "origin", "standard_errors"]

_CHANGED = rows_of(trials, *COLUMNS).where(trials.c.revision > sa.bindparam("since"))
_ABANDONED = rows_of(trials, trials.c.number - 1).where(has_lapsed(NOW), ~MAY_BE_RETRIED)


class Histories:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cache: LRUCache[str, tuple[int, History]] = LRUCache(
            CACHED_BYTES, lambda entry: min(2 * entry[1].points.nbytes + 1_000, CACHED_BYTES)
        )

    def read(self, study: StudyScope) -> History:
        with self._lock:
            revision, known = self._cache.get(study.id, (-1, None))
        history = _blank(study)
        # A database that was restored from a backup is behind what we remember.
        if (
            known is None
            or revision > study.row.revision
            or len(known.values) > len(history.values)
        ):
            revision = -1
        else:
            for name, array in vars(known).items():
                if array is not None:
                    getattr(history, name)[: len(array)] = array
        for rows in study.run(_CHANGED, since=revision).partitions(BATCH_ROWS):
            _fill(history, rows, study.definition.objective)
        with self._lock:
            self._cache[study.id] = study.row.revision, history
        return _without_abandoned(study, history)


def _blank(study: StudyScope) -> History:
    parameters = study.definition.spec.parameters
    count = study.row.last_number
    level_type = np.min_scalar_type(-max(parameter.size for parameter in parameters))
    return History(
        points=np.empty((count, len(parameters)), level_type),
        outcomes=np.empty(count, np.int8),
        values=np.empty((count, 1), np.float64),
        searched=np.empty(count, np.bool_),
        errors=np.empty((count, 1), np.float64),
    )


def _fill(history: History, rows: Sequence[Row], objective: str) -> None:
    at = [row.number - 1 for row in rows]
    history.points[at] = [row.point for row in rows]
    history.outcomes[at] = [Outcome.EXCLUDED if r.excluded else OUTCOMES[r.status] for r in rows]
    history.values[at, 0] = [np.nan if row.score is None else row.score for row in rows]
    history.searched[at] = [row.origin in ("model", "fallback") for row in rows]
    assert history.errors is not None
    history.errors[at, 0] = [(row.standard_errors or {}).get(objective, np.nan) for row in rows]


def _without_abandoned(study: StudyScope, history: History) -> History:
    """A lease runs out without any write, so this part cannot be cached."""
    abandoned = study.run(_ABANDONED, now=study.now)
    outcomes = history.outcomes.copy()
    outcomes[list(abandoned.scalars())] = Outcome.ABANDONED
    return replace(history, outcomes=outcomes)
