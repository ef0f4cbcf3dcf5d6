"""The parts that were told of one metric, and whether they say anything about it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.stats
from numpy.typing import NDArray

from nextbest.optimize.arrays import Rows, Values, exponent_of
from nextbest.optimize.contract import History, Source
from nextbest.optimize.models.base import Training
from nextbest.optimize.models.fit import choose_rows
from nextbest.optimize.models.transfer import across_tasks
from nextbest.optimize.models.warp import brink_of

MIN_ROWS, MAX_ROWS, ROW_WORK = 96, 256, 2**24
MAX_SOURCE_ROWS = 128
MIN_ROWS_PER_TASK = 2
EXACT = 1e-3
"""Parts add up if what is left has at most this share of the metric's variance."""
FEW_AXES, RESULTS_PER_AXIS = 16, 5
"""The metric alone teaches about so many axes, and one more with each so many results. The
smaller their share of all axes, the less of its variance the parts need to explain."""
MIN_EXPLAINED, MAX_EXPLAINED = 0.1, 0.95
SURE_IN_SDS = 2.0
SAME_UNITS_SLOPES = (1 / 3, 1.5)
"""Missing parts flatten the metric's slope on the sum of the others. Within these, it is 1."""
AXES_PER_RESULT = 4
"""A trial with parts is worth as many without as there are such groups of axes."""
FEW_ROWS = 12
CLEAR_TRADE = 0.5
"""A coherence under this shows, even in few rows, that parts gain at each other's cost."""


@dataclass(frozen=True)
class ToldParts:
    """One study's results that have parts, oldest first, on scales at which nothing overflows."""

    rows: Rows
    count: int
    """How many there were, before they were cut down to `rows`."""
    points: NDArray[np.int64]
    """(n, w)"""
    tasks: Rows
    parts: Values
    """(n, P) less each one's mean on its task, times 2**-`exponent`; 0 where missing."""
    present: NDArray[np.bool_]
    exponent: int
    centres: Values
    """(tasks, P) those means, on the same scale."""
    totals: Values
    """(n,) less their mean on their task, times 2**-`total_exponent`."""
    total_exponent: int

    @classmethod
    def of(
        cls,
        told: History | Source,
        column: int,
        tasks: Rows,
        results: Rows,
        limit: int,
        favours_best: bool,
        nodes: Rows,
        target: int | None = None,
    ) -> Self | None:
        """At some `nodes`. `tasks` are those of all rows. None unless a result has parts.

        A metric that only has guards has no totals, so the first objective's stand in.
        """
        if told.parts is None:
            return None
        rows, parts = told.parts.rows, told.parts.values[..., column]
        if not np.array_equal(told.parts.nodes, nodes):
            theirs = told.parts.nodes.searchsorted(nodes).clip(max=parts.shape[1] - 1)
            parts = np.where(told.parts.nodes[theirs] == nodes, parts[:, theirs], np.nan)
        column = column if column < told.values.shape[1] else 0
        places = np.flatnonzero(np.isin(rows, results) & ~np.isnan(parts).all(1))
        if not (count := len(places)):
            return None
        total_exponent = exponent_of(told.values[results, column])
        totals = np.ldexp(told.values[rows[places], column], -total_exponent)
        theirs = tasks[rows[places]]
        precious = None if target is None else theirs == target
        chosen = choose_rows(across_tasks(totals, theirs), limit, favours_best, precious)
        chosen = _with_every_task(chosen, theirs)
        rows, parts, totals = rows[places[chosen]], parts[places[chosen]], totals[chosen]
        present, parts, tasks = ~np.isnan(parts), np.nan_to_num(parts), tasks[rows]
        parts = np.ldexp(parts, -(exponent := exponent_of(parts)))
        centres = np.zeros((tasks.max() + 1, len(nodes)))
        for task in np.unique(tasks):
            # Less the largest first, so that a part that never varies comes to exactly 0.
            own, has = parts[on_task := tasks == task], present[on_task]
            own = has * (own - (largest := own.max(0, initial=-1, where=has)))
            below = own.sum(0) / has.sum(0).clip(1)
            parts[on_task], centres[task] = own - has * below, largest + below
            totals[on_task] -= totals[on_task].max()
            totals[on_task] -= totals[on_task].mean()
        levels = told.points[rows].astype(np.int64)
        told_parts = parts, present, exponent, centres
        return cls(rows, count, levels, tasks, *told_parts, totals, total_exponent)

    @cached_property
    def sums(self) -> Values:
        sums: Values = self.parts.sum(1)
        return sums

    @cached_property
    def coherence(self) -> float:
        """The variance of the parts' sum, over the sum of their variances.

        It is about 1 where each goes its own way, and small where one gains what another loses.
        """
        overall, early = _coherence(self.parts), _coherence(self.parts[:FEW_ROWS])
        # A search raises all parts at once, which among very many hides that they trade. The
        # first results come before that, but are too few to be believed unless they are clear.
        return min(overall, early) if 0 < early < CLEAR_TRADE else overall

    def covers(self, tasks: int, least: int = MIN_ROWS_PER_TASK) -> bool:
        return bool(np.bincount(self.tasks, minlength=tasks).min() >= least)

    def adds_up(self, slope: float) -> bool:
        left = self.totals - slope * self.sums
        return bool(left @ left < EXACT * (self.totals @ self.totals))

    def slope(self, dimension: int) -> float | None:
        """Of `totals` on `sums`. None if the parts tell too little about the metric."""
        totals, sums = self.totals, self.sums
        if not (totals @ totals) * (sums @ sums) > 0 or self._moves_as_one():
            return None
        same = power_of_two(self.exponent - self.total_exponent)
        if self.adds_up(same):
            return same
        slope = float(totals @ sums / (sums @ sums))
        if len(totals) < 4:
            return None
        if self.adds_up(slope):
            return slope
        learnable = (FEW_AXES + len(totals) / RESULTS_PER_AXIS) / dimension
        required = min(max(learnable, MIN_EXPLAINED), MAX_EXPLAINED)
        if slope * (totals @ sums) < required * (totals @ totals):
            return None
        # By ranks of differences, since a search's drift makes unrelated series look alike.
        ranks = scipy.stats.rankdata(np.diff([totals, slope * sums]), axis=1) - len(totals) / 2
        agreement = ranks[0] @ ranks[1] * math.sqrt(len(totals) - 2)
        if agreement <= SURE_IN_SDS * np.linalg.norm(ranks, axis=1).prod():
            return None
        return same if SAME_UNITS_SLOPES[0] < slope / same < SAME_UNITS_SLOPES[1] else slope

    def _moves_as_one(self) -> bool:
        """As when the metric is simply shared out."""
        varying = np.count_nonzero(self.parts.any(0))
        return bool(varying < 2 or (len(self.totals) > 3 and self.coherence > varying**0.75))


