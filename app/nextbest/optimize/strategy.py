"""The tables that pick a problem's models, acquisition function and search, and its defaults.

Rows name their code as text, which is imported on first use. So the API checks specs against these
same tables, and loads no torch.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from nextbest.optimize.arrays import Values
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.contract import Axis, Branch, Options, Problem, TaskGoal

if TYPE_CHECKING:
    from nextbest.optimize.acquisition.base import Acquisition, Search
    from nextbest.optimize.models.model_list import ModelList

Goal = Literal["single", "front", "per_task", "average"]
"""Several objectives make a `front`, with or without tasks. A target is a `single` task."""

ANY = "*"


@dataclass(frozen=True)
class Row:
    """The first row that fits is taken. A condition that is left out always fits."""

    name: str
    code: str
    """`module:name`, under this package."""
    goal: Goal | None = None
    algorithm: str | None = None
    model: str | None = None
    """The kind that all the objectives have."""


MODELS = (
    Row("radial", "models.rbf_network:train_rbf_network", algorithm="rbfn"),
    Row("parts", "models.additive.train:train_additive"),
    Row("process", "models.gp:train_gp"),
)
"""Each is offered a metric in turn, until one takes it."""

KERNELS = (
    Row("graph", "models.kernels.graph:GraphKernel"),
    Row("rbf", "models.kernels.stationary:ArdRbf", algorithm="bo"),
    Row("rbf", "models.kernels.stationary:RbfKernel"),
    Row("matern", "models.kernels.stationary:ArdMatern", algorithm="bo"),
    Row("matern", "models.kernels.stationary:MaternKernel"),
)

ACQUISITIONS = (
    Row(ANY, "acquisition.additive:AdditiveThompson", model="parts"),
    Row(ANY, "search.baselines:RadialMean", model="radial"),
    Row("ei", "acquisition.analytic:ExpectedImprovement", "single"),
    Row("ucb", "acquisition.analytic:UpperConfidenceBound", "single"),
    Row("pi", "acquisition.analytic:ProbabilityOfImprovement", "single"),
    Row("thompson", "acquisition.sampling:PathwiseThompson", "single", algorithm="bo"),
    Row("thompson", "acquisition.analytic:ShortlistThompson", "single"),
    Row("pes", "acquisition.sampling:PredictiveEntropySearch", "single", algorithm="bo"),
    Row("ei", "acquisition.hypervolume:HypervolumeImprovement", "front"),
    Row("revi", "acquisition.knowledge:KnowledgeGradient", "per_task"),
    Row("ei", "acquisition.knowledge:AverageImprovement", "average"),
    Row("kg", "acquisition.knowledge:KnowledgeGradient", "average"),
)
"""A goal's first is its default."""

SCOUTING = Row(ANY, "target.scouting:Scouting")
"""With a target, it wraps any of those, and picks the task."""

POSTERIOR_MEANS = (
    Row(ANY, "acquisition.additive:AdditiveMean", model="parts"),
    Row(ANY, "acquisition.peaks:PosteriorMean"),
)
"""What a report climbs, to find the best that the models expect."""

SEARCHES = (
    Row(ANY, "search.coordinate:CoordinateSearch", model="parts"),
    Row(ANY, "search.genetic:GeneticSearch", algorithm="gbo"),
    Row(ANY, "search.genetic:BallSearch", algorithm="lsbo"),
    Row("gradient", "search.mixed:GradientSearch", algorithm="bo"),
    Row("differential-evolution", "search.baselines:EvolutionSearch", algorithm="bo"),
    Row(ANY, "search.baselines:NaiveSearch", algorithm="naive-bo"),
    Row(ANY, "search.baselines:MemeticSearch", algorithm="rbfn"),
)

DESIGNS = (
    Row("lhs", "space.designs:latin_hypercubes"),
    Row("sobol", "space.designs:sobol"),
    Row("random", "space.designs:uniform"),
)

WITHOUT_A_PROCESS = ("random", "rbfn")
"""These have no uncertainty to report, or no model at all. Reports use the default algorithm."""
MANY_LEVELS = 32
"""An ordered axis with more is *wide*: as good as continuous to a model and to a search."""
MAX_COVERING_TRIALS = 64
PERMUTATION_TRIALS = 5
"""A model of permutations predicts only near its results, so a long design is wasted on it."""


def names_in(table: Sequence[Row]) -> tuple[str, ...]:
    """Those that a spec may give."""
    return tuple(dict.fromkeys(row.name for row in table if row.name != ANY))


def fitting(
    table: Sequence[Row], goal: Goal, algorithm: str, model: str | None = None
) -> list[Row]:
    return [
        row
        for row in table
        if row.goal in (None, goal)
        and row.algorithm in (None, algorithm)
        and row.model in (None, model)
    ]


