"""Trials that look into a range which has just been widened.

A converged model follows a slope over the old bound well. Where it sees none, it tries the far
corners of the new ground. Those are bad for other reasons, and it then rules out all in between.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Flags
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.contract import Openings
from nextbest.optimize.data import TrainingData
from nextbest.optimize.space.tried import Tried
from nextbest.optimize.strategy import MANY_LEVELS

if TYPE_CHECKING:
    from nextbest.optimize.models.model_list import ModelList

PATIENCE = 10
"""Once the best lies on new ground, the others wait for so many trials without a gain."""
FOLLOW_UPS = 12
"""New ground that has shown no gain gets so many trials in all, or half as many as came before.
Where several axes were opened, they share those."""


def opening_trials(models: ModelList, tried: Tried, rng: np.random.Generator) -> Iterator[Tensor]:
    """(d,) the best point, with one axis on an opened level that no trial has had yet.

    On a long axis the model has the first trial, as it knows better how far to go.
    """
    data, space, openings = models.data, models.space, models.problem.openings
    points = data.history.points
    if openings is None:
        return
    left = [(axis, level) for axis, level in openings.levels if level not in points[:, axis]]
    if not left or not len(row := data.best_rows(1)):
        return
    is_gaining, best = len(points) - row[0] <= PATIENCE, data.points(row)
    for axis, level in left:
        is_new = _on_new_ground(data, openings, axis)[row[0]]
        is_first = len(points) == openings.since
        if (is_gaining and is_new) or (is_first and models.problem.axes[axis].size > MANY_LEVELS):
            continue
        column, moved = space.tensor(np.flatnonzero(space.free == axis)), best.clone()
        moved[0, column] = level
        point = tried.region.repair(moved, rng, keep=column)
        if point[0, column] == level and not tried.contains(point):
            tried.add(point[0])
            yield point[0]


def held_open(data: TrainingData, count: int) -> ParameterConstraints | None:
    """Rules that keep the next `count` points on new ground, where the opening trials have brought
    no gain, and were feasible. It may pay only once the other parameters have followed."""
    problem, points = data.problem, data.history.points
    if problem.openings is None or not len(best := data.best_rows(1)):
        return None
    since = problem.openings.since
    fresh = [axis for axis, level in problem.openings.levels if level not in points[:since, axis]]
    # Another axis's opening trial would be moved onto the held ground too, and tell of neither.
    if not fresh or len(points) - since < len(fresh):
        return None
    most = min(FOLLOW_UPS, since // 2) // len(set(fresh))
    for axis in dict.fromkeys(fresh):
        is_new = _on_new_ground(data, problem.openings, axis)
        rows, spent = data.feasible[is_new[data.feasible]], int(is_new.sum())
        if is_new[best[0]] or not len(rows) or spent + count > most:
            continue
        allowed = problem.rules.levels.get(axis, range(problem.axes[axis].size))
        opened = [n for a, n in problem.openings.levels if a == axis and n in allowed]
        if opened and np.isin(opened, points[:, axis]).all():
            (leader,) = data.best_of(rows, data.means()[data.results.searchsorted(rows)], 1)
            levels = _around(int(points[leader, axis]), opened, allowed, points[best[0], axis])
            return replace(problem.rules, levels={**problem.rules.levels, axis: levels})
    return None


def _around(level: int, opened: list[int], allowed: Sequence[int], old: int) -> Sequence[int]:
    """On a long axis, the opened stretch on its side of an `old` level. Otherwise, itself."""
    side = [each for each in opened if (each > old) == (level > old)]
    if side and isinstance(allowed, range) and len(allowed) > MANY_LEVELS:
        return range(min(side), max(side) + 1)
    return (min(opened, key=lambda each: abs(each - level)),)


def _on_new_ground(data: TrainingData, openings: Openings, axis: int) -> Flags:
    """(n,) whether each trial lies where none lay before the change."""
    levels = data.history.points[:, axis]
    old = levels[: openings.since]
    if data.problem.axes[axis].ordered:
        return np.asarray((levels < old.min()) | (levels > old.max()))
    return ~np.isin(levels, old)
