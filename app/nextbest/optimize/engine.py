"""Runs one problem's jobs on one device: with its models, or without them if they fail."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch

from nextbest.optimize.batch import Batch, only_point
from nextbest.optimize.contract import Answer, ModelState, Problem, Request
from nextbest.optimize.data import TrainingData
from nextbest.optimize.devices import CPU
from nextbest.optimize.models.warp import USUAL
from nextbest.optimize.openings import held_open
from nextbest.optimize.space.permutation import space_of
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tasks import TaskAxis
from nextbest.optimize.space.tried import Keys, Tried
from nextbest.optimize.strategy import WITHOUT_A_PROCESS, with_default_algorithm

# The models are imported where they are made, so that a new worker's first trials need not wait.
if TYPE_CHECKING:
    from nextbest.optimize.models.model_list import ModelList
    from nextbest.optimize.predict import Predictor

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_REGIONS = 8
"""Each task that is asked for has a region, with its own copy of the rules."""


class Engine:
    """See `Optimizer`, which places it. The only errors that it passes on are those on a GPU."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.device, self.problem = device, problem
        self._space = space_of(problem, device)
        self._tasks, self._keys = TaskAxis(problem, self._space), Keys(self._space, problem.seed)
        self._region_for: Callable[[int | None], Region] = lru_cache(MAX_REGIONS)(
            partial(Region, self._space, problem)
        )
        self._has_model = problem.options.name != "random" and self._tasks.settings.dimension > 0
        self._caches: dict[str, dict[str, Any]] = defaultdict(dict)
        """For each list of models."""
        self._default_engine: Engine | None = None
        self._latest: tuple[Request, Predictor] | None = None
        """That of the latest report. Predictions come in runs, and each would refit otherwise."""

    @property
    def nbytes(self) -> int:
        held = [cache for caches in self._caches.values() for cache in caches.values()]
        held += [self._keys, self._default_engine, self._latest and self._latest[0].history.points]
        return sum(getattr(each, "nbytes", 0) for each in held)

    @torch.no_grad()
    def suggest(self, request: Request) -> Answer:
        if request.narrowed is None:
            region = self._region_for(request.task)
        elif all(request.narrowed.levels.values()):
            narrowed = replace(self.problem, rules=request.narrowed)
            region = Region(self._space, narrowed, request.task)
        else:
            return Answer([], request.state, shortfall="no_feasible_point")
        if not self._space.dimension:
            return only_point(self.problem, request, region)
        data = self.data(request)
        if self._has_model and not request.narrowed and (rules := held_open(data, request.count)):
            answer = self.suggest(replace(request, narrowed=rules))
            if not answer.shortfall:
                return answer
        batch = Batch(
            request, data, Tried(region, self._keys, request.history.points, data.is_placed)
        )
        batch.add_initial(self._has_model)
        if batch.is_complete:
            return batch.answer(request.state)
        try:
            predictor = self.predictor(data, request.state, anywhere=False)
            batch.add_from_models(predictor)
            account = predictor.account()
        except Exception as error:  # Whatever went wrong, a waiting simulator should get work.
            self._drop_model(error)
            batch.add_fallback()
            # The stored hyperparameters may be the cause, so they are not kept either.
            return replace(batch.answer({}), fallback_cause=f"{type(error).__name__}: {error}")
        answer = batch.answer(predictor.state)
        return replace(answer, fit_seconds=predictor.fit_seconds, account=account)

    @torch.no_grad()
    def report(
        self, request: Request, job: Callable[[TrainingData, Predictor | None], Result]
    ) -> Result:
        """The job with the study's models, or else without them."""
        data = self.data(request)
        if self._has_model and len(data.results):
            try:
                if self._latest is None or not _teach_the_same(self._latest[0], request):
                    self._latest = request, self.predictor(data, request.state)
                return job(data, self._latest[1])
            except Exception as error:
                self._drop_model(error)
                logger.warning("A report is made without the model, which failed: %r", error)
        return job(data, None)

    def with_uncertainty(self) -> Engine:
        """Itself, or the default algorithm's where its own has none to report."""
        if self.problem.options.name not in WITHOUT_A_PROCESS:
            return self
        if self._default_engine is None:
            self._default_engine = Engine(with_default_algorithm(self.problem), self.device)
        return self._default_engine

    def data(self, request: Request) -> TrainingData:
        region = self._region_for(self._tasks.target)
        return TrainingData(self.problem, region, self._tasks, self._keys, request).or_partial()

    def predictor(
        self, data: TrainingData, state: ModelState | None, anywhere: bool = True
    ) -> Predictor:
        """Unless it is to answer `anywhere`, it is for points that the search finds promising."""
        from nextbest.optimize.predict import Predictor

        self._latest = None  # The models share their caches.
        above = data.above_cliffs()
        models = self._trained("above", above, state, sharp=True)
        is_sharp = any(each.transform.warp.strength > USUAL for each in models.metrics)
        off_plateau = partial(self._off_plateau, data, state)
        if above is data and not (anywhere and is_sharp):
            return Predictor(models, models, off_plateau)
        whole = self._trained("whole", data, (state or {}).get("whole"), sharp=False)
        return Predictor(models, whole, off_plateau)

    def _off_plateau(self, data: TrainingData, state: ModelState | None) -> ModelList | None:
        if (beyond := data.off_plateau()) is data:
            return None
        stored = (state or {}).get("off plateau")
        return self._trained("off plateau", beyond, stored, sharp=True)

    def _trained(
        self, name: str, data: TrainingData, state: ModelState | None, *, sharp: bool
    ) -> ModelList:
        from nextbest.optimize.models.base import Training
        from nextbest.optimize.models.model_list import ModelList

        return ModelList(Training(data, state, self._caches[name], sharp=sharp))

    def _drop_model(self, error: Exception) -> None:
        # Any error on a GPU may be its own: the driver, cuBLAS and cuSOLVER have no class in
        # common. Only the same job on the CPU can show that the model is to blame.
        if self.device != CPU:
            raise error
        logger.debug("The model failed.", exc_info=error)
        self._caches, self._latest = defaultdict(dict), None


def _teach_the_same(one: Request, other: Request) -> bool:
    if (one.state, one.bounds) != (other.state, other.bounds):
        return False
    histories = (vars(each.history) | {"parts": None} for each in (one, other))
    arrays = zip(*(each.values() for each in histories), strict=True)
    return all(a is b or np.array_equal(a, b, equal_nan=a is not None) for a, b in arrays)
