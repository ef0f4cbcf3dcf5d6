"""Chooses the outcome transform under which a process predicts the better results best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import ModelState
from nextbest.optimize.surrogates.surrogate import Trained, is_due, with_refit_due
from nextbest.optimize.surrogates.transform import STRAIGHT, USUAL, OutcomeTransform

HEAD_START = 3.0
"""Of the usual transform, in log likelihood."""

Train = Callable[[OutcomeTransform, ModelState | None], Trained]


def train_under_likeliest(
    train: Train, values: Values, rows: Rows, state: ModelState | None, may_sharpen: bool
) -> tuple[Trained, OutcomeTransform]:
    """`values` are those of the history's `rows`. The state names the transform that it is for.

    Rivals are judged under the hyperparameters at hand, which costs next to nothing. That shows a
    gain of orders of magnitude, but not that a straight scale would make the function a simple
    one. So now and then the straight transform gets a fit of its own.
    """
    chosen = kept = OutcomeTransform(values, (state or {}).get("strength", USUAL))
    trained = train(kept, state)
    if kept.targets.any() and (rivals := kept.rivals(may_sharpen)):
        scores = _scores([kept, *rivals], trained, rows)
        straight = next((each for each in rivals if each.strength == STRAIGHT), None)
        if (chosen := [kept, *rivals][int(scores.argmax())]) is not kept:
            trained = train(chosen, None)
        elif straight and is_due(state, trained.state["results"]):
            tried = train(straight, with_refit_due(trained.state))
            if _scores([straight], tried, rows)[0] > scores[0]:
                chosen, trained = straight, tried
            else:
                trained = train(kept, trained.state)
    return replace(trained, state=trained.state | {"strength": chosen.strength}), chosen


def _scores(transforms: list[OutcomeTransform], trained: Trained, rows: Rows) -> Values:
    """Log likelihoods of the results, each as it is predicted from those before it.

    Of the worse half, only that they are worse has to be foreseen. Otherwise a flat function with
    an exact cliff would win.
    """
    held, factor = rows.searchsorted(trained.rows), trained.process.factor
    targets = np.stack([each.targets[held] for each in transforms], 1)
    slopes = np.stack([each.log_slopes[held] for each in transforms], 1)
    misses = factor.whiten(factor.lower.new_tensor(targets)).cpu().numpy()
    sizes = np.sqrt(np.square(misses).mean(0)).clip(1e-100)
    sds = factor.lower.diagonal()[: len(held), None].cpu().numpy() * sizes
    misses, shortfalls = misses / sizes, transforms[0].shortfalls[held]
    middle = np.argsort(shortfalls, kind="stable")[len(held) // 2]
    densities = slopes - np.log(sds) - np.square(misses) / 2
    chances = log_ndtr(misses + (targets[middle] - targets) / sds)
    scores: Values = np.where((shortfalls < shortfalls[middle])[:, None], densities, chances).sum(0)
    return scores + [HEAD_START * (each.strength == USUAL) for each in transforms]
