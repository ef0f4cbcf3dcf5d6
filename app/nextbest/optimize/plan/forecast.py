"""What the models expect of points that a plan may pass through or lead to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context
from nextbest.optimize.arrays import Flags, Points, Values
from nextbest.optimize.budget import WORK_PER_REPORT
from nextbest.optimize.contract import Point
from nextbest.optimize.data import TrainingData
from nextbest.optimize.plan.changes import budget_of
from nextbest.optimize.plan.gauges import Gauge, GuardGauge, TotalGauge
from nextbest.optimize.predict import Predictor
from nextbest.optimize.search.local import climb
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.grid import Where, points_of
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tried import Keys, Tried

LEVELS_PER_SEARCH = 2**22
"""How much an ordering, or a round of a search, may have predicted."""
ROWS_PER_SEARCH = 2**23
"""The same in rows of the other metrics' models, which every prediction goes through."""
MARGIN_IN_SDS = 1.0
"""By how much a metric that is only predicted must clear its bounds, and an objective its rivals.
Otherwise a search among many points would find the model's largest error."""
GUARD_MARGIN_IN_SDS = 0.5
"""The same for a part. With more, hardly any point would clear all of a network's at once."""
UNSAFE = 1e3


@dataclass(frozen=True)
class _Side:
    """One end of a bound on one member: `sign` times the metric is at most `limit`."""

    member: int
    column: int
    sign: int
    limit: float
    reach: float
    """How far a prediction's margin may go."""

    @classmethod
    def of(cls, values: Values, member: int, column: int, sign: int, limit: float) -> Self:
        """No margin fits under a limit on which the (n,) results pile up, as a count of faults does
        on 0. And the sd of a metric that has never varied says nothing."""
        values, limit = sign * values, sign * limit
        is_piled = (values == limit).sum() > 1 or (values == values[:1]).all()
        breaking = values[values > limit].min(initial=np.inf)
        is_open = is_piled and (values <= limit).any()
        return cls(
            member, column, sign, limit, float(limit / 2 + breaking / 2) if is_open else limit
        )

    def is_cleared(self, predictions: Values) -> Flags:
        """(m,) from (m, t, c, 2)."""
        means, sds = predictions[:, self.member, self.column].T
        with np.errstate(over="ignore"):
            means, margins = self.sign * means, MARGIN_IN_SDS * sds
            cleared: Flags = (means - margins <= self.limit) & (means + margins <= self.reach)
        return cleared


