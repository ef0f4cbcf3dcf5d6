"""A study's models together: one for each metric, and those of feasibility.

Shapes: c metrics, the first o of them objectives; m points; r results; t members of a blend.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import RESOLUTION, Rows, Values
from nextbest.optimize.data import NO_ROWS
from nextbest.optimize.front import spread_out, undominated
from nextbest.optimize.models.additive.guards import GuardModel, train_guard
from nextbest.optimize.models.base import Model, Surrogate, Training, on_host
from nextbest.optimize.models.feasibility import Success, WithinBounds
from nextbest.optimize.replicates import group_means, groups_of
from nextbest.optimize.space.grid import Where, points_of
from nextbest.optimize.strategy import MODELS, fitting, goal_of, load

MAX_UNMODELLED = 256
"""Of the results that the models have no room for, the best so many may be the incumbent."""
HOPELESS = -20.0
SPOILT_OF_LATEST, LATEST = 4, 12


class ModelList:
    """Trained on one request's data, which holds at least one result."""

    def __init__(self, training: Training) -> None:
        self.training, self.data, self.problem = training, training.data, training.problem
        self.space, self.tasks = self.data.space, self.data.tasks
        columns = range(self.data.history.values.shape[1])
        self.kinds, self.metrics = map(list, zip(*map(self._train, columns), strict=True))
        self.objectives: list[Surrogate] = self.metrics[: self.problem.objectives]
        kinds = set(self.kinds[: self.problem.objectives])
        self.kind: str | None = kinds.pop() if len(kinds) == 1 else None
        """That of all the objectives' models."""
        self.failures = [Success(training, lost)] if len(lost := self._lost()) else []
        self.bounds = {
            column: WithinBounds(self.metrics[column], self.data.limits(column))
            for column in sorted(
                {bound.column for bound in self.data.bounds} - {*self.data.unknown}
            )
        }
        trained = (train_guard(training.for_column(g.column), g) for g in self.data.guards)
        self.guards = [each for each in trained if each]
        self.unguarded: list[Success | WithinBounds] = [*self.failures, *self.bounds.values()]
        self.feasibility: list[Success | WithinBounds | GuardModel] = [
            *self.unguarded,
            *self.guards,
        ]
        self.in_use: list[Model | GuardModel] = [each.model for each in self.objectives]
        """The models that judge a candidate."""
        self.in_use += [each.model for each in self.feasibility]

    def log_feasibility(self, where: Where) -> Tensor:
        """(m,) each point on its own task."""
        guarded = (each.log_probability(where) for each in self.guards)
        return sum(guarded, self.log_unguarded_feasibility(where))

    def log_unguarded_feasibility(self, where: Where) -> Tensor:
        logs = [each.log_probability(where) for each in self.unguarded]
        return sum(logs[1:], logs[0]) if logs else points_of(where)[:, 0].double() * 0

    def log_feasibility_on(self, points: Tensor, blend: Values) -> Tensor:
        """(m,) their settings, on all the members of a blend."""
        sets = self.tasks.on_members(points, blend)
        return self.log_feasibility(sets.flatten(0, 1)).view(len(points), -1).sum(1)

    def tempered(self, scores: Tensor) -> Tensor:
        """In the same order. Once a search has converged, the logarithm of a safe point's gain
        falls without limit, and would come to outweigh any chance of being infeasible."""
        if not self.feasibility:
            return scores
        return scores.clamp_min(HOPELESS) - (HOPELESS - scores).clamp_min(0).log1p()

    def add_pending(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The (m, o) fantasies of (m, d) points, and (m,) whether they are expected to count."""
        columns = sorted({*range(len(self.objectives)), *self.bounds})
        fantasies = {column: self.metrics[column].model.add_pending(points) for column in columns}
        counts = torch.ones(len(points), dtype=torch.bool, device=points.device)
        for column, bounds in self.bounds.items():
            counts &= bounds.keeps(points, fantasies[column])
        for guard in self.guards:
            counts &= guard.log_probability(points) > math.log(0.5)
        for each in self.failures:
            counts &= each.add_pending(points)
        return torch.stack([*fantasies.values()][: len(self.objectives)], 1), counts

    def predict(self, where: Where) -> Values:
        """(m, c, 2) means and sds in the metrics' units, from the results alone."""
        is_open = self.data.is_open(points_of(where))
        return np.stack([metric.predict(where, is_open) for metric in self.metrics], 1)

    def blend_of(self, sets: Tensor, predictions: Values, blend: Values) -> Values:
        """(m, c, 2) from the (m, t, c, 2) predictions of (m, t, d) sets, whose errors correlate."""
        if sets.shape[1] == 1:
            return predictions[:, 0]
        weighted, blended = predictions * blend[blend > 0, None, None], []
        for metric, (means, spreads) in zip(
            self.metrics, weighted.transpose(2, 3, 0, 1), strict=True
        ):
            covariances = metric.model.joint(sets, pending=False)[1]
            sds = covariances.diagonal(dim1=1, dim2=2).clamp_min(1e-30).sqrt()
            correlations = on_host((covariances / sds[:, None] / sds[..., None]).clamp(-1, 1))
            largest = spreads.max(1).clip(1e-300)  # Divided by, so that squares can't overflow.
            shares = spreads / largest[:, None]
            variances = np.einsum("mi,mij,mj->m", shares, correlations, shares).clip(0)
            with np.errstate(over="ignore"):
                blended.append(np.nan_to_num([means.sum(1), largest * np.sqrt(variances)]))
        return np.array(blended).transpose(2, 0, 1)

    def true_values(self, blend: Values | None = None) -> tuple[Rows, Values]:
        """Results, and the (r, o) targets that they are taken to stand for.

        The best of many noisy ones is mostly luck, so the models judge them. They do so too with
        tasks, where a result stands for its setting in a blend: by default, the weighted mean.
        """
        if not self.problem.predicts_best:
            return self._true_values
        rows, means = self._setting_means
        blend = self.tasks.weights if blend is None else blend
        shares = (objective.transform.shares(blend) for objective in self.objectives)
        return rows, _rounded(np.stack([*map(np.matmul, means, shares)], 1))

    def front(self, blend: Values | None = None) -> tuple[Rows, Values]:
        """The feasible ones of `true_values` that no other beats, by falling first objective."""
        rows, values = self.true_values(blend)
        is_feasible = np.isin(rows, self.data.feasible)
        if self.problem.predicts_best and self.feasibility:
            members = (self.tasks.weights if blend is None else blend) > 0
            is_feasible &= self._setting_feasibility[:, members].sum(1) > math.log(0.5)
        best = np.flatnonzero(is_feasible)[undominated(values[is_feasible])]
        return rows[best], values[best]

    def starts(self, count: int, blend: Values | None = None) -> Tensor:
        """(count, d) different points to search from, the best first; fewer if need be.

        They are spread along a front, from a point that changes with each result. While that is
        short, the best on all objectives together fill it up.
        """
        rows, values = self.true_values(blend)
        merits = values.sum(1)
        if len(self.objectives) > 1:
            leaders, front = self.front(blend)
            leaders = leaders[spread_out(front, count, len(self.data.results) % max(1, len(front)))]
            merits[rows.searchsorted(leaders)] = merits.max() + count - np.arange(len(leaders))
        if not self.space.conditions:
            return self.data.points(self.data.best_of(rows, merits, count))
        # A search can't climb from one branch into another, so each leaf's best is a start too.
        ranked = self.data.points(self.data.best_of(rows, merits, MAX_UNMODELLED))
        is_first = np.arange(len(ranked)) < max(1, count // 4)
        is_first[np.unique(self.space.conditions.leaves(ranked), return_index=True)[1]] = True
        return ranked[self.space.tensor(np.sort(np.argsort(~is_first, kind="stable")[:count]))]

    @cached_property
    def outliers(self) -> Rows:
        """Of any metric, rising."""
        return np.array(sorted({row for each in self.metrics for row in each.outliers}), np.int64)

    def doubted(self) -> Rows:
        """Results at different points that a repeat should settle: outliers that would lead if
        either they or the model were right, and a leader that rests on one lucky result."""
        if not self.problem.noisy:
            return NO_ROWS
        data, rows = self.data, list[int]()
        known, merits = self.true_values()
        merits = np.where(np.isin(known, data.feasible)[:, None], merits, -np.inf)
        for metric, values in zip(self.objectives, merits.T, strict=True):
            spoilt = data.results[metric.sound_counts[metric.places_of(data.results)] == 0]
            hopes = np.maximum(
                metric.all_targets[metric.places_of(spoilt)], metric.means_at(spoilt)
            )
            rows += spoilt[hopes > values.max() + RESOLUTION].tolist()
            leader = int(known[values.argmax()])
            is_alone = metric.sound_counts[metric.data.results.searchsorted(leader)] == 1
            rows += [leader] * bool(is_alone and metric.is_lucky(leader))
        firsts = data.groups[data.results.searchsorted(np.intersect1d(rows, data.feasible))]
        return data.results[np.unique(firsts)]

    @cached_property
    def source_settings(self) -> Tensor:
        """(k, d) those that an earlier study found best for the objectives, and are worth a try."""
        best = [each.source_points for each in self.objectives if each.source_points is not None]
        nothing = np.empty((0, self.space.width), np.int64)
        return self.tasks.settings.from_rows(np.concatenate([nothing, *best]))

    @cached_property
    def targets(self) -> Values:
        """(n, o) for every result, the means of its replicates."""
        targets = (each.all_targets[each.places_of(self.data.results)] for each in self.objectives)
        return np.stack([group_means(self.data.groups, own) for own in targets], axis=1)

    @cached_property
    def _true_values(self) -> tuple[Rows, Values]:
        data, rows = self.data, self.objectives[0].rows
        if not data.is_noisy:
            return data.results, self.targets
        rows = np.setdiff1d(rows, data.partial, assume_unique=True)
        if len(rows) < len(data.results):
            rows = np.union1d(rows, self._best_results)
        places, columns = data.results.searchsorted(rows), []
        for metric, told in zip(self.objectives, self.targets[places].T, strict=True):
            # Nothing bears the model out at a point that has only outliers.
            means = metric.means_at(rows)
            means = np.where(
                metric.sound_counts[metric.places_of(rows)] == 0, np.minimum(means, told), means
            )
            is_confirmed = np.isin(data.results[data.groups[places]], metric.confirmed)
            columns.append(np.where(is_confirmed, told, means))
        return rows, _rounded(np.stack(columns, 1))

    @cached_property
    def _best_results(self) -> Rows:
        """Rising. With several objectives, the ends of their front are among them."""
        data, merits = self.data, self.targets.sum(1)
        merits[undominated(self.targets)] += np.ptp(merits)
        return np.sort(data.best_of(data.results, merits, MAX_UNMODELLED))

    @cached_property
    def _setting_means(self) -> tuple[Rows, list[Values]]:
        """Results of different settings, and their (r, T) means in each objective."""
        data, rows = self.data, self._best_results
        # Of one setting's results, a feasible one stands for it.
        rows = rows[np.argsort(~np.isin(rows, data.feasible), kind="stable")]
        groups = groups_of(self.tasks.rows_on(data.history.points[rows], 0))
        rows = np.sort(rows[np.unique(groups, return_index=True)[1]])
        settings = self.tasks.split(data.points(rows))[0]
        return rows, [on_host(each.model.task_means(settings)) for each in self.objectives]

    @cached_property
    def _setting_feasibility(self) -> Values:
        """(r, T) its logarithm, for the same settings."""
        points = self.data.points(self._setting_means[0])
        sets = self.tasks.on_members(points, np.ones(self.tasks.count))
        return np.stack([on_host(self.log_feasibility(each)) for each in sets.unbind(1)], 1)

    def _lost(self) -> Rows:
        """The failures. Bad outliers count too while the search keeps meeting them, for then they
        may be no accidents."""
        data = self.data
        spoilt = {row for each in self.objectives for row, by in each.outliers.items() if by < 0}
        if len(spoilt.intersection(data.results[-LATEST:].tolist())) < SPOILT_OF_LATEST:
            return data.failures
        return np.union1d(data.failures, [*spoilt])

    def _train(self, column: int) -> tuple[str, Surrogate]:
        rows = fitting(MODELS, goal_of(self.problem), self.problem.options.name)
        training = self.training.for_column(column)
        offers = ((row.name, load(row)(training, column)) for row in rows)
        return next((kind, surrogate) for kind, surrogate in offers if surrogate)


def _rounded(means: Values) -> Values:
    if not np.isfinite(means).all():
        raise FloatingPointError("The posterior mean is not finite.")
    return np.round(means / RESOLUTION) * RESOLUTION
