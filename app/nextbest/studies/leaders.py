"""The results that keep every constraint and that no other beats, going by what was told."""

import threading
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.optimize.front import undominated
from nextbest.spec.goals import Bounds, keeps
from nextbest.store.tables import trials
from nextbest.studies.scope import Row, StudyScope, rows_of

CACHED_RESULTS = 200_000

_COUNTED = trials.c.excluded == sa.false()
_TOP_SCORE = rows_of(trials, sa.func.max(trials.c.score)).where(_COUNTED)
_FIRST_WITH_SCORE = (
    rows_of(trials, trials.c.number)
    .where(_COUNTED, trials.c.score == sa.bindparam("score"))
    .order_by(trials.c.number)
    .limit(1)
)
_OTHER_SCORES = rows_of(
    trials,
    sa.func.count(trials.c.score).label("results"),
    sa.func.min(trials.c.score).label("low"),
    sa.func.max(trials.c.score).label("high"),
).where(_COUNTED, trials.c.number != sa.bindparam("trial"))
_CHANGED = rows_of(trials, *trials.c["number", "excluded", "score", "metrics"]).where(
    trials.c.revision > sa.bindparam("since")
)


@dataclass(frozen=True)
class _Front:
    revision: int
    bounds: Bounds
    members: dict[int, list[float]]
    """Trial numbers, best in the first objective first, and their objectives, turned."""


_fronts: LRUCache[str, _Front] = LRUCache(CACHED_RESULTS, lambda front: len(front.members) + 10)
_fronts_lock = threading.Lock()


def is_eligible(row: Row, bounds: Bounds) -> bool:
    return row.score is not None and not row.excluded and keeps(bounds, row.metrics)


def has_candidates(study: StudyScope) -> bool:
    """Whether any result counts, and keeps the constraints that are not relative."""
    return study.run(_TOP_SCORE).scalar_one() is not None


def scores_without(study: StudyScope, trial: int) -> Row:
    """The number of the other `results` that could be best, and their `low` and `high` score."""
    return study.run(_OTHER_SCORES, trial=trial).one()


def leading_trials(study: StudyScope, bounds: Bounds) -> list[int]:
    """The numbers of the Pareto set, or of the one best result. Of equal results, the earliest."""
    goals = study.definition.goals
    if len(goals.objectives) == 1 and not bounds:
        score = study.run(_TOP_SCORE).scalar_one()
        return list(study.run(_FIRST_WITH_SCORE, score=score).scalars())
    with _fronts_lock:
        known = _fronts.get(study.id)
    front = _updated(study, known, bounds)
    with _fronts_lock:
        _fronts[study.id] = front
    return list(front.members)


def _updated(study: StudyScope, known: _Front | None, bounds: Bounds) -> _Front:
    """Reads only what has changed, unless a result that was beaten may now lead."""
    if known is None or known.bounds != bounds or known.revision > study.row.revision:
        known = _Front(-1, bounds, {})
    goals, newcomers = study.definition.goals, {}
    for row in study.run(_CHANGED, since=known.revision):
        if is_eligible(row, bounds):
            newcomers[row.number] = goals.columns(row.metrics)[: len(goals.objectives)]
        elif row.number in known.members:
            return _updated(study, None, bounds)
    members = known.members
    if newcomers:
        rivals = members | newcomers
        numbers = sorted(rivals)
        places = undominated(np.array([rivals[number] for number in numbers]))
        members = {numbers[place]: rivals[numbers[place]] for place in places}
    return _Front(study.row.revision, bounds, members)
