"""Answers requests on one device: from the design, from the model, or by a fallback."""

import logging

import torch

from nextbest.optimize.algorithms import ALGORITHMS, DESIGNS, Composition
from nextbest.optimize.batch import Batch
from nextbest.optimize.contract import (
    Answer,
    History,
    ModelState,
    Problem,
    Recommendation,
    Request,
    Suggestion,
)
from nextbest.optimize.devices import is_out_of_gpu_memory
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.guide import Guide, Models
from nextbest.optimize.recommendation import best_by_model, best_on_average
from nextbest.optimize.search.model_free import ModelFree
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Keys, Tried

logger = logging.getLogger(__name__)


class Engine:
    """See `Optimizer`, which places it. The one error that it passes on is a full GPU."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.device = device
        self._problem = problem
        self._space = Grid(problem.axes, device)
        self._keys = Keys(self._space, problem.seed)
        self._design = DESIGNS[problem.options.initial_design]
        self._composition = ALGORITHMS[problem.options.name](problem.options)
        self._guide: Guide | None = None

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + (self._guide.nbytes if self._guide else 0)

    @torch.no_grad()
    def suggest(self, request: Request) -> Answer:
        if not self._space.dimension:  # Only a noisy problem asks twice for its one point.
            return Answer([Suggestion((0,) * self._space.width, "initial")] * request.count, None)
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
            guide = self._guide_for(self._composition)
            models = Models(guide, evidence, request.state)
            batch = Batch(models, tried.forgotten() if self._problem.noisy else tried, points)
            for point, prediction in batch.choose(drawn[owed:]):
                suggestions.append(Suggestion(self._space.to_point(point), "model", prediction))
        except Exception as error:  # Whatever went wrong, a waiting simulator should get work.
            self._drop_model(error)
            for point in model_free.near_best(drawn[len(suggestions) :]):
                suggestions.append(Suggestion(self._space.to_point(point), "fallback"))
            # The stored hyperparameters may be the cause, so they are not kept either.
            return Answer(suggestions, {}, fallback_cause=f"{type(error).__name__}: {error}")
        return Answer(suggestions, models.state, models.fit_seconds)

    @torch.no_grad()
    def recommend(self, history: History, state: ModelState | None) -> Recommendation | None:
        evidence = Evidence(history)
        if not len(evidence.results):
            return None
        if self._composition is not None and self._space.dimension:
            try:
                return best_by_model(Models(self._guide_for(self._composition), evidence, state))
            except Exception as error:
                self._drop_model(error)
        return best_on_average(evidence)

    def _drop_model(self, error: Exception) -> None:
        if is_out_of_gpu_memory(error):
            raise error
        logger.debug("The model failed.", exc_info=error)
        self._guide = None

    def _guide_for(self, composition: Composition) -> Guide:
        if self._guide is None:
            self._guide = Guide(self._space, self._problem, composition)
        return self._guide
