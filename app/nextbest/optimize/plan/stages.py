"""A plan's stages: nested cuts of about equal cost, the gain early, each expected to be safe."""

from itertools import pairwise

import numpy as np

from nextbest.optimize.contract import Limit
from nextbest.optimize.plan.changes import Selections
from nextbest.optimize.plan.checks import EARLY, UNEVEN
from nextbest.optimize.plan.cuts import Cuts, Wish
from nextbest.optimize.plan.headroom import TINY, student_risks
from nextbest.optimize.plan.way import OWN_ERROR, Way

ROUNDS = 4
"""Once stages have broken in so many rounds, only those that are known to be safe are offered."""
HASTES, EVENNESSES = (1.5, 1.0, 0.3, 0.01), (3.0, 3.0, 1.5, 0.05)
"""Round by round, factors on what counts against safety."""
LATE = 4.0
"""How much more it counts that the gain comes late than that it comes early."""
HOPELESS_IN_SDS = 1.0
"""A cut that the models expect to break a limit by so much is not worth a simulation."""
MAX_JUDGED = 12
POLISHED, MAX_POLISHES, POLISHING_WORK = 2, 24, 2**31
WORK_OF_FULL_MODELS = 2**27
"""For the cuts' last check, and for the effects at their ends."""
NEEDED_IN_SDS, UNDERRATED, SLIGHT_IN_SDS = 1.0, 0.5, 1.0
"""A change protects a limit that would be kept by less than so many sds without it, unless its
effect would have to be underrated by more than that share, or is within so many sds of none."""


def cut(way: Way, count: int) -> list[Selections]:
    """What is made by the end of each stage. There are fewer where no more cuts seem safe."""
    changes, checks = way.changes, way.checks
    rounds, ends = checks.failed_rounds(count), [changes.none]
    known = [end for end, _ in checks.chain(count, may_add=False)]
    if rounds >= ROUNDS:
        return known
    cutter = _Cutter(way, count, rounds)
    for end, number in checks.chain(count, may_add=True):
        while number > 1 and (found := cutter.between(ends[-1], end, number)) is not None:
            ends.append(found)
            number -= 1
        ends.append(end)
    # The cuts that did not fit where they were meant to may do so elsewhere.
    while len(ends) <= count:
        gaps = sorted(enumerate(pairwise(ends), 1), key=lambda gap: -cutter.effort(*gap[1]))
        offers = ((place, cutter.between(*gap, 2)) for place, gap in gaps)
        if not (offer := next(((p, own) for p, own in offers if own is not None), None)):
            break
        ends.insert(*offer)
    return max(ends[1:], known, key=len)


def protected(way: Way, ends: list[Selections]) -> dict[int, tuple[Limit, ...]]:
    """By each change's axis, the limits that are expected to break without it, at the end of its
    stage or of a later one. The one that would be broken furthest comes first."""
    headroom, stride = way.headroom, -(-len(ends) // _affordable(way))
    breaches: list[tuple[float, int, int]] = []
    for place, end in enumerate(ends):
        means, sds = headroom.moments(headroom.position(end))
        # Where they are costly, a few stages share the effects at the end of their last.
        slopes = way.slopes(ends[place + (len(ends) - 1 - place) % stride]).tocoo()
        left, doubts = means[slopes.col] - slopes.data, sds[slopes.col]
        is_needed = left < np.minimum(NEEDED_IN_SDS * doubts, UNDERRATED * slopes.data)
        is_needed &= end[slopes.row] & (slopes.data > SLIGHT_IN_SDS * doubts)
        columns = (each[is_needed].tolist() for each in (left, slopes.row, slopes.col))
        breaches += zip(*columns, strict=True)
    found: dict[int, dict[Limit, None]] = {}
    for _, change, limit in sorted(breaches):
        found.setdefault(int(way.changes.axes[change]), {})[way.labels[limit]] = None
    return {axis: tuple(limits) for axis, limits in found.items()}


def _affordable(way: Way) -> int:
    """At how many stages the full models may be asked."""
    return max(1, WORK_OF_FULL_MODELS // max(1, way.forecast.guard_work if way.forecast else 0))


class _Cutter:
    def __init__(self, way: Way, count: int, rounds: int) -> None:
        self._way, self._count, self._rounds = way, count, rounds
        self._uncut: set[bytes] = set()

    def effort(self, start: Selections, end: Selections) -> float:
        return float(self._way.changes.efforts @ (end & ~start))

    def between(self, start: Selections, end: Selections, number: int) -> Selections | None:
        """The end of the first of so many stages. A group's changes stay together if they can."""
        way, changes, key = self._way, self._way.changes, start.tobytes() + end.tobytes()
        if key in self._uncut:
            return None
        steps, night = changes.steps(between=(start, end)), self.effort(start, end) / number
        large = [own for own in changes.by_group(steps) if changes.efforts[list(own)].sum() > night]
        in_large = {change for own in large for change in own}
        bundles = changes.by_group([step for step in steps if step[0] not in in_large])
        bundles += [step for step in steps if step[0] in in_large]
        evenness, haste = UNEVEN * EVENNESSES[self._rounds] / night**2, EARLY * HASTES[self._rounds]
        for sets in [bundles, steps] if number <= len(bundles) < len(steps) else [steps]:
            wish = Wish(
                float(changes.efforts @ start) + night,
                evenness,
                haste,
                LATE * haste,
                spare=max(1, min(number, len(sets)) - 1),
            )
            offers = (
                self._offers(Cuts(way, start, sets, 1 / self._count), len(sets), wish)
                if len(sets) > 1
                else []
            )
            if (found := self._choice(offers)) is not None:
                return found
        self._uncut.add(key)
        return None

    def _offers(self, cuts: Cuts, bundles: int, wish: Wish) -> list[tuple[float, Selections]]:
        """The quick model misses how changes bend each other's effects. So where the full models
        can be afforded, its best cuts are searched on from."""
        forecast, offers = self._way.forecast, cuts.best(wish)
        if not (forecast and forecast.guard_work):
            return offers
        work = POLISHED * self._count * bundles * forecast.guard_work
        sweeps = min(POLISHING_WORK // work, MAX_POLISHES)
        starts = offers[:POLISHED] if sweeps > 1 else []
        return [each for _, own in starts for each in cuts.polished(own, wish, sweeps)] + offers

    def _choice(self, offers: list[tuple[float, Selections]]) -> Selections | None:
        """The best, once the risks that only the full models see are added to their prices."""
        way, headroom = self._way, self._way.headroom
        if not offers:
            return None
        prices, selections = map(np.array, zip(*offers[:MAX_JUDGED], strict=True))
        each = [headroom.moments(headroom.position(own)) for own in selections]
        means, sds = np.array(each).transpose(1, 0, 2)[..., : len(way.labels)]
        if self._count <= _affordable(way):
            known, (means, sds) = student_risks(means / sds), way.rooms(selections)
            prices += (student_risks(means / (OWN_ERROR * sds + TINY)) - known).clip(0).sum(1)
        prices[(means + HOPELESS_IN_SDS * sds < 0).any(1)] = np.inf
        return selections[prices.argmin()] if np.isfinite(prices).any() else None
