"""Chooses among outcome transforms by how well each lets the process predict the better results."""

import numpy as np
from scipy.special import log_ndtr

from nextbest.optimize.arrays import Rows
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.transform import USUAL, OutcomeTransform

HEAD_START = 3.0
"""Of the usual transform, in log likelihood."""


def likeliest(kept: OutcomeTransform, process: GaussianProcess, held: Rows) -> OutcomeTransform:
    """`process` has been fitted under `kept`, and holds the results at the places `held`.

    Each result is predicted from those before it. Of the worse half, only that they are worse
    has to be foreseen: or else a flat function with an exact cliff would win.
    """
    if not kept.targets.any() or not (rivals := kept.rivals()):
        return kept
    every, factor = [kept, *rivals], process.factor
    targets = np.stack([each.targets[held] for each in every], 1)
    slopes = np.stack([each.log_slopes[held] for each in every], 1)
    misses = factor.whiten(factor.lower.new_tensor(targets)).cpu().numpy()
    sizes = np.sqrt(np.square(misses).mean(0))
    sds = factor.lower.diagonal()[: len(held), None].cpu().numpy() * sizes
    misses = misses / sizes
    middle = np.argsort(kept.shortfalls[held], kind="stable")[len(held) // 2]
    is_better = (kept.shortfalls[held] < kept.shortfalls[held][middle])[:, None]
    densities = slopes - np.log(sds) - np.square(misses) / 2
    chances = log_ndtr(misses + (targets[middle] - targets) / sds)
    scores = np.where(is_better, densities, chances).sum(0)
    scores += [HEAD_START * (each.strength == USUAL) for each in every]
    return every[int(scores.argmax())]
