"""The points of a space that keep a study's rules."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.contract import Problem
from nextbest.optimize.spaces.grid import Grid


class Region:
    def __init__(self, space: Grid, problem: Problem, task: int | None = None) -> None:
        """With a `task`, only that task's points belong to it."""
        self.space = space
        self._task = task if problem.axes[-1].size > 1 else None

    def allows(self, points: Tensor) -> Tensor:
        """(...) whether each of (..., d) points belongs to it."""
        if self._task is None:
            return torch.ones(points.shape[:-1], dtype=torch.bool, device=points.device)
        return points[..., -1] == self._task

    def allows_rows(self, rows: NDArray[np.integer[Any]]) -> NDArray[np.bool_]:
        """(n,) for a history's points."""
        return np.ones(len(rows), dtype=np.bool_)

    def repair(self, points: Tensor, rng: np.random.Generator) -> Tensor:
        """(m, d) each point, or one of the region near it. A few may remain outside."""
        if self._task is not None:
            points = points.clone()
            points[..., -1] = self._task
        return points

    def sample(self, count: int, rng: np.random.Generator) -> Tensor:
        """(count, d) random points, spread over the region. A few may lie outside."""
        return self.repair(self.space.sample(count, rng), rng)

    def from_unit_cube(self, shares: NDArray[np.float64], rng: np.random.Generator) -> Tensor:
        """The (d,) point that a design's numbers stand for. It may lie outside."""
        return self.repair(self.space.from_unit_cube(shares)[None], rng)[0]
