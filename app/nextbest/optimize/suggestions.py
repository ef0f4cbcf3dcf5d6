"""Gathers one request's points: the baseline, the design, the model's picks, or a fallback."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.algorithms import DESIGNS
from nextbest.optimize.batch import Batch
from nextbest.optimize.contract import (
    Answer,
    ModelState,
    Origin,
    Problem,
    Request,
    Shortfall,
    Suggestion,
)
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.search.model_free import ModelFree
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.spaces.tried import NothingLeftError, Tried


class Suggestions:
    """Each source adds to what is there, until the request is met or no point is left."""

    def __init__(
        self, problem: Problem, request: Request, evidence: Evidence, tried: Tried
    ) -> None:
        self._problem, self._request = problem, request
        self._evidence, self._tried = evidence, tried
        self._model_free = ModelFree(problem, evidence, tried)
        self._points: list[Tensor] = []
        self._suggestions: list[Suggestion] = []
        self._shortfall: Shortfall | None = None

    @property
    def are_complete(self) -> bool:
        return not self._numbers(self._request.count)

    def add_initial(self, has_model: bool) -> None:
        """The design lasts until a model has a result. Without one, random points follow it."""
        problem, model_free, count = self._problem, self._model_free, self._request.count
        if problem.baseline is not None:
            self._add(model_free.unless_tried(problem.baseline), "baseline")
        owed = min(count, problem.options.initial_trials - self._evidence.live_trials)
        if has_model and not len(self._evidence.results):
            owed = count
        design = DESIGNS[problem.options.initial_design]
        self._add(model_free.design(design, self._numbers(owed)), "initial")
        if not has_model:
            self._add(model_free.uniform(self._numbers(count)), "initial")

    def add_from_model(self, predictor: Predictor) -> None:
        first = len(self._points)
        tried = self._tried.forgotten() if self._problem.noisy else self._tried
        batch = Batch(predictor.beliefs, tried, self._points)
        self._add(batch.choose(self._numbers(self._request.count)), "model")
        if picks := self._points[first:]:
            for place, predictions in enumerate(predictor.predict(torch.stack(picks)), first):
                suggestion = self._suggestions[place]
                self._suggestions[place] = replace(suggestion, predictions=predictions)

    def add_fallback(self) -> None:
        self._add(self._model_free.near_best(self._numbers(self._request.count)), "fallback")

    def answer(self, state: ModelState | None) -> Answer:
        return Answer(self._suggestions, state, shortfall=self._shortfall)

    def _numbers(self, count: int) -> range:
        """The places in the study's random stream of those still missing from the first `count`."""
        drawn = self._request.drawn
        return range(0) if self._shortfall else range(drawn + len(self._points), drawn + count)

    def _add(self, points: Iterable[Tensor], origin: Origin) -> None:
        space = self._tried.region.space
        try:
            for point in points:
                self._points.append(point)
                self._suggestions.append(Suggestion(space.to_point(point), origin))
        except NothingLeftError as error:
            self._shortfall = error.shortfall


def only_point(problem: Problem, request: Request, region: Region) -> Answer:
    """With every axis locked there is nothing to design or search. Only noise asks for repeats."""
    point = (0,) * len(problem.axes)
    if not region.allows_rows(np.array([point]))[0]:
        return Answer([], None, shortfall="no_feasible_point")
    suggestions = [Suggestion(point, "initial")] * request.count
    if problem.baseline is not None and not len(request.history.points):
        suggestions[0] = Suggestion(point, "baseline")
    return Answer(suggestions, None)