def pick(table: Sequence[Row], name: str, problem: Problem, model: str | None = None) -> Any:
    rows = fitting(table, goal_of(problem), problem.options.name, model)
    return load(next(row for row in rows if row.name in (ANY, name)))


@cache
def load(row: Row) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{row.code}")


def acquisition_for(models: ModelList) -> Acquisition:
    problem = models.problem
    build = pick(ACQUISITIONS, problem.options.acquisition, problem, models.kind)
    is_plain = models.tasks.target is None
    chosen: Acquisition = build(models) if is_plain else load(SCOUTING)(models, build)
    return chosen


def posterior_mean_for(models: ModelList, blend: Values) -> Acquisition:
    chosen: Acquisition = pick(POSTERIOR_MEANS, ANY, models.problem, models.kind)(models, blend)
    return chosen


def search_for(models: ModelList, narrowed: ParameterConstraints | None = None) -> Search:
    problem = models.problem
    build: Callable[..., Search] = pick(SEARCHES, problem.options.search, problem, models.kind)
    if narrowed:
        return build(models.space, replace(problem, rules=narrowed))
    search: Search = models.training.cached(build.__name__, lambda: build(models.space, problem))
    return search


def goal_for(objectives: int, tasks: TaskGoal | None) -> Goal:
    if objectives > 1:
        return "front"
    return "single" if tasks is None or tasks == "target" else tasks


def goal_of(problem: Problem) -> Goal:
    return goal_for(problem.objectives, problem.tasks.goal if problem.tasks else None)


def default_name(axes: Sequence[Axis]) -> str:
    return "bo" if any(axis.continuous and axis.size > 1 for axis in axes) else "gbo"


def default_options(
    name: str,
    axes: Sequence[Axis],
    goal: Goal,
    *,
    permutations: bool,
    tasks: int,
    warm: bool,
    branches: Sequence[Branch] = (),
) -> Options:
    """`tasks` is their count, or 0; `warm` says that the study has an earlier one to learn from."""
    kernel, trials = Options.kernel, Options.initial_trials
    if name == "gbo":
        trials = min(trials, 4 + sum(axis.size > 1 for axis in axes) // 2)
    if name == "bo" and any(axis.ordered and axis.size > MANY_LEVELS for axis in axes):
        kernel, trials = "matern", min(trials, 2 + 2 * sum(axis.size > 1 for axis in axes))
    if permutations and name != "rbfn":
        trials = PERMUTATION_TRIALS
    trials = 2 if warm else max(trials, min(MAX_COVERING_TRIALS, _trials_to_cover(axes, branches)))
    acquisition = fitting(ACQUISITIONS, goal, name)[0].name
    return Options(name, max(trials, 2 * tasks), kernel=kernel, acquisition=acquisition)


def _trials_to_cover(axes: Sequence[Axis], branches: Sequence[Branch]) -> int:
    """Enough for every branch, and every label of a parent. Parents side by side share trials."""
    needs_of = {axis: branch.needs for branch in branches for axis in branch.rest}
    below: dict[int, dict[int, int]] = {}
    ways: dict[int, dict[int, list[int]]] = {}
    for number, branch in enumerate(branches):
        for parent, levels in branch.needs.items():
            for level in levels:
                ways.setdefault(parent, {}).setdefault(level, []).append(number)
    most = 0
    for parent in sorted(ways, key=lambda axis: -len(needs_of.get(axis, ()))):
        own, axis = below.get(parent, {}), axes[parent]
        # Ordered levels that lead to the same branches count as one.
        kinds = {
            tuple(way) if axis.ordered else level: level for level, way in ways[parent].items()
        }
        bare = axis.size - len(ways[parent])
        trials = sum(own.get(level, 1) for level in kinds.values())
        trials += min(bare, 1) if axis.ordered else bare
        for above, levels in needs_of.get(parent, {}).items():
            counts = below.setdefault(above, {})
            counts.update({level: max(trials, counts.get(level, 1)) for level in levels})
        most = max(most, trials)
    return most


def with_default_algorithm(problem: Problem) -> Problem:
    """A study with tasks keeps its acquisition function, as each of theirs suits the default."""
    default = default_options(
        default_name(problem.axes),
        problem.axes,
        goal_of(problem),
        permutations=bool(problem.permutations),
        tasks=len(problem.tasks.weights) if problem.tasks and problem.predicts_best else 0,
        warm=problem.source is not None,
        branches=problem.branches,
    )
    if problem.predicts_best and problem.options.name not in WITHOUT_A_PROCESS:
        default = replace(default, acquisition=problem.options.acquisition)
    return replace(problem, options=replace(default, initial_trials=problem.options.initial_trials))
