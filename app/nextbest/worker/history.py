"""A study's trials as arrays for the optimiser, and a cache that reads only the changed rows."""

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.contract import History, Outcome
from nextbest.spec.requests import Parts as ToldParts
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.definition import Definition
from nextbest.studies.mirror import Mirror, changed_rows
from nextbest.studies.results.guards import parts_of, verdicts_of
from nextbest.studies.scope import NOW, SETTINGS, StudyScope, rows_of
from nextbest.studies.trials.allocation import MAY_BE_RETRIED
from nextbest.studies.trials.records import Fields, has_lapsed, new_id
from nextbest.worker.outdated import with_outdated
from nextbest.worker.parts import TrialParts, parts_by_node, stacked
from nextbest.worker.stopped import with_estimates

CACHED_BYTES = 256 * 2**20
# Parts are read from the latest trials only, up to the first of these that is reached.
MAX_TRIALS_WITH_PARTS = 2_000
MAX_PARTS = 2**20
MAX_PART_METRICS = 2**22
OUTCOMES = {
    "complete": Outcome.COMPLETE,
    "pending": Outcome.PENDING,
    "queued": Outcome.PENDING,
    "failed": Outcome.FAILED,
    "infeasible": Outcome.INFEASIBLE,
    "expired": Outcome.ABANDONED,
    "stopped": Outcome.PARTIAL,
}

_CHANGED = changed_rows(
    *trials.c["number", "status", "excluded", "origin", "score", "outside"],
    *trials.c["task", "metrics", "standard_errors", "predicted"],
    *SETTINGS,
    trials.c.parts.is_not(None).label("has_parts"),
)
# Its fields are read several times faster than a row's.
_Trial = namedtuple("_Trial", _CHANGED.selected_columns.keys())  # type: ignore[misc]
_ABANDONED = rows_of(trials, trials.c.number - 1).where(has_lapsed(NOW), ~MAY_BE_RETRIED)

PartsByRow = Mapping[int, TrialParts]


def history_of(definition: Definition, trials: Sequence[Fields]) -> History:
    """Without a database: of trials such as `imported_trial` and `suggested_trial` make."""
    history = _blank(definition, len(trials))
    rows = [SimpleNamespace(**trial | {"number": n}) for n, trial in enumerate(trials, 1)]
    if rows:
        _fill(history, definition, rows, [row.settings for row in rows])
    latest = ((place, row.parts) for place, row in reversed([*enumerate(rows)]) if row.parts)
    parts = _while_there_is_room(definition, ((n, _turned_parts(definition, p)) for n, p in latest))
    return replace(history, parts=stacked(parts, most_parts(definition)))


@dataclass(frozen=True)
class _Known:
    history: History
    parts: PartsByRow
    lineage: str

    @property
    def nbytes(self) -> int:
        arrays = self.history.points, self.history.values, *chain(*self.parts.values())
        return 2 * sum(array.nbytes for array in arrays) + 2 * self.history.values.nbytes + 1_000


class Histories:
    def __init__(self) -> None:
        self._mirror: Mirror[_Known] = Mirror(CACHED_BYTES, lambda known: known.nbytes)

    def read(self, study: StudyScope) -> tuple[History, str]:
        """With its lineage, which stays the same for as long as rows are only appended."""
        known = self._mirror.read(study, partial(_updated, study))
        verdicts = verdicts_of(study)
        history = replace(
            known.history,
            outcomes=_outcomes_now(study, known.history),
            parts=stacked(known.parts, most_parts(study.definition)),
            broken_guards=verdicts.broken[1:] if verdicts else None,
        )
        return with_outdated(study, with_estimates(study, history)), known.lineage


def _updated(study: StudyScope, known: _Known | None, since: int) -> _Known:
    definition = study.definition
    history, parts = _blank(definition, study.row.last_number), known.parts if known else {}
    for name, array in vars(known.history).items() if known else ():
        if array is not None:
            getattr(history, name)[: len(array)] = array
    with_parts, lineage = set(parts), known.lineage if known else new_id()
    batch = definition.rows_at_once
    # Streaming takes more round trips, so it is only for when there may be much to read.
    is_long = len(history.points) - (len(known.history.points) if known else 0) > batch
    query = _CHANGED.execution_options(yield_per=batch) if is_long else _CHANGED
    for fetched in study.run(query, since=since).partitions(batch):
        rows: list[Any] = list(map(_Trial._make, fetched))
        _fill(history, definition, rows, list(map(study.settings_of, rows)))
        with_parts.update(row.number - 1 for row in rows if row.has_parts)
        if known:
            old = [row.number - 1 for row in rows if row.number <= len(known.history.points)]
            if not np.array_equal(history.points[old], known.history.points[old]):
                lineage = new_id()
    return _Known(history, _latest_parts(study, sorted(with_parts), parts), lineage)


