"""What the insights need of one metric's model, whatever its kind.

A model works on a scale of its own. `plain` undoes its transform, and every share and average is
taken after that; `in_units` then only shifts and scales.
Shapes: m points, n results, a swept axes with L levels each, p pairs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.sweep import Sweep, backgrounds
from nextbest.optimize.surrogates.calibration import Calibration, LeftOut

Pairs = NDArray[np.int64]
"""(p, 2) free axes, the lower first."""


@dataclass(frozen=True)
class Curves:
    means: Values
    """(a, L) the plain prediction at each level, averaged over the other axes."""
    sds: Values
    """(a, L) of the same, less its average along the axis."""
    variances: Values
    """(a,) of the plain prediction along each axis while the others stand, averaged over those."""


class Landscape(ABC):
    def __init__(self, beliefs: Beliefs, calibration: Calibration, noise: float) -> None:
        """`noise` is the variance that the model leaves unexplained."""
        self.beliefs, self.space = beliefs, beliefs.space
        self.calibration, self.noise = calibration, noise

    @property
    @abstractmethod
    def work_per_point(self) -> int:
        """The tensor elements that `moments` takes for a point."""

    @property
    def spread(self) -> float:
        """The standard deviation of the results, or 1 if they are all equal."""
        return 1.0

    @abstractmethod
    def moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(m,) means and variances of the true values."""

    def plain(self, means: Values) -> Values:
        return means

    def plain_moments(self, means: Values, sds: Values) -> tuple[Values, Values]:
        return means, sds

    @abstractmethod
    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        """From (m,) plain values."""

    def in_units_of(self, rows: Rows, means: Values, sds: Values) -> list[Prediction]:
        """The same for what `left_out` says about some rows."""
        return self.in_units(means, sds)

    def backgrounds(self, count: int, rng: np.random.Generator) -> Tensor:
        return backgrounds(self.beliefs, count, rng)

    @abstractmethod
    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves: ...

    @abstractmethod
    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Pairs, Values]:
        """Pairs, and the variance that each causes beyond what its two axes do alone.

        Where not all pairs can be looked at, those of the first `ranked` axes are.
        """

    @abstractmethod
    def left_out(self) -> LeftOut: ...

    @abstractmethod
    def improvement(self, to_beat: Tensor) -> Scorer:
        """Scores by the logarithm of the expected improvement, less the costs of the risks."""


def on_host(tensor: Tensor) -> Values:
    values: Values = tensor.cpu().numpy()
    return values
