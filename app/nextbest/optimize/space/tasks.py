"""A point is a *setting* of the parameters, followed by a task. Only this module knows where.

A *blend* is a (T,) row of weights on the tasks, and its *members* are the tasks that have any.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Points, Rows, Values
from nextbest.optimize.contract import Axis, Point, Problem
from nextbest.optimize.space.grid import Grid, Moves, Where, points_of
from nextbest.optimize.space.permutation import PermutationSpace, space_of


class TaskAxis:
    """Without tasks, or with one, a point is just its setting, and the only blend is [1]."""

    def __init__(self, problem: Problem, space: Grid) -> None:
        self.weights = np.array(problem.tasks.weights if problem.tasks else (1.0,))
        self.count = len(self.weights)
        self.each_alone = problem.tasks is not None and problem.tasks.goal == "per_task"
        self.is_average = self.count > 1 and problem.predicts_best and not self.each_alone
        self.target = problem.tasks.target if problem.tasks else None
        self.prices = problem.tasks.prices if problem.tasks else np.ones(1)
        """(T,) see `Tasks.prices`."""
        is_priced = self.target is None and (self.prices != 1).any()
        self._log_prices = space.tensor(np.log(self.prices)) if is_priced else None
        self.blends = np.eye(self.count) if self.each_alone else self.weights[None]
        """(G, T) those that the study wants a best setting for."""
        self.setting_axes, self.settings = problem.axes, space
        if self.count > 1:
            self.setting_axes = (*problem.axes[:-1], Axis(1, ordered=False))
            self.settings = space_of(replace(problem, axes=self.setting_axes), space.device)

    def per_cost(self, logs: Tensor, where: Where) -> Tensor:
        """(m,) logarithms of what trials are worth, as those of their worth for the cost. Beside a
        target, a search is for the target alone."""
        return logs if self._log_prices is None else logs - self._log_prices[self.of(where)]

    def of_rows(self, rows: Points) -> Rows:
        """The tasks of (m, d) points on the host, with or without their locked axes."""
        return (rows[:, -1] * (self.count > 1)).astype(np.int64)

    def rows_on(self, rows: Points, task: int) -> Points:
        """The same settings on one task."""
        if self.count == 1:
            return rows
        moved = rows.copy()
        moved[:, -1] = task
        return moved

    def point_on(self, point: Point, task: int) -> Point:
        return point if self.count == 1 else (*point[:-1], task)

    def of(self, where: Where) -> Tensor:
        """(m,) the tasks."""
        return self.split(points_of(where))[1]

    def split(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The settings and the (...) tasks of (..., d) points or positions."""
        if self.count == 1:
            return points, torch.zeros_like(points[..., 0], dtype=torch.int64)
        tasks = points[..., -1]
        # Two levels count as ordered, so a position may lie between two tasks.
        return points[..., :-1], tasks.round().long() if tasks.is_floating_point() else tasks

    def join(self, settings: Tensor, tasks: Tensor | int) -> Tensor:
        """The reverse of `split`. The two are broadcast against each other."""
        column = torch.zeros_like(settings[..., :1])
        column = column + (tasks if isinstance(tasks, int) else tasks[..., None])
        settings = settings.expand(*column.shape[:-1], -1)
        return settings if self.count == 1 else torch.cat([settings, column], -1)

    def on_members(self, points: Tensor, blend: Values) -> Tensor:
        """(m, t, d) the settings of (m, d) points, on each of a blend's t members."""
        members = self.settings.tensor(np.flatnonzero(blend))
        return self.join(self.split(points)[0][:, None], members)

    def settings_of(self, where: Where) -> Where:
        """Moves stay moves, where they can. A change of task leaves its setting as it is."""
        if self.count == 1:
            return where
        if not isinstance(where, Moves) or isinstance(self.settings, PermutationSpace):
            return self.split(points_of(where))[0]
        bases, stays = self.split(where.bases)[0], where.axes == self.settings.dimension
        levels = torch.where(stays, bases[:, :1], where.levels)
        return Moves(bases, where.axes.masked_fill(stays, 0), levels)
