"""The acquisition functions, all from BoTorch. Everything is in the units of the targets."""

from collections.abc import Callable
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Goal:
    """Its tensors are scalars on the model's device."""

    to_beat: Tensor
    beta: Tensor
    boldness: float = 1.0
    """The factor by which posterior standard deviations are widened before they are scored."""


def expected_improvement(model: Model, goal: Goal) -> AcquisitionFunction:
    return LogExpectedImprovement(model, goal.to_beat)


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
