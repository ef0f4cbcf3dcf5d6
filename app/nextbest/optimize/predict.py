"""What is said of a study, from its models: predictions, and an account of what they rest on.

Predictions are (m, c, 2) arrays: each metric's mean and sd, in its own units, at m points.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import (
    Account,
    ModelState,
    Outlook,
    PartsForecast,
    Point,
    Prediction,
    Predictions,
)
from nextbest.optimize.models.base import Surrogate, on_host
from nextbest.optimize.models.fit import MAX_MODELLED
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.grid import Moves, Where, points_of

NOTICEABLE = 0.1
"""A noise or a residual is worth a word from this share of the results' standard deviation."""
OUTLYING = 4.5
"""Times the median residual: three standard deviations of a normal noise."""


class Predictor:
    """`models` are the search's, which care for the best results: they may leave out what lies
    under a cliff, or squeeze it by a sharp warp. `whole` then models the full range."""

    def __init__(
        self, models: ModelList, whole: ModelList, off_plateau: Callable[[], ModelList | None]
    ) -> None:
        self.models, self.whole, self.space, self.tasks = models, whole, models.space, models.tasks
        self._off_plateau = off_plateau
        self._others = {} if whole is models else {"whole": whole}
        """Those that have been trained besides `models`, by their names in the state."""

    @cached_property
    def choosers(self) -> ModelList:
        """The models that pick points. What is best or predicted still rests on a plateau too."""
        if beyond := self._off_plateau():
            self._others["off plateau"] = beyond
        return beyond or self.models

    @property
    def state(self) -> ModelState:
        others = {name: each.training.state for name, each in self._others.items()}
        return self.models.training.state | others

    @property
    def fit_seconds(self) -> float:
        return sum(each.training.fit_seconds for each in (self.models, *self._others.values()))

    def predict(self, where: Where) -> Values:
        """From the results alone."""
        above, data, points = self.models.predict(where), self.whole.data, points_of(where)
        if self.whole is self.models:
            return above
        whole = self.whole.predict(where)
        if data is self.models.data:
            return np.where(above[..., 1:] <= whole[..., 1:], above, whole)
        brinks = data.brinks[self.tasks.of_rows(points.cpu().numpy())]
        means, sds = whole[:, : brinks.shape[1]].transpose(2, 0, 1)
        is_known = data.has_result(points)
        with np.errstate(over="ignore"):
            is_under, may_be = (is_known | (means - k * sds < brinks).all(1) for k in (0, 2))
            widened = np.stack([above[..., 0], np.hypot(above[..., 1], whole[..., 1])], 2)
        is_above = self.models.data.has_result(points) | ~may_be
        return np.where(
            is_above[:, None, None],
            above,
            np.where(is_under[:, None, None], whole, np.nan_to_num(widened)),
        )

    def stated(self, moments: Values) -> Predictions:
        """From (c, 2). Nothing is said of a metric that has never been measured."""
        moments[self.models.data.unknown] = np.nan
        return as_predictions(moments)

    def predict_members(self, where: Where, blend: Values) -> tuple[Tensor, Values]:
        """(m, t, d) the settings of the points on each of a blend's members, and (m, t, c, 2)."""
        sets = self.tasks.on_members(points_of(where), blend)
        chunks: Iterable[Where] = torch.split(sets.flatten(0, 1), rows_per_chunk(2 * MAX_MODELLED))
        if isinstance(where, Moves) and self.tasks.count == 1:
            chunks = where.pieces(rows_per_chunk(2 * MAX_MODELLED))
        each = np.concatenate([self.predict(chunk) for chunk in chunks])
        return sets, each.reshape(*sets.shape[:2], *each.shape[1:])

    def predict_blend(self, points: Tensor, blend: Values) -> Values:
        return self.models.blend_of(*self.predict_members(points, blend), blend)

    def may_fail(self, points: Tensor, blend: Values) -> Flags:
        """(m,) whether, on some member, a trial is more likely than not to fail, be infeasible or
        be far worse."""
        every, data = self.tasks.on_members(points, blend).flatten(0, 1), self.models.data
        chances = np.ones(len(every))
        for each in self.models.failures:
            chances *= on_host(each.chance(every).clamp(0, 1))
        fails = data.has_only_failed(every) | (chances < 0.5) & ~data.has_result(every)
        return np.asarray(fails.reshape(len(points), -1).any(1))

    def outlook(self, point: Point, any_task: bool) -> Outlook:
        rows, tasks = np.array([point]), self.tasks
        blend = tasks.weights if any_task else np.eye(tasks.count)[tasks.of_rows(rows)[0]]
        points = self.space.from_rows(rows)
        predictions = self.stated(self.predict_blend(points, blend)[0])
        may_fail, parts = bool(self.may_fail(points, blend)[0]), self.parts(points[0], blend)
        return Outlook(predictions, may_fail, self.account(), parts)

    def parts(self, point: Tensor, blend: Values) -> tuple[PartsForecast, ...]:
        """Those that are guarded, at the setting of a (d,) point on each member of a blend."""
        members, every = np.flatnonzero(blend).tolist(), self.tasks.on_members(point[None], blend)
        return tuple(
            PartsForecast(guard.column, task, guard.nodes, moments)
            for guard in self.whole.guards
            for task, moments in zip(members, guard.predict(every[0]), strict=True)
        )

    def account(self) -> Account:
        models, data = self.models, self.models.data
        residuals = {row: size for each in models.metrics for row, size in _outlying(each).items()}
        if avoided := data.avoided.tolist():
            under = _outlying(self.whole.metrics[0])
            residuals |= {row: under[row] for row in under.keys() & avoided}
        is_evident, misfits = (
            models.problem.noisy or data.replicates_differ,
            (each.misfit for each in models.metrics),
        )
        unquoted = {*models.outliers, *data.estimated}
        return Account(
            tuple("unknown" if n in data.unknown else kind for n, kind in enumerate(models.kinds)),
            len(self.whole.metrics[0].data.results),
            len(models.metrics[0].rows) + len(models.metrics[0].outliers) + len(avoided),
            tuple(avoided),
            tuple(each.noise * (is_evident or each.noise_share > NOTICEABLE) for each in misfits),
            tuple(sorted(residuals.keys() - unquoted, key=lambda row: -residuals[row])),
            tuple(map(models.training.objections.get, range(len(models.metrics)))),
            tuple(each.source_points is not None for each in models.metrics),
            tuple(np.setdiff1d(models.outliers, data.estimated).tolist()),
            tuple(np.bincount([g.column for g in models.guards for _ in g.nodes]).tolist()),
        )


def as_predictions(moments: Values) -> Predictions:
    """From (c, 2) or (m, 2)."""
    return tuple(Prediction(*pair) for pair in moments.tolist())


def _outlying(surrogate: Surrogate) -> dict[int, float]:
    """By row, the residuals that stand out from the others."""
    sizes = abs(surrogate.misfit.residuals)
    is_far = sizes > max(NOTICEABLE, OUTLYING * float(np.median(sizes)))
    return dict(zip(surrogate.rows[is_far].tolist(), sizes[is_far].tolist(), strict=True))
