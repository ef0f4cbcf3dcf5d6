"""A space with permutations."""

from collections.abc import Sequence

import torch

from nextbest.optimize.contract import Axis
from nextbest.optimize.spaces.grid import Grid


class Arrangement(Grid):
    def __init__(
        self, axes: Sequence[Axis], permutations: Sequence[range], device: torch.device
    ) -> None:
        super().__init__(axes, device)
