"""Trains a metric's additive model, if its parts are of use."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from nextbest.optimize.arrays import Points, Rows, Values, finite_ldexp
from nextbest.optimize.budget import within
from nextbest.optimize.contract import Objection
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.additive.model import MAX_FOLDS, AdditiveGP
from nextbest.optimize.models.additive.polynomials import MAX_UNORDERED
from nextbest.optimize.models.additive.records import FEW_AXES, UsableParts, row_limit
from nextbest.optimize.models.additive.structure import (
    Structure,
    factors_of,
    fitted_parts,
    structure_of,
)
from nextbest.optimize.models.additive.total import Results, Total, totals_of
from nextbest.optimize.models.base import Surrogate, Training, checks_of, on_host
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.fit import choose_rows, is_due
from nextbest.optimize.models.transfer import across_tasks
from nextbest.optimize.models.transforms import OutcomeTransform
from nextbest.optimize.models.warp import LINEAR, Warp
from nextbest.optimize.replicates import group_means
from nextbest.optimize.strategy import with_default_algorithm

MAX_RESULTS_TO_START_OVER = 32
"""With more results of its own, a study no longer starts from the earlier study's best point."""
MIN_COHERENCE = 0.05
CALIBRATIONS_PER_DOUBLING = 2
MAX_TABLE_ENTRIES = 2**25
"""Each metric has tables on each task. Those that find no room are modelled without their parts."""
MIN_FOLDS, FOLD_WORK = 3, 2**24
"""Each fold builds the tables again. The work is in their entries, of all metrics together."""

_ANCHORS: WeakKeyDictionary[Training, tuple[Points, Points]] = WeakKeyDictionary()
"""All metrics of a request get the same, so that their tables can be added up."""


def train_additive(training: Training, column: int) -> Surrogate | None:
    """None if the metric has no parts, or they are of no use. `training` is then told why."""
    data, parts = training.data, training.data.history.parts
    if parts is None:
        return None
    has_parts = ~np.asarray(np.isnan(parts.values).all((0, 1)))[: data.history.values.shape[1]]
    if not has_parts[column]:
        return None
    told = _objection(data) or UsableParts.of(training, column) or "unexplained"
    if not isinstance(told, str) and not told.now.covers(data.tasks.count):
        told = "tasks"
    if isinstance(told, str):
        training.objections[column] = told
        return None
    structure = structure_of(training)
    # The objectives come first, and all or none, since the search needs the tables of each.
    room = MAX_TABLE_ENTRIES // structure.entries
    if has_parts[: max(column + 1, data.problem.objectives)].sum() > room:
        training.objections[column] = "size"
        return None
    sample, fitted = fitted_parts(training, f"parts {column}", told.now, told.source)
    if fitted is None:
        training.objections[column] = "not_local"
        return None

    scale = training.scale(column)
    transform = OutcomeTransform(scale, Warp(scale.deviations, LINEAR))
    size = abs(told.now.totals).max() or 1.0
    amount = finite_ldexp(size, told.now.total_exponent)
    # Of the targets, for each unit of the totals, on each task.
    rates = np.array([transform.distance(amount, each) / size for each in np.eye(data.tasks.count)])
    rows, results = _results(training, column, told, transform, structure)
    if (whole := training.whole) not in _ANCHORS:
        _ANCHORS[whole] = _anchors(whole)
    best, source_points = _ANCHORS[whole]
    anchor = data.space.tensor(np.vstack([source_points, best])[0])

    def train(some: Results) -> list[Total]:
        parts = sample.keeping(some.parts_rows[some.has_parts])
        factors = factors_of(training, f"parts {column}") if some is results else None
        return totals_of(parts, fitted, structure.basis, anchor, told.slope * rates, some, factors)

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


def _results(
    training: Training,
    column: int,
    told: UsableParts,
    transform: OutcomeTransform,
    structure: Structure,
) -> tuple[Rows, Results]:
    """Those with parts, and as many without as there is room for."""
    data, space, targets = training.data, training.data.tasks.settings, transform.warp.targets
    has_parts = np.isin(data.results, told.now.rows)
    bare = np.flatnonzero(~has_parts)
    limit = row_limit(len(structure.nodes))
    bare = bare[choose_rows(targets[bare], limit, training.favours_best(column))]
    chosen = np.union1d(np.flatnonzero(has_parts), bare)
    rows, errors = data.results[chosen], transform.scale.errors(data.errors(column))
    return rows, Results(
        points=space.tensor(data.history.points[rows].astype(np.int64)),
        tasks=space.tensor(data.row_tasks[rows]),
        totals=space.tensor(targets[chosen]),
        told_noise=space.tensor(transform.warp.variances(errors)[chosen]),
        has_parts=space.tensor(has_parts[chosen]),
        parts_rows=space.tensor(has_parts[chosen].cumsum() - 1),
        orphans=structure.orphans(told.now),
        add_up=told.now.adds_up(told.slope),
        coherence=min(max(told.now.coherence, MIN_COHERENCE), 1),
    )


def _anchors(training: Training) -> tuple[Points, Points]:
    """The (w,) best point; and (k, w) the earlier study's, if the search is to start from there."""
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
    merits: Values = np.sum([Warp(across_tasks(own, tasks)).targets for own in values.T], axis=0)
    return merits
