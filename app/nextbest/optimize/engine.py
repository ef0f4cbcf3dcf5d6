"""Answers requests on one device: from the design, from the model, or by a fallback."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.algorithms import ALGORITHMS, DESIGNS, beliefs_for
from nextbest.optimize.batch import Batch
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import (
    Answer,
    Plan,
    Point,
    Predictions,
    Problem,
    Recommendation,
    Request,
    Suggestion,
)
from nextbest.optimize.devices import is_out_of_gpu_memory
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.guide import Guide
from nextbest.optimize.insights import analysis
from nextbest.optimize.insights.findings import Findings
from nextbest.optimize.insights.usual import WITHOUT_A_PROCESS, with_default_algorithm
from nextbest.optimize.plan import Planner
from nextbest.optimize.ranking import best_on_average
from nextbest.optimize.search.model_free import ModelFree
from nextbest.optimize.spaces.factory import space_of
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.spaces.tried import Keys, NothingLeftError, Tried

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Engine:
    """See `Optimizer`, which places it. The one error that it passes on is a full GPU."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.device = device
        self._problem = problem
        self._space = space_of(problem, device)
        self._region_for: Callable[[int | None], Region] = cache(
            partial(Region, self._space, problem)
        )
        self._keys = Keys(self._space, problem.seed)
        self._design = DESIGNS[problem.options.initial_design]
        self._composition = ALGORITHMS[problem.options.name](problem)
        self._guide: Guide | None = None
        self._stand_in: Engine | None = None

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + sum(
            each.nbytes for each in (self._guide, self._stand_in) if each
        )

    @torch.no_grad()
    def suggest(self, request: Request) -> Answer:
        if not self._space.dimension:  # Only a noisy problem asks twice for its one point.
            only = (0,) * self._space.width
            if not self._region_for(None).allows_rows(np.array([only]))[0]:
                return Answer([], None, shortfall="no_feasible_point")
            is_live = self._problem.baseline is not None and not len(request.history.points)
            first = Suggestion(only, "baseline" if is_live else "initial")
            return Answer([first, *[Suggestion(only, "initial")] * (request.count - 1)], None)
        answer = Answer([], request.state)
        try:
            return self._fill(answer, request)
        except NothingLeftError as error:
            return replace(answer, shortfall=error.shortfall)

    @torch.no_grad()
    def recommend(self, request: Request) -> list[Recommendation]:
        evidence = self._evidence(request)

        def choose(beliefs: Beliefs | None) -> list[Recommendation]:
            return beliefs.recommend() if beliefs else best_on_average(self._problem, evidence)

        return self._with_any_model(choose, evidence, request)

    @torch.no_grad()
    def plan(self, request: Request, max_changes: int | None, row: int | None) -> Plan:
        evidence = self._evidence(request)
        planner = partial(Planner, self._problem, self._region_for(None), evidence)
        return self._with_any_model(
            lambda beliefs: planner(beliefs).plan(max_changes, row), evidence, request
        )

    @torch.no_grad()
    def explain(self, request: Request, column: int) -> Findings:
        evidence = self._evidence(request)
        supernodes = analysis.supernodes_of(self._problem, self._space)
        bare = Findings(column, len(evidence.results), supernodes)
        return self._explainer()._with_any_model(
            lambda beliefs: analysis.analyse(beliefs, bare) if beliefs else bare, evidence, request
        )

    @torch.no_grad()
    def predict(self, request: Request, point: Point, any_task: bool) -> Predictions:
        return self._explainer()._with_any_model(
            lambda beliefs: analysis.predict(beliefs, point, any_task) if beliefs else (),
            self._evidence(request),
            request,
        )

    def _explainer(self) -> "Engine":
        if self._problem.options.name not in WITHOUT_A_PROCESS:
            return self
        if self._stand_in is None:
            self._stand_in = Engine(with_default_algorithm(self._problem), self.device)
        return self._stand_in

    def _fill(self, answer: Answer, request: Request) -> Answer:
        """Adds to the answer's suggestions as it goes, so that they outlast a shortfall."""
        problem, suggestions = self._problem, answer.suggestions
        evidence = self._evidence(request)
        tried = Tried(self._region_for(request.task), self._keys, request.history.points)
        model_free = ModelFree(self._space, problem, evidence, tried)
        early: list[Tensor] = []

        def numbers(end: int = request.count) -> range:
            return range(request.drawn + len(suggestions), request.drawn + min(end, request.count))

        def add(
            points: Iterable[Tensor], origin: Literal["baseline", "initial", "fallback"]
        ) -> None:
            for point in points:
                early.append(point)
                suggestions.append(Suggestion(self._space.to_point(point), origin))

        if problem.baseline is not None:
            add(model_free.unless_tried(np.array(problem.baseline)), "baseline")
        owed = problem.options.initial_trials - evidence.live_trials
        if self._has_model and not len(evidence.results):
            owed = request.count
        add(model_free.design(self._design, numbers(owed)), "initial")
        if not self._has_model:
            add(model_free.uniform(numbers()), "initial")
        if not numbers():
            return answer

        try:
            beliefs = self._beliefs(evidence, request)
            batch = Batch(beliefs, tried.forgotten() if problem.noisy else tried, early)
            self._add_chosen(suggestions, beliefs, batch.choose(numbers()))
        except NothingLeftError:
            raise
        except Exception as error:  # Whatever went wrong, a waiting simulator should get work.
            self._drop_model(error)
            add(model_free.near_best(numbers()), "fallback")
            # The stored hyperparameters may be the cause, so they are not kept either.
            return Answer(suggestions, {}, fallback_cause=f"{type(error).__name__}: {error}")
        return Answer(suggestions, beliefs.state, beliefs.fit_seconds)

    def _add_chosen(
        self, suggestions: list[Suggestion], beliefs: Beliefs, chosen: Iterable[Tensor]
    ) -> None:
        first, points = len(suggestions), []
        for point in chosen:
            points.append(point)
            suggestions.append(Suggestion(self._space.to_point(point), "model"))
        for place, predictions in enumerate(beliefs.predict(torch.stack(points)), first):
            suggestions[place] = replace(suggestions[place], predictions=predictions)

    @cached_property
    def _has_model(self) -> bool:
        problem = self._problem
        parameters = problem.axes[:-1] if problem.tasks else problem.axes
        return self._composition is not None and any(axis.size > 1 for axis in parameters)

    def _evidence(self, request: Request) -> Evidence:
        return Evidence(self._problem, self._region_for(None), request)

    def _beliefs(self, evidence: Evidence, request: Request) -> Beliefs:
        if self._guide is None:
            assert self._composition is not None
            self._guide = Guide(self._space, self._problem, self._composition)
        return beliefs_for(self._problem, evidence)(self._guide, evidence, request.state)

    def _with_any_model(
        self, job: Callable[[Beliefs | None], Result], evidence: Evidence, request: Request
    ) -> Result:
        """The job with the study's models, or else without them."""
        if self._has_model and len(evidence.results):
            try:
                return job(self._beliefs(evidence, request))
            except Exception as error:
                self._drop_model(error)
        return job(None)

    def _drop_model(self, error: Exception) -> None:
        if is_out_of_gpu_memory(error):
            raise error
        logger.debug("The model failed.", exc_info=error)
        self._guide = None
