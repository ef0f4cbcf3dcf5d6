"""Results of a system that has changed since: their shape still holds, and their level may not."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.contract import History, Outcome
from nextbest.optimize.replicates import groups_of
from nextbest.store.tables import trials
from nextbest.studies.scope import StudyScope, rows_of

_OUTDATED = rows_of(trials, trials.c.number - 1).where(trials.c.outdated)


def with_outdated(study: StudyScope, history: History) -> History:
    """They are only approximate, and each `outdated_after` has an offset of its own. That is how
    far the configurations that have been run again, such as the baseline, have moved."""
    ends = study.definition.past.outdated_after
    if not ends:
        return history
    assert history.approximate is not None
    is_old = np.zeros(len(history.points), np.bool_)
    is_old[list(study.run(_OUTDATED).scalars())] = True
    eras = np.where(is_old, np.searchsorted(ends, np.arange(len(is_old)), side="right"), len(ends))
    rows = np.flatnonzero((history.outcomes == Outcome.COMPLETE) & ~history.approximate)
    points, values = groups_of(history.points[rows]), history.values.copy()
    for era in reversed(range(len(ends))):
        own, later = eras[rows] == era, eras[rows] > era
        shared, before, after = np.intersect1d(points[own], points[later], return_indices=True)
        if len(shared):
            moves = values[rows[later][after]] - values[rows[own][before]]
            values[eras == era] += np.median(moves, axis=0)
    return replace(history, values=values, approximate=history.approximate | is_old)
