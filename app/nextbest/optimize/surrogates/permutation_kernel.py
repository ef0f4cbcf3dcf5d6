"""A kernel on permutations."""

from collections.abc import Callable

from nextbest.optimize.contract import Edges
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.kernel import SpaceKernel
from nextbest.optimize.surrogates.stationary import RbfKernel


class PermutationKernel(RbfKernel):
    def __init__(
        self, space: Grid, edges: Edges | None, others: Callable[[Grid, Edges | None], SpaceKernel]
    ) -> None:
        super().__init__(space, edges)
