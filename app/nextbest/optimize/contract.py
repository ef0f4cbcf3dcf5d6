"""What goes into the optimiser and what comes out, as plain data that needs no torch.

A parameter's values are numbered from 0; those numbers are its *levels*. A *point* is a
configuration as one level per *axis*. A parameter is one axis, except that a permutation has an
axis for each position, and a study with tasks has a last axis for the task.
A *node* is what a name in a graph or among parts stands for: the first d are the axes, and the
groups follow. A part that is neither has a negative number.
Shapes: d axes, n trials, e edges, c modelled metrics.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.constraints import ParameterConstraints

Point = tuple[int, ...]
ModelState = dict[str, Any]
"""Fitted hyperparameters and when they were fitted, as finite, plain JSON."""


# The problem: what never changes.

CONTINUOUS_LEVELS = 2**40 + 1
"""A continuous range is cut this fine, so that it too has levels."""


@dataclass(frozen=True)
class Axis:
    """A single level means locked."""

    size: int
    ordered: bool
    continuous: bool = False
    coordinates: tuple[float, ...] | None = None
    """Where its ordered levels lie, rising from 0 to 1. None if they are evenly spaced."""
    period: float | None = None
    """If its levels lie round more than half of a circle: the length of that, in mean steps."""
    log_start: int | None = None
    """If its levels are whole numbers that go by their ratios: the first of those."""
    window: tuple[int, int] | None = None
    """The first and the last level that models measure it by, if not its own. On a circle they may
    lie beyond its ends."""

    @property
    def is_closed(self) -> bool:
        """Whether its ends are so near each other on a circle that a step leads across."""
        return self.period is not None and self.size - 1 >= min(self.period - 2, 0.98 * self.period)


@dataclass(frozen=True)
class Branch:
    """Axes that are active only while some others have certain levels."""

    needs: Mapping[int, tuple[int, ...]]
    """Those levels: of its parents, of theirs, and so on."""
    rest: Mapping[int, int]
    """Its axes, and the level of each in every point where they are inactive."""


TaskGoal = Literal["per_task", "average", "target"]
MIN_COST = 1e-6


@dataclass(frozen=True)
class Tasks:
    goal: TaskGoal
    weights: tuple[float, ...]
    """They sum to 1. A target has it all."""
    features: NDArray[np.float64] | None = None
    """(tasks, features) on any scale."""
    costs: tuple[float, ...] = ()
    """Of a trial, in any unit. None are given if they are equal."""

    @property
    def target(self) -> int | None:
        return self.weights.index(1) if self.goal == "target" else None

    @property
    def prices(self) -> NDArray[np.float64]:
        """(tasks,) the costs, over that of the target or else of the dearest."""
        costs = self.costs or (1.0,) * len(self.weights)
        unit = max(costs) if self.target is None else costs[self.target]
        return np.clip([cost / unit for cost in costs], MIN_COST, 1 / MIN_COST)


@dataclass(frozen=True)
class Parts:
    """What arises at each of p nodes, for r trials."""

    rows: NDArray[np.int64]
    """(r,) the trials' places in their history, rising."""
    nodes: NDArray[np.int64]
    """(p,) rising."""
    values: NDArray[np.float64]
    """(r, p, c + g) sign-flipped like their metrics; NaN where none was told. The g metrics that
    only have guards come last."""


@dataclass(frozen=True)
class Source:
    """An earlier study's results, read into this study's axes and metrics."""

    points: NDArray[np.int64]
    """(n, d) the nearest levels; -1 on an axis that it lacked, or where no level is like its. A
    permutation is whole, or all -1. The level of the task axis is 0."""
    values: NDArray[np.float64]
    """(n, c) like `History.values`; NaN for a metric that a result lacks."""
    tasks: NDArray[np.int64]
    """(n,) the level of this study's task of the same name. Other tasks have numbers past those.
    Where neither study has tasks, 0."""
    parts: Parts | None = None


@dataclass(frozen=True)
class Openings:
    """What a change of the spec has added to the free axes."""

    levels: tuple[tuple[int, int], ...]
    """An axis and a level, in the order in which to try them."""
    since: int
    """How many trials there were before it: at least one."""


@dataclass(frozen=True)
class Edges:
    """Directed, weighted edges between nodes. Weights have any sign and scale; pairs may repeat."""

    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    weights: NDArray[np.float64]
    threshold: float | None = None


@dataclass(frozen=True)
class Options:
    name: str = "gbo"
    initial_trials: int = 12
    initial_design: str = "lhs"
    kernel: str = "graph"
    acquisition: str = "ei"
    beta: float = 2.0
    xi: float = 0.0
    best_k: int = 10
    genetic_every: int = 1
    refine: bool = True
    diameter: int = 2
    search: str = "gradient"
    distance: str = "hamming"


