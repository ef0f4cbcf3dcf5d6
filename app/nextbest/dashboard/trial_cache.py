"""The few fields of each trial that pages sort and plot by. Only what has changed is read again."""

import sys
from collections.abc import Collection
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from nextbest import limits
from nextbest.spec.fields import Setting
from nextbest.spec.goals import measured
from nextbest.spec.revisions.past import UNKNOWN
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
    outside: bool
    worker: str | None
    finished_at: datetime | None
    metrics: dict[str, float]
    """The modelled ones that were measured, or none if it has no result."""
    task: int | None
    """Its place among the study's."""
    settings: Settings
    """Its own values, or `UNKNOWN`. Empty, unless the study has parameter columns."""
    removed: tuple[tuple[str, Setting], ...]
    """Those of parameters that the present spec lacks."""


_COPIED = CachedTrial._fields[:-4]
_CHANGED = changed_rows(*trials.c[_COPIED], trials.c.metrics, trials.c.task).execution_options(
    yield_per=FETCHED_ROWS
)
_CHANGED_WITH_SETTINGS = _CHANGED.add_columns(*SETTINGS)

_mirror: Mirror[dict[int, CachedTrial]] = Mirror(MAX_CACHED_TRIALS, lambda kept: len(kept) + 10)


def parameter_columns(study: StudyScope) -> list[str]:
    """Those of the present spec, and then some that have been removed and that trials have."""
    if not _has_columns(space := study.definition.space):
        return []
    trials_before = cached_trials(study) if study.spec_revision > 1 else ()
    removed = dict.fromkeys(name for trial in trials_before for name, _ in trial.removed)
    return [*space.scales, *islice(removed, MAX_PARAMETER_COLUMNS)]


def values_of(trial: CachedTrial, space: Space) -> dict[str, Setting]:
    """By name. It has none of a parameter that is inactive in it, or of which nobody knows."""
    own = zip(space.scales, trial.settings, strict=False)
    return {name: value for name, value in (*own, *trial.removed) if value is not UNKNOWN}


def cached_trials(study: StudyScope) -> Collection[CachedTrial]:
    """In the order of their numbers."""
    space, modelled = study.definition.space, study.definition.goals.signs
    has_columns = _has_columns(space)

    def cached(row: Row) -> CachedTrial:
        metrics = (
            measured({name: row.metrics.get(name) for name in modelled}) if row.metrics else {}
        )
        own = study.earlier_values_of(row) | study.configuration_of(row) if has_columns else {}
        settings = [_interned(own.pop(name, UNKNOWN)) for name in space.scales] if own else ()
        removed = [(n, _interned(value)) for n, value in islice(own.items(), MAX_PARAMETER_COLUMNS)]
        task = space.task_level(row.task) if space.tasks else None
        return CachedTrial._make([*row[: len(_COPIED)], metrics, task, settings, tuple(removed)])

    def update(known: dict[int, CachedTrial] | None, since: int) -> dict[int, CachedTrial]:
        rows = study.run(_CHANGED_WITH_SETTINGS if has_columns else _CHANGED, since=since)
        return (known or {}) | {trial.number: trial for trial in sorted(map(cached, rows))}

    return _mirror.read(study, update).values()


def _has_columns(space: Space) -> bool:
    return len(space.axes) <= MAX_PARAMETER_COLUMNS


def _interned(value: Any) -> Any:
    """A text can be long, and each row brings a copy of its own."""
    if type(value) is list:
        return list(map(_interned, value))
    return sys.intern(value) if type(value) is str else value
