"""An objective that is the sum of its parts."""

from nextbest.optimize.beliefs.single import SingleObjective
from nextbest.optimize.contract import Problem
from nextbest.optimize.evidence import Evidence


class SumOfParts(SingleObjective):
    @staticmethod
    def suits(problem: Problem, evidence: Evidence) -> bool:
        return False
