"""What a chunk of the parts' processes says of better hyperparameters."""

from typing import NamedTuple

import torch
from torch import Tensor

from nextbest.optimize.models.additive.local import LocalGPs, likeliest_factor

SCALE_CONFIDENCE, SCALE_STEPS = 1.0, 4
"""As how many results it counts that a part is as large on one task as on another."""


class GradientTerms(NamedTuple):
    """For variances θ, with K' the derivative of the covariance K by each, and K w = targets."""

    claimed: Tensor
    """wᵀ K' w"""
    expected: Tensor
    """tr(K⁻¹ K'), which is what that comes to if θ is right."""

    def step(self, variances: Tensor, prior: Tensor, confidence: float) -> Tensor:
        """MacKay's update, under a prior that counts as `confidence` observed effects."""
        claimed = variances.square() * self.claimed + confidence * prior
        return claimed / (variances * self.expected + confidence)


def gradient_terms(processes: LocalGPs) -> tuple[list[GradientTerms], Tensor]:
    """Of `effects`, `pairs`, `noise` and, summed to (R, R), the mixed features' covariance;
    and (c, n) K⁻¹ targets, which are the misfits."""
    lower, weights = processes.solution.lower, processes.solution.weights
    claimed = _traces(processes, weights * weights.mT)
    expected = _traces(processes, torch.cholesky_inverse(lower).mT)  # Symmetric, and now by rows.
    return list(map(GradientTerms, claimed, expected)), weights[..., 0]


def shape_equations(processes: LocalGPs) -> tuple[Tensor, Tensor]:
    """These parts' terms of the normal equations for a step of the shapes: (SR, SR), (SR,)."""
    own, (lower, left, _) = processes.hyperparameters, processes.solution
    design = own.filled_loadings.mT @ processes.features.flatten(2)
    design = design.view(len(lower), -1, lower.shape[1])
    whitened = torch.linalg.solve_triangular(lower, design.mT, upper=False).flatten(0, 1)
    return whitened.T @ whitened, whitened.T @ left.flatten()


def likelier_scales(processes: LocalGPs) -> Tensor:
    """(c, tasks) Each goes half way to its best value given the others, several times."""
    own, (lower, left, stretch) = processes.hyperparameters, processes.solution
    if processes.sample.same_task is None:
        return own.task_scales
    sizes = processes.studies[:, 0] + (own.correlation * stretch)[:, None] * processes.studies[:, 1]
    columns = (processes.sample.by_task * (sizes * processes.targets)[:, None]).mT
    whitened = torch.linalg.solve_triangular(lower, columns, upper=False)
    products, factors = whitened.mT @ whitened, torch.ones_like(own.task_scales)
    squares = products.diagonal(dim1=1, dim2=2)
    # What the prior mean takes from each task's column.
    pulls = (whitened.mT @ (left - whitened.sum(2, keepdim=True)))[..., 0]
    counts = (processes.present @ processes.sample.by_task.T - 1).clamp_min(0) + SCALE_CONFIDENCE
    for _ in range(SCALE_STEPS):
        others = (products @ factors[..., None])[..., 0] - squares * factors + pulls
        prior = SCALE_CONFIDENCE * own.task_scales.square()
        factors = (factors * likeliest_factor(squares + prior, others, counts)).sqrt()
    # Their common factor is the variances' business. Left free, it drifts, and the shapes that
    # all parts share then fit none of them.
    logs = (own.task_scales * factors).log()
    return (logs - logs.mean(1, keepdim=True)).exp()


def _traces(processes: LocalGPs, matrices: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """tr(M K') for the derivatives K' of `gradient_terms`."""
    own, (own_gram, others_gram) = processes.hyperparameters, processes.grams
    noise = (processes.present * matrices.diagonal(dim1=1, dim2=2)) @ processes.sample.by_noise.T
    matrices = processes.correlated(matrices, own)
    with_own, with_others = matrices * own_gram, matrices * others_gram
    by_own = with_own.sum((1, 2))
    others = others_gram.flatten(1)[:, None]
    by_p, by_q = (others @ each.flatten(1)[..., None] for each in (with_own, with_others))
    by_others = with_own.mul_(own.p).add_(matrices).addcmul_(2 * own.q, with_others)
    features, amplitudes = processes.features, own.effects[..., None, None]
    weighted, mixed = (features.flatten(1, 2) @ by_others).view_as(features), own.mixing[0]
    if len(mixed):
        products = weighted @ features.mT
        effects = products.diagonal(dim1=2, dim2=3).sum(2)
        of_own = features[:, 0] @ with_others.mul_(own.p).addcmul_(amplitudes[:, 0], matrices)
        mixed = ((products * amplitudes)[:, 1:].sum(1) + of_own @ features[:, 0].mT).sum(0)
    else:
        effects = weighted.mul_(features).flatten(2).sum(2)
    effects[:, 0] = by_own
    return effects, torch.cat([by_p, by_q / own.spread], 1)[..., 0], noise, mixed
