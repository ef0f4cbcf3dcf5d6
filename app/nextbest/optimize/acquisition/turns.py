"""The turns of a search on additive models: most climb a draw, and some the mean itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.penalty import Penalty
from nextbest.optimize.arrays import Values
from nextbest.optimize.models.model_list import ModelList

DRAW_SCALE = 0.8
"""A draw's spread, against the posterior's. It fades as the posterior narrows."""
EXPLOIT_EVERY = 5
"""Among hundreds of axes a draw always errs in some, so no result would show what has been
learnt. Every so often, then, the mean itself is climbed."""
INCUMBENT_BONUS = 0.7
"""Exploiting favours the best point's levels by so many standard deviations. That it is the best
is evidence too, and of many changes that just seem to gain, most lose."""
EXPLOIT_TARGET_EVERY, TARGET_BONUS, SCOUT_SCALE = 2, 0.2, 1.2
"""The same three, where cheaper tasks do most of the learning."""
BOLD_SHARE, BOLD_SCALE = 0.75, 1.4
"""Such draws are wider, take in the metrics that have bounds, and trust that. A search that always
heeds the risk never learns what lies just beyond the settings that it knows to be safe."""
DIRECTIONS = 5
"""So many weightings of several objectives are climbed, and the hypervolume picks among them."""


@dataclass(frozen=True)
class Turn:
    """What one search is to climb."""

    draw_scale: float = 0.0
    """Against the posterior's spread. At 0 it is the mean."""
    bonus: float = 0.0
    """See `INCUMBENT_BONUS`."""
    is_bold: bool = False
    """The metrics that have bounds are drawn too."""
    start: Tensor | None = None
    """(d,) in place of the best result."""
    penalties: Sequence[Penalty] = ()
    """Each stricter than the last."""


class Turns(Protocol):
    directions: int
    """How many weightings of several objectives a search climbs."""
    further_climbs: int
    """As how many climbs its penalties count."""

    @property
    def owes_check(self) -> bool:
        """Whether the best setting is now to be run on a task where it has no result."""

    def take(self, blend: Values, weights: Values, rng: np.random.Generator) -> Turn:
        """The next, for the objectives by their (o,) weights."""

    def scout(self) -> None:
        """From now on they are only to teach."""

    def settle(self) -> None:
        """From now on they seek the best that is expected, and safe."""


class FreeTurns:
    """Without guards."""

    directions, further_climbs = DIRECTIONS, 0

    def __init__(self, models: ModelList, may_be_bold: bool) -> None:
        data, self._may_be_bold, self._draw_scale = models.data, may_be_bold, DRAW_SCALE
        every, self._bonus = EXPLOIT_EVERY, INCUMBENT_BONUS
        if models.tasks.target is not None:
            every, self._bonus = EXPLOIT_TARGET_EVERY, TARGET_BONUS
        # Trials that are out together would all climb the same mean.
        self._period = max(every, int(data.counts[data.pending].sum()) + 1)
        self._until_exploit = -len(data.searched) % self._period

    @property
    def owes_check(self) -> bool:
        """After each exploit, so that the best settings get results on every task."""
        return self._until_exploit in (-1, self._period - 1)

    def take(self, blend: Values, weights: Values, rng: np.random.Generator) -> Turn:
        exploits, self._until_exploit = not self._until_exploit, self._until_exploit - 1
        if exploits:
            return Turn(bonus=self._bonus)
        if self._may_be_bold and rng.random() < BOLD_SHARE:
            return Turn(BOLD_SCALE, is_bold=True)
        return Turn(self._draw_scale)

    def scout(self) -> None:
        self._until_exploit, self._draw_scale = -1, SCOUT_SCALE

    def settle(self) -> None:
        self._until_exploit, self._bonus = 0, 0.0
