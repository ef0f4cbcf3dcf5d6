"""The entry point: a request in, new points out."""

import logging

import torch

from nextbest.optimize.algorithms import ALGORITHMS, DESIGNS, Composition
from nextbest.optimize.contract import Answer, Problem, Request, Suggestion
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.guide import Batch, Guide
from nextbest.optimize.search.model_free import ModelFree
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Keys, Tried

logger = logging.getLogger(__name__)


class Optimizer:
    """Suggests points for one problem.

    It holds caches only: a new one gives the same answer to the same request, up to rounding.
    """

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self._problem = problem
        self._space = Grid(problem.axes, device)
        self._keys = Keys(self._space, problem.seed)
        self._design = DESIGNS[problem.options.initial_design]
        self._composition = ALGORITHMS[problem.options.name](problem.options)
        self._guide: Guide | None = None

    @property
    def nbytes(self) -> int:
        """Roughly how much memory the caches take."""
        return self._keys.nbytes + (self._guide.nbytes if self._guide else 0)

    @torch.no_grad()
    def suggest(self, request: Request) -> Answer:
        """The design comes first, and lasts until there is a result. Then the model takes over."""
        evidence = Evidence(request.history)
        tried = Tried(self._space, self._keys, request.history.points)
        model_free = ModelFree(self._space, self._problem, evidence, tried)
        drawn = range(request.drawn, request.drawn + request.count)
        owed = max(0, self._problem.options.initial_trials - evidence.live_trials)
        if self._composition is not None and not len(evidence.results):
            owed = request.count

        points = model_free.design(self._design, drawn[:owed])
        if self._composition is None:
            points += model_free.uniform(drawn[owed:])
        suggestions = [Suggestion(self._space.to_point(point), "initial") for point in points]
        if self._composition is None or owed >= request.count:
            return Answer(suggestions, request.state)

        try:
            batch = Batch(self._guide_for(self._composition), evidence, request.state, points)
            for point, prediction in batch.choose(tried, drawn[owed:]):
                suggestions.append(Suggestion(self._space.to_point(point), "model", prediction))
                tried.add(point)
        except Exception as error:  # Whatever went wrong, a waiting simulator should get work.
            logger.debug("The model failed.", exc_info=True)
            # The caches or the stored hyperparameters may be the cause, so neither is kept.
            self._guide = None
            for point in model_free.near_best(drawn[len(suggestions) :]):
                suggestions.append(Suggestion(self._space.to_point(point), "fallback"))
            return Answer(suggestions, {}, fallback_cause=f"{type(error).__name__}: {error}")
        return Answer(suggestions, batch.state, batch.fit_seconds)

    def _guide_for(self, composition: Composition) -> Guide:
        if self._guide is None:
            self._guide = Guide(self._space, self._problem, composition)
        return self._guide
