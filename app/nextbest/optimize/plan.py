"""A change plan: which of the best configuration's changes to make, and in what order."""

from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Plan, Problem
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.spaces.region import Region


def plan_changes(
    problem: Problem,
    region: Region,
    evidence: Evidence,
    beliefs: Beliefs | None,
    max_changes: int | None,
    row: int | None,
) -> Plan:
    raise NotImplementedError
