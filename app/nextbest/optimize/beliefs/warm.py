"""One objective, with an earlier study to learn from."""

from nextbest.optimize.beliefs.single import SingleObjective


class WarmStarted(SingleObjective):
    pass
