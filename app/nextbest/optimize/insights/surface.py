"""The posterior and the acquisition function on a grid, for one or two parameters."""

import itertools

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.insights.findings import Surface
from nextbest.optimize.insights.landscape import Landscape
from nextbest.optimize.insights.sweep import Sweep, plain_axes

LEVELS = {1: 129, 2: 33}
"""By the count of parameters."""
MAX_SCORED = 2**12
"""Each point of the grid is scored on every task."""


def surface_of(landscape: Landscape, rng: np.random.Generator) -> Surface | None:
    beliefs, space = landscape.beliefs, landscape.space
    axes = plain_axes(beliefs)
    if len(axes) not in LEVELS or beliefs.problem.permutations:
        return None
    tasks = beliefs.problem.axes[-1].size if beliefs.problem.tasks else 1
    most = min(LEVELS[len(axes)], int((MAX_SCORED / tasks) ** (1 / len(axes))))
    sweep = Sweep.of(beliefs, axes, most)
    levels = [row[used].tolist() for row, used in zip(sweep.levels, sweep.weights > 0, strict=True)]
    grid = itertools.product(*levels, *[range(tasks)] * (tasks > 1))
    points = space.tensor(np.array(list(grid)))
    worth = _acquisition(landscape, points, rng).view(-1, tasks).amax(1)
    predictions = landscape.predict(points[::tasks])
    return Surface(space.free[axes].tolist(), levels, predictions, worth.tolist())


def _acquisition(landscape: Landscape, points: Tensor, rng: np.random.Generator) -> Tensor:
    """(m,) the study's own scores, taken for logarithms: 1 at the best, and 0 against the rules."""
    beliefs = landscape.beliefs
    scorer = beliefs.scorer()
    scorer.renew(beliefs.elite(beliefs.problem.options.best_k), rng)
    scores = scorer.points(points).masked_fill(~beliefs.evidence.region.allows(points), -torch.inf)
    return (scores - scores.max()).exp().nan_to_num(0)
