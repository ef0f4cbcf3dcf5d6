"""The search of `bo`: a multistart optimisation that alternates with a discrete climb.

It samples, optimises the best samples along their relaxed axes, climbs, and optimises once more.
By default it optimises by gradient: L-BFGS-B, or SLSQP where there are rules to keep.
Shapes: b starts, m candidates, d axes, v variables that move in all ascents together, k rules.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context, Scored
from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.constraints import Numbers, Wrapped
from nextbest.optimize.contract import Problem
from nextbest.optimize.search.borders import Borders, SlsqpConstraint, curved_axes
from nextbest.optimize.search.local import climb
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import MANY_LEVELS

MAX_SAMPLED = 384
"""Of each kind: anywhere in the region, and near the best results."""
SAMPLES_SHARE = 16
"""The part of the work that each kind gets: one in so many."""
STARTS = 3
"""From each kind, and one more for each further pick."""
MAX_STARTS = 16
MIN_REACH, MAX_REACH = 1e-4, 0.3
"""How far from a result its samples lie, as shares of the ranges."""
SAME, APART = 1e-7, 1e-3
"""How far a candidate must lie from a result, and from the others under evaluation with it."""
MAX_AVOIDED = 256

MAX_STEPS = 6
MIN_UNIT, MAX_UNIT = 1e-5, 0.1
MAX_CONSTRAINED = 128
"""Variables under SLSQP, whose steps take cubic time."""


class Relaxation:
    """Ordered axes taken as continuous: their ranges, and the linear rules.

    On an axis that goes by ratios, its positions are the levels' places.
    """

    def __init__(self, space: Grid, problem: Problem) -> None:
        rules, axes = problem.rules, space.free.tolist()
        allowed = [rules.levels.get(axis, range(problem.axes[axis].size)) for axis in axes]
        self.low = np.array([levels[0] for levels in allowed], dtype=np.float64)
        self.high = np.array([levels[-1] for levels in allowed], dtype=np.float64)
        self.periods = np.zeros(len(axes))
        """(d,) of the axes on which a position may pass the last level, and come to the first."""
        self.is_endless = np.zeros(len(axes), np.bool_)
        for place in np.flatnonzero(space.circular):
            own, levels = problem.axes[axes[place]], allowed[place]
            # A sum would jump there.
            if axes[place] in rules.numbers:
                continue
            if isinstance(levels, Wrapped):
                self.periods[place], self.low[place] = own.period, levels.gap_stop
                self.high[place] = self.periods[place] + levels.gap_start - 1
            elif own.is_closed and len(levels) == own.size:
                self.periods[place], self.is_endless[place] = own.period, True
        self.spans = self.high - self.low
        # Two levels count as ordered, but may be a permutation's or the tasks'.
        self.relaxed: Flags = space.ordered & (space.sizes > 2) & (self.spans > 0)
        # Between two levels of a parent, nothing says which of its children are active.
        self.relaxed &= ~space.conditions.is_parent
        self._conditions = space.conditions
        self.wide: Flags = self.relaxed & (self.spans >= MANY_LEVELS)
        """Relaxed axes of so many levels that rounding to one loses nothing."""
        self.ratios = space.ratios
        if self.ratios:
            self.low, self.high = self.ratios.places(np.stack([self.low, self.high]))
            self.spans = self.high - self.low
        self._baseline = None
        if rules.budgets and problem.baseline is not None:
            self._baseline = self.unrolled(torch.tensor(problem.baseline)[space.free])
            self._is_free = (
                sum(each.by_axis(space.width)[space.free] for each in rules.budgets) == 0
            )

        self._numbers = {p: rules.numbers[a] for p, a in enumerate(axes) if a in rules.numbers}
        coefficients = np.zeros((len(rules.linear), space.width))
        for row, rule in zip(coefficients, rules.linear, strict=True):
            row[list(rule.coefficients)] = list(rule.coefficients.values())
        first, largest = np.zeros((2, space.width))
        for axis, numbers in rules.numbers.items():
            first[axis], largest[axis] = numbers.values[0], np.abs(numbers.values).max()
        first[space.free] = 0
        scales = np.maximum(np.abs(coefficients) @ largest, np.finfo(np.float64).tiny)
        limits = np.array([(rule.at_least, rule.at_most) for rule in rules.linear]).reshape(-1, 2)
        self.coefficients: Values = coefficients[:, space.free] / scales[:, None]
        """(k, d) scaled so that no sum is larger than 1."""
        self.at_least, self.at_most = (limits.T - coefficients @ first) / scales

    def unrolled(self, points: Tensor) -> Values:
        """(..., d) their positions from `low` to `high`."""
        levels = points.cpu().numpy()
        levels = self.ratios.places(levels) if self.ratios else levels
        positions: Values = levels + self.periods * (levels < self.low - 0.5)
        return positions

    def moving(self, points: Values, among: Flags) -> Flags:
        """(b, d) which of the (d,) axes may move at no further cost."""
        moving: Flags = among & self._conditions.active(points.round().astype(np.int64))
        if self._baseline is not None:
            moving &= (points != self._baseline) | self._is_free
        return moving

    def numbers(self, positions: Values) -> tuple[Values, Values]:
        """(b, d) what the positions stand for in the linear rules, and its slope for each level."""
        numbers, slopes = np.zeros((2, *positions.shape))
        positions = self.ratios.positions(positions) if self.ratios else positions
        for axis, knots in self._numbers.items():
            numbers[:, axis], slopes[:, axis] = _along(knots, positions[:, axis])
        return numbers, slopes * self.ratios.slopes(positions) if self.ratios else slopes


def _along(knots: Numbers, positions: Values) -> tuple[Values, Values]:
    levels = np.array(knots.levels, dtype=np.float64)
    values = np.log(knots.values) if knots.log else np.array(knots.values, dtype=np.float64)
    line = levels[1:-1].searchsorted(positions, side="right")
    slopes = (values[line + 1] - values[line]) / (levels[line + 1] - levels[line])
    numbers = values[line] + slopes * (positions - levels[line])
    return (np.exp(numbers), np.exp(numbers) * slopes) if knots.log else (numbers, slopes)


def affordable_steps(context: Context, starts: Tensor, most: int) -> int:
    return max(1, min(most, context.work // (len(starts) * context.acquisition.work_per_point)))


def ascend(
    context: Context,
    positions: Callable[[Tensor], Tensor],
    start: Values,
    bounds: scipy.optimize.Bounds,
    steps: int,
    constraints: Sequence[SlsqpConstraint] = (),
    scores_per_step: int = 2,
) -> Tensor:
    """The (b, d) `positions` of the (v,) variables that score highest.

    The ascents are independent, so they are run as one, on their sum.
    """
    device = context.current.device

    def loss(flat: Values) -> tuple[float, Values]:
        variables = torch.tensor(flat, device=device, requires_grad=True)
        with torch.enable_grad():
            total = -context.acquisition.score(positions(variables)).sum()
        (gradient,) = torch.autograd.grad(total, variables)
        return float(total.detach()), gradient.cpu().numpy()

    options = {"maxiter": steps, "ftol": 1e-6}
    if not constraints:
        options["maxfun"] = scores_per_step * steps
    found = scipy.optimize.minimize(
        loss,
        start,
        jac=True,
        method="SLSQP" if constraints else "L-BFGS-B",
        bounds=bounds,
        constraints=constraints,
        options=options,
    ).x
    return positions(torch.tensor(found if np.isfinite(found).all() else start, device=device))


class MultistartSearch(ABC):
    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._relaxation = Relaxation(space, problem)
        self._continuous_spans = space.tensor(space.continuous * self._relaxation.spans)

    def __call__(self, context: Context) -> Scored:
        relaxation, acquisition, rng = self._relaxation, context.acquisition, context.rng
        affordable = context.affordable(context.work // SAMPLES_SHARE, acquisition.work_per_point)
        count = min(MAX_SAMPLED, affordable)
        samples = [context.tried.sample_untried(count, rng), self._near_starts(context, count)]
        samples[1] = context.tried.untried(samples[1])
        # Scored at once, so that a sampler which draws at its first points sees both kinds.
        found = context.score(torch.cat(samples))
        is_near = torch.arange(len(found), device=self._space.device) >= len(samples[0])
        starts = min(STARTS + context.picks - 1, MAX_STARTS)
        best = Scored.join(found[is_near].best(starts), found[~is_near].best(starts))

        relaxed, wide = relaxation.relaxed, relaxation.wide
        optima = self._optimise(context, best, relaxed) if relaxed.any() else None
        found = self._joined(context, found, optima)
        if optima is None or not wide.all():
            found = climb(self._space, context, found)
        if optima is not None and wide.any():
            found = self._joined(context, found, self._optimise(context, found.best(1), wide))
        return self._without_near_repeats(context, found)

    @abstractmethod
    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        """(m, d) better points, which differ from a start on the (d,) axes only.

        None if the acquisition function doesn't lend itself to it.
        """

    def _near_starts(self, context: Context, count: int) -> Tensor:
        """A converging search's peaks are too narrow for random points to find."""
        space, relaxation, rng = self._space, self._relaxation, context.rng
        parents = context.starts
        if not relaxation.wide.all():
            steps = space.neighbours(parents, count // 2, rng)
            parents = torch.cat([parents, steps])
        if relaxation.wide.any():
            # Half of them come from the very best.
            picked = rng.integers(len(parents), size=count) * rng.integers(2, size=count)
            levels = relaxation.unrolled(parents)[picked]
            reach = MIN_REACH * (MAX_REACH / MIN_REACH) ** rng.random((count, 1))
            # From one axis to all of them: of very many, a change in all is never a gain.
            shares = float(relaxation.wide.sum()) ** -rng.random((count, 1))
            draws = np.where(relaxation.wide, rng.random(levels.shape), np.inf)
            moved = draws <= np.maximum(shares, draws.min(1, keepdims=True))
            shifts = moved * reach * relaxation.spans * rng.standard_normal(levels.shape)
            parents = self._rounded(levels + shifts)
        return context.tried.region.repair(parents, rng)

    def _rounded(self, positions: Values) -> Tensor:
        """(m, d) points. Relaxed axes stop at their ends, which is how an end gets hit."""
        relaxation = self._relaxation
        clipped = positions.clip(relaxation.low, relaxation.high)
        stopped = np.where(relaxation.relaxed & ~relaxation.is_endless, clipped, positions)
        if (circles := relaxation.periods > 0).any():
            periods, last = relaxation.periods[circles], self._space.sizes[circles] - 1
            # What falls between the last level and the first goes to the nearer one.
            half_gaps = (periods - last) / 2
            turned = (stopped[:, circles] + half_gaps) % periods - half_gaps
            stopped[:, circles] = turned.clip(0, last)
        if relaxation.ratios:
            stopped = relaxation.ratios.positions(stopped).clip(0, self._space.sizes - 1)
        return self._space.tensor(stopped.round().astype(np.int64))

    def _joined(self, context: Context, found: Scored, points: Tensor | None) -> Scored:
        if points is not None:
            new = context.tried.untried(context.tried.region.repair(points, context.rng))
            found = Scored.join(found, context.score(new)) if len(new) else found
        return found.untried(context.tried)

    def _without_near_repeats(self, context: Context, found: Scored) -> Scored:
        """Without those that all but repeat a good result, a pending point or a better candidate.

        A converged model's variance is mostly noise, which no pending point takes away.
        """
        if not self._space.continuous.any():
            return found
        is_new = torch.ones_like(found.scores, dtype=torch.bool)
        for others, share in ((context.starts, SAME), (context.pending[-MAX_AVOIDED:], APART)):
            for other in others:
                is_new &= ((found.points - other).abs() > share * self._continuous_spans).any(1)
        found = found[is_new] if is_new.any() else found
        if context.picks == 1:
            return found
        found = found.best(len(found))
        cells = (found.points / (APART * self._continuous_spans).clamp_min(1)).round()
        firsts = np.unique(cells.cpu().numpy(), axis=0, return_index=True)[1]
        return found[self._space.tensor(firsts)]


class GradientSearch(MultistartSearch):
    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        space, relaxation = self._space, self._relaxation
        points = starts.best(len(starts)).points
        origins = relaxation.unrolled(points)
        moving = relaxation.moving(origins, axes)
        clauses = context.tried.region.clauses
        curved = curved_axes(clauses, space) if clauses else np.zeros_like(axes)
        # A border is followed with its discrete axes held, which the climb then changes.
        moving &= space.continuous | ~curved
        if len(relaxation.coefficients) or curved.any():
            moving = _at_most(MAX_CONSTRAINED, moving, context.rng)
        if not (moving.any() and context.acquisition.is_differentiable):
            return None
        # The nearer to a result, the sharper the peak. One line search serves all the ascents
        # only if each has a unit to suit.
        nearness = space.distance(points, context.starts).amin(1).cpu().numpy()
        units = (nearness / 4).clip(MIN_UNIT, MAX_UNIT)[:, None] * relaxation.spans
        limits = _Limits(relaxation, origins, moving, units)
        start, unit, where = map(space.tensor, (origins, units[moving], moving))

        periods = space.tensor(relaxation.periods) if relaxation.periods.any() else None

        def positions(variables: Tensor) -> Tensor:
            moved = start + torch.zeros_like(start).masked_scatter(where, variables * unit)
            moved = space.spacing.unstretched(moved)
            if periods is None:
                return moved
            return moved - periods * (moved.detach() / periods.clamp_min(1)).floor()

        def points_at(variables: Values) -> Levels:
            return self._rounded(limits.positions(np.nan_to_num(variables))).cpu().numpy()

        rules = [*limits.rules()]
        if clauses and curved.any():
            rules += Borders(clauses, space, points_at, moving, units)()
        steps = affordable_steps(context, points, MAX_STEPS)
        peaks = ascend(context, positions, np.zeros(len(unit)), limits.bounds, steps, rules, 1)
        return self._rounded(relaxation.unrolled(peaks))


class _Limits:
    """Ranges and rules in terms of the (v,) variables, which count units from their origins."""

    def __init__(
        self, relaxation: Relaxation, origins: Values, moving: Flags, units: Values
    ) -> None:
        self._relaxation, self._origins, self._moving = relaxation, origins, moving
        self._units = units[moving]
        self._ascents, self._axes = moving.nonzero()
        beyond = relaxation.is_endless * relaxation.periods
        ends = relaxation.low - beyond, relaxation.high + beyond
        self.bounds = scipy.optimize.Bounds(
            *((end - origins)[moving] / self._units for end in ends)
        )

    def rules(self) -> Iterator[SlsqpConstraint]:
        relaxation = self._relaxation
        # A rule that nothing can move would make SLSQP's equations singular.
        touched = self._moving @ (relaxation.coefficients != 0).T
        equal = relaxation.at_least == relaxation.at_most
        for kind, sign, limits, among in (
            ("eq", 1, relaxation.at_least, equal),
            ("ineq", 1, relaxation.at_least, ~equal),
            ("ineq", -1, relaxation.at_most, ~equal),
        ):
            if (chosen := touched & among & np.isfinite(limits)).any():
                yield self._rule(kind, sign, limits, chosen)

    def _rule(self, kind: str, sign: int, limits: Values, chosen: Flags) -> SlsqpConstraint:
        """For the (b, k) chosen sums."""
        ascents, rules = chosen.nonzero()
        coefficients = self._relaxation.coefficients
        own: Values = coefficients[np.ix_(rules, self._axes)] * (ascents[:, None] == self._ascents)

        def margins(variables: Values) -> Values:
            sums: Values = self._numbers(variables)[0] @ coefficients.T
            return sign * (sums[chosen] - limits[rules])

        def slopes(variables: Values) -> Values:
            by_unit: Values = self._numbers(variables)[1][self._moving] * self._units
            return sign * by_unit * own

        return {"type": kind, "fun": margins, "jac": slopes}

    def positions(self, variables: Values) -> Values:
        positions = self._origins.copy()
        positions[self._moving] += variables * self._units
        return positions

    def _numbers(self, variables: Values) -> tuple[Values, Values]:
        return self._relaxation.numbers(self.positions(variables))


def _at_most(limit: int, moving: Flags, rng: np.random.Generator) -> Flags:
    """The first ascents keep their variables, and the next a random part of its own."""
    places = np.arange(len(moving))[:, None] + rng.random(moving.shape)
    kept: Flags = moving & (places <= np.sort(places[moving])[:limit].max(initial=-1))
    return kept
