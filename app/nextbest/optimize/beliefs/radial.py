"""A radial-basis network."""

from nextbest.optimize.beliefs.single import SingleObjective


class RadialNetwork(SingleObjective):
    pass
