"""The values of categorical and boolean parameters with which runs have only ever been stopped.

Another model or schedule may have a curve of another shape, which only a whole run would show.
"""

from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from nextbest.spec.parameters.types import Boolean, Categorical
from nextbest.store.tables import trials
from nextbest.studies.mirror import IS_FINISHED, Mirror, changed_rows
from nextbest.studies.results.curves import IS_WHOLE
from nextbest.studies.scope import SETTINGS, Row, StudyScope

Choice = tuple[str | None, str, str]
"""A task, a parameter, and the `repr` of its value, which tells 1 from true."""

CACHED_CHOICES = 2**19
LATEST_TRIALS = 1_000

_CHANGED = changed_rows(*SETTINGS, *trials.c["task", "status"], IS_WHOLE.label("is_whole")).where(
    IS_FINISHED, trials.c.reports.is_not(None), trials.c.number > sa.bindparam("after")
)


@dataclass(frozen=True)
class _Known:
    whole: frozenset[Choice] = frozenset()
    stopped: frozenset[Choice] = frozenset()


_mirror: Mirror[_Known] = Mirror(CACHED_CHOICES, lambda own: 1 + len(own.whole) + len(own.stopped))


def has_unproven_choice(study: StudyScope, row: Row) -> bool:
    parameters = study.definition.spec.parameters
    names = {each.name for each in parameters if isinstance(each, Categorical | Boolean)}
    if not names:
        return False
    known = _mirror.read(study, partial(_updated, study, names))
    return bool((_choices(study, names, row) & known.stopped) - known.whole)


def _updated(study: StudyScope, names: set[str], known: _Known | None, since: int) -> _Known:
    known, whole, stopped = known or _Known(), set[Choice](), set[Choice]()
    for row in study.run(_CHANGED, since=since, after=study.row.last_number - LATEST_TRIALS).all():
        if row.status == "stopped":
            stopped |= _choices(study, names, row)
        elif row.status == "complete" and row.is_whole:
            whole |= _choices(study, names, row)
    return _Known(known.whole | whole, known.stopped | stopped)


def _choices(study: StudyScope, names: set[str], row: Row) -> set[Choice]:
    values = study.configuration_of(row).items()
    return {(row.task, name, repr(value)) for name, value in values if name in names}
