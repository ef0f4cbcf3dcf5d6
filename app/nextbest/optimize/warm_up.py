"""Proves a device, and takes torch's lazy imports and first-call costs out of the first ask."""

import numpy as np
import torch

from nextbest.optimize.contract import Axis, History, Options, Problem, Request
from nextbest.optimize.engine import Engine


def warm_up(device: torch.device) -> None:
    """Fits and searches a tiny problem. Raises if the model does not run on that very device."""
    points = np.array([[0, 0], [1, 2], [2, 1]])
    history = History(points, np.zeros(3, np.int8), np.arange(3.0)[:, None], np.zeros(3, bool))
    problem = Problem((Axis(3, ordered=True),) * 2, None, Options(initial_trials=0), seed=0)
    answer = Engine(problem, device).suggest(Request(history, count=1, drawn=0, state=None))
    if answer.fallback_cause:
        raise RuntimeError(answer.fallback_cause)
