"""Kernels with a lengthscale for each axis."""

from nextbest.optimize.surrogates.stationary import MaternKernel, RbfKernel


class RelevanceRbf(RbfKernel):
    pass


class RelevanceMatern(MaternKernel):
    pass
