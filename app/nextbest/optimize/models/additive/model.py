"""The additive model as an exact GP, and its training."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Points, Rows, Values, finite_ldexp
from nextbest.optimize.budget import rows_per_chunk, within
from nextbest.optimize.contract import Objection
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.additive.fit import LocalFitter, data_of
from nextbest.optimize.models.additive.local import LocalParameters, PartsData
from nextbest.optimize.models.additive.neighbourhoods import Neighbourhoods
from nextbest.optimize.models.additive.records import FEW_AXES, UsableParts, row_limit
from nextbest.optimize.models.additive.tables import MAX_UNORDERED, Basis, Tables, weighted_sum
from nextbest.optimize.models.additive.total import Results, Total, totals_of
from nextbest.optimize.models.base import Surrogate, Training, checks_of, on_host
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.fit import choose_rows, is_due, last_refit
from nextbest.optimize.models.kernels.base import SpaceKernel, is_same
from nextbest.optimize.models.transfer import across_tasks
from nextbest.optimize.models.transforms import LINEAR, OutcomeTransform, Warp
from nextbest.optimize.replicates import group_means
from nextbest.optimize.space.grid import Moves, Where, points_of
from nextbest.optimize.space.tasks import TaskAxis
from nextbest.optimize.strategy import with_default_algorithm

MIN_CORRELATION, MIN_RESULTS_TO_JUDGE = 0.78, 8
"""An earlier study that agrees less than this, after so many results, is set aside. Parts start
from the earlier ones, so even an unrelated network comes to about 0.7."""
MAX_RESULTS_TO_START_OVER = 32
"""With more results of its own, a study no longer starts from the earlier study's best point."""
MIN_COHERENCE = 0.05
CALIBRATIONS_PER_DOUBLING = 2
MAX_TABLE_ENTRIES = 2**25
"""Each metric has tables on each task. Those that find no room are modelled without their parts."""
MIN_FOLDS, MAX_FOLDS, FOLD_WORK = 3, 8, 2**24
"""Each fold builds the tables again. The work is in their entries, of all metrics together."""


