"""Whether each proxy agrees with the target, and which trials would tell.

A model of all tasks would find that out too. But hundreds of cheap results decide its lengthscales,
its noise and its warp, and spoil them if they are about something else.
Shapes: n trials, T tasks, p pairs.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nextbest.optimize.arrays import Flags, Rows, Values, exponent_of
from nextbest.optimize.contract import History, Outcome, Problem, Proxy, Request
from nextbest.optimize.models.warp import Warp
from nextbest.optimize.replicates import groups_of

MIN_PAIRS, MAX_PAIRS = 4, 12
"""A search's later trials crowd round its best, where even a good proxy's bias decides."""
MAX_COMPARED = 64
"""Of the pairs that were imported or queued."""
NUGGET = 0.1
"""The noise in a difference of two results, as a share of its usual variance."""
MIN_PAIRS_WITH_PARTS, PARTS_PER_PAIR = 3, 4
"""So many parts say as much as one more total does."""
USEFUL, SURE_IN_SDS = 0.45, 1.65
"""A proxy is used if its correlation is surely positive, and seems to be over this. To wait for
more costs the target's own trials, and a proxy that people name is seldom unrelated."""
MAX_PRICE = 0.5
"""A dearer proxy is not worth comparing."""
MAX_SHARE_IF_UNPROVEN = 0.15
"""Of all the cost so far, once each has its first few pairs."""
MAX_GAP, MAX_GAP_COST = 12, 1.5
"""The target is due after so many trials of proxies, or once they have cost so many of its own."""


class Gap:
    """The trials since the target's last."""

    def __init__(self, tasks: Rows, target: int, prices: Values) -> None:
        self._target, self._prices = target, prices
        self._since = tasks[np.flatnonzero(tasks == target).max(initial=-1) + 1 :].tolist()

    def add(self, task: int) -> None:
        self._since = [] if task == self._target else [*self._since, task]

    def room(self, task: int) -> int:
        """For how many trials of a proxy, before the target is due."""
        left = (MAX_GAP_COST - self._prices[self._since].sum()) / self._prices[task]
        return max(0, min(MAX_GAP - len(self._since), math.ceil(round(left, 6))))