@dataclass(frozen=True)
class UsableParts:
    """Parts that explain their metric, which rises by `slope` with their sum."""

    now: ToldParts
    source: ToldParts | None
    slope: float

    @classmethod
    def of(cls, training: Training, column: int) -> Self | None:
        """None where the metric alone is the better guide."""
        dimension = training.data.tasks.settings.dimension
        now, source, known = told_now_and_before(training, column)
        if now is None or now.count < 2:
            return None
        source_slope = source.slope(dimension) if source else None
        if source_slope is None:
            source = None

        with_parts = now.count + (source.count if source else 0)
        is_outweighed = with_parts * dimension < AXES_PER_RESULT * (known - with_parts)
        # Only the latest trials' parts are passed on, so older results mustn't outvote many.
        if is_outweighed and with_parts < MIN_ROWS:
            return None
        slope = now.slope(dimension)
        if slope is None and source and source_slope and now.count < FEW_ROWS and now.parts.any():
            shift = source.total_exponent - source.exponent + now.exponent - now.total_exponent
            slope = source_slope * power_of_two(shift)
        return None if slope is None else cls(now, source, slope)


def told_now_and_before(
    training: Training, column: int
) -> tuple[ToldParts | None, ToldParts | None, int]:
    """In this study and in an earlier one, and how many results the two have, with parts or not."""
    data, past, known = training.data, training.problem.source, len(training.data.results)
    assert data.history.parts is not None
    choice = training.favours_best(column), data.history.parts.nodes
    limit = row_limit(len(choice[1]))
    own = data.history, column, data.row_tasks, data.results
    now = ToldParts.of(*own, limit, *choice, data.tasks.target)
    if now is None or past is None:
        return now, None, known
    # The two studies together get half as many rows again as one.
    limit = min(limit, MAX_SOURCE_ROWS, 3 * limit // 2 - len(now.rows))
    totals = past.values[:, column if column < past.values.shape[1] else 0]
    rows = np.flatnonzero(~np.isnan(totals))
    values = across_tasks(totals[rows], past.tasks[rows])
    rows = rows[values > brink_of(values)]
    return now, ToldParts.of(past, column, past.tasks, rows, limit, *choice), known + len(rows)


def row_limit(parts: int) -> int:
    return min(MAX_ROWS, max(MIN_ROWS, math.isqrt(ROW_WORK // parts)))


def _with_every_task(chosen: Rows, tasks: Rows) -> Rows:
    """Adds the latest rows of each task that has too few among those chosen."""
    is_short = np.bincount(tasks[chosen], minlength=tasks.max() + 1) < MIN_ROWS_PER_TASK
    added = (np.flatnonzero(tasks == task)[-MIN_ROWS_PER_TASK:] for task in is_short.nonzero()[0])
    return np.unique(np.concatenate([chosen, *added]))


def _coherence(parts: Values) -> float:
    steps = np.diff(parts, axis=0)
    apart = np.square(steps).sum()
    return float(np.square(steps.sum(1)).sum() / apart) if apart else 0.0


def power_of_two(exponent: int) -> float:
    """Stopping where its fourth power is still finite."""
    return math.ldexp(1, min(max(exponent, -200), 200))
