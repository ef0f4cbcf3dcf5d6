"""The search for one cut: the changes to be made by the end of a stage.

It is a tabu search on the quick model, which moves *bundles* of changes in and out.
Shapes: k changes, b bundles, j limits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from nextbest.optimize.arrays import Flags, Rows, Values, exponent_of
from nextbest.optimize.budget import within
from nextbest.optimize.plan.changes import Selections, Sets, matrix_of
from nextbest.optimize.plan.way import Way

WORK_PER_PLAN = 2**26
"""In entries times anchors, for all its cuts together."""
MIN_SWEEPS, MAX_SWEEPS, PATIENCE = 16, 200, 24
MAX_STARTS = 10
TENURE = 7
BUNDLES_PER_MOVE = 48
"""Among very many, a sweep moves one in so many, as far as they concern different limits."""
CONCERN = 0.05
"""The least change in a limit's risk by which a move concerns it."""
LEAD = 0.1
"""The sum of the changes' effects overrates a cut's share of the gain by about so much."""
FORBIDDEN = 1e6
TYPICAL_LIMITS = 64
"""With more, risks add up to more, and so must what counts against them."""
HASTES = (1.0, 3.0, 9.0, 27.0)
"""Of the searches for a smaller plan."""


@dataclass(frozen=True)
class Wish:
    """What a cut is to be like. The weights are in units of risk."""

    effort: float
    """Of all the changes that are made by then."""
    evenness: float
    """For each square of a unit of effort by which it is off."""
    haste: float
    """For having all of the gain, against none."""
    lag: float = 0.0
    """The same once more, as far as its share of the gain is less than its share of the effort."""
    spare: int = 0
    """How many bundles it must leave."""
    most: float = math.inf
    """That it may cost."""


def within_budget(way: Way, most: float) -> Selections:
    """(m, k) that gain much for at most that cost, from the safest to the boldest."""
    cuts = Cuts(way, way.changes.none, way.changes.steps(), 1 / len(HASTES))
    offers = (cuts.best(Wish(most, 0, haste, most=most))[:2] for haste in HASTES)
    found = [selection for own in offers for _, selection in own]
    return np.array(found, np.bool_).reshape(len(found), len(way.changes))


