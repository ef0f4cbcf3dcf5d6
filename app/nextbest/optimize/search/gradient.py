"""Gradient search."""

from nextbest.optimize.search.genetic import GeneticSearch


class GradientSearch(GeneticSearch):
    pass
