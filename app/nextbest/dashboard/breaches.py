"""The guards that one trial breaks."""

import math

from nextbest.spec.constraints.guards import breaches
from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.studies.results.guards import amounts_at, verdicts_of
from nextbest.studies.scope import reading
from nextbest.studies.trials.records import find_trial


class BrokenGuard(Reply):
    metric: str
    part: str | None
    """Null if no part of the metric is known."""
    amount: float | None
    """The mean of the trial's replicates, or null if they lack the part."""
    at_least: float | None
    at_most: float | None


def read_breaches(database: Database, name: str, trial: str) -> list[BrokenGuard]:
    with reading(database, name) as study:
        row, verdicts = find_trial(study, trial), verdicts_of(study)
        if verdicts is None or row.status != "complete":
            return []
        # One that is excluded has no replicates.
        among = None if row.excluded else amounts_at(study, study.settings_of(row), row.task)
        amounts = among or study.definition.goals.guards.amounts([row.parts])
    limits, broken = verdicts.limits[row.task], []
    for metric, part, amount in breaches(limits, amounts):
        ends = (math.nan, math.nan) if part is None else limits[metric][part]
        low, high = (end if math.isfinite(end) else None for end in ends)
        broken.append(
            BrokenGuard(metric=metric, part=part, amount=amount, at_least=low, at_most=high)
        )
    return broken
