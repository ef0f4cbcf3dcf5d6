"""Gathers the insights into one metric of a study."""

import numpy as np

from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.beliefs.parts import SumOfParts
from nextbest.optimize.beliefs.tasks import AcrossTasks
from nextbest.optimize.contract import Point, Predictions, Problem
from nextbest.optimize.graph import find_supernodes
from nextbest.optimize.insights.effects import Decomposition
from nextbest.optimize.insights.findings import Findings
from nextbest.optimize.insights.landscape import Landscape
from nextbest.optimize.insights.parts import PartsLandscape
from nextbest.optimize.insights.process import ProcessLandscape
from nextbest.optimize.insights.quality import validate
from nextbest.optimize.insights.stopping import advise
from nextbest.optimize.insights.surface import surface_of
from nextbest.optimize.insights.tasks import TaskLandscape
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.spaces.grid import Grid

MIN_RESULTS = 3


def analyse(beliefs: Beliefs, bare: Findings) -> Findings:
    """Adds what the models say to the findings that need none."""
    if len(beliefs.evidence.results) < MIN_RESULTS:
        return bare
    problem = beliefs.problem
    # The same samples every time, so that a figure moves only as the model does.
    sampling, searching, scoring, validating = stream(problem.seed, Purpose.SUGGESTION).spawn(4)
    # The objectives come first, so that the advice is the same whichever column is asked for.
    models = {
        column: validate(landscape_of(beliefs, column), column, validating)
        for column in sorted({*range(problem.objectives), bare.column})
    }
    chosen = models[bare.column]
    decomposition = Decomposition(chosen.landscape, sampling)
    return Findings(
        bare.column,
        bare.results,
        bare.supernodes,
        decomposition.effects(),
        decomposition.interactions(),
        chosen.quality,
        advise([models[column] for column in range(problem.objectives)], searching),
        surface_of(chosen.landscape, scoring),
    )


def supernodes_of(problem: Problem, space: Grid) -> list[list[int]]:
    if problem.edges is None or not space.dimension:
        return []
    numbers = find_supernodes(problem.edges, space)
    several = np.flatnonzero(np.bincount(numbers) > 1)
    return [space.free[numbers == number].tolist() for number in several]


def predict(beliefs: Beliefs, point: Point, any_task: bool) -> Predictions:
    """With `any_task`, for the weighted mean of the tasks."""
    points = beliefs.space.from_rows(np.array([point]))
    if not any_task:
        return beliefs.predict(points)[0]
    columns = range(beliefs.evidence.history.values.shape[1])
    return tuple(landscape_of(beliefs, column).predict(points)[0] for column in columns)


def landscape_of(beliefs: Beliefs, column: int) -> Landscape:
    if isinstance(beliefs, SumOfParts) and not column and beliefs.total is not None:
        return PartsLandscape(beliefs, beliefs.total)
    if isinstance(beliefs, AcrossTasks) and not column:
        scale = beliefs.scale
        return TaskLandscape(beliefs, beliefs.objective, scale.targets, scale.prediction)
    metric = beliefs.metric(column)
    given = beliefs, metric.trained, metric.scale.targets
    if beliefs.problem.tasks:
        return TaskLandscape(*given, lambda task, mean, sd: metric.prediction(mean, sd))
    return ProcessLandscape(*given, metric.prediction)
