"""What the models expect of points that a plan may pass through or lead to."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, Scorer
from nextbest.optimize.arrays import Flags, Points, Values
from nextbest.optimize.changes import count_changes
from nextbest.optimize.contract import Point, Prediction, Predictions
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.hill_climb import climb
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.spaces.tried import Keys, Tried

POINTS_PER_CHUNK = 512
LEVELS_PER_SEARCH = 2**22
"""How much an ordering, or a round of a search, may have predicted."""
ROWS_PER_SEARCH = 2**23
"""The same in rows of the other metrics' models, which every prediction goes through."""
MARGIN_IN_SDS = 1.0
"""By how much a metric that is only predicted must clear its bounds, and an objective its rivals.
Otherwise a search among many points would find the model's largest error."""
SEARCH_WORK, UNSAFE = 2**28, 1e3


@dataclass(frozen=True)
class _Side:
    """One end of a bound: `sign` times the metric is at most `limit`."""

    column: int
    sign: int
    limit: float
    reach: float
    """How far a prediction's margin may go."""

    @classmethod
    def of(cls, evidence: Evidence, column: int, sign: int, limit: float) -> Self:
        """No margin fits under a limit on which results pile up, as a count of faults does on 0.
        And the sd of a metric that has never varied says nothing."""
        values = sign * evidence.means(column)[np.unique(evidence.groups)]
        is_piled = (values == limit).sum() > 1 or (values == values[0]).all()
        breaking = values[values > limit].min(initial=np.inf)
        is_open = is_piled and (values <= limit).any()
        return cls(column, sign, limit, float(limit / 2 + breaking / 2) if is_open else limit)

    def is_cleared(self, metric: Prediction) -> bool:
        mean, margin = self.sign * metric.mean, MARGIN_IN_SDS * metric.sd
        return mean - margin <= self.limit and mean + margin <= self.reach


class Forecast:
    """Its points have a level for every axis, like a history's."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self._space = predictor, predictor.space
        self._problem, self._evidence = predictor.whole.problem, predictor.whole.evidence
        rows = sum(len(metric.trained.rows) for metric in predictor.beliefs.other_metrics())
        most = min(LEVELS_PER_SEARCH // self._space.width, ROWS_PER_SEARCH // max(1, rows))
        self.affordable = max(1, most)
        """How many points may be predicted at a go."""
        self._sides = [
            _Side.of(self._evidence, bound.column, sign, sign * limit)
            for bound in self._evidence.bounds
            for sign, limit in ((-1, bound.at_least), (1, bound.at_most))
            if math.isfinite(limit)
        ]

    def predict(self, points: Points) -> list[Predictions]:
        chunks = torch.split(self._space.from_rows(points), POINTS_PER_CHUNK) if len(points) else []
        return [each for chunk in chunks for each in self.predictor.predict(chunk)]

    def means(self, points: Points) -> Values:
        """(m,) of the first column."""
        return np.array([each[0].mean for each in self.predict(points)])

    def judge(self, points: Points) -> tuple[Values, Flags]:
        """Each one's predicted result, and whether it is expected to keep the bounds."""
        predicted = self.predict(points)
        keeps = np.array(list(map(self.clears_bounds, predicted)), np.bool_)
        return np.array([each[0].mean for each in predicted]), keeps

    def clears_bounds(self, predictions: Predictions) -> bool:
        return all(side.is_cleared(predictions[side.column]) for side in self._sides)

    def best_among(self, points: Points) -> Point | None:
        """Of (m, d) points, the best that has not been run, and is expected to be safe."""
        if not len(points):
            return None
        free, (means, is_fit) = self._space.from_rows(points), self.judge(points)
        is_fit &= ~self._evidence.has_result(free) & ~self.predictor.may_fail(free)
        return tuple(points[is_fit][means[is_fit].argmax()].tolist()) if is_fit.any() else None

    def best_untried(self, starts: Points, most: int) -> Point | None:
        """The same, of the points that climbs from (m, d) starts find within so many changes."""
        problem, space, evidence = self._problem, self._space, self._evidence
        limit = min(most, problem.rules.max_changes or most)
        region = Region(space, replace(problem, rules=replace(problem.rules, max_changes=limit)))
        finished = evidence.history.points[np.union1d(evidence.results, evidence.failures)]
        tried = Tried(region, Keys(space, problem.seed), finished)
        points, scorer = space.from_rows(starts), _Worth(self, most)
        rng = stream(problem.seed, Purpose.SUGGESTION)
        context = Context(scorer, tried, points[:1], points[0], 0, SEARCH_WORK, rng)
        found = climb(space, context, Scored(points, scorer.points(points))).best(1)
        return space.to_point(found.points[0]) if len(found) and found.scores > -UNSAFE else None


class _Worth(Scorer):
    """Like the logarithm of the gain over the best result. Unsafe points come last."""

    def __init__(self, forecast: Forecast, most: int) -> None:
        self._forecast, self._most = forecast, most
        self._beliefs = beliefs = forecast.predictor.beliefs
        self._origin = float(beliefs.evidence.values().max())
        self._unit = float(np.ptp(beliefs.evidence.values() / 4)) / 25 or math.inf

    @property
    def work_per_move(self) -> int:
        return max(1, SEARCH_WORK // (64 * self._forecast.affordable))

    @property
    def work_per_point(self) -> int:
        return self.work_per_move

    @property
    def pending_limit(self) -> int:
        return 0

    def add_pending(self, points: Tensor) -> None:
        """A plan goes by the results alone."""

    def points(self, points: Tensor) -> Tensor:
        forecast, space = self._forecast, self._beliefs.space
        rows = np.zeros((len(points), space.width), np.int64)
        rows[:, space.free] = points.cpu().numpy()
        predicted = forecast.predict(rows)
        means, sds = np.array([(each[0].mean, each[0].sd) for each in predicted]).T / 4
        with np.errstate(over="ignore"):
            gains = (means - MARGIN_IN_SDS * sds - self._origin / 4) / self._unit
        is_safe = np.array(list(map(forecast.clears_bounds, predicted)))
        is_safe &= ~forecast.predictor.may_fail(points)
        is_safe &= count_changes(self._beliefs.problem, rows) <= self._most
        # Rounded, or arithmetic would choose among levels that no model can tell apart.
        return space.tensor(np.arcsinh(np.nan_to_num(gains)).round(8) - 2 * UNSAFE * ~is_safe)
