"""Thompson sampling on additive models: a point's score is what it gains under one random draw.

Several objectives are weighted at random for each draw, and tasks take turns by their weights.
Shapes: o objectives, B blocks with R features each, m points, j limits.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context, Scored, Search
from nextbest.optimize.acquisition.guarded import GuardedTurns
from nextbest.optimize.acquisition.hypervolume import MIN_MARGIN, HypervolumeImprovement
from nextbest.optimize.acquisition.peaks import CONFIDENCE, confidence_costs
from nextbest.optimize.acquisition.turns import FreeTurns, Turn, Turns
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.models.additive.model import AdditiveGP, blended, totals_in
from nextbest.optimize.models.additive.tables import Tables, weighted_sum
from nextbest.optimize.models.additive.total import Total
from nextbest.optimize.models.base import on_host
from nextbest.optimize.models.feasibility import INFEASIBILITY_COST
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.grid import Where, points_of

PRICINGS = 7
"""A climb that breaks a limit is repeated so often, to bisect its price."""
CLIMB_WORK = 128
"""A climb for a further weighting or price counts as scoring so many points."""
SLIGHT_DOUBT = 0.01
"""A smaller chance of breaking a bound sways the choice of task less."""
SAFETY_IN_SDS = 0.5
"""By how much a climb aims to clear each limit."""
HEAD_START_IN_SDS = 1e3
"""Until a result keeps the bounds, every gain is raised by this, so that feasibility decides."""


@dataclass(frozen=True)
class Limit:
    """One end of a bound on one task, where the metric is additive too."""

    model: AdditiveGP
    task: int
    sign: int
    """1 for a floor, -1 for a ceiling."""
    target: float
    tables: Tables
    """Of the metric: its mean, or a draw."""


class AdditiveThompson(Acquisition):
    """Draws are independent, which spreads a batch out by itself."""

    shares_searches = False
    safety = SAFETY_IN_SDS

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        data = models.data
        self._totals = list(map(totals_in, models.objectives))
        self.basis = self._totals[0][0].mean.basis
        self._head_start = 0 if len(data.feasible) else HEAD_START_IN_SDS
        self._task_counts = np.bincount(data.row_tasks[data.results], minlength=models.tasks.count)
        self._hypervolume = HypervolumeImprovement(models) if len(self._totals) > 1 else None
        self.blend = models.tasks.weights
        self.climbs: list[tuple[Tables, Tensor]] = []
        """What a search is to climb, and the (d,) point to start from."""
        self.limits: list[Limit] = []
        is_priced = any(isinstance(each.model, AdditiveGP) for each in models.bounds.values())
        self._turns: Turns = GuardedTurns(models) if models.guards else FreeTurns(models, is_priced)
        self.turn = Turn()
        """That of the latest search."""
        self._slots = len(self._totals) * self._totals[0][0].mean.slots.numel()
        climbs = (FreeTurns.directions if self._hypervolume else 1) * (1 + PRICINGS * is_priced)
        climbs += self._turns.further_climbs
        self.work_besides_scores = (climbs - 1) * CLIMB_WORK * self._slots

    @property
    def work_per_point(self) -> int:
        tasks = self.models.tasks
        own = self._slots * (1 if tasks.each_alone else tasks.count)
        return own + (self._hypervolume.work_per_point if self._hypervolume else 0)

    def add_pending(self, points: Tensor) -> None:
        tasks = self.models.tasks
        self._task_counts += np.bincount(tasks.of_rows(points.cpu().numpy()), minlength=tasks.count)
        if self._hypervolume:
            self._hypervolume.add_pending(points)
            return
        for bounds in self.models.bounds.values():
            if not isinstance(bounds.model, AdditiveGP):
                bounds.model.add_pending(points)

    def scout(self) -> None:
        self._turns.scout()

    def starts(self, count: int) -> Tensor:
        """While it is early, an earlier study's best point comes first."""
        models = self.models
        theirs = models.tasks.join(models.source_settings[:1], 0)
        return torch.cat([theirs, models.starts(count, self.blend)])[:count]

    def maximize(self, search: Search, context: Context) -> Scored:
        models, tasks, tried = self.models, self.models.tasks, context.tried
        task, starts = self._next_task(tried.region.task), context.starts
        if tasks.each_alone:
            starts = self.starts(models.problem.options.best_k)
        starts = tasks.join(tasks.split(starts)[0], task)
        owes_check = self._turns.owes_check
        self._draw(starts, context.rng)
        is_free = np.count_nonzero(self.blend) > 1 and tried.region.task is None
        if is_free and owes_check and len(unchecked := self._unchecked(context)):
            return self._on_telling_task(context, context.score(unchecked))
        if len(models.source_settings) and context.step == len(models.data.searched):
            repaired = tried.region.repair(starts[:1], context.rng)
            # By the history, since a noisy study counts nothing as tried, and once is enough.
            everything = np.arange(len(models.data.history.points))
            is_new = not len(models.data.rows_at(models.space.to_point(repaired[0]), everything))
            if is_new and not tried.contains(repaired):
                return context.score(repaired)
        found = search(replace(context, starts=starts))
        return self._on_telling_task(context, found) if is_free else found

    def value(self, where: Where) -> Tensor:
        """Like the logarithm of the gain over the start, but finite for a loss."""
        penalties = self._penalties_at(where)
        if self._hypervolume:
            return self._hypervolume.value(where) - penalties / self._typical_sd
        gains = self.climbs[0][0].values(self.models.tasks.settings_of(where)) - self._best_f
        return ((gains - penalties) / self._typical_sd + self._head_start).asinh()

    def log_feasibility(self, where: Where) -> Tensor:
        """(m,) on all the members of the blend. A bold trial goes by its draws of the limits, and
        the guards are in the value."""
        models = self.models
        if not self.turn.is_bold and np.count_nonzero(self.blend) == 1:
            return models.log_unguarded_feasibility(where)
        sets = models.tasks.on_members(points_of(where), self.blend)
        drawn = {limit.model for limit in self.limits if self.turn.is_bold}
        logs = [
            each.log_probability(sets.flatten(0, 1)).view(len(sets), -1).sum(1)
            for each in models.unguarded
            if each.model not in drawn
        ]
        if drawn:
            logs.append(INFEASIBILITY_COST * self._slacks(where).clamp_max(0).sum(0))
        return sum(logs, sets[:, 0, 0].double() * 0)

    def are_cleared(self, point: Tensor) -> Flags:
        """(j,) whether a (d,) point is expected to keep each of `limits`, with some safety."""
        if self.turn.is_bold and self.limits:
            return on_host(self._slacks(point[None]))[:, 0] >= 0
        members = self.models.tasks.on_members(point[None], self.blend)[0]
        places, cleared = (self.blend > 0).cumsum() - 1, []
        for model, limits in groupby(self.limits, lambda limit: limit.model):
            at = model.at(members)
            means, sds = on_host(at.mean)[places], on_host(at.sd)[places]
            for each in limits:
                lead = each.sign * (means[each.task] - each.target)
                cleared.append(lead >= self.safety * sds[each.task])
        return np.array(cleared, np.bool_)

    def _penalties_at(self, where: Where) -> Tensor | float:
        if not self.turn.penalties:
            return 0.0
        settings = self.basis.space.widen(self.models.tasks.split(points_of(where))[0])
        penalty = self.turn.penalties[-1]
        return torch.stack([penalty.at(self.basis(each)).amount for each in settings])

    def _slacks(self, where: Where) -> Tensor:
        """(j, m) by how much the tables of each limit keep it."""
        settings = self.models.tasks.settings_of(where)
        return torch.stack([x.sign * (x.tables.values(settings) - x.target) for x in self.limits])

    def _next_task(self, wanted: int | None) -> int:
        """The one that has least of its share of the trials. It may become the blend."""
        tasks = self.models.tasks
        task = int(self._dues(tasks.weights).argmax()) if wanted is None else wanted
        if tasks.each_alone:
            self.blend = tasks.blends[task]
        return task

    def _dues(self, shares: Values) -> Values:
        """(T,) highest for the task that is furthest behind its share of the trials. An error
        falls with the root of a count, so for the least cost a share goes with that of a price."""
        return np.asarray(shares / np.sqrt(self.models.tasks.prices) / (self._task_counts + 0.5))

    def _unchecked(self, context: Context) -> Tensor:
        """(m, d) one of the best settings so far, on the members where it has not been run."""
        data, rows = self.models.data, self.models.front(self.blend)[0]
        if not len(rows):
            return context.starts[:0]
        best = data.points(context.rng.choice(rows, 1))
        points = self.models.tasks.on_members(best, self.blend)[0]
        return context.tried.untried(points[~self.basis.space.tensor(data.has_result(points))])

    def _on_telling_task(self, context: Context, found: Scored) -> Scored:
        """With the best candidate on the member that is due. A bound must hold on every member,
        so the doubt about that adds to a member's share, however slight its weight."""
        found, members = found.best(len(found)), np.flatnonzero(self.blend)
        points = self.models.tasks.on_members(found.points[:1], self.blend)[0]
        doubts, shares = -on_host(self.models.log_feasibility(points).expm1()), self.blend.copy()
        shares[members] += doubts / max(doubts.sum(), SLIGHT_DOUBT)
        is_open = ~on_host(context.tried.contains(points)).astype(np.bool_)
        place = int((self._dues(shares)[members] * is_open).argmax())
        moved = Scored(torch.cat([points[place, None], found.points[1:]]), found.scores)
        return moved.untried(context.tried) if is_open[place] else found

    def _draw(self, starts: Tensor, rng: np.random.Generator) -> None:
        models, basis = self.models, self.basis
        weightings = self._weightings(self._turns.directions, rng)
        self.turn = turn = self._turns.take(self.blend, np.array(weightings[0]), rng)
        members, settings = np.flatnonzero(self.blend).tolist(), models.tasks.split(starts)[0]
        means, roots = zip(*(blended(each, self.blend) for each in models.objectives), strict=True)
        self.climbs = []
        for weights in weightings:
            mean = weighted_sum(list(zip(weights, means, strict=True)))
            start = int(mean.values(settings).argmax()) if len(means) > 1 else 0
            spreads = torch.cat(
                [weight * own for weight, own in zip(weights, roots, strict=True)], 2
            )
            if not turn.draw_scale:
                towards = spreads.mT @ basis(basis.space.widen(settings[start]))[..., None]
                deviations = turn.bonus * torch.nn.functional.normalize(towards, eps=1e-300)
            else:
                deviations = self._normals(spreads, rng)
            tables = _shifted(mean, spreads, deviations)
            setting = settings[start] if turn.start is None else models.tasks.split(turn.start)[0]
            self.climbs.append((tables, models.tasks.join(setting, models.tasks.of(starts)[start])))
        self._best_f = tables.values(settings[start, None])
        self._typical_sd = spreads[basis.free].square().sum((1, 2)).mean().sqrt()
        self.limits = [
            Limit(bounds.model, task, sign, target, self._tables_of(bounds.model.totals[task], rng))
            for bounds in models.bounds.values()
            if isinstance(bounds.model, AdditiveGP)
            for task in members
            for sign, target in zip((1, -1), bounds.limits[:, task].tolist(), strict=True)
            if math.isfinite(target)
        ]

    def _tables_of(self, total: Total, rng: np.random.Generator) -> Tables:
        if not self.turn.is_bold:
            return total.mean
        return _shifted(total.mean, total.roots, self._normals(total.roots, rng))

    def _normals(self, roots: Tensor, rng: np.random.Generator) -> Tensor:
        draw = rng.standard_normal((len(roots), roots.shape[2], 1))
        return self.turn.draw_scale * self.basis.space.tensor(draw)

    def _weightings(self, count: int, rng: np.random.Generator) -> list[list[float]]:
        """(count, o) spread over the simplex, for objectives that are as wide as the front."""
        objectives = len(self._totals)
        if objectives == 1:
            return [[1.0]]
        cuts = (
            rng.permuted(np.tile(np.arange(count), (objectives - 1, 1)), axis=1).T
            + rng.random(objectives - 1)
        ) / count
        weights = np.diff(np.sort(cuts, axis=1), prepend=0, append=1, axis=1)
        front = self.models.front(self.blend)[1]
        weights /= np.maximum(np.ptp(front, axis=0) if len(front) else 0, MIN_MARGIN)
        rows: list[list[float]] = (weights / weights.sum(1, keepdims=True)).tolist()
        return rows


class AdditiveMean(AdditiveThompson):
    """The posterior mean of one blend, of settings that are safe enough to recommend."""

    def __init__(self, models: ModelList, blend: Values) -> None:
        super().__init__(models)
        self.blend, self._head_start = blend, 0
        checks = max(1, len(models.bounds) * int(np.count_nonzero(blend)))
        self.safety = float(ndtri(CONFIDENCE ** (1 / checks)))

    def maximize(self, search: Search, context: Context) -> Scored:
        self._turns.settle()
        self._draw(context.starts, context.rng)
        return search(context)

    def score(self, where: Where) -> Tensor:
        logs = self.models.log_feasibility_on(points_of(where), self.blend)
        return self.value(where) + confidence_costs(logs)


def _shifted(tables: Tables, roots: Tensor, deviations: Tensor) -> Tables:
    return replace(tables, effects=tables.effects + (roots @ deviations)[..., 0])
