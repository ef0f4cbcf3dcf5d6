"""Differential evolution."""

from nextbest.optimize.search.genetic import GeneticSearch


class EvolutionSearch(GeneticSearch):
    pass
