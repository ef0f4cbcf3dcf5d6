"""One model across tasks."""

from nextbest.optimize.beliefs.single import SingleObjective


class AcrossTasks(SingleObjective):
    pass
