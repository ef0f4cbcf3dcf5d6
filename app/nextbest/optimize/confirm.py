"""For an average of tasks with guards: the trials without which a setting cannot be the best.

The search runs each setting on one task, but `best` must be known to keep the guards on all.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nextbest.optimize.contract import Point
from nextbest.optimize.front import undominated
from nextbest.optimize.replicates import groups_of

if TYPE_CHECKING:
    from nextbest.optimize.models.model_list import ModelList

SHARE = 1 / 3
"""No further setting is begun while so many of the trials have gone to a second task."""


def confirmations(models: ModelList) -> Iterator[Point]:
    """The most promising setting that is safe so far, on the tasks where it has not been tried."""
    data, tasks = models.data, models.tasks
    if not (tasks.is_average and data.guards):
        return
    settings = groups_of(tasks.rows_on(data.history.points, 0))
    unsafe = np.setdiff1d(np.union1d(data.results, data.failures), data.feasible)
    rows, values = models.true_values()
    is_safe = ~np.isin(settings[rows], settings[unsafe])
    is_run = np.zeros((settings.max() + 1, tasks.count), np.bool_)
    is_run[settings, data.row_tasks] = True
    runs = is_run.sum(1)
    has_room = (runs - 1).clip(0).sum() - (tasks.count - 1) <= SHARE * len(settings)
    for row in rows[is_safe][undominated(values[is_safe])].tolist():
        missing = np.flatnonzero(~is_run[settings[row]] & (tasks.weights > 0)).tolist()
        if missing and (has_room or runs[settings[row]] > 1):
            yield from (tasks.point_on(data.point(row), task) for task in missing)
            return
