"""The turns of a search on additive models whose parts have guards.

Among hundreds of guards, a trial that gains much breaks some by surprise, and one that surely
keeps them all learns little. So trials take turns. *Bold* ones learn, from draws of the models. An
*advance* goes by their means, and weighs the risk. A *repair* starts from a result that is nearly
safe, and changes little more than it has to. Prices are in units of a typical part's variation.
"""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.penalty import Penalty
from nextbest.optimize.acquisition.turns import Turn
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.models.additive.guards import Margins
from nextbest.optimize.models.additive.model import totals_in
from nextbest.optimize.models.additive.total import roots_of
from nextbest.optimize.models.model_list import ModelList

CYCLE, REPAIRS = 6, 2
"""Of so many trials the first is an advance, and so many repairs follow if they are needed.
More do, for as long as each breaks fewer guards than the last."""
KEPT_GAIN, STALLED = 0.6, 3
"""Repairs are given up once they keep less than this share of the gain that is to be had, or so
many have come no nearer to safety."""
OBJECTIVE_DRAW, GUARD_DRAW = 1.2, 1.5
"""The spreads of bold draws, against the posterior's."""
BOLD_PRICES = (1.0, 3.0)
"""Of a shortfall. Prices rise in steps, as a gain may need a neighbour's change to be safe."""
PRESSURE, USUAL_MISSES = 8.0, 0.15
"""The price of a guard rises with how often it has been broken of late, like a Lagrange multiplier.
Otherwise bold trials would never learn how to keep one that is cheap to break."""
RISK_PRICES = (0.05, 0.15, 0.5)
MENDING_PER_SHORTFALL, MENDING_PER_GUARD = 3.0, 0.5
"""The supposed cost of making a result safe. The second counts only in choosing a repair."""
MIN_STAKE = 3.0
"""A repair prices risk by the gain at stake for each broken guard, but never lower than this."""
RISK_PER_MOVE = 0.1
"""That a change breaks a guard that no model expects it to touch."""
NOISE_IF_STILL, NOISE_PER_MOVE = 0.05, 0.25
"""What a model takes for noise in an exact result stays as it was told, until something moves."""
CLIMBS = 2
"""A guard on every part adds the work of so many."""

Kind = Literal["bold", "advance", "repair"]


