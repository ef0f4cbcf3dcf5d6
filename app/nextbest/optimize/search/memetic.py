"""Memetic search."""

from nextbest.optimize.search.genetic import GeneticSearch


class MemeticSearch(GeneticSearch):
    pass