@dataclass(frozen=True)
class Problem:
    """The part of a study that never changes."""

    axes: tuple[Axis, ...]
    edges: Edges | None
    options: Options
    seed: int
    noisy: bool = False
    """Results vary from run to run, so points may be repeated and no result is taken as exact."""
    objectives: int = 1
    permutations: tuple[range, ...] = ()
    """The axes of each. Their levels number its items, so each level occurs once among them."""
    baseline: Point | None = None
    """Keeps `rules`. It is suggested first, on each task, unless it has been tried there."""
    rules: ParameterConstraints = field(default_factory=ParameterConstraints)
    tasks: Tasks | None = None
    source: Source | None = None
    groups: tuple[tuple[int, ...], ...] = ()
    """The axes of each. An axis may be in several, and a group may have none."""
    openings: Openings | None = None
    branches: tuple[Branch, ...] = ()

    @property
    def predicts_best(self) -> bool:
        """Whether the best is a setting that the models expect most of, and need not be tried."""
        return self.tasks is not None and self.tasks.target is None


# The request: what has happened so far.


class Outcome(IntEnum):
    """What a trial means to the model. Whatever the outcome, its point counts as tried."""

    COMPLETE = 0
    PENDING = 1
    FAILED = 2
    EXCLUDED = 3
    ABANDONED = 4
    INFEASIBLE = 5
    """Not allowed: unlike a failure, it would be so again."""
    PARTIAL = 6
    """Some of its metrics were not measured. The others teach their models, but it is no result."""


@dataclass(frozen=True)
class History:
    """Every trial, oldest first. Rows are only ever appended, and may repeat a point."""

    points: NDArray[np.integer[Any]]
    """(n, d) levels, in any integer type that holds them."""
    outcomes: NDArray[np.int8]
    """(n,) members of `Outcome`."""
    values: NDArray[np.float64]
    """(n, c) the objectives, sign-flipped to be maximised, then the other metrics with bounds.
    Meaningful where the outcome is COMPLETE or PARTIAL, and NaN for what was not measured."""
    searched: NDArray[np.bool_]
    """(n,) whether the search chose the point, as against a design, an import or a retry."""
    errors: NDArray[np.float64] | None = None
    """(n, c) told standard errors of the values, in their units; NaN where none was told."""
    parts: Parts | None = None
    """Of the latest trials that have any, whatever their outcome is now."""
    breaks_rules: NDArray[np.bool_] | None = None
    """(n,) the service's verdict on each result's parameter constraints. None if all keep them."""
    forecasts: NDArray[np.float64] | None = None
    """(n, c, 2) the mean and sd that were predicted when the point was suggested, or NaN."""
    broken_guards: NDArray[np.int64] | None = None
    """(n,) the service's count of those that each result breaks, or lacks the part of."""
    approximate: NDArray[np.bool_] | None = None
    """(n,) where the point is only near the trial's, which has a value that no level stands for.
    Such a point does not count as tried, and its result is neither exact nor feasible."""
    estimated: NDArray[np.bool_] | None = None
    """(n,) whether the values are only those that a stopped run was heading for."""
    lacking: NDArray[np.bool_] | None = None
    """(n, c) which values only fill a gap, once partial results have been taken for results."""


@dataclass(frozen=True)
class OutcomeConstraint:
    """What a column of `History.values` must keep, for its result to count as the best."""

    column: int
    at_least: float = -math.inf
    at_most: float = math.inf
    task: int | None = None
    """The only task on which it holds. None is all of them."""


@dataclass(frozen=True)
class Guard:
    """What each of g parts must keep, in a column of `Parts.values`."""

    column: int
    nodes: NDArray[np.int64]
    """(g,) rising."""
    limits: NDArray[np.float64]
    """(2, tasks, g) the least and the most. Infinite where there is none, or it is not known."""


@dataclass(frozen=True)
class Request:
    history: History
    count: int
    """Points wanted: at least 1. Unless the problem is noisy, no more than the space has left."""
    drawn: int
    """Points suggested so far. With the seed, the only source of randomness."""
    state: ModelState | None
    bounds: tuple[OutcomeConstraint, ...] = ()
    """They can change, as some follow the baseline's result."""
    task: int | None = None
    """The task of every point wanted, or of a plan. None leaves the choice of points to the
    optimiser, and makes a plan for the weighted mean."""
    guards: tuple[Guard, ...] = ()
    narrowed: ParameterConstraints | None = None
    """For a *slice* of the space: the rules of these points, in place of the problem's."""


# The answers.


@dataclass(frozen=True)
class Prediction:
    """In the units of `History.values`."""

    mean: float
    sd: float


Predictions = tuple[Prediction, ...]
"""For the first columns of `History.values`, as far as they are modelled. Empty without a model."""

Origin = Literal["baseline", "initial", "model", "fallback"]

Shortfall = Literal["exhausted", "no_feasible_point"]
"""Every point that keeps the rules is proven to be tried; or no such point could be found."""


Objection = Literal[
    "algorithm", "continuous", "labels", "tasks", "size", "unexplained", "not_local"
]
"""Why parts are not modelled."""


@dataclass(frozen=True)
class Proxy:
    """A task beside a target, as far as the settings that have been run on both show it."""

    task: int
    pairs: int
    correlation: float
    verdict: Literal["used", "unproven", "unrelated", "lacks_parts"]
    is_dear: bool = False
    """It is unproven, and costs too much to be run for pairs."""


