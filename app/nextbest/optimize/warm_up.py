"""Takes torch's lazy imports and first-call costs out of the first ask."""

import numpy as np
import torch

from nextbest.optimize.contract import Axis, History, Options, Problem, Request
from nextbest.optimize.optimizer import Optimizer


def warm_up(device: torch.device) -> None:
    """Fits and searches a tiny problem. Call it once, when a worker starts."""
    points = np.array([[0, 0], [1, 2], [2, 1]])
    history = History(points, np.zeros(3, np.int8), np.arange(3.0)[:, None], np.zeros(3, bool))
    problem = Problem((Axis(3, ordered=True),) * 2, None, Options(initial_trials=0), seed=0)
    Optimizer(problem, device).suggest(Request(history, count=1, drawn=0, state=None))