def _blank(definition: Definition, count: int) -> History:
    axes, columns = definition.space.axes, len(definition.goals.signs)
    level_type = np.min_scalar_type(-max(axis.size for axis in axes))
    return History(
        points=np.empty((count, len(axes)), level_type),
        outcomes=np.empty(count, np.int8),
        values=np.empty((count, columns), np.float64),
        searched=np.empty(count, np.bool_),
        errors=np.empty((count, columns), np.float64),
        breaks_rules=np.empty(count, np.bool_),
        approximate=np.empty(count, np.bool_),
        forecasts=np.empty((count, columns, 2), np.float64),
    )


def _fill(
    history: History, definition: Definition, rows: Sequence[Any], settings: Sequence[Settings]
) -> None:
    at, goals = [row.number - 1 for row in rows], definition.goals
    unknown = [np.nan] * len(goals.signs)
    tasks = [row.task if definition.space.tasks else None for row in rows]
    points, are_near = zip(*map(definition.space.levels_near, settings, tasks), strict=True)
    levels = chain.from_iterable(points)
    history.points[at] = np.fromiter(levels, history.points.dtype).reshape(len(rows), -1)
    history.outcomes[at] = list(map(_outcome, rows))
    assert history.approximate is not None
    history.approximate[at] = are_near
    history.values[at] = [goals.columns(row.metrics) if row.metrics else unknown for row in rows]
    is_partial = np.isnan(history.values[at]).any(1) & (history.outcomes[at] == Outcome.COMPLETE)
    history.outcomes[np.compress(is_partial, at)] = Outcome.PARTIAL
    history.searched[at] = [row.origin in ("model", "fallback") for row in rows]
    assert history.errors is not None
    assert history.breaks_rules is not None
    history.breaks_rules[at] = [row.score is None for row in rows]
    errors = (row.standard_errors or {} for row in rows)
    history.errors[at] = [[told.get(name, np.nan) for name in goals.signs] for told in errors]
    assert history.forecasts is not None
    history.forecasts[at] = [_forecast(row.predicted or {}, goals.signs) for row in rows]


def _outcome(row: Any) -> Outcome:
    if row.outside and row.status == "queued":
        return Outcome.ABANDONED
    return Outcome.EXCLUDED if row.excluded else OUTCOMES[row.status]


def _forecast(
    predicted: Mapping[str, Any], signs: Mapping[str, float]
) -> list[tuple[float, float]]:
    estimates = ((sign, predicted.get(name)) for name, sign in signs.items())
    return [(sign * e["mean"], e["sd"]) if e else (np.nan, np.nan) for sign, e in estimates]


def _latest_parts(study: StudyScope, rows: list[int], known: PartsByRow) -> PartsByRow:
    """A trial's parts change only by a correction, so each is read once."""
    definition, rows = study.definition, rows[::-1][: _most_trials(study.definition)]
    told = parts_of(study, [row + 1 for row in rows if row not in known])
    unread = (_turned_parts(definition, each or {}) for each in told)
    parts = (known[row] if row in known else next(unread) for row in rows)
    return _while_there_is_room(definition, zip(rows, parts, strict=True))


def _while_there_is_room(
    definition: Definition, latest_first: Iterable[tuple[int, TrialParts]]
) -> PartsByRow:
    """Guarded parts need no group or parameter, so a trial may have any number of them."""
    kept, room = {}, most_parts(definition)
    for row, parts in islice(latest_first, _most_trials(definition)):
        kept[row] = parts
        if (room := room - len(parts.nodes)) <= 0:
            break
    return kept


def _most_trials(definition: Definition) -> int:
    expected = len(definition.spec.groups) or len(definition.space.axes)
    return min(MAX_TRIALS_WITH_PARTS, most_parts(definition) // expected)


def most_parts(definition: Definition) -> int:
    """Of all trials together."""
    return min(MAX_PARTS, MAX_PART_METRICS // len(definition.goals.part_signs))


def _turned_parts(definition: Definition, parts: ToldParts) -> TrialParts:
    signs, first = definition.goals.part_signs, definition.goals.objectives[0]
    nodes, values = parts_by_node(definition, parts, list(signs), first)
    return TrialParts(nodes, values * list(signs.values()))


def _outcomes_now(study: StudyScope, history: History) -> NDArray[np.int8]:
    """A lease runs out without any write, so this part cannot be cached."""
    abandoned = study.run(_ABANDONED, now=study.now)
    outcomes = history.outcomes.copy()
    outcomes[list(abandoned.scalars())] = Outcome.ABANDONED
    return outcomes