@dataclass(frozen=True)
class Account:
    """What the models have made of the results."""

    kinds: tuple[str, ...]
    """Of each column's model, as `strategy.MODELS` names them; or `unknown`, if never measured."""
    results: int
    held: int
    """Those that the first has room for."""
    under_cliffs: tuple[int, ...]
    """The rows that are far worse than the rest."""
    noises: tuple[float, ...]
    """The fitted sd of each column, or 0 where it is too small to matter."""
    contradicted: tuple[int, ...]
    """The rows that the models don't follow, the furthest off first."""
    objections: tuple[Objection | None, ...]
    """For each column whose parts were told, and are not modelled."""
    uses_source: tuple[bool, ...]
    outliers: tuple[int, ...] = ()
    """The rows that some model leaves out as spoilt, rising. They are not `contradicted` too."""
    guarded: tuple[int, ...] = ()
    """For the first columns of `Parts.values`, how many guarded parts have a model."""
    proxies: tuple[Proxy, ...] = ()


@dataclass(frozen=True)
class Suggestion:
    point: Point
    origin: Origin
    predictions: Predictions = ()


@dataclass(frozen=True)
class Answer:
    suggestions: list[Suggestion]
    """`Request.count` points or a `shortfall`. Unless the problem is noisy, each is untried."""
    state: ModelState | None
    fit_seconds: float = 0.0
    """Time spent fitting hyperparameters for this answer."""
    fallback_cause: str | None = None
    """Why the model could not be used, when a suggestion's origin is `fallback`."""
    shortfall: Shortfall | None = None
    """Why there are fewer suggestions than were wanted, or why there will be no more."""
    account: Account | None = None


@dataclass(frozen=True)
class Outlook:
    """What is expected of one point."""

    predictions: Predictions = ()
    may_fail: bool = False
    """It lies among points that failed or were infeasible."""
    account: Account | None = None
    parts: tuple["PartsForecast", ...] = ()


@dataclass(frozen=True)
class Recommendation:
    """A point that is believed to be the best, or one of the best."""

    point: Point
    row: int | None
    """Its earliest result in the history, if it has one."""
    predictions: Predictions = ()
    """Of its true values."""
    any_task: bool = False
    """It is for all tasks together, so the level of the task axis means nothing."""
    task_rows: tuple[int, ...] = ()
    """If it is for all tasks: its earliest result on each that has one."""
    outliers: tuple[int, ...] = ()
    """Those of its results that a model leaves out as spoilt."""
    is_doubted: bool = False
    """It rests on a result that looks too good, and that has not been repeated enough."""


@dataclass(frozen=True)
class Step:
    axes: tuple[int, ...]
    """Several if they keep the rules only together. Of a permutation, its first."""
    gain: float | None
    """Predicted for the first column, once the earlier steps are made. None without a model."""
    total: float | None
    """The same, of this step and the earlier ones."""


@dataclass(frozen=True)
class Stage:
    steps: int
    """How many of the plan's are made by its end."""
    cost: float
    predictions: Predictions = ()


Limit = tuple[int, int | None]
"""A column of `Parts.values` and a node; or a column of `History.values`, for its total."""


@dataclass(frozen=True)
class Rollout:
    wanted: int
    """How many stages."""
    stages: tuple[Stage, ...] = ()
    protects: Mapping[int, tuple[Limit, ...]] = field(default_factory=dict)
    """By a change's first axis: what is expected to break without it, in its stage or later."""
    refuted: tuple[int, ...] = ()
    """The rows on the way that broke a limit or failed, rising."""
    is_finest: bool = False
    """Each stage is as little as keeps the rules."""


@dataclass(frozen=True)
class PartsForecast:
    """What is expected of g guarded parts, on one task."""

    column: int
    task: int
    nodes: NDArray[np.int64]
    moments: NDArray[np.float64]
    """(g, 2) means and sds."""


@dataclass(frozen=True)
class Doubt:
    """Noise, or the model's error, could explain a gain."""

    row: int | None
    """Of the result that seems to gain, or None if it is only predicted."""
    gain: Prediction
    repeats: int
    """How many more runs of it, and of the baseline, would tell. 0 without a measured lead."""


@dataclass(frozen=True)
class Plan:
    """The way from the baseline to `target`. With tasks, results count once each task that has
    weight in the plan has one, and a row is the earliest of those."""

    target: Recommendation
    steps: list[Step]
    """In the order in which to make them."""
    baseline: Predictions = ()
    source: int | None = None
    """The row of the result that a target without one was sought from."""
    doubt: Doubt | None = None
    """With no steps, it is about a result that the model holds to be worse than the baseline."""
    failed_check: int | None = None
    """The row of a trial without a usable result, at a point that the model favours most."""
    is_cut_short: bool = False
    """The whole way costs more than was allowed. With tasks it may have no `source`."""
    account: Account | None = None
    rollout: Rollout | None = None
    """None unless stages were asked for."""
    parts: tuple[PartsForecast, ...] = ()
    """At the target."""
