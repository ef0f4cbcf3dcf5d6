"""The order of a plan's steps, and what each is expected to gain."""

import math
from functools import partial
from itertools import chain, pairwise

import numpy as np

from nextbest.optimize.arrays import Points, Rows, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import Step
from nextbest.optimize.plan.changes import Changes, Selections, Sets, matrix_of
from nextbest.optimize.plan.forecast import MARGIN_IN_SDS, Forecast
from nextbest.optimize.plan.headroom import student_risks
from nextbest.optimize.plan.way import Way

WORK_PER_ORDER = 2**23
"""In entries of the quick model times its anchors."""
MIN_ROUNDS, MAX_ROUNDS = 16, 256
BROKEN_IN_SDS = 0.5
"""Or else doubt alone would join the steps of a large network into a few."""
LANDMARKS = 16
"""Where it is too costly to predict after every step, it is done after so many."""


def ordered(way: Way, ends: list[Selections], most: float = math.inf) -> list[Sets]:
    """The steps of each stage."""
    changes, forecast = way.changes, way.forecast
    gaps = list(pairwise([changes.none, *ends]))
    if forecast is None:
        return [changes.steps(most=most, between=gap) for gap in gaps]
    if not forecast.guards and len(changes) <= forecast.affordable:
        judge, affordable = partial(_judge_in_full, forecast, changes), forecast.affordable
    else:
        work = max(1, way.headroom.sizes.nnz * len(way.headroom.anchors))
        affordable = len(changes) * within(WORK_PER_ORDER // work, MIN_ROUNDS, MAX_ROUNDS)
        judge = partial(_judge_quickly, way)
    stages = []
    for start, end in gaps:
        share = affordable * int((end & ~start).sum()) // max(1, len(changes))
        steps = changes.steps(judge, share, most, (start, end))
        stages.append(_joined(way, start, steps) if forecast.guards and steps else steps)
    return stages


def passed(way: Way, steps: Sets) -> tuple[Rows, Points]:
    """How many steps lead to each of the points that it pays to predict, and those points."""
    assert way.forecast is not None
    counts = np.arange(1, len(steps) + 1)
    if len(steps) > max(way.forecast.affordable, LANDMARKS):
        counts = np.linspace(1, len(steps), LANDMARKS).round().astype(np.int64)
    numbers = np.full(len(way.changes), len(steps) + 1)
    numbers[list(chain.from_iterable(steps))] = np.repeat(
        np.arange(1, len(steps) + 1), list(map(len, steps))
    )
    return counts, way.changes.points(numbers <= counts[:, None])


def with_gains(way: Way, steps: Sets, ends: tuple[float, float] | None) -> list[Step]:
    """`ends` are what is expected of the baseline and of the target."""
    axes = [tuple(way.changes.axes[list(step)].tolist()) for step in steps]
    if way.forecast is None or ends is None or not steps:
        return [Step(own, None, None) for own in axes]
    counts, points = passed(way, steps)
    means = [ends[0], *way.forecast.means(points[:-1]).tolist(), ends[1]]
    if len(counts) < len(steps):
        # Between two landmarks each step has its own effect, and an equal share of the rest.
        gains = matrix_of(steps, len(way.changes)) @ way.gains
        totals, known = np.cumsum([0, *gains]), [0, *counts]
        means = (totals + np.interp(range(len(totals)), known, means - totals[known])).tolist()
    return [
        Step(own, after - before, after - means[0])
        for own, (before, after) in zip(axes, pairwise(means), strict=True)
    ]


def _judge_in_full(
    forecast: Forecast, changes: Changes, made: Selections, sets: Sets
) -> tuple[Values, Values]:
    means, keeps = forecast.judge(changes.points(made | changes.selections([(), *sets])))
    return means[1:] / 2 - means[0] / 2, np.where(keeps[1:], 0.0, 1.0)


def _judge_quickly(way: Way, made: Selections, sets: Sets) -> tuple[Values, Values]:
    """A set's danger is what it adds to the risk of the limits that lack their margin. So one that
    mends a limit comes before any other."""
    headroom, least = way.headroom, student_risks(np.array(MARGIN_IN_SDS))
    position, entries = headroom.position(made), headroom.entries(sets)
    margins = headroom.margins(position), headroom.margins(entries.after(position), entries.limits)
    now, after = (student_risks(each).clip(least) for each in margins)
    added = (after - now[entries.limits]) * (entries.limits < len(way.labels))
    dangers = np.bincount(entries.sets, added, len(sets))
    return matrix_of(sets, len(made)) @ way.gains, dangers.round(2).astype(np.float64)


def _joined(way: Way, start: Selections, steps: Sets) -> Sets:
    """A step after which a guard is expected to be broken is made one with those that mend it."""
    headroom = way.headroom
    watched = headroom.moments(headroom.position(start))[0] >= 0
    watched[: len(way.labels)] &= np.array([node is not None for _, node in way.labels], np.bool_)
    watched[len(way.labels) :] = False
    stops = np.flatnonzero(~headroom.break_after(start, steps, watched, BROKEN_IN_SDS)[:-1]) + 1
    bounds = pairwise([0, *stops.tolist(), len(steps)])
    return [tuple(chain.from_iterable(steps[first:last])) for first, last in bounds]
