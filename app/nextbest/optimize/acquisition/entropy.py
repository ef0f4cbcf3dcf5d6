"""EntropyScorer."""

from collections.abc import Sequence

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.gp_scorer import GpScorer
from nextbest.optimize.acquisition.risk import Risk
from nextbest.optimize.surrogates.gp import GaussianProcess


class EntropyScorer(GpScorer):
    def __init__(self, process: GaussianProcess, goal: Goal, risks: Sequence[Risk]) -> None:
        raise NotImplementedError
