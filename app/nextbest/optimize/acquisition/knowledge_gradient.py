"""The knowledge gradient of a finite set, exactly (Frazier, Powell and Dayanik 2009).

    KG(a, b) = E[max_i (a_i + b_i Z)] - max_i a_i = Σ_corners (rise in slope) f(-|z|)

The corners are those of the lines' upper envelope, at z, and f(z) = φ(z) + z Φ(z).
"""

import math

import torch
from torch import Tensor

MIN_SCORE = -300.0
"""The logarithm that stands for no gain."""
FAR = 25.0
"""A corner beyond this adds less than `MIN_SCORE`."""
MIN_RISE = 1e-9
"""Slopes that differ by less are one and the same, but for rounding."""
NOTHING = -1e30


def log_knowledge_gradient(intercepts: Tensor, slopes: Tensor) -> Tensor:
    """(...) from (..., lines). Differentiable."""
    # The corners to the left of 0 are those to the right of it, with the lines mirrored.
    a, b = torch.stack([intercepts, intercepts], -2), torch.stack([slopes, -slopes], -2)
    path = _envelope(a.detach(), b.detach())
    terms = log_expected_excess(-a.gather(-1, path).diff(), b.gather(-1, path).diff())
    total = terms.flatten(-2).logsumexp(-1)
    return total.logaddexp(total.new_tensor(MIN_SCORE))


def log_expected_excess(gaps: Tensor, sds: Tensor) -> Tensor:
    """log E[max(0, sd Z - |gap|)], which stays accurate far into the tail."""
    safe = sds.clamp_min(MIN_RISE)
    z = (gaps.abs() / safe).clamp_max(2 * FAR)
    mills_ratio = math.sqrt(math.pi / 2) * torch.special.erfcx(z / math.sqrt(2))
    logs = safe.log() - (z.square() + math.log(2 * math.pi)) / 2 + torch.log1p(-z * mills_ratio)
    return torch.where(sds > MIN_RISE, logs, NOTHING)


def _envelope(a: Tensor, b: Tensor) -> Tensor:
    """(..., steps) the lines that are highest in turn as z rises from 0. The last one repeats."""
    path = [a.argmax(-1, keepdim=True)]
    while True:
        rises = b - b.gather(-1, path[-1])
        crossings = ((a.gather(-1, path[-1]) - a) / rises).masked_fill_(rises <= MIN_RISE, math.inf)
        nearest, line = crossings.min(-1, keepdim=True)
        goes_on = nearest < FAR
        path.append(torch.where(goes_on, line, path[-1]))
        if not goes_on.any():
            return torch.cat(path, -1)
