"""The acquisition functions, from BoTorch. Everything is in the units of the targets."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from botorch.acquisition.acquisition import AcquisitionFunction
from botorch.acquisition.analytic import (
    LogExpectedImprovement,
    LogProbabilityOfImprovement,
    UpperConfidenceBound,
)
from botorch.models.model import Model
from torch import Tensor

MIN_VARIANCE = 1e-12
HOPELESS, CERTAIN = -1e4, 10.0
"""Gains, in standard deviations."""


@dataclass(frozen=True)
class Goal:
    """Its tensors are scalars on the model's device."""

    to_beat: Tensor
    beta: Tensor
    sd_factor: float = 1.0
    """The factor by which posterior standard deviations are widened before they are scored."""
    sd_power: float = 1.0
    """They are first raised to this. Under 1, it widens the small ones most."""

    def widened(self, variance: Tensor) -> Tensor:
        if self.sd_power != 1:
            variance = variance.clamp_min(MIN_VARIANCE) ** self.sd_power
        return self.sd_factor**2 * variance


class _LogExpectedImprovement(LogExpectedImprovement):
    """An ascent scores a few points many times, so its time goes with the count of operations.
    For it, one formula replaces BoTorch's three, at the price of clamping the far tails."""

    def forward(self, X: Tensor) -> Tensor:
        if not X.requires_grad:
            exact: Tensor = super().forward(X)
            return exact
        posterior: Any = self.model.posterior(X)
        sd = posterior.variance.view(-1).clamp_min(MIN_VARIANCE).sqrt()
        gain = posterior.mean.view(-1) - self.best_f
        z = gain / sd
        capped = z.clamp_max(CERTAIN)
        near = capped.clamp_min(HOPELESS)
        # EI = sd φ(z) (1 + z Φ(z) / φ(z)), and once the gain is certain it is the gain itself.
        ratio = math.sqrt(math.pi / 2) * torch.special.erfcx(near * -math.sqrt(0.5))
        size = sd.maximum(gain / CERTAIN) * (1 + near * ratio)
        value: Tensor = size.log() - (capped.square() + math.log(2 * math.pi)) / 2
        return value


def expected_improvement(model: Model, goal: Goal) -> AcquisitionFunction:
    return _LogExpectedImprovement(model, goal.to_beat)


def probability_of_improvement(model: Model, goal: Goal) -> AcquisitionFunction:
    return LogProbabilityOfImprovement(model, goal.to_beat)


def upper_confidence_bound(model: Model, goal: Goal) -> AcquisitionFunction:
    return UpperConfidenceBound(model, goal.beta)


def take_first(model: Model, shortlist: Tensor, rng: np.random.Generator) -> int:
    return 0


def take_best_of_a_draw(model: Model, shortlist: Tensor, rng: np.random.Generator) -> int:
    """Thompson sampling: the position of the maximum of one joint draw over (q, d) points."""
    X = shortlist.double()
    # Our own normals, because BoTorch would take them from torch's global generator.
    normals = X.new_tensor(rng.standard_normal((1, len(X), 1)))
    draw = model.posterior(X).rsample_from_base_samples(torch.Size([1]), normals)
    return int(draw.argmax())


@dataclass(frozen=True)
class Acquisition:
    """The search ranks candidates by `score`; `take` then picks one of the top `shortlist`."""

    score: Callable[[Model, Goal], AcquisitionFunction]
    take: Callable[[Model, Tensor, np.random.Generator], int] = take_first
    shortlist: int = 1
