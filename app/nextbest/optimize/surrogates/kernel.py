"""What the Gaussian process needs of a kernel, beyond GPyTorch's interface.

*Points* are int64 tensors of levels. *Positions* are float64, which holds every level up to 2**53,
and may lie between the levels of ordered axes.
Shapes: d axes, m and n points, b bases with k moves each.
"""

import math
from abc import abstractmethod
from typing import Any, Generic, TypeVar

import gpytorch
import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves

ELEMENTS_PER_CHUNK = 2**17
MAX_ELEMENTS = 2**20
MIN_ROWS_PER_CHUNK = 8
AXES_PER_ROW = 64

Coefficients = TypeVar("Coefficients")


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
    """A prior covariance of standardised results, together with the variance of their noise."""

    work_per_pair: int
    """Tensor elements that one covariance takes. Every bound on time and memory rests on it."""
    refit_rate = 1
    """How many times as often as usual its hyperparameters are refitted."""
    flattery = 1.0
    """How much more than usual its hyperparameters flatter a result that is left out."""

    product_axes = 0
    """The axes that it takes in by a matrix product. Scaling the points for that is then most of
    the work, unless a chunk has many rows."""

    def __init__(self, noise_prior: tuple[float, float] = (-7.0, 2.0)) -> None:
        """The prior is the mean and standard deviation of the logarithm of the variance."""
        super().__init__()
        self.log_noise = log_normal(self, "log_noise", *noise_prior)

    @property
    def noise(self) -> Tensor:
        return self.log_noise.exp()

    @property
    def noise_prior(self) -> tuple[float, float]:
        return float(self.log_noise_prior.loc), float(self.log_noise_prior.scale)

    def expect_noise(self, variance: float) -> None:
        """Moves the centre of the noise's prior."""
        self.log_noise_prior.loc.fill_(math.log(variance))

    @property
    def nbytes(self) -> int:
        """The size of the tables that the kernel and its parts hold."""
        held = [value for module in self.modules() for value in vars(module).values()]
        tensors = [value for value in held if isinstance(value, Tensor)]
        return sum((t.values() if t.is_sparse else t).nbytes for t in tensors)

    @abstractmethod
    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(m, n) covariances of (m, d) and (n, d) points."""

    @abstractmethod
    def variance(self, points: Tensor) -> Tensor:
        """(m,) the diagonal of `between(points, points)`."""

    def at(self, where: Tensor | Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """(m, n) covariances with `right`, and (m,) variances, of points, positions or moves."""
        if isinstance(where, Moves):
            return self.at_moves(where, right)
        if where.is_floating_point():
            return self.at_positions(where, right)
        return self.forward(where, right), self.variance(where)

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """`at` for the b k moved points. A kernel may have a faster way."""
        return self.at(moves.points.flatten(0, 1), right)

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """`at` for positions, differentiably."""
        return self.between(positions, right), self.variance(positions)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        """`between` for points, in bounded memory."""
        matrix = self._in_chunks(x1.long(), x2.long())
        return matrix.diagonal() if diag else matrix

    def gram(self, points: Tensor) -> Tensor:
        """(n, n) `forward(points, points)`, computing little more than one triangle."""
        n, rows = len(points), self._rows_per_chunk(len(points))
        blocks = [self._strip(points[i : i + rows], points[: i + rows]) for i in range(0, n, rows)]
        lower = torch.cat([torch.nn.functional.pad(b, (0, n - b.shape[1])) for b in blocks])
        return lower.tril() + lower.tril(-1).T

    def _in_chunks(self, left: Tensor, right: Tensor) -> Tensor:
        chunks = torch.split(left, self._rows_per_chunk(len(right)))
        return torch.cat([self._strip(chunk, right) for chunk in chunks])

    def _strip(self, left: Tensor, right: Tensor) -> Tensor:
        """`between`, in pieces where even the fewest rows would make a large tensor."""
        columns = max(1, MAX_ELEMENTS // (self.work_per_pair * max(1, len(left))))
        return torch.cat([self.between(left, piece) for piece in torch.split(right, columns)], 1)

    def _rows_per_chunk(self, columns: int) -> int:
        """Chunks bound memory, and are fastest when they fit into the processor's cache."""
        cached = ELEMENTS_PER_CHUNK // (self.work_per_pair * max(1, columns))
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