class GuardedTurns:
    # Each weighting would start from another result, and need the guards' tables there.
    directions = 1
    owes_check = False
    """`confirm` sees to that."""

    def __init__(self, models: ModelList) -> None:
        self._models, data = models, models.data
        assert data.history.parts is not None
        self._rows = np.intersect1d(
            data.history.parts.rows, data.results[data.counts[data.results]]
        )
        self._before, self._latest = np.append([0, 0], np.flatnonzero(data.counts))[-2:]
        self._place, self._is_alone = len(data.searched), not data.counts[data.pending].any()
        self._shortfalls = np.zeros(len(data.history.points))
        for guard in models.guards:
            self._shortfalls[data.history.parts.rows] += guard.shortfalls()
        broken = data.history.broken_guards
        self._broken = np.zeros(len(data.history.points), np.int64) if broken is None else broken
        self._margins: dict[tuple[int, ...], Margins] = {}
        self._only: Kind | None = None
        guards = sum(len(each.nodes) for each in models.guards) * models.tasks.count
        self.further_climbs = math.ceil(CLIMBS * guards / len(data.history.parts.nodes))

    def take(self, blend: Values, weights: Values, rng: np.random.Generator) -> Turn:
        units = [
            each.transform.shares(blend) @ [total.unit for total in totals_in(each)]
            for each in self._models.objectives
        ]
        aim = blend, weights, float(weights @ units)
        return self._turn(self._only or self._next_kind(*aim), *aim, rng)

    def scout(self) -> None:
        self._only = "bold"

    def settle(self) -> None:
        self._only = "repair"

    def _next_kind(self, blend: Values, weights: Values, unit: float) -> Kind:
        """`unit` is that by which a typical part of the weighted objectives varies."""
        phase, is_alone = self._place % CYCLE, self._is_alone
        self._place, self._is_alone = self._place + 1, False
        row = self._to_repair(*self._merits(blend, weights), unit)
        if row is not None:
            # A further repair is of use only once the last has been told.
            is_closing = row == self._latest and self._broken[row] < self._broken[self._before]
            if phase == 1 or (is_alone and (1 <= phase <= REPAIRS or is_closing)):
                return "repair"
        return "bold" if phase else "advance"

    def _turn(
        self, kind: Kind, blend: Values, weights: Values, unit: float, rng: np.random.Generator
    ) -> Turn:
        rows, merits = self._merits(blend, weights)
        row = self._to_repair(rows, merits, unit) if kind == "repair" else None
        if row is None:
            mending = MENDING_PER_SHORTFALL * self._shortfalls[rows]
            row = int(rows[(merits - unit * mending).argmax()])
        start, margins = self._models.data.points(np.array([row]))[0], self._around(row, blend)
        turn = Turn(OBJECTIVE_DRAW, is_bold=True) if kind == "bold" else Turn()
        if not len(margins.levels):  # The limits are all on other tasks, or out of reach.
            return replace(turn, start=start)
        if kind == "bold":
            margins = _drawn(margins, rng)
            penalties = [
                Penalty(margins, rng, 0, unit * each, is_drawn=True) for each in BOLD_PRICES
            ]
        elif kind == "advance":
            penalties = [Penalty(margins, rng, unit * each) for each in RISK_PRICES]
        else:
            margins = margins if self._models.data.is_noisy else _as_told(margins)
            stake = merits[rows == row][0] - self._best_safe(rows, merits)
            price = max(float(stake / max(1, self._broken[row])), unit * MIN_STAKE)
            penalties = [Penalty(margins, rng, price, per_move=price * RISK_PER_MOVE)]
        return replace(turn, start=start, penalties=penalties)

    def _merits(self, blend: Values, weights: Values) -> tuple[Rows, Values]:
        """Of the results that have parts."""
        rows, values = self._models.true_values(blend)
        if not (has_parts := np.isin(rows, self._rows)).any():
            return self._rows[-1:], np.zeros(1)
        return rows[has_parts], values[has_parts] @ weights

    def _best_safe(self, rows: Rows, merits: Values) -> float:
        is_safe = np.isin(rows, self._models.data.feasible)
        return float(merits.max(initial=merits.min(), where=is_safe))

    def _to_repair(self, rows: Rows, merits: Values, unit: float) -> int | None:
        """The result that would be best once it is mended, or one that gains nearly as much and is
        nearer to safety, as its repairs are. None if that is safe."""
        broken, leads = self._broken[rows], merits - self._best_safe(rows, merits)
        mending = MENDING_PER_SHORTFALL * self._shortfalls[rows] + MENDING_PER_GUARD * broken
        leader = (merits - unit * mending).argmax()
        is_rival = leads >= min(leads[leader], KEPT_GAIN * leads[leader])
        is_nearest = is_rival & (broken == broken[is_rival].min())
        if is_nearest.sum() >= STALLED and broken[is_nearest].all():
            is_rival &= leads > leads[is_nearest].max()
        is_rival[leader] = True
        row = int(min(rows[is_rival][::-1], key=self._broken.__getitem__))
        return row if self._broken[row] else None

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
    sizes = margins.sizes * (PRESSURE * (margins.misses - USUAL_MISSES)).exp()
    return replace(margins, slopes=margins.slopes + GUARD_DRAW * errors, sizes=sizes)


def _as_told(margins: Margins) -> Margins:
    moving = NOISE_PER_MOVE * margins.noises[:, None, None] * _are_filled(margins)
    covariances = margins.covariances + torch.diag_embed(moving.expand_as(margins.slopes))
    return replace(margins, noises=NOISE_IF_STILL * margins.noises, covariances=covariances)


def _are_filled(margins: Margins) -> Tensor:
    """(j, K, 1) of the slots."""
    return margins.covariances.any(3).any(2, keepdim=True)