class Forecast:
    """For one blend. Its points have a level for every axis, like a history's."""

    def __init__(self, predictor: Predictor, blend: Values, data: TrainingData) -> None:
        """`data` is the blend's own."""
        self.predictor, self.blend, self._data, self._space = predictor, blend, data, data.space
        whole, members = predictor.whole.data, np.flatnonzero(blend).tolist()
        rows = sum(len(metric.rows) for metric in predictor.models.metrics[1:])
        # Each additive model takes the levels to features of its own.
        levels = self._space.width * max(1, predictor.models.kinds.count("parts"))
        most = min(LEVELS_PER_SEARCH // levels, ROWS_PER_SEARCH // max(1, rows))
        self.affordable = max(1, most // len(members))
        """How many points may be predicted at a go."""
        distinct = np.unique(whole.groups)
        tasks = whole.row_tasks[whole.results[distinct]]
        self._sides = [
            _Side.of(whole.means(column)[distinct[tasks == task]], member, column, sign, limit)
            for column in predictor.models.bounds
            for member, task in enumerate(members)
            for sign, limit in zip((-1, 1), whole.limits(column)[:, task].tolist(), strict=True)
            if math.isfinite(limit)
        ]
        self.guard_work = len(members) * sum(own.work_per_point for own in predictor.whole.guards)
        """Of one point."""

    @cached_property
    def guards(self) -> list[GuardGauge]:
        members, models = np.flatnonzero(self.blend).tolist(), self.predictor.whole.guards
        return [GuardGauge(self.predictor, task, model) for model in models for task in members]

    @cached_property
    def gauges(self) -> list[Gauge]:
        """Of all the limits that have a model."""
        members, totals = np.flatnonzero(self.blend).tolist(), []
        for side in self._sides:
            limits = np.array([-np.inf, side.reach])[:: side.sign] * side.sign
            totals.append(TotalGauge(self.predictor, members[side.member], side.column, limits))
        return [*totals, *self.guards]

    def predict(self, points: Points) -> Values:
        """(m, c, 2)"""
        return self.predictor.predict_blend(self._space.from_rows(points), self.blend)

    def means(self, points: Points) -> Values:
        """(m,) of the first column."""
        return self._totals(self._space.from_rows(points))[0][:, 0] if len(points) else np.empty(0)

    def judge(self, points: Points) -> tuple[Values, Flags]:
        """Each one's predicted result, and whether it is expected to keep the limits."""
        if not len(points):
            return np.empty(0), np.empty(0, np.bool_)
        moments, keeps = self.assess(self._space.from_rows(points))
        return moments[:, 0], keeps

    def assess(self, where: Where) -> tuple[Values, Flags]:
        """The same for m points, with (m, 2) means and sds. The members' errors are added up
        as if they went together, which is quick and errs towards doubt."""
        moments, keeps = self._totals(where)
        for guard in self.guards:
            (means, sds), (live, live_sds) = guard.rooms(points_of(where)), guard.live
            # No margin fits where the baseline itself lies on the limit.
            least = (live.clip(0) - 2 * GUARD_MARGIN_IN_SDS * live_sds).clip(max=0)
            keeps &= (means - GUARD_MARGIN_IN_SDS * sds >= least).all(1)
        return moments, keeps

    def _totals(self, where: Where) -> tuple[Values, Flags]:
        each = self.predictor.predict_members(where, self.blend)[1]
        keeps = np.logical_and.reduce(
            [np.ones(len(each), np.bool_), *(side.is_cleared(each) for side in self._sides)]
        )
        return self.blend[self.blend > 0] @ each[:, :, 0], keeps

    def best_among(self, points: Points) -> Point | None:
        """Of (m, d) points, the best that has not been run, and is expected to be safe."""
        if not len(points):
            return None
        free, (means, is_fit) = self._space.from_rows(points), self.judge(points)
        is_fit &= self.is_open(free)
        return tuple(points[is_fit][means[is_fit].argmax()].tolist()) if is_fit.any() else None

    def is_open(self, points: Tensor) -> Flags:
        """(m,) whether it has no result, and is not expected to fail."""
        is_over = self._data.has_result(points) | self._data.has_only_failed(points)
        return ~is_over & ~self.predictor.may_fail(points, self.blend)

    def best_untried(self, starts: Points, most: float) -> Point | None:
        """The same, of the points that climbs from (m, d) starts find within a budget."""
        data, space, problem = self._data, self._space, self._data.problem
        budgets = (*problem.rules.budgets, budget_of(problem, most))
        problem = replace(problem, rules=replace(problem.rules, budgets=budgets))
        region = Region(
            space, problem, int(np.flatnonzero(self.blend)[0]) if problem.tasks else None
        )
        over = np.union1d(data.results, data.failures)
        finished = data.history.points[over[data.is_placed[over]]]
        tried, points = Tried(region, Keys(space, problem.seed), finished), space.from_rows(starts)
        rng = stream(problem.seed, Purpose.SUGGESTION)
        context = Context(_Worth(self), tried, points[:1], points[0], rng, work=WORK_PER_REPORT)
        found = climb(space, context, context.score(points)).best(1)
        return space.to_point(found.points[0]) if len(found) and found.scores > -UNSAFE else None


class _Worth(Acquisition):
    """Like the logarithm of the gain over the best result. Unsafe points come last."""

    def __init__(self, forecast: Forecast) -> None:
        super().__init__(forecast.predictor.models)
        self._forecast, values = forecast, self.models.data.values() / 4
        self._origin, self._unit = float(values.max()), float(np.ptp(values)) / 25 or math.inf

    @property
    def work_per_move(self) -> int:
        forecast = self._forecast
        return max(1, WORK_PER_REPORT // (64 * forecast.affordable), forecast.guard_work // 4)

    @property
    def work_per_point(self) -> int:
        return self.work_per_move

    def value(self, where: Where) -> Tensor:
        forecast, points = self._forecast, points_of(where)
        moments, is_safe = forecast.assess(where)
        with np.errstate(over="ignore"):
            gains = (moments / 4 @ [1, -MARGIN_IN_SDS] - self._origin) / self._unit
        is_safe &= ~forecast.predictor.may_fail(points, forecast.blend)
        # Rounded, or arithmetic would choose among levels that no model can tell apart.
        scores = np.arcsinh(np.nan_to_num(gains)).round(8) - 2 * UNSAFE * ~is_safe
        return self.models.space.tensor(scores)

    score = value
