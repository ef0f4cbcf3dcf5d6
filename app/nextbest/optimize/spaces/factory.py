"""The kind of space that a problem's axes make."""

import torch

from nextbest.optimize.contract import Problem
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.spaces.grid import Grid


def space_of(problem: Problem, device: torch.device) -> Grid:
    if problem.permutations:
        return Arrangement(problem.axes, problem.permutations, device)
    return Grid(problem.axes, device)
