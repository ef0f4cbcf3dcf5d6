"""Gathers one request's points: the baseline, the design, the models' picks, or a fallback."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context, Pool
from nextbest.optimize.budget import WORK_PER_BATCH, WORK_PER_SEARCH, within
from nextbest.optimize.confirm import confirmations
from nextbest.optimize.contract import (
    Answer,
    ModelState,
    Origin,
    Problem,
    Request,
    Shortfall,
    Suggestion,
)
from nextbest.optimize.data import TrainingData
from nextbest.optimize.initial import ModelFree
from nextbest.optimize.openings import opening_trials
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tried import NothingLeftError, Tried
from nextbest.optimize.strategy import acquisition_for, search_for

if TYPE_CHECKING:
    from nextbest.optimize.models.model_list import ModelList
    from nextbest.optimize.predict import Predictor

MIN_SCORED = 32
"""About how many points any search scores, however little work it is given."""

SMALL_BATCH = 4
"""Up to this size, each point has a search of its own."""
SHARED_SEARCHES = 3
MAX_PICKS = 16
"""Candidates go stale, so a very large batch gets further searches if it can afford them."""
POOLED_PER_PICK = 24
MAX_PROBED_SPACE = 2**20


class Batch:
    """Each source adds to what is there, until the request is met or no point is left."""

    def __init__(self, request: Request, data: TrainingData, tried: Tried) -> None:
        self._request, self._data, self._problem, self._tried = request, data, data.problem, tried
        self._model_free = ModelFree(data, tried)
        self._points: list[Tensor] = []
        self._suggestions: list[Suggestion] = []
        self._shortfall: Shortfall | None = None
        self._has_spare = False
        """Whether a search has seen more untried points than the request wants."""

    @property
    def is_complete(self) -> bool:
        return not self._numbers(self._request.count)

    def add_initial(self, has_model: bool) -> None:
        """The design lasts until a model has a result. Without one, random points follow it."""
        model_free, count = self._model_free, self._request.count
        self._add(islice(model_free.baseline(), count), "baseline")
        owed = min(count, self._problem.options.initial_trials - self._data.live_trials)
        if has_model and not len(self._data.results):
            owed = count
        self._add(model_free.design(self._numbers(owed)), "initial")
        if not has_model:
            self._add(model_free.uniform(self._numbers(count)), "initial")

    def add_from_models(self, predictor: Predictor) -> None:
        first, models = len(self._points), predictor.choosers
        owed = chain(
            self._repeats(models), self._confirmations(models), self._opening_trials(models)
        )
        self._add(islice(owed, len(self._numbers(self._request.count))), "model")
        self._add(self._picks(models, self._numbers(self._request.count)), "model")
        if picks := self._points[first:]:
            for place, moments in enumerate(predictor.predict(torch.stack(picks)), first):
                suggestion = self._suggestions[place]
                self._suggestions[place] = replace(
                    suggestion, predictions=predictor.stated(moments)
                )

    def add_fallback(self) -> None:
        self._add(self._model_free.near_best(self._numbers(self._request.count)), "fallback")

    def answer(self, state: ModelState | None) -> Answer:
        return Answer(self._suggestions, state, shortfall=self._shortfall or self._next_shortfall())

    def _next_shortfall(self) -> Shortfall | None:
        """That of the next request, so that a study is known to end with these points."""
        data, request = self._data, self._request
        is_open_ended = self._problem.noisy or data.space.continuous.any()
        if is_open_ended or request.narrowed or self._has_spare or not data.region.has_rules:
            return None
        # Under hard rules, looking would cost as much as a point of the design.
        if data.space.size > MAX_PROBED_SPACE and self._suggestions[-1].origin != "model":
            return None
        rng = stream(self._problem.seed, Purpose.SUGGESTION, request.drawn + len(self._points))
        try:
            self._tried.sample_untried(1, rng)
        except NothingLeftError as error:
            return "exhausted" if error.shortfall == "exhausted" else None
        return None

    def _numbers(self, count: int) -> range:
        """The places in the study's random stream of those still missing from the first `count`."""
        drawn = self._request.drawn
        return range(0) if self._shortfall else range(drawn + len(self._points), drawn + count)

    def _add(self, points: Iterable[Tensor], origin: Origin) -> None:
        space = self._data.space
        try:
            for point in points:
                self._points.append(point)
                self._suggestions.append(Suggestion(space.to_point(point), origin))
        except NothingLeftError as error:
            self._shortfall = error.shortfall

    def _repeats(self, models: ModelList) -> Iterator[Tensor]:
        """A result that looks too good is run again, and so is found out or borne out."""
        data, region = self._data, self._tried.region
        for row in models.doubted().tolist():
            point = data.points(np.array([row]))
            later = data.rows_at(data.point(row), np.arange(row + 1, len(data.history.points)))
            # A repeat that is under way, or that has given no result, is not followed by another.
            if region.allows(point) and np.isin(later, models.data.results).all():
                self._tried.add(point[0])
                yield point[0]

    def _confirmations(self, models: ModelList) -> Iterator[Tensor]:
        for levels in confirmations(models):
            point = self._data.space.from_rows(np.array([levels]))
            if self._tried.region.allows(point) and not self._tried.contains(point):
                self._tried.add(point[0])
                yield point[0]

    def _opening_trials(self, models: ModelList) -> Iterator[Tensor]:
        """They take half of a batch at most."""
        rng = stream(self._problem.seed, Purpose.SUGGESTION, self._request.drawn)
        return islice(opening_trials(models, self._tried, rng), math.ceil(self._request.count / 2))

    def _picks(self, models: ModelList, drawn: range) -> Iterator[Tensor]:
        """The one loop of every algorithm: search, pick, condition on the picks, repeat."""
        if not drawn:
            return
        acquisition, search = acquisition_for(models), search_for(models, self._request.narrowed)
        tried = self._tried.forgotten() if self._problem.noisy else self._tried
        limit = acquisition.pending_limit
        pending = [*self._data.points(self._data.pending[-limit:]), *self._points][-limit:]
        if pending:
            acquisition.add_pending(torch.stack(pending))
        first = Context.of_next_ask(acquisition, tried, drawn.start)
        if self._request.narrowed:
            first = first.in_slice(pending)
        current, (picks, work) = first.current, _share_out(first, len(drawn))
        pool: Pool | None = None
        for nth, number in enumerate(drawn):
            rng = stream(self._problem.seed, Purpose.SUGGESTION, number) if nth else first.rng
            if pool is None or pool.is_spent:
                if pool is not None and nth <= limit:
                    pool.flush()
                acquisition.take_turn()
                given = current, rng, first.step + nth, work, picks, tuple(pending)
                context = Context(acquisition, tried, first.starts, *given)
                pooled = max(POOLED_PER_PICK * (picks - 1), acquisition.shortlist)
                size = min(pooled, max(picks, context.affordable(work, acquisition.work_per_point)))
                rescored = context.affordable(work // picks, acquisition.work_per_point)
                found = context.maximize(search)
                self._has_spare = len(found) > len(drawn) - nth
                pool = acquisition.pool(found.best(size), picks, rescored)
            current = pool.pick(rng)
            tried.add(current)
            pending.append(current)
            yield current


def _share_out(context: Context, count: int) -> tuple[int, int]:
    """How many of `count` points each search gives, and the work that it may take."""
    acquisition = context.acquisition
    work = WORK_PER_BATCH // len(acquisition.models.in_use)
    work_each = acquisition.work_per_point + context.tried.region.work_per_repair
    least = MIN_SCORED * work_each + acquisition.work_besides_scores
    shares = acquisition.shares_searches and count > SMALL_BATCH
    wanted = max(SHARED_SEARCHES, count // MAX_PICKS) if shares else count
    searches = within(work // least, 1, wanted)
    return math.ceil(count / searches), min(WORK_PER_SEARCH, work // searches)


def only_point(problem: Problem, request: Request, region: Region) -> Answer:
    """With every axis locked there is nothing to design or search. Only noise asks for repeats."""
    point = (0,) * len(problem.axes)
    if not region.allows_rows(np.array([point]))[0]:
        return Answer([], None, shortfall="no_feasible_point")
    suggestions = [Suggestion(point, "initial")] * request.count
    if problem.baseline is not None and not len(request.history.points):
        suggestions[0] = Suggestion(point, "baseline")
    return Answer(suggestions, None)
