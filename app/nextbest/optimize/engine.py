"""Runs one problem's jobs on one device: with its models, or without them if they fail."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import TypeVar

import numpy as np
import torch

from nextbest.optimize.algorithms import ALGORITHMS, beliefs_for
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.components import Components
from nextbest.optimize.contract import (
    Answer,
    ModelState,
    Outlook,
    Plan,
    Point,
    Problem,
    Recommendation,
    Request,
)
from nextbest.optimize.devices import is_gpu_failure
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.insights import analysis
from nextbest.optimize.insights.findings import Findings
from nextbest.optimize.insights.stand_in import WITHOUT_A_PROCESS, with_default_algorithm
from nextbest.optimize.observed import best_observed
from nextbest.optimize.plan import Planner
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.spaces.factory import space_of
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.spaces.tried import Keys, Tried
from nextbest.optimize.suggestions import Suggestions, only_point

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_REGIONS = 8
"""Each task that is asked for has a region, with its own copy of the rules."""


class Engine:
    """See `Optimizer`, which places it. The only errors that it passes on are those on a GPU."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.device = device
        self._problem = problem
        self._space = space_of(problem, device)
        self._region_for: Callable[[int | None], Region] = lru_cache(MAX_REGIONS)(
            partial(Region, self._space, problem)
        )
        self._keys = Keys(self._space, problem.seed)
        self._composition = ALGORITHMS[problem.options.name](problem)
        self._components: dict[bool, Components] = {}
        self._default_engine: Engine | None = None
        self._latest: tuple[Request, Predictor] | None = None
        """That of the latest report. Predictions come in runs, and each would refit otherwise."""

    @property
    def nbytes(self) -> int:
        held = self._latest[0].history.points.nbytes if self._latest else 0
        return (
            held
            + self._keys.nbytes
            + sum(
                each.nbytes for each in (*self._components.values(), self._default_engine) if each
            )
        )

    @torch.no_grad()
    def suggest(self, request: Request) -> Answer:
        region = self._region_for(request.task)
        if not self._space.dimension:
            return only_point(self._problem, request, region)
        evidence, tried = self._evidence(request), Tried(region, self._keys, request.history.points)
        suggestions = Suggestions(self._problem, request, evidence, tried)
        suggestions.add_initial(self._has_model)
        if suggestions.are_complete:
            return suggestions.answer(request.state)
        try:
            predictor = self._predictor(evidence, request, anywhere=False)
            suggestions.add_from_model(predictor)
            account = predictor.account()
        except Exception as error:  # Whatever went wrong, a waiting simulator should get work.
            self._drop_model(error)
            suggestions.add_fallback()
            # The stored hyperparameters may be the cause, so they are not kept either.
            return replace(
                suggestions.answer({}), fallback_cause=f"{type(error).__name__}: {error}"
            )
        answer = suggestions.answer(predictor.state)
        return replace(answer, fit_seconds=predictor.fit_seconds, account=account)

    @torch.no_grad()
    def recommend(self, request: Request) -> list[Recommendation]:
        evidence = self._evidence(request)

        def choose(models: Predictor | None) -> list[Recommendation]:
            return models.beliefs.recommend() if models else best_observed(self._problem, evidence)

        return self._with_any_model(choose, evidence, request)

    @torch.no_grad()
    def plan(self, request: Request, max_changes: int | None, row: int | None) -> Plan:
        evidence = self._evidence(request)
        planner = partial(Planner, self._problem, evidence)
        return self._with_any_model(
            lambda models: planner(models).plan(max_changes, row), evidence, request
        )

    @torch.no_grad()
    def explain(self, request: Request, column: int) -> Findings:
        evidence = self._evidence(request)
        supernodes = analysis.supernodes_of(self._problem, self._space)
        bare = Findings(column, len(evidence.results), supernodes)
        return self._explainer()._with_any_model(
            lambda models: analysis.analyse(models, bare, request.drawn) if models else bare,
            evidence,
            request,
        )

    @torch.no_grad()
    def predict(self, request: Request, point: Point, any_task: bool) -> Outlook:
        return self._explainer()._with_any_model(
            lambda models: models.outlook(point, any_task) if models else Outlook(),
            self._evidence(request),
            request,
        )

    def _explainer(self) -> "Engine":
        if self._problem.options.name not in WITHOUT_A_PROCESS:
            return self
        if self._default_engine is None:
            self._default_engine = Engine(with_default_algorithm(self._problem), self.device)
        return self._default_engine

    @cached_property
    def _has_model(self) -> bool:
        problem = self._problem
        parameters = problem.axes[:-1] if problem.tasks else problem.axes
        return self._composition is not None and any(axis.size > 1 for axis in parameters)

    def _evidence(self, request: Request) -> Evidence:
        return Evidence(self._problem, self._region_for(None), self._keys, request)

    def _predictor(self, evidence: Evidence, request: Request, anywhere: bool = True) -> Predictor:
        """Unless it is to answer `anywhere`, it is for points that the search finds promising."""
        self._latest = None  # The models share their caches.
        above, state = evidence.above_cliffs(), request.state or {}
        beliefs = self._beliefs(above, state, for_search=True)
        is_sharpened = anywhere and any(each.is_sharpened for each in beliefs.misfits)
        if above is evidence and not is_sharpened:
            return Predictor(beliefs, beliefs)
        return Predictor(beliefs, self._beliefs(evidence, state.get("whole"), for_search=False))

    def _beliefs(self, evidence: Evidence, state: ModelState | None, for_search: bool) -> Beliefs:
        problem = self._problem
        if for_search not in self._components:
            assert self._composition is not None
            built = Components(self._space, problem, self._composition, may_sharpen=for_search)
            self._components[for_search] = built
        return beliefs_for(problem, evidence)(self._components[for_search], evidence, state)

    def _with_any_model(
        self, job: Callable[[Predictor | None], Result], evidence: Evidence, request: Request
    ) -> Result:
        """The job with the study's models, or else without them."""
        if self._has_model and len(evidence.results):
            try:
                if self._latest is None or not _teach_the_same(self._latest[0], request):
                    self._latest = request, self._predictor(evidence, request)
                return job(self._latest[1])
            except Exception as error:
                self._drop_model(error)
                logger.warning("A report is made without the model, which failed: %r", error)
        return job(None)

    def _drop_model(self, error: Exception) -> None:
        if is_gpu_failure(error):
            raise error
        logger.debug("The model failed.", exc_info=error)
        self._components.clear()
        self._latest = None


def _teach_the_same(one: Request, other: Request) -> bool:
    if (one.state, one.bounds) != (other.state, other.bounds):
        return False
    histories = (vars(each.history) | {"parts": None} for each in (one, other))
    arrays = zip(*(each.values() for each in histories), strict=True)
    return all(a is b or np.array_equal(a, b, equal_nan=a is not None) for a, b in arrays)
