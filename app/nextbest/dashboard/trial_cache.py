"""The few fields of each trial that pages sort and plot by. Only what has changed is read again."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from nextbest import limits
from nextbest.spec.space import Space, StoredPoint
from nextbest.store.tables import trials
from nextbest.studies.mirror import Mirror, changed_rows
from nextbest.studies.scope import Row, StudyScope

MAX_CACHED_TRIALS = 2 * limits.TRIALS_PER_STUDY
# A study with more axes has no column for any of its parameters.
MAX_PARAMETER_COLUMNS = 12
FETCHED_ROWS = 256


class CachedTrial(NamedTuple):
    number: int
    status: str
    """As stored: a lease that has run out does not show."""
    origin: str
    excluded: bool
    task: int | None
    worker: str | None
    finished_at: datetime | None
    metrics: dict[str, float]
    """The modelled ones, or none if it has no result."""
    point: StoredPoint
    """Empty, unless the study has parameter columns."""


_COPIED = CachedTrial._fields[:-2]
_CHANGED = changed_rows(*trials.c[_COPIED], trials.c.metrics).execution_options(
    yield_per=FETCHED_ROWS
)
_CHANGED_WITH_POINTS = _CHANGED.add_columns(trials.c.point)

_mirror: Mirror[dict[int, CachedTrial]] = Mirror(MAX_CACHED_TRIALS, lambda kept: len(kept) + 10)


def parameter_columns(space: Space) -> list[str]:
    return list(space.scales) if len(space.axes) <= MAX_PARAMETER_COLUMNS else []


def cached_trials(study: StudyScope) -> Collection[CachedTrial]:
    """In the order of their numbers."""
    query = _CHANGED_WITH_POINTS if parameter_columns(study.definition.space) else _CHANGED
    modelled = study.definition.goals.signs

    def update(known: dict[int, CachedTrial] | None, since: int) -> dict[int, CachedTrial]:
        changed = sorted(_from_row(row, modelled) for row in study.run(query, since=since))
        return (known or {}) | {trial.number: trial for trial in changed}

    return _mirror.read(study, update).values()


def _from_row(row: Row, modelled: Collection[str]) -> CachedTrial:
    metrics = {name: row.metrics[name] for name in modelled} if row.status == "complete" else {}
    return CachedTrial._make([*row[: len(_COPIED)], metrics, getattr(row, "point", ())])
