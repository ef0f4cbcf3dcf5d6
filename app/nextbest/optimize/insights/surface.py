"""The posterior and the acquisition function on a grid, for one or two parameters."""

import itertools

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.batch import WORK_PER_SEARCH
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.insights.findings import Surface
from nextbest.optimize.insights.improvement import finished
from nextbest.optimize.insights.sweep import Sweep, plain_axes
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.tried import NothingLeftError

LEVELS = {1: 129, 2: 33}
"""By the count of parameters."""
MAX_SCORED = 2**12
"""Each point of the grid is scored on every task."""
OVERLOOKED = 0.01


def surface_of(predictor: Predictor, column: int, drawn: int) -> Surface | None:
    """`drawn` counts the points suggested so far."""
    beliefs, space = predictor.beliefs, predictor.space
    axes = plain_axes(beliefs)
    if len(axes) not in LEVELS or beliefs.problem.permutations:
        return None
    tasks = beliefs.problem.axes[-1].size if beliefs.problem.tasks else 1
    most = min(LEVELS[len(axes)], int((MAX_SCORED / tasks) ** (1 / len(axes))))
    sweep = Sweep.of(beliefs, axes, most)
    levels = [row[used].tolist() for row, used in zip(sweep.levels, sweep.weights > 0, strict=True)]
    grid = itertools.product(*levels, *[range(tasks)] * (tasks > 1))
    points = space.tensor(np.array(list(grid)))
    predictions = [each[column] for each in predictor.predict_average(points[::tasks])]
    worth = _acquisition(beliefs, points, levels, drawn)
    return Surface(space.free[axes].tolist(), levels, predictions, worth.tolist())


def _acquisition(beliefs: Beliefs, points: Tensor, levels: list[list[int]], drawn: int) -> Values:
    """The highest score in each cell of the grid, taken for a logarithm: 1 where the next ask goes,
    and 0 at what is tried or against the rules.

    A peak can be narrower than a cell, so the next ask's own search is run for its candidates.
    """
    evidence, scorer, tried = beliefs.evidence, beliefs.scorer(), finished(beliefs)
    elite = beliefs.elite(beliefs.problem.options.best_k)
    latest, rng = (
        evidence.points(evidence.searched[-1:]),
        stream(beliefs.problem.seed, Purpose.SUGGESTION, drawn),
    )
    scorer.renew(elite, rng)
    current, step = latest[0] if len(latest) else elite[0], len(evidence.searched)
    cells = np.full(list(map(len, levels)), -np.inf)
    try:
        found = beliefs.search(Context(scorer, tried, elite, current, step, WORK_PER_SEARCH, rng))
    except NothingLeftError:
        return np.zeros(cells.size)
    open_points = points[~tried.contains(points)]
    every = torch.cat([open_points, found.points])
    # A peak that the search overlooks is not where it goes.
    on_grid = scorer.points(open_points).clamp_max(found.scores.max() - OVERLOOKED)
    scores = torch.cat([on_grid, found.scores]).cpu().numpy()
    nearest = (
        abs(own[:, None] - np.array(shown)).argmin(1)
        for own, shown in zip(every.cpu().numpy().T, levels, strict=False)
    )
    np.maximum.at(cells, tuple(nearest), scores)
    worth: Values = np.exp(cells.ravel() - cells.max())
    return worth
