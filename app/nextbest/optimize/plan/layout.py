"""A plan whose target is chosen, laid out in steps and stages."""

import math
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from nextbest.optimize.contract import Plan, Predictions, Rollout, Stage
from nextbest.optimize.plan.order import ordered, with_gains
from nextbest.optimize.plan.stages import cut, protected
from nextbest.optimize.plan.way import Way
from nextbest.optimize.predict import as_predictions


def laid_out(way: Way, plan: Plan, count: int | None) -> Plan:
    """In `count` stages, if that is given. The plan has the predictions of its ends, if any."""
    changes, last = way.changes, plan.target.predictions
    ends = cut(way, count) if count else [changes.all]
    stages = ordered(way, ends)
    means = (plan.baseline[0].mean, last[0].mean) if way.forecast else None
    plan = replace(plan, steps=with_gains(way, list(chain.from_iterable(stages)), means))
    if not count:
        return plan
    predictions: list[Predictions] = [()] * (len(ends) - 1)
    if way.forecast and predictions:
        moments = way.forecast.predict(changes.points(np.array(ends[:-1])))
        predictions = list(map(as_predictions, moments))
    costs = [math.fsum(changes.costs[list(chain.from_iterable(own))]) for own in stages]
    rollout = Rollout(
        count,
        tuple(map(Stage, accumulate(map(len, stages)), costs, [*predictions, last])),
        protected(way, ends),
        tuple(way.checks.refuted_rows().tolist()),
        len(ends) < count and len(changes.steps()) <= len(ends),
    )
    return replace(plan, rollout=rollout)