class Cuts:
    """Between two selections that keep the rules."""

    def __init__(self, way: Way, start: Selections, bundles: Sets, share: float) -> None:
        """The `bundles` lead from `start` to the other. `share` is of a plan's work."""
        self._way, self._start, self._headroom = way, start, way.headroom
        self._members = members = matrix_of(bundles, len(start))
        self._entries = self._headroom.entries(bundles)
        changes, gains = way.changes, np.ldexp(way.gains, -exponent_of(way.gains))
        self._effort, whole = changes.efforts.sum(), max(gains.sum(), gains.clip(0).sum() / 2) or 1
        amounts = np.stack([changes.efforts, changes.costs, gains / whole])
        self._before, self._amounts = np.append(amounts @ start, 0), amounts @ members.T
        self._amounts = np.vstack([self._amounts, np.ones(len(bundles))])
        """(4, b) each one's effort, cost, share of the gain, and count."""
        sweeps = int(share * WORK_PER_PLAN) // max(1, self._entries.distances.size)
        self._starts = within(sweeps // MAX_SWEEPS, 1, MAX_STARTS)
        self._sweeps = within(sweeps // self._starts, MIN_SWEEPS, MAX_SWEEPS)

    def best(self, wish: Wish) -> list[tuple[float, Selections]]:
        """Different ones with their prices, the lowest first. They keep the rules."""
        starts = sorted(self._beginnings(wish), key=lambda chosen: self._price(chosen, wish))
        ends = [self._improved(chosen, wish, self._sweeps) for chosen in starts[: self._starts]]
        found = {chosen.tobytes(): chosen for chosen in [*ends, *starts]}.values()
        offers = [(self._price(chosen, wish), self._selection(chosen)) for chosen in found]
        offers = [each for each in offers if each[0] < FORBIDDEN and self._is_open(each[1])]
        return sorted(offers, key=lambda offer: offer[0])

    def polished(
        self, selection: Selections, wish: Wish, sweeps: int
    ) -> list[tuple[float, Selections]]:
        """Like `best`, by a short search from one cut, in which the full models have half a say."""
        start = selection @ self._members.T > 0
        chosen = self._improved(start, wish, sweeps, self._way.full_risks)
        price, own = self._price(chosen, wish), self._selection(chosen)
        return [(price, own)] if price < FORBIDDEN and self._is_open(own) else []

    def _beginnings(self, wish: Wish) -> list[Flags]:
        """The bundles in their order, by gain, and by regions; and the stages that broke."""
        efforts, _, gains, _ = self._amounts
        orders = [np.arange(len(efforts)), (-gains / efforts).argsort(kind="stable")]
        beginnings = []
        for order in [*orders, *self._regions()]:
            spent = self._before[0] + efforts[order].cumsum()
            count = abs(spent - wish.effort).argmin() + 1
            count = min(count, len(order) - wish.spare, spent.searchsorted(wish.most, "right"))
            beginnings.append(np.isin(np.arange(len(order)), order[:count]))
        checks = self._way.checks
        broken = checks.selections[checks.is_refuted][-MAX_STARTS:]
        return beginnings + list(broken @ self._members.T > self._members.sum(1) / 2)

    def _regions(self) -> list[Rows]:
        """Orders that spread from one bundle, through the limits that they share."""
        count, entries = self._members.shape[0], self._entries
        seeds = self._way.rng.permutation(count)[:MAX_STARTS]
        lengths = 1 / abs(entries.distances[0]).clip(1e-9)
        size = count + len(self._headroom.doubts)
        graph = sparse.csr_array((lengths, (entries.sets, count + entries.limits)), (size, size))
        return list(dijkstra(graph, False, seeds)[:, :count].argsort(1, kind="stable"))

    def _improved(
        self,
        chosen: Flags,
        wish: Wish,
        sweeps: int,
        full_risks: Callable[[Selections], Values] | None = None,
    ) -> Flags:
        headroom, entries, chosen = self._headroom, self._entries, chosen.copy()
        sums, distances = position = headroom.position(self._selection(chosen))
        best, lowest, last = chosen.copy(), math.inf, 0
        tabu, tenure = np.zeros(len(chosen), np.int64), within(len(chosen) // 3, 1, TENURE)
        for sweep in range(sweeps):
            now, totals = headroom.risks(position), self._before + self._amounts @ chosen
            signs = np.where(chosen, -1.0, 1.0)
            after = entries.after(position, signs[entries.sets])
            added = headroom.risks(after, entries.limits) - now[entries.limits]
            # Of this cut, and then of each move.
            risks = now.sum() + np.append(0, np.bincount(entries.sets, added, len(chosen)))
            if full_risks:
                flips = np.eye(len(chosen) + 1, len(chosen), -1, np.bool_)
                risks = (risks + full_risks(self._selection(chosen ^ flips))) / 2
            price = risks[0] + self._regret(totals, wish)
            if price < lowest - 1e-9 and not self._way.checks.is_barred(self._selection(chosen)):
                best, lowest, last = chosen.copy(), price, sweep
            elif sweep - last > min(PATIENCE, 2 * len(chosen)):
                break
            prices = risks[1:] + self._regret(totals[:, None] + signs * self._amounts, wish)
            prices[(tabu > sweep) & (prices >= lowest - 1e-9)] = np.inf
            moves = self._apart(prices - price, added)
            places = np.flatnonzero(np.isin(entries.sets, moves, kind="table"))
            own, limits = signs[entries.sets[places]], entries.limits[places]
            np.add.at(sums, limits, own * entries.sums[places])
            np.add.at(distances.T, limits, (own * entries.distances[:, places]).T)
            chosen[moves], tabu[moves] = ~chosen[moves], sweep + 1 + tenure
        return best

    def _apart(self, deltas: Values, added: Values) -> Rows:
        """The best move, and others that pay and concern no limit that a better one does."""
        if len(deltas) < 2 * BUNDLES_PER_MOVE:
            return np.array([deltas.argmin()])
        concerns = abs(added) > CONCERN
        sets, limits = self._entries.sets[concerns], self._entries.limits[concerns]
        best = np.full(len(self._headroom.doubts), np.inf)
        np.minimum.at(best, limits, deltas[sets])
        is_beaten = np.bincount(sets, deltas[sets] > best[limits], len(deltas)) > 0
        order = np.where(is_beaten, np.inf, deltas).argsort(kind="stable")
        count = min(len(deltas) // BUNDLES_PER_MOVE, ((deltas < 0) & ~is_beaten).sum())
        return order[: max(1, count)]

    def _price(self, chosen: Flags, wish: Wish) -> float:
        risks = self._headroom.risks(self._headroom.position(self._selection(chosen)))
        regret = self._regret(self._before + self._amounts @ chosen, wish)
        return float(risks.sum() + regret)

    def _regret(self, totals: Values, wish: Wish) -> Values:
        """From the (4, ...) sums of `_amounts`."""
        efforts, costs, shares, counts = totals
        left = self._members.shape[0] - counts
        faults = (1 - counts).clip(0) + (wish.spare - left).clip(0) + (costs > wish.most)
        regrets = wish.evenness * np.square(efforts - wish.effort) - wish.haste * shares.clip(max=1)
        if self._way.gains.any():
            regrets += wish.lag * (efforts / self._effort + LEAD - shares).clip(0)
        return np.asarray(
            max(1, len(self._way.labels) / TYPICAL_LIMITS) * regrets + 2 * FORBIDDEN * faults
        )

    def _selection(self, chosen: Flags) -> Selections:
        return self._start | chosen[..., self._bundle_of] & (self._bundle_of >= 0)

    @cached_property
    def _bundle_of(self) -> Rows:
        """(k,) or -1."""
        numbers = np.arange(1, self._members.shape[0] + 1)
        return np.asarray(numbers @ self._members, np.int64) - 1

    def _is_open(self, selection: Selections) -> bool:
        return not self._way.checks.is_barred(selection) and self._way.changes.allow(selection)[0]
