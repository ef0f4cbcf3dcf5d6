"""A point of a study with tasks is a *setting* of the parameters, followed by a task."""

from dataclasses import replace

import torch
from torch import Tensor

from nextbest.optimize.contract import Axis, Problem
from nextbest.optimize.spaces.factory import space_of
from nextbest.optimize.spaces.grid import Moves


class TaskAxis:
    """With one task the axis is locked, so a point is just its setting."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.count = problem.axes[-1].size
        self.has_permutations = bool(problem.permutations)
        locked = (*problem.axes[:-1], Axis(1, ordered=False))
        self.settings = space_of(replace(problem, axes=locked), device)

    def split(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The settings and the (...) tasks of (..., d) points or positions."""
        if self.count == 1:
            return points, torch.zeros_like(points[..., 0], dtype=torch.int64)
        tasks = points[..., -1]
        # Two levels count as ordered, so a position may lie between two tasks.
        return points[..., :-1], tasks.round().long() if tasks.is_floating_point() else tasks

    def join(self, settings: Tensor, tasks: Tensor) -> Tensor:
        """The reverse of `split`. The two are broadcast against each other."""
        column = tasks[..., None] + torch.zeros_like(settings[..., :1])
        settings = settings.expand(*column.shape[:-1], -1)
        return settings if self.count == 1 else torch.cat([settings, column], -1)

    def setting_moves(self, moves: Moves) -> Moves:
        """What the moves do to the settings. A change of task leaves its setting as it is."""
        bases = self.split(moves.bases)[0]
        stays = moves.axes == self.settings.dimension
        levels = torch.where(stays, bases[:, :1], moves.levels)
        return Moves(bases, moves.axes.masked_fill(stays, 0), levels)
