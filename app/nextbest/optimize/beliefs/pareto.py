"""Several objectives."""

from nextbest.optimize.beliefs.single import SingleObjective


class SeveralObjectives(SingleObjective):
    pass