class Proxies:
    def __init__(self, problem: Problem, history: History) -> None:
        assert problem.tasks is not None
        assert problem.tasks.target is not None
        self.target, self.prices = problem.tasks.target, problem.tasks.prices
        self._history, self._objectives = history, problem.objectives
        self._axes = problem.axes[:-1]
        self._is_random = problem.options.name == "random"
        self.tasks: Rows = history.points[:, -1].astype(np.int64)
        self._settings = groups_of(history.points[:, :-1])
        if history.approximate is not None:  # Such a trial shares its setting with none.
            self._settings[history.approximate] = -1 - np.flatnonzero(history.approximate)
        objectives = history.values[:, : problem.objectives]
        # A cheap simulator may have no figure for a metric that only has bounds.
        is_told = np.isin(history.outcomes, (Outcome.COMPLETE, Outcome.PARTIAL))
        self._is_result = is_told & np.isfinite(objectives).all(1)
        self.is_placed: Flags = self._settings >= 0
        self._is_result &= self.is_placed
        self._is_live = self._is_result | (history.outcomes == Outcome.PENDING)

    @cached_property
    def verdicts(self) -> list[Proxy]:
        others = (task for task in range(len(self.prices)) if task != self.target)
        return [] if self._is_random else list(map(self._verdict, others))

    def unpaired(self, task: int) -> Rows:
        """The target's results and pending trials, where a proxy has not been tried."""
        return self._only_on(self.target, task, self._is_live)

    def in_use(self, ask: Request | None = None) -> list[int]:
        """A large ask cannot wait for the verdicts: by then, the target would have had many trials
        that a proxy might have saved."""
        pending = self._history.outcomes[self.tasks == self.target] == Outcome.PENDING
        is_large = ask and ask.task is None and pending.sum() + ask.count / 2 > MAX_PAIRS
        return [
            each.task
            for each in self.verdicts
            if each.verdict == "used"
            or (is_large and each.verdict == "unproven" and self.prices[each.task] <= MAX_PRICE)
        ]

    def is_ahead(self, task: int) -> bool:
        """Whether a proxy has been tried where the target has not."""
        return len(self._only_on(task, self.target, self.is_placed)) > 0

    def wanted(self) -> dict[int, int]:
        """How many more of the target's settings each proxy is to be run on."""
        spent = np.bincount(self.tasks, minlength=len(self.prices)) * self.prices
        in_vain = spent[[each.task for each in self.verdicts if each.verdict != "used"]].sum()
        is_affordable, wanted = in_vain <= MAX_SHARE_IF_UNPROVEN * spent.sum(), {}
        for each in self.verdicts:
            if each.verdict in ("used", "unproven") and self.prices[each.task] <= MAX_PRICE:
                works = each.pairs or self._is_live[self.tasks == each.task].all()
                goes_on = each.verdict == "used" or (is_affordable and works)
                wanted[each.task] = (MAX_PAIRS if goes_on else MIN_PAIRS) - self._begun(each.task)
        return {task: count for task, count in wanted.items() if count > 0}

    def for_the_target(self) -> Iterator[int]:
        """Results of unproven proxies, as from an import, at which the target may as well be run:
        the best, and then others from all over."""
        for each in (each for each in self.verdicts if each.verdict == "unproven"):
            rows = self._only_on(each.task, self.target, self._is_result)
            count = min(len(rows), MAX_PAIRS - self._begun(each.task))
            if count > 0:
                best = [rows[self._history.values[rows, 0].argmax()]] * (not each.pairs)
                spread = rows[np.linspace(0, len(rows) - 1, count).astype(np.int64)]
                yield from map(int, [*best, *spread][:count])

    def _begun(self, task: int) -> int:
        """Pairs, whatever has become of the proxy's trial."""
        own = self._settings[self._is_live & (self.tasks == self.target)]
        return len(np.intersect1d(own, self._settings[self.tasks == task]))

    def _only_on(self, task: int, other: int, among: Flags) -> Rows:
        rows = self._firsts(task, among)
        return rows[~np.isin(self._settings[rows], self._settings[self.tasks == other])]

    def _firsts(self, task: int, among: Flags) -> Rows:
        """The earliest row of each setting, rising."""
        rows = np.flatnonzero(among & (self.tasks == task))
        return np.sort(rows[np.unique(self._settings[rows], return_index=True)[1]])

    def _pairs(self, task: int) -> Rows:
        """(2, p) the rows of the target and of the proxy."""
        ours, theirs = (self._firsts(each, self._is_result) for each in (self.target, task))
        _, left, right = np.intersect1d(self._settings[ours], self._settings[theirs], True, True)
        pairs = np.stack([ours[left], theirs[right]])[:, left.argsort()]
        is_early = np.arange(pairs.shape[1]) < MAX_PAIRS
        return pairs[:, is_early | ~self._history.searched[pairs].any(0)]

    def _verdict(self, task: int) -> Proxy:
        pairs, correlation, worth = self._pairs(task), 0.0, 0.0
        count = pairs.shape[1]
        if (parts := self._parts_at(pairs)) is not None:
            ours, theirs = map(_centred, parts)
            correlation, variances = _cosine(ours, theirs), ours.var(0)
            # A few large parts leave the others no say.
            in_effect = variances.sum() ** 2 / np.square(variances).sum().clip(1e-300)
            worth = parts.shape[1] + (parts.shape[1] - 1) * max(0, in_effect - 1) / PARTS_PER_PAIR
        elif count >= MIN_PAIRS:
            some = pairs[:, :MAX_COMPARED]
            columns = self._history.values[some, : self._objectives].transpose(2, 0, 1)
            contrasts = _contrasts(self._distances(some[0]))
            each = [
                _cosine(*(contrasts @ _centred(Warp(own).targets) for own in both))
                for both in columns
            ]
            correlation, worth = float(np.mean(each)), some.shape[1]
        if self._lacks_parts(task):
            return Proxy(task, count, correlation, "lacks_parts")
        # Fisher's transform, whose error is about normal.
        estimate = math.atanh(min(max(correlation, -0.999999), 0.999999))
        doubt = SURE_IN_SDS / math.sqrt(worth - 3) if worth > 3 else math.inf
        if correlation >= USEFUL and estimate > doubt:
            return Proxy(task, count, correlation, "used")
        if count >= MAX_PAIRS or estimate + doubt < math.atanh(USEFUL):
            return Proxy(task, count, correlation, "unrelated")
        return Proxy(task, count, correlation, "unproven", bool(self.prices[task] > MAX_PRICE))

    def _distances(self, rows: Rows) -> Values:
        """(p, p) summed over the axes. Any two labels are as far apart as the ends of a range."""
        steps = [1 / max(1, axis.size - 1) if axis.ordered else 1.0 for axis in self._axes]
        places = self._history.points[rows, :-1] * np.array(steps)
        return np.array([abs(places - own).clip(max=1).sum(1) for own in places])

    @cached_property
    def _has_parts(self) -> Flags:
        """(n,) of the first objective."""
        has_parts, parts = np.zeros(len(self.tasks), np.bool_), self._history.parts
        if parts is not None:
            has_parts[parts.rows] = ~np.isnan(parts.values[..., 0]).all(1)
        return np.asarray(has_parts & self._is_result)

    def _lacks_parts(self, task: int) -> bool:
        """The model of the target's parts would have to give way, and it is worth far more."""
        results = np.flatnonzero(self._is_result & (self.tasks == task))
        with_parts = np.flatnonzero(self._has_parts & (self.tasks == self.target))
        if len(with_parts) < 2 or len(results) < 2:
            return False
        # Only the latest trials' parts are at hand.
        return bool(results[-1] > with_parts[0] and not self._has_parts[results].any())

    def _parts_at(self, pairs: Rows) -> Values | None:
        """(2, p, P) those that all pairs have, of the pairs that have any. None if too few do."""
        pairs, parts = pairs[:, self._has_parts[pairs].all(0)], self._history.parts
        if parts is None or pairs.shape[1] < MIN_PAIRS_WITH_PARTS:
            return None
        values = parts.values[parts.rows.searchsorted(pairs), :, 0]
        values = values[..., ~np.isnan(values).any((0, 1))]
        return values if np.count_nonzero((values[0] != values[0, 0]).any(0)) > 1 else None


def _centred(values: Values) -> Values:
    """On a scale at which nothing overflows. A column that does not vary comes to exactly 0."""
    scaled = np.ldexp(values, -exponent_of(values))
    return np.asarray(scaled - scaled[0] - (scaled - scaled[0]).mean(0))


def _contrasts(distances: Values) -> Values:
    """(p - 1, p) differences of results that are independent, if those follow a Brownian motion.

    A search crowds its trials where both tasks do well, which alone makes them seem to go together.
    Here a crowd's lead counts once, and each difference within it counts too.
    """
    identity = np.eye(len(distances))
    variogram = distances / (distances.mean() or 1) + NUGGET * (1 - identity)
    covariances = variogram[1:, :1] + variogram[:1, 1:] - variogram[1:, 1:]
    return np.linalg.solve(np.linalg.cholesky(covariances), identity[1:] - identity[0])


def _cosine(left: Values, right: Values) -> float:
    """0 if either is 0 throughout."""
    size = np.linalg.norm(left) * np.linalg.norm(right)
    return float((left * right).sum() / size) if size else 0.0