class EffectsKernel(SpaceKernel):
    """Of a sum of effects of single axes, apart for each task. Shapes: d axes of a setting."""

    def __init__(self, tasks: TaskAxis, totals: Sequence[Total]) -> None:
        super().__init__()
        self._tasks, self._basis = tasks, totals[0].mean.basis
        self._origin = self._basis(totals[0].mean.anchor)[self._basis.free]
        self._covariances = torch.stack([each.covariances[self._basis.free] for each in totals])
        self._constants = torch.stack([each.constant for each in totals])
        self._right: list[Tensor] = []
        self.work_per_pair = tasks.settings.dimension

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self.at(left, right)[0]

    cross = between

    def gram(self, points: Tensor) -> Tensor:
        return self.between(points, points)

    def variance(self, points: Tensor) -> Tensor:
        return self.at(points, points[:1])[1]

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        if right.is_floating_point() or not (self._right and is_same(self._right[0], right)):
            _, axes, own, shared = self._offsets(right)
            self._right[:] = right, shared.expand(len(right), -1, -1).index_copy(1, axes, own)
        seen, theirs = self._right[1], self._tasks.of(right)
        if isinstance(where, Moves) and where.axes.max() < len(self._origin):
            return self._at_moves(where, seen, theirs)
        chunks = torch.split(points_of(where), rows_per_chunk(self._origin.numel() + len(right)))
        crosses, variances = zip(*(self._at(each, seen, theirs) for each in chunks), strict=True)
        return torch.cat(crosses), torch.cat(variances)

    def _offsets(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Their tasks, and their features less the anchor's: the a axes on which they differ, the
        (m, a, R) there, and the (d, R) that they share. A plan's points differ on very few."""
        settings, tasks = self._tasks.split(points)
        differs = (settings != settings[0]).any(0) | points.requires_grad
        axes, free = differs.nonzero()[:, 0], self._basis.free
        shared = (self._basis(settings[0], free) - self._origin) * ~differs[:, None]
        return tasks, axes, self._basis(settings[:, axes], free[axes]) - self._origin[axes], shared

    def _at(self, points: Tensor, seen: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        tasks, axes, own, shared = self._offsets(points)
        cross, variances = seen.new_zeros(len(points), len(seen)), seen.new_zeros(len(points))
        varied = (seen if len(axes) == len(shared) else seen[:, axes]).flatten(1)
        for task in torch.unique(tasks).tolist():
            rows, covariances = (tasks == task).nonzero()[:, 0], self._covariances[task]
            weighted = torch.einsum("mar,ars->mas", own[rows], covariances[axes]).flatten(1)
            common, constant = (covariances @ shared[..., None]).flatten(), self._constants[task]
            block = torch.addmm(seen.flatten(1) @ common + constant, weighted, varied.T)
            cross = cross.index_copy(0, rows, block * (theirs == task))
            sizes = (weighted * own[rows].flatten(1)).sum(1) + shared.flatten() @ common
            variances = variances.index_copy(0, rows, sizes + constant)
        return cross, variances

    def _at_moves(self, moves: Moves, seen: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        cross, variances = self._at(moves.bases, seen, theirs)
        axes, tasks = moves.axes, self._tasks.of(moves.bases)
        before, after = (
            self._basis(levels, self._basis.free[axes]) - self._origin[axes]
            for levels in (moves.bases[:, axes], moves.levels)
        )
        weighted = ((after - before)[:, :, None] @ self._covariances[tasks[:, None], axes])[:, :, 0]
        changes = torch.einsum("bkr,nkr->bkn", weighted, seen[:, axes])
        cross = cross[:, None] + changes * (tasks[:, None] == theirs)[:, None]
        variances = variances[:, None] + (weighted * (after + before)).sum(2)
        return cross.flatten(0, 1), variances.flatten()


class AdditiveGP(ExactGP):
    """Its mean is its tables, which have seen the results. The factor gives the covariances."""

    def __init__(
        self,
        tasks: TaskAxis,
        results: Results,
        train: Callable[[Tensor], list[Total]],
        folds: int = MAX_FOLDS,
    ) -> None:
        """`train` gives each task's total from the results that (n,) flags name."""
        totals = train(torch.ones_like(results.has_parts))
        basis = totals[0].mean.basis
        points = tasks.join(results.points[:, basis.free], results.tasks)
        noise = sum(each.noise for each in totals) / len(totals)
        factor = Factor(EffectsKernel(tasks, totals), noise, points, results.told_noise)
        super().__init__(factor, torch.zeros_like(results.totals), partial(_mean, tasks, totals))
        self.totals, self._tasks, self._results, self._train = totals, tasks, results, train
        self._folds = folds

    def mean(self, where: Where) -> Tensor:
        return _mean(self._tasks, self.totals, where)

    def joint(self, sets: Tensor, pending: bool = True) -> tuple[Tensor, Tensor]:
        """The means in one pass through the tables, which costs much the same for few points."""
        covariances = ExactGP(self.factor, self.targets).joint(sets, pending)[1]
        return self.mean(sets.flatten(0, 1)).view(sets.shape[:2]), covariances

    def task_means(self, settings: Where) -> Tensor:
        return torch.stack([total.mean.values(settings) for total in self.totals], 1)

    def residuals(self) -> Tensor:
        by_task = torch.cat([total.residuals for total in self.totals])
        return by_task[self._results.tasks.argsort(stable=True).argsort()]

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        return self._cross_validated

    @cached_property
    def _cross_validated(self) -> tuple[Tensor, Tensor]:
        """A fold at a time. No closed form covers the parts' processes, the tables made of them
        and the correction of those."""
        results = self._results
        folds = results.tasks.argsort(stable=True).argsort() % self._folds
        misses, variances = torch.zeros_like(results.totals), torch.zeros_like(results.totals)
        for held_out in (folds == fold for fold in range(min(self._folds, len(folds)))):
            model, left = self, results.tasks[~held_out & results.has_parts]
            if left.bincount(minlength=self._tasks.count).min() > 1:
                totals = self._train(~held_out)
                model = AdditiveGP(self._tasks, results.keeping(~held_out), lambda _, t=totals: t)  # type: ignore[misc]
            at = model.at(self.points[held_out], pending=False)
            misses[held_out] = results.totals[held_out] - at.mean
            variances[held_out] = at.variance + model.noise
        return misses, variances + results.told_noise


def blended(metric: Surrogate, blend: Values) -> tuple[Tables, Tensor]:
    """An additive metric's mean on a blend, and (w, R, R) factors of each axis's covariance.

    The tasks' errors go together, as most of what is known of them is shared.
    """
    assert isinstance(metric.model, AdditiveGP)
    shares, totals = metric.transform.shares(blend).tolist(), metric.model.totals
    members = [(shares[task], totals[task]) for task in np.flatnonzero(blend)]
    roots = reduce(torch.add, (share * total.roots for share, total in members))
    return weighted_sum([(share, total.mean) for share, total in members]), roots


def _mean(tasks: TaskAxis, totals: Sequence[Total], where: Where) -> Tensor:
    settings = tasks.settings_of(where)
    if len(totals) == 1:
        return totals[0].mean.values(settings)
    used, places = torch.unique(tasks.of(where), return_inverse=True)
    if not isinstance(settings, Moves):
        own = [totals[task].mean.values(settings[used[places] == task]) for task in used.tolist()]
        return torch.cat(own)[places.argsort(stable=True).argsort()]
    means = torch.stack([totals[task].mean.values(settings) for task in used.tolist()], 1)
    return means.gather(1, places[:, None])[:, 0]


class Structure:
    """What follows from the problem alone."""

    def __init__(self, data: TrainingData) -> None:
        self.basis = Basis(data.tasks.setting_axes, data.tasks.settings)
        self.neighbourhoods = Neighbourhoods(data.problem, self.basis)
        self.nbytes = self.neighbourhoods.nbytes
        self.entries = data.tasks.count * self.neighbourhoods.slots.numel() * self.basis.rank**2
        """Of one metric's tables."""


def train_additive(training: Training, column: int) -> Surrogate | None:
    """None if the metric has no parts, or they are of no use. `training` is then told why."""
    data, parts = training.data, training.data.history.parts
    if parts is None:
        return None
    has_parts = ~np.asarray(np.isnan(parts.values).all((0, 1)))
    if not has_parts[column]:
        return None
    told = _objection(data) or UsableParts.of(training, column) or "unexplained"
    if not isinstance(told, str) and not told.now.covers(data.tasks.count):
        told = "tasks"
    if isinstance(told, str):
        training.objections[column] = told
        return None
    structure = training.cached("parts", lambda: Structure(data))
    # The objectives come first, and all or none, since the search needs the tables of each.
    room = MAX_TABLE_ENTRIES // structure.entries
    if has_parts[: max(column + 1, data.problem.objectives)].sum() > room:
        training.objections[column] = "size"
        return None
    sample, fitted = _fitted(training, f"parts {column}", told, structure)
    if fitted is None:
        training.objections[column] = "not_local"
        return None

    scale = training.scale(column)
    transform = OutcomeTransform(scale, Warp(scale.deviations, LINEAR))
    size = abs(told.now.totals).max() or 1.0
    amount = finite_ldexp(size, told.now.total_exponent)
    # Of the targets, for each unit of the totals, on each task.
    rates = np.array([transform.distance(amount, each) / size for each in np.eye(data.tasks.count)])
    rows, results = _results(training, column, told, transform)
    best, source_points = _anchors(training)
    anchor = data.space.tensor(np.vstack([source_points, best])[0])

    def train(kept: Tensor) -> list[Total]:
        given = sample.keeping(kept[results.has_parts]), fitted, structure.basis, anchor
        return totals_of(*given, told.slope * rates, results.keeping(kept))

    folds = FOLD_WORK // (min(int(has_parts.sum()), room) * structure.entries)
    model = AdditiveGP(data.tasks, results, train, within(folds, MIN_FOLDS, MAX_FOLDS))
    # Renewed seldom, as it costs as much as a fit. So it is stored in the metric's own units.
    name, log_unit = f"parts calibration {column}", math.log(amount) - np.log(rates * size).mean()
    state = training.stored.get(name)
    if state is None or is_due(state, len(data.results), CALIBRATIONS_PER_DOUBLING):
        fresh = Calibration.of(checks_of(model, rows, on_host(results.totals))).scaled(log_unit)
        state = {"results": len(data.results), "calibration": vars(fresh)}
    training.state[name] = state
    calibration = Calibration(**state["calibration"]).scaled(-log_unit)
    uses_source = sample.source or len(source_points)
    return Surrogate(
        model, data, rows, transform, calibration, source_points if uses_source else None
    )


def _objection(data: TrainingData) -> Objection | None:
    options, usual = data.problem.options, with_default_algorithm(data.problem).options
    is_default = (options.name, options.kernel) == (usual.name, usual.kernel)
    if not is_default or options.acquisition not in (usual.acquisition, "ei", "thompson"):
        return "algorithm"
    # A few features of an axis can't find a fine optimum, tell very many labels apart, or see
    # which items of a permutation are next to each other.
    space = data.tasks.settings
    if space.dimension <= FEW_AXES and space.continuous.any():
        return "continuous"
    positions = [axis for each in data.problem.permutations for axis in each]
    is_label = ~space.ordered & (space.sizes > MAX_UNORDERED + 1) | np.isin(space.free, positions)
    return "labels" if 2 * is_label.sum() > space.dimension else None


def _fitted(
    training: Training, name: str, told: UsableParts, structure: Structure
) -> tuple[PartsData, LocalParameters | None]:
    """Refits if that is due, and notes the state. None if the parts are not local."""
    state, results = training.stored.get(name, {}), len(training.data.results)

    def prepare(warm: bool) -> tuple[PartsData, LocalFitter]:
        source = told.source if warm else None
        sample = data_of(told.now, source, structure.basis, structure.neighbourhoods)
        return sample, LocalFitter(sample, structure.neighbourhoods, training.problem.noisy)

    warm = told.source is not None and state.get("warm", True)
    sample, fitter = prepare(warm)
    fitted = fitter.loaded(state["fitted"]) if state.get("fitted") else None
    is_stale = not state or (state["fitted"] and fitted is None)
    if is_stale or last_refit(state["results"]) != last_refit(results):
        with training.fitting():
            is_trusted = fitted is not None and not is_due(state, results)
            fitted = fitter.fit(fitted) if is_trusted or fitter.parts_are_local() else None
            can_judge = warm and told.now.count >= MIN_RESULTS_TO_JUDGE
            if fitted and can_judge and fitted.correlation.mean() < MIN_CORRELATION:
                sample, fitter = prepare(warm := False)
                fitted = fitter.fit(None)
        state = {"results": results, "warm": warm, "fitted": fitted and fitter.stored(fitted)}
        # As they are stored, so that the next request finds the same.
        fitted = fitted and fitter.loaded(state["fitted"])
    training.state[name] = state
    return sample, fitted


def _results(
    training: Training, column: int, told: UsableParts, transform: OutcomeTransform
) -> tuple[Rows, Results]:
    """Those with parts, and as many without as there is room for."""
    data, space, targets = training.data, training.data.tasks.settings, transform.warp.targets
    has_parts = np.isin(data.results, told.now.rows)
    bare = np.flatnonzero(~has_parts)
    bare = bare[choose_rows(targets[bare], row_limit(space.width), training.favours_best(column))]
    chosen = np.union1d(np.flatnonzero(has_parts), bare)
    rows, errors = data.results[chosen], transform.scale.errors(data.errors(column))
    return rows, Results(
        points=space.tensor(data.history.points[rows].astype(np.int64)),
        tasks=space.tensor(data.row_tasks[rows]),
        totals=space.tensor(targets[chosen]),
        told_noise=space.tensor(transform.warp.variances(errors)[chosen]),
        has_parts=space.tensor(has_parts[chosen]),
        orphans=space.tensor(
            np.isin(np.arange(space.width), space.free) & ~told.now.present.any(0)
        ),
        add_up=told.now.adds_up(told.slope),
        coherence=min(max(told.now.coherence, MIN_COHERENCE), 1),
    )


def _anchors(training: Training) -> tuple[Points, Points]:
    """The (w,) best point; and (k, w) the earlier study's, if the search is to start from there.

    All metrics get the same, so that their tables can be added up.
    """
    data, source, objectives = training.data, training.problem.source, training.problem.objectives
    merits = _merits(data.history.values[data.results, :objectives], data.row_tasks[data.results])
    row = data.best_of(data.results, group_means(data.groups, merits), 1)
    best = data.tasks.rows_on(data.history.points[row].astype(np.int64), 0)
    has_begun = "parts 0" in training.stored and np.isin(data.searched, data.results).any()
    if source is None or has_begun or len(data.results) > MAX_RESULTS_TO_START_OVER:
        return best[0], best[:0]
    rows = np.flatnonzero(~np.isnan(source.values[:, :objectives]).any(1))
    if not len(rows):
        return best[0], best[:0]
    levels = source.points[
        rows[_merits(source.values[rows, :objectives], source.tasks[rows]).argmax()]
    ]
    return best[0], np.where(levels < 0, best, levels)


def _merits(values: Values, tasks: Rows) -> Values:
    """(n,) how good (n, o) results are, in all objectives together and whatever their task."""
    merits: Values = sum(Warp(across_tasks(own, tasks)).targets for own in values.T) + np.zeros(1)
    return merits
