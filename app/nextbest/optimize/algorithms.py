"""The names that a study can use, and the parts that they stand for."""

from collections.abc import Callable
from functools import partial

from nextbest.optimize.acquisition import functions
from nextbest.optimize.acquisition.entropy import EntropyScorer
from nextbest.optimize.acquisition.functions import Acquisition
from nextbest.optimize.acquisition.gp_scorer import GpScorer
from nextbest.optimize.acquisition.thompson import ThompsonScorer
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.beliefs.pareto import SeveralObjectives
from nextbest.optimize.beliefs.parts import SumOfParts
from nextbest.optimize.beliefs.radial import RadialNetwork
from nextbest.optimize.beliefs.single import SingleObjective
from nextbest.optimize.beliefs.tasks import AcrossTasks
from nextbest.optimize.beliefs.warm_start import WarmStarted
from nextbest.optimize.components import Composition, KernelFactory, ScorerFactory, SearchFactory
from nextbest.optimize.contract import Problem
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.search import designs
from nextbest.optimize.search.evolution import EvolutionSearch
from nextbest.optimize.search.genetic import GeneticSearch
from nextbest.optimize.search.gradient import GradientSearch
from nextbest.optimize.search.local import LocalSearch
from nextbest.optimize.search.memetic import MemeticSearch
from nextbest.optimize.search.naive import NaiveSearch
from nextbest.optimize.surrogates.graph_kernel import GraphKernel
from nextbest.optimize.surrogates.permutation_kernel import PermutationKernel
from nextbest.optimize.surrogates.relevance import RelevanceMatern, RelevanceRbf
from nextbest.optimize.surrogates.stationary import MaternKernel, RbfKernel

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
BO_KERNELS = KERNELS | {"rbf": RelevanceRbf, "matern": RelevanceMatern}

_THOMPSON = Acquisition(functions.upper_confidence_bound, functions.take_best_of_a_draw, 128)
ACQUISITIONS: dict[str, ScorerFactory] = {
    "ei": partial(GpScorer, Acquisition(functions.expected_improvement)),
    "pi": partial(GpScorer, Acquisition(functions.probability_of_improvement)),
    "ucb": partial(GpScorer, Acquisition(functions.upper_confidence_bound)),
    "thompson": partial(GpScorer, _THOMPSON),
}
BO_ACQUISITIONS = ACQUISITIONS | {"thompson": ThompsonScorer, "pes": EntropyScorer}

BO_SEARCHES: dict[str, SearchFactory] = {
    "gradient": GradientSearch,
    "differential-evolution": EvolutionSearch,
}


def _gp(
    search: SearchFactory,
    problem: Problem,
    kernels: dict[str, KernelFactory] = KERNELS,
    acquisitions: dict[str, ScorerFactory] = ACQUISITIONS,
) -> Composition:
    kernel = kernels[problem.options.kernel]
    if problem.permutations:
        kernel = partial(PermutationKernel, others=kernel)
    acquisition = None if problem.tasks else acquisitions[problem.options.acquisition]
    return Composition(kernel, acquisition, search)


def _bo(problem: Problem) -> Composition:
    return _gp(BO_SEARCHES[problem.options.search], problem, BO_KERNELS, BO_ACQUISITIONS)


ALGORITHMS: dict[str, Callable[[Problem], Composition | None]] = {
    "gbo": partial(_gp, GeneticSearch),
    "lsbo": partial(_gp, LocalSearch),
    "naive-bo": partial(_gp, NaiveSearch),
    "bo": _bo,
    "rbfn": partial(_gp, MemeticSearch),
    "random": lambda problem: None,
}
"""An algorithm with no composition has no model, and goes on with uniformly random points."""


def beliefs_for(problem: Problem, evidence: Evidence) -> type[Beliefs]:
    if problem.options.name == "rbfn":
        return RadialNetwork
    if problem.tasks:
        return AcrossTasks
    if problem.objectives > 1:
        return SeveralObjectives
    if evidence.history.parts and not SumOfParts.objection(problem, evidence):
        return SumOfParts
    return WarmStarted if problem.earlier else SingleObjective
