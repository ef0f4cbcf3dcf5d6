"""Gathers the insights into one metric of a study."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.data import TrainingData
from nextbest.optimize.diagnostics.additive import AdditiveDependence
from nextbest.optimize.diagnostics.conditional import ConditionalDependence
from nextbest.optimize.diagnostics.dependence import PartialDependence, Sweep, plain_axes
from nextbest.optimize.diagnostics.findings import Findings, Quality, Surface
from nextbest.optimize.diagnostics.sensitivity import Decomposition
from nextbest.optimize.diagnostics.stopping import advise
from nextbest.optimize.diagnostics.validation import Validated, validate
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.predict import Predictor, as_predictions
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.graph import edges_between_axes, find_supernodes
from nextbest.optimize.space.tried import NothingLeftError
from nextbest.optimize.strategy import acquisition_for, search_for

MIN_RESULTS = 3
SURFACE_LEVELS = {1: 129, 2: 33}
"""By the count of parameters."""
MAX_SCORED = 2**12
"""Each point of a surface is scored on every task."""
OVERLOOKED = 0.01


def analyse(data: TrainingData, predictor: Predictor | None, column: int, drawn: int) -> Findings:
    """Effects and quality are about every result, and the advice is about the search.

    `drawn` counts the points suggested so far.
    """
    bare = Findings(column, len(data.results), _supernodes(data))
    if predictor is None or bare.results < MIN_RESULTS or column in data.unknown:
        return bare
    # The same samples every time, so that a figure moves only as the model does.
    sampling, searching, validating = stream(data.problem.seed, Purpose.SUGGESTION).spawn(3)

    @cache
    def validated(models: ModelList, column: int) -> Validated:
        return validate(models.metrics[column], column, validating)

    def searched(column: int) -> Validated:
        """A sharpened model is not meant for the whole range, and is not judged by it."""
        own = validated(predictor.models, column)
        if predictor.models.data is not predictor.whole.data:
            return own
        return replace(validated(predictor.whole, column), leave_one_out=own.leave_one_out)

    # The objectives come first, so that the advice is the same whichever column is asked for.
    objectives = list(map(searched, range(data.problem.objectives)))
    chosen = validated(predictor.whole, column)
    kind = AdditiveDependence if predictor.whole.kinds[column] == "parts" else PartialDependence
    if data.space.conditions:
        kind = ConditionalDependence
    decomposition = Decomposition(kind(predictor.whole.metrics[column]), sampling)
    return replace(
        bare,
        effects=decomposition.effects(),
        interactions=decomposition.interactions(),
        quality=_no_surer(chosen, searched(column)),
        advice=advise(predictor.models, objectives, searching),
        surface=_surface(predictor, column, drawn),
        account=predictor.account(),
    )


def _no_surer(whole: Validated, above: Validated) -> Quality:
    """To know where a cliff is says nothing of what lies above it."""
    is_flattered = whole.quality.trust == "high" and not above.predicts_well
    return replace(whole.quality, trust="medium") if is_flattered else whole.quality


def _supernodes(data: TrainingData) -> list[list[int]]:
    problem, space = data.problem, data.space
    if problem.edges is None or not space.dimension:
        return []
    numbers = find_supernodes(edges_between_axes(problem), space)
    several = np.flatnonzero(np.bincount(numbers) > 1)
    return [space.free[numbers == number].tolist() for number in several]


def _surface(predictor: Predictor, column: int, drawn: int) -> Surface | None:
    """The posterior and the acquisition function on a grid, for one or two parameters."""
    data, tasks = predictor.models.data, predictor.tasks
    axes = plain_axes(data)
    if len(axes) not in SURFACE_LEVELS or data.problem.permutations:
        return None
    most = min(SURFACE_LEVELS[len(axes)], int((MAX_SCORED / tasks.count) ** (1 / len(axes))))
    sweep = Sweep.of(data, axes, most)
    levels = [row[used].tolist() for row, used in zip(sweep.levels, sweep.weights > 0, strict=True)]
    grid = tasks.join(data.space.tensor(np.array(list(itertools.product(*levels)))), 0)
    # Cells that differ only in an inactive parameter are one configuration.
    grid = data.space.tensor(data.space.conditions.rested(grid.cpu().numpy()))
    predictions = as_predictions(predictor.predict_blend(grid, tasks.weights)[:, column])
    points = tasks.on_members(grid, np.ones(tasks.count)).flatten(0, 1)
    worth = _worth(predictor.choosers, points, levels, drawn)[_cells_of(grid, levels)]
    return Surface(data.space.free[axes].tolist(), levels, list(predictions), worth.tolist())


def _worth(models: ModelList, points: Tensor, levels: list[list[int]], drawn: int) -> Values:
    """The highest score in each cell of the grid, taken for a logarithm: 1 where the next ask goes,
    and 0 at what is tried or against the rules.

    A peak can be narrower than a cell, so the next ask's own search is run for its candidates.
    """
    acquisition, tried = acquisition_for(models), models.data.finished()
    acquisition.take_turn()
    cells = np.full(list(map(len, levels)), -np.inf)
    try:
        found = Context.of_next_ask(acquisition, tried, drawn).maximize(search_for(models))
    except NothingLeftError:
        return np.zeros(cells.shape)
    open_points = points[~tried.contains(points)]
    every = torch.cat([open_points, found.points])
    # A peak that the search overlooks is not where it goes.
    on_grid = acquisition.points(open_points).clamp_max(found.scores.max() - OVERLOOKED)
    scores = torch.cat([on_grid, found.scores]).cpu().numpy()
    np.maximum.at(cells, _cells_of(every, levels), scores)
    worth: Values = np.exp(cells - cells.max())
    return worth


def _cells_of(points: Tensor, levels: list[list[int]]) -> tuple[Rows, ...]:
    """The nearest place along each axis of the grid."""
    return tuple(
        abs(own[:, None] - np.array(shown)).argmin(1)
        for own, shown in zip(points.cpu().numpy().T, levels, strict=False)
    )
