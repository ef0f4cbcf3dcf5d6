"""The few fields of each trial that pages sort and plot by. Only what has changed is read again."""

import sys
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from nextbest import limits
from nextbest.spec.goals import measured
from nextbest.spec.space import Settings, Space
from nextbest.store.tables import trials
from nextbest.studies.mirror import Mirror, changed_rows
from nextbest.studies.scope import SETTINGS, Row, StudyScope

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
    worker: str | None
    finished_at: datetime | None
    metrics: dict[str, float]
    """The modelled ones that were measured, or none if it has no result."""
    task: int | None
    """Its place among the study's."""
    settings: Settings
    """Empty, unless the study has parameter columns."""


_COPIED = CachedTrial._fields[:-3]
_CHANGED = changed_rows(*trials.c[_COPIED], trials.c.metrics, trials.c.task).execution_options(
    yield_per=FETCHED_ROWS
)
_CHANGED_WITH_SETTINGS = _CHANGED.add_columns(*SETTINGS)

_mirror: Mirror[dict[int, CachedTrial]] = Mirror(MAX_CACHED_TRIALS, lambda kept: len(kept) + 10)


def parameter_columns(space: Space) -> list[str]:
    return list(space.scales) if len(space.axes) <= MAX_PARAMETER_COLUMNS else []


def cached_trials(study: StudyScope) -> Collection[CachedTrial]:
    """In the order of their numbers."""
    space, modelled = study.definition.space, study.definition.goals.signs
    has_columns = bool(parameter_columns(space))

    def cached(row: Row) -> CachedTrial:
        metrics = (
            measured({name: row.metrics.get(name) for name in modelled}) if row.metrics else {}
        )
        settings = _interned(study.settings_of(row)) if has_columns else ()
        task = space.task_level(row.task) if space.tasks else None
        return CachedTrial._make([*row[: len(_COPIED)], metrics, task, settings])

    def update(known: dict[int, CachedTrial] | None, since: int) -> dict[int, CachedTrial]:
        rows = study.run(_CHANGED_WITH_SETTINGS if has_columns else _CHANGED, since=since)
        return (known or {}) | {trial.number: trial for trial in sorted(map(cached, rows))}

    return _mirror.read(study, update).values()


def _interned(settings: Settings) -> list[Any]:
    """A text can be long, and each row brings a copy of its own."""
    return [
        sys.intern(each) if type(each) is str else _interned(each) if type(each) is list else each
        for each in settings
    ]
