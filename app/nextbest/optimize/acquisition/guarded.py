"""The turns of a search on additive models whose parts have guards.

Among hundreds of guards, a trial that gains much breaks some by surprise, and one that surely
keeps them all learns little. So trials take turns. *Bold* ones learn, from draws of the models. An
*advance* goes by their means, and weighs the risk. A *repair* starts from a result that is nearly
safe, and changes little more than it has to. Prices are in units of a typical part's variation.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.penalty import Penalty
from nextbest.optimize.arrays import Values
from nextbest.optimize.models.additive.guards import Margins
from nextbest.optimize.models.additive.total import roots_of
from nextbest.optimize.models.model_list import ModelList

CYCLE, REPAIRS = 6, 2
"""Of so many trials the first is an advance, and so many repairs follow if they are needed."""
OBJECTIVE_DRAW, GUARD_DRAW = 1.2, 1.5
"""The spreads of bold draws, against the posterior's."""
BOLD_PRICES, BOLD_DOUBT = (1.0, 3.0), 0.0
"""Of a shortfall. Prices rise in steps, as a gain may need a neighbour's change to be safe."""
RISK_PRICES = (0.03, 0.1, 0.3)
MENDING_PER_SHORTFALL, MENDING_PER_GUARD = 3.0, 0.5
"""The supposed cost of making a result safe. The second counts only in choosing a repair."""
MIN_STAKE = 3.0
"""A repair prices risk by the gain that is at stake, but never lower than this."""
NOISE_IF_STILL, NOISE_PER_MOVE = 0.05, 0.25
"""What a model takes for noise in an exact result stays as it was told, until something moves."""


Kind = Literal["bold", "advance", "repair"]


@dataclass(frozen=True)
class Turn:
    start: Tensor
    """(d,)"""
    penalties: list[Penalty]
    """Each stricter than the last."""


class GuardedTurns:
    def __init__(self, models: ModelList) -> None:
        self._models, data = models, models.data
        assert data.history.parts is not None
        self._rows, self._place = data.history.parts.rows, len(data.searched)
        self._is_alone = not len(data.pending)
        self._shortfalls = np.sum([each.shortfalls() for each in models.guards], axis=0)
        broken = data.history.broken_guards
        self._broken = np.zeros(len(self._rows)) if broken is None else broken[self._rows]
        self._margins: dict[tuple[int, ...], Margins] = {}

    @property
    def has_ended_repairs(self) -> bool:
        return self._place % CYCLE == REPAIRS + 1

    def next_kind(self, blend: Values, weights: Values, unit: float) -> Kind:
        """For the objectives by their (o,) weights, of which a typical part varies by `unit`."""
        phase, is_alone = self._place % CYCLE, self._is_alone
        self._place, self._is_alone = self._place + 1, False
        # A second repair is of use only once the first has been told.
        if 1 <= phase <= (REPAIRS if is_alone else 1):
            row = self._most_promising(blend, weights, unit, MENDING_PER_GUARD)[0]
            return "repair" if self._broken[self._rows.searchsorted(row)] else "bold"
        return "bold" if phase else "advance"

    def turn(
        self, kind: Kind, blend: Values, weights: Values, unit: float, rng: np.random.Generator
    ) -> Turn:
        per_guard = MENDING_PER_GUARD * (kind == "repair")
        row, stake = self._most_promising(blend, weights, unit, per_guard)
        start, margins = self._models.data.points(np.array([row]))[0], self._around(row, blend)
        if kind == "bold":
            margins = _drawn(margins, rng)
            penalties = [Penalty(margins, rng, 0, unit * each, BOLD_DOUBT) for each in BOLD_PRICES]
        elif kind == "advance":
            penalties = [Penalty(margins, rng, unit * each) for each in RISK_PRICES]
        else:
            margins = margins if self._models.data.is_noisy else _as_told(margins)
            penalties = [Penalty(margins, rng, max(stake, unit * MIN_STAKE))]
        return Turn(start, penalties)

    def _most_promising(
        self, blend: Values, weights: Values, unit: float, per_guard: float
    ) -> tuple[int, float]:
        """The result that would be best once it is mended, and its lead over the best safe one."""
        data, (rows, values) = self._models.data, self._models.true_values(blend)
        rows, own, places = np.intersect1d(rows, self._rows, return_indices=True)
        if not len(rows):
            return int(np.intersect1d(self._rows, data.results)[-1]), 0.0
        merits = values[own] @ weights
        mending = MENDING_PER_SHORTFALL * self._shortfalls + per_guard * self._broken
        best = int((merits - unit * mending[places]).argmax())
        safest = merits.max(initial=merits.min(), where=np.isin(rows, data.feasible))
        return int(rows[best]), float(merits[best] - safest)

    def _around(self, row: int, blend: Values) -> Margins:
        """On all the members of a blend. A batch mostly starts from one result."""
        members = np.flatnonzero(blend).tolist()
        if (key := (row, *members)) not in self._margins:
            each = [guard.margins(row, task) for guard in self._models.guards for task in members]
            self._margins = {key: Margins.join(each)}
        return self._margins[key]


def _drawn(margins: Margins, rng: np.random.Generator) -> Margins:
    roots = roots_of(margins.covariances.flatten(0, 1))
    errors = roots @ roots.new_tensor(rng.standard_normal((*roots.shape[:2], 1)))
    errors = errors.view_as(margins.slopes) * _are_filled(margins)
    return replace(margins, slopes=margins.slopes + GUARD_DRAW * errors)


def _as_told(margins: Margins) -> Margins:
    moving = NOISE_PER_MOVE * margins.noises[:, None, None] * _are_filled(margins)
    covariances = margins.covariances + torch.diag_embed(moving.expand_as(margins.slopes))
    return replace(margins, noises=NOISE_IF_STILL * margins.noises, covariances=covariances)


def _are_filled(margins: Margins) -> Tensor:
    """(j, K, 1) of the slots."""
    return margins.covariances.any(3).any(2, keepdim=True)
