"""What the exact GP needs of a kernel, beyond GPyTorch's interface.

Shapes: d axes, m and n points, b bases with k moves each.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import gpytorch
import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_IN_CACHE, rows_per_chunk
from nextbest.optimize.space.grid import Moves, Where, points_of

MIN_ROWS_PER_CHUNK = 8
AXES_PER_ROW = 64

Coefficients = TypeVar("Coefficients")
Gradients = dict[Tensor, Tensor]
"""By each hyperparameter."""
Pullback = Callable[[Tensor], Gradients]
"""From a loss's symmetric (n, n) gradient by a Gram matrix."""


def log_normal(
    module: gpytorch.Module, name: str, mean: float, sd: float, size: int = 1
) -> torch.nn.Parameter:
    """Registers `size` hyperparameters as their logs, under a normal prior and at its mean."""
    moments = torch.tensor([mean, sd], dtype=torch.float64)
    logs = torch.nn.Parameter(moments[0].repeat(size))
    prior = gpytorch.priors.NormalPrior(*moments)
    module.register_parameter(name, logs)
    module.register_prior(f"{name}_prior", prior, name)
    return logs


class SpaceKernel(gpytorch.kernels.Kernel):  # type: ignore[misc]
    """A prior covariance of standardised results."""

    work_per_pair: int
    """Tensor elements that one covariance takes. Every bound on time and memory rests on it."""
    refit_rate = 1
    """How many times as often as usual its hyperparameters are refitted."""
    flattery = 1.0
    """How much more than usual its hyperparameters flatter a result that is left out."""

    product_axes = 0
    """The axes that it takes in by a matrix product. Scaling the points for that is then most of
    the work, unless a chunk has many rows."""

    noise_prior = (-7.0, 2.0)
    """The mean and sd of the logarithm of the variance that it is expected to leave."""

    @property
    def nbytes(self) -> int:
        """The size of the tables that the kernel and its parts hold."""
        held = [value for module in self.modules() for value in vars(module).values()]
        held += [each for value in held if isinstance(value, tuple) for each in value]
        tensors = [value for value in held if isinstance(value, Tensor)]
        return sum((t.values() if t.is_sparse else t).nbytes for t in tensors)

    @abstractmethod
    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(m, n) covariances of (m, d) and (n, d) points."""

    @abstractmethod
    def variance(self, points: Tensor) -> Tensor:
        """(m,) the diagonal of `between(points, points)`."""

    def with_own_noise(self, points: Tensor, variances: Tensor) -> Tensor:
        """(n,) the variances of results at (n, d) points, and any noise that only some have."""
        return variances

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        """(m, n) covariances with `right`, and (m,) variances, of points, positions or moves."""
        if isinstance(where, Moves):
            return self.at_moves(where, right)
        if where.is_floating_point():
            return self.at_positions(where, right)
        return self.cross(where, right), self.variance(where)

    def covariances(self, where: Where, right: Tensor) -> Tensor:
        """The first of those alone."""
        is_points = not (isinstance(where, Moves) or where.is_floating_point())
        return self.cross(points_of(where), right) if is_points else self.at(where, right)[0]

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """`at` for the b k moved points. A kernel may have a faster way."""
        return self.at(points_of(moves), right)

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """`at` for positions, differentiably."""
        return self.between(positions, right), self.variance(positions)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        """GPyTorch's entry, for (..., m, d) and (..., n, d) positions."""
        if batch := np.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]):
            x1, x2 = (x.expand(*batch, -1, -1) for x in (x1, x2))
            return torch.stack([self.forward(*pair, diag) for pair in zip(x1, x2, strict=True)])
        matrix = self.at(x1.double(), x2.double())[0]
        return matrix.diagonal() if diag else matrix

    def gram(self, points: Tensor) -> Tensor:
        """(n, n) `cross(points, points)`, computing little more than one triangle."""
        if len(strips := self._triangle(len(points))) == 1:
            return self._strip(points, points)
        return mirrored([self._strip(points[rows], points[: rows.stop]) for rows in strips])

    def gram_with_gradient(self, points: Tensor) -> tuple[Tensor, Pullback]:
        """For a fit. A kernel may have a faster way than autograd."""
        with torch.enable_grad():
            gram = self.gram(points)
        return gram.detach(), lambda by_gram: gradients_of([*self.parameters()], [gram], [by_gram])

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
        """`between`, in bounded memory."""
        if len(left) <= (rows := self._rows_per_chunk(len(right))):
            return self._strip(left, right)
        return torch.cat([self._strip(chunk, right) for chunk in torch.split(left, rows)])

    def _strip(self, left: Tensor, right: Tensor) -> Tensor:
        """`between`, in pieces where even the fewest rows would make a large tensor."""
        if len(right) <= (columns := rows_per_chunk(2 * self.work_per_pair * len(left))):
            return self.between(left, right)
        return torch.cat([self.between(left, piece) for piece in torch.split(right, columns)], 1)

    def _triangle(self, n: int) -> list[slice]:
        """The rows of strips that each reach to the diagonal."""
        rows = self._rows_per_chunk(n)
        return [slice(start, start + rows) for start in range(0, n, rows)]

    def _rows_per_chunk(self, columns: int) -> int:
        """Chunks bound memory, and are fastest when they fit into the processor's cache."""
        cached = 2 * ELEMENTS_IN_CACHE // (self.work_per_pair * max(1, columns))
        return max(MIN_ROWS_PER_CHUNK, self.product_axes // AXES_PER_ROW, cached)


class CachingKernel(SpaceKernel, Generic[Coefficients]):
    """In evaluation mode it keeps what follows from the hyperparameters, as GPyTorch's do."""

    _cached: Coefficients | None = None

    @abstractmethod
    def _compute_coefficients(self) -> Coefficients: ...

    def _coefficients(self) -> Coefficients:
        coefficients = self._cached or self._compute_coefficients()
        if self._cached is None and not self.training:
            self._cached = coefficients
        return coefficients

    def _clear_cache(self) -> None:
        self._cached = None


def mirrored(strips: Sequence[Tensor]) -> Tensor:
    """The symmetric matrix, from the strips of its lower triangle."""
    n = strips[-1].shape[1]
    matrix = strips[0].new_empty(n, n)
    for strip in strips:
        start, end = strip.shape[1] - len(strip), strip.shape[1]
        matrix[start:end, :end], matrix[:start, start:end] = strip, strip[:, :start].T
    return matrix


def gradients_of(
    logs: Sequence[Tensor], outputs: Sequence[Tensor], by_outputs: Sequence[Tensor]
) -> Gradients:
    """By autograd, for those of the hyperparameters that the outputs depend on."""
    # Handed `by_outputs` as an argument, autograd would import SymPy to check their shapes.
    for output, by_output in zip(outputs, by_outputs, strict=True):
        output.register_hook(lambda _, given=by_output: given)  # type: ignore[no-untyped-call]
    with torch.enable_grad():
        found = torch.autograd.grad([each.sum() for each in outputs], logs, allow_unused=True)
    return {each: own for each, own in zip(logs, found, strict=True) if own is not None}


def is_for_a_fit(points: Tensor) -> bool:
    """Whether a gradient may be wanted, and by the hyperparameters alone."""
    return torch.is_grad_enabled() and not points.is_floating_point()


def differentiable_gram(kernel: SpaceKernel, points: Tensor) -> Tensor:
    """Puts a kernel's own gradient into autograd, for a kernel that is built on it."""
    gram: Tensor = _Gram.apply(kernel, points, *kernel.parameters())  # type: ignore[no-untyped-call]
    return gram


class _Gram(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: SpaceKernel, points: Tensor, *logs: Tensor) -> Tensor:
        ctx.logs, (gram, ctx.pullback) = logs, kernel.gram_with_gradient(points)
        return gram

    @staticmethod
    def backward(ctx: Any, by_gram: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(ctx.pullback(by_gram.lerp(by_gram.T, 0.5)).get, ctx.logs)


def is_same(one: Tensor, other: Tensor) -> bool:
    """For what a kernel keeps about the points that it was last asked about."""
    return one is other or (one.shape == other.shape and torch.equal(one, other))
