"""Gathers the insights into one metric of a study."""

from dataclasses import replace
from functools import cache

import numpy as np

from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.beliefs.parts import SumOfParts
from nextbest.optimize.beliefs.tasks import AcrossTasks
from nextbest.optimize.contract import Problem
from nextbest.optimize.graph import find_supernodes
from nextbest.optimize.insights.effects import Decomposition
from nextbest.optimize.insights.findings import Findings, Quality
from nextbest.optimize.insights.landscape import Landscape
from nextbest.optimize.insights.parts import PartsLandscape
from nextbest.optimize.insights.process import ProcessLandscape
from nextbest.optimize.insights.quality import Validated, validate
from nextbest.optimize.insights.stopping import advise
from nextbest.optimize.insights.surface import surface_of
from nextbest.optimize.insights.tasks import TaskLandscape
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.spaces.grid import Grid

MIN_RESULTS = 3


def analyse(predictor: Predictor, bare: Findings, drawn: int) -> Findings:
    """Adds what the models say to the findings that need none.

    Effects and quality are about every result. The advice is about the search.
    """
    beliefs, problem = predictor.beliefs, predictor.beliefs.problem
    if bare.results < MIN_RESULTS:
        return bare
    # The same samples every time, so that a figure moves only as the model does.
    sampling, searching, validating = stream(problem.seed, Purpose.SUGGESTION).spawn(3)

    @cache
    def validated(models: Beliefs, column: int) -> Validated:
        return validate(landscape_of(models, column), column, validating)

    def searched(column: int) -> Validated:
        """A sharpened model is not meant for the whole range, and is not judged by it."""
        own = validated(beliefs, column)
        if beliefs.evidence is not predictor.whole.evidence:
            return own
        return replace(
            validated(predictor.whole, column), landscape=own.landscape, left_out=own.left_out
        )

    # The objectives come first, so that the advice is the same whichever column is asked for.
    objectives = list(map(searched, range(problem.objectives)))
    chosen = validated(predictor.whole, bare.column)
    decomposition = Decomposition(chosen.landscape, sampling)
    return replace(
        bare,
        effects=decomposition.effects(),
        interactions=decomposition.interactions(),
        quality=_no_surer(chosen, searched(bare.column)),
        advice=advise(objectives, searching),
        surface=surface_of(predictor, bare.column, drawn),
        account=predictor.account(),
    )


def _no_surer(whole: Validated, above: Validated) -> Quality:
    """To know where a cliff is says nothing of what lies above it."""
    is_flattered = whole.quality.trust == "high" and not above.predicts_well
    return replace(whole.quality, trust="medium") if is_flattered else whole.quality


def supernodes_of(problem: Problem, space: Grid) -> list[list[int]]:
    if problem.edges is None or not space.dimension:
        return []
    numbers = find_supernodes(problem.edges, space)
    several = np.flatnonzero(np.bincount(numbers) > 1)
    return [space.free[numbers == number].tolist() for number in several]


def landscape_of(beliefs: Beliefs, column: int) -> Landscape:
    if isinstance(beliefs, SumOfParts) and not column and beliefs.total is not None:
        return PartsLandscape(beliefs, beliefs.total)
    if isinstance(beliefs, AcrossTasks) and not column:
        return TaskLandscape(beliefs, beliefs.objective, beliefs.scale.prediction)
    if beliefs.problem.tasks:
        return TaskLandscape(beliefs, beliefs.metric(column), lambda task, same: same)
    return ProcessLandscape(beliefs, beliefs.metric(column))
