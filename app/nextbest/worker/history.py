"""A study's trials as arrays for the optimiser, reading only the rows that have changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.contract import History, Outcome, Parts
from nextbest.store.tables import trials
from nextbest.studies.definition import Definition
from nextbest.studies.handout import MAY_BE_RETRIED
from nextbest.studies.mirror import Mirror, changed_rows
from nextbest.studies.records import has_lapsed, new_id, numbered_trials
from nextbest.studies.scope import NOW, Row, StudyScope, rows_of

CACHED_BYTES = 256 * 2**20
BATCH_ROWS = 1_000
# Parts are read from the latest trials only, up to the first of these that is reached.
MAX_TRIALS_WITH_PARTS = 2_000
MAX_PARTS = 2**20
OUTCOMES = {
    "complete": Outcome.COMPLETE,
    "pending": Outcome.PENDING,
    "queued": Outcome.PENDING,
    "failed": Outcome.FAILED,
    "infeasible": Outcome.INFEASIBLE,
    "expired": Outcome.ABANDONED,
}
COLUMNS = trials.c[
    "number", "point", "status", "excluded", "metrics", "origin", "standard_errors", "score"
]

_CHANGED = changed_rows(
    *COLUMNS, trials.c.predicted, trials.c.parts.is_not(None).label("has_parts")
)
_ABANDONED = rows_of(trials, trials.c.number - 1).where(has_lapsed(NOW), ~MAY_BE_RETRIED)

PartsByRow = Mapping[int, NDArray[np.float64]]


@dataclass(frozen=True)
class _Known:
    history: History
    parts: PartsByRow
    lineage: str

    @property
    def nbytes(self) -> int:
        arrays = self.history.points, self.history.values, *self.parts.values()
        return 2 * sum(array.nbytes for array in arrays) + 2 * self.history.values.nbytes + 1_000


class Histories:
    def __init__(self) -> None:
        self._mirror: Mirror[_Known] = Mirror(CACHED_BYTES, lambda known: known.nbytes)

    def read(self, study: StudyScope) -> tuple[History, str]:
        """With its lineage, which stays the same for as long as rows are only appended."""
        known = self._mirror.read(study, partial(_updated, study))
        outcomes, parts = _outcomes_now(study, known.history), told_parts(known.parts)
        return replace(known.history, outcomes=outcomes, parts=parts), known.lineage


def _updated(study: StudyScope, known: _Known | None, since: int) -> _Known:
    history, parts = _blank(study), known.parts if known else {}
    for name, array in vars(known.history).items() if known else ():
        if array is not None:
            getattr(history, name)[: len(array)] = array
    with_parts, lineage = set(parts), known.lineage if known else new_id()
    for rows in study.run(_CHANGED, since=since).partitions(BATCH_ROWS):
        _fill(history, rows, study.definition)
        with_parts.update(row.number - 1 for row in rows if row.has_parts)
        if known:
            old = [row.number - 1 for row in rows if row.number <= len(known.history.points)]
            if not np.array_equal(history.points[old], known.history.points[old]):
                lineage = new_id()
    return _Known(history, _latest_parts(study, sorted(with_parts), parts), lineage)


def told_parts(parts: PartsByRow) -> Parts | None:
    """Of the rows that have a part for any axis."""
    if not parts:
        return None
    rows = np.array(sorted(parts), np.int64)
    values = np.stack([parts[row] for row in rows.tolist()])
    told = ~np.isnan(values).all(axis=1)
    return Parts(rows[told], values[told]) if told.any() else None


def _blank(study: StudyScope) -> History:
    axes, columns = study.definition.space.axes, len(study.definition.goals.signs)
    count = study.row.last_number
    level_type = np.min_scalar_type(-max(axis.size for axis in axes))
    return History(
        points=np.empty((count, len(axes)), level_type),
        outcomes=np.empty(count, np.int8),
        values=np.empty((count, columns), np.float64),
        searched=np.empty(count, np.bool_),
        errors=np.empty((count, columns), np.float64),
        breaks_rules=np.empty(count, np.bool_),
        forecasts=np.empty((count, columns, 2), np.float64),
    )


def _fill(history: History, rows: Sequence[Row], definition: Definition) -> None:
    at, goals = [row.number - 1 for row in rows], definition.goals
    unknown = [np.nan] * len(goals.signs)
    history.points[at] = [definition.rules.levels_of(row.point) for row in rows]
    history.outcomes[at] = [Outcome.EXCLUDED if r.excluded else OUTCOMES[r.status] for r in rows]
    history.values[at] = [goals.columns(row.metrics) if row.metrics else unknown for row in rows]
    history.searched[at] = [row.origin in ("model", "fallback") for row in rows]
    assert history.errors is not None
    assert history.breaks_rules is not None
    history.breaks_rules[at] = [row.score is None for row in rows]
    errors = (row.standard_errors or {} for row in rows)
    history.errors[at] = [[told.get(name, np.nan) for name in goals.signs] for told in errors]
    assert history.forecasts is not None
    history.forecasts[at] = [_forecast(row.predicted or {}, goals.signs) for row in rows]


def _forecast(
    predicted: Mapping[str, Any], signs: Mapping[str, float]
) -> list[tuple[float, float]]:
    estimates = ((sign, predicted.get(name)) for name, sign in signs.items())
    return [(sign * e["mean"], e["sd"]) if e else (np.nan, np.nan) for sign, e in estimates]


def _latest_parts(study: StudyScope, rows: list[int], known: PartsByRow) -> PartsByRow:
    """A trial's parts never change, so each is read once."""
    space, sign = study.definition.space, study.definition.goals.sign
    rows = rows[-min(MAX_TRIALS_WITH_PARTS, MAX_PARTS // len(space.axes)) :]
    parts = {row: known[row] for row in rows if row in known}
    unread = [row + 1 for row in rows if row not in known]
    for trial in numbered_trials(study, unread, trials.c.parts):
        parts[trial.number - 1] = np.array(space.by_axis(trial.parts, sign), np.float64)
    return parts


def _outcomes_now(study: StudyScope, history: History) -> NDArray[np.int8]:
    """A lease runs out without any write, so this part cannot be cached."""
    abandoned = study.run(_ABANDONED, now=study.now)
    outcomes = history.outcomes.copy()
    outcomes[list(abandoned.scalars())] = Outcome.ABANDONED
    return outcomes
