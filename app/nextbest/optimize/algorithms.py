"""The names that a study can use, and the parts that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass

from nextbest.optimize.acquisition import functions
from nextbest.optimize.acquisition.functions import Acquisition
from nextbest.optimize.contract import Edges, Options, Problem
from nextbest.optimize.search import designs
from nextbest.optimize.search.context import Search
from nextbest.optimize.search.genetic import GeneticSearch
from nextbest.optimize.search.local import LocalSearch
from nextbest.optimize.search.relaxed import RelaxedSearch
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.graph_kernel import GraphKernel
from nextbest.optimize.surrogates.kernel import SpaceKernel
from nextbest.optimize.surrogates.stationary import MaternKernel, RbfKernel

KernelFactory = Callable[[Grid, Edges | None], SpaceKernel]
SearchFactory = Callable[[Grid, Problem], Search]


@dataclass(frozen=True)
class Composition:
    """How points are chosen once the initial design is done."""

    kernel: KernelFactory
    acquisition: Acquisition
    search: SearchFactory


DESIGNS: dict[str, designs.Design] = {
    "lhs": designs.latin_hypercubes,
    "sobol": designs.sobol,
    "random": designs.uniform,
}

KERNELS: dict[str, KernelFactory] = {
    "graph": GraphKernel,
    "rbf": RbfKernel,
    "matern": MaternKernel,
}

ACQUISITIONS: dict[str, Acquisition] = {
    "ei": Acquisition(functions.expected_improvement),
    "pi": Acquisition(functions.probability_of_improvement),
    "ucb": Acquisition(functions.upper_confidence_bound),
    "thompson": Acquisition(
        functions.upper_confidence_bound, take=functions.take_best_of_a_draw, shortlist=128
    ),
}


def _gp(search: SearchFactory) -> Callable[[Options], Composition]:
    return lambda options: Composition(
        KERNELS[options.kernel], ACQUISITIONS[options.acquisition], search
    )


ALGORITHMS: dict[str, Callable[[Options], Composition | None]] = {
    "gbo": _gp(GeneticSearch),
    "lsbo": _gp(LocalSearch),
    "naive-bo": _gp(RelaxedSearch),
    "random": lambda options: None,
}
"""An algorithm with no composition has no model, and goes on with uniformly random points."""
