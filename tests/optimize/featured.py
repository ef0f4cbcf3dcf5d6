"""Studies with results, that have any set of features and every kind of axis."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.constraints import ChangeBudget, Linear, Numbers, ParameterConstraints
from nextbest.optimize.contract import (
    CONTINUOUS_LEVELS,
    Axis,
    Branch,
    Outcome,
    OutcomeConstraint,
    Problem,
    Tasks,
)
from nextbest.optimize.strategy import default_options, goal_for
from tests.optimize.parted import PartedStudy, Ring
from tests.optimize.ruled import region_of
from tests.optimize.study import MIXED, ordinals

AXES = (*MIXED, Axis(1000, ordered=True), *ordinals(3))
WEIGHTS = (0.5, 0.2, 0.3)
GROUPS = ((0, 1), (2, 3, 4), (4, 5, 6), ())
BUDGET = ChangeBudget(7, {0: 3, 1: 0})
BRANCHES = (Branch({2: (0, 1)}, {3: 0, 6: 4}), Branch({2: (1,), 3: (1,)}, {8: 2}))
RULES = ParameterConstraints(
    (Linear({0: 1, 4: 1}, at_most=7),),
    {0: Numbers((0, 4), (0, 4)), 4: Numbers((0, 6), (0, 6))},
    levels={7: (1, 2, 3)},
)


def study_with(*features, name="gbo", count=24, **options):
    """The features are `front`, `per_task` or `average`, `parts`, `warm`, `baseline`, `bound`,
    `failure`, `rules`, `noisy`, `permutation`, `groups`, `guards`, `budget` and `branches`.
    Under `bo`, the long axis is continuous."""
    axes, permutations = list(AXES), ()
    if name == "bo":
        axes[len(MIXED)] = Axis(CONTINUOUS_LEVELS, ordered=True, continuous=True)
    if "permutation" in features:
        permutations = (range(len(axes), len(axes) + 3),)
        axes += [Axis(3, ordered=False)] * 3
    objectives = 1 + ("front" in features)
    rings = [Ring(tuple(axes), seed) for seed in range(objectives + ("bound" in features))]
    goal = next((each for each in ("per_task", "average") if each in features), None)
    axes += [Axis(len(WEIGHTS), ordered=False)] * bool(goal)
    defaults = default_options(
        name, axes, goal_for(objectives, goal), permutations=False, tasks=0, warm=False
    )
    problem = Problem(
        tuple(axes),
        rings[0].graph,
        replace(defaults, **options),
        seed=0,
        noisy="noisy" in features,
        objectives=objectives,
        permutations=permutations,
        rules=RULES if "rules" in features else ParameterConstraints(),
        tasks=goal and Tasks(goal, WEIGHTS),
        groups=GROUPS * ("groups" in features),
        branches=BRANCHES * ("branches" in features),
    )
    if "warm" in features:
        earlier = _sampled(problem, rings, count, "parts" in features, seed=1).as_source()
        if goal:
            earlier.tasks[:], earlier.points[:, -1] = earlier.points[:, -1], 0
        problem = replace(problem, source=earlier)
    if "baseline" in features:
        problem = replace(problem, baseline=_sampled(problem, rings, 1, False).points[0])
    if "budget" in features:
        problem = replace(problem, rules=replace(problem.rules, budgets=(BUDGET,)))
    study = _sampled(problem, rings, count, "parts" in features)
    if "guards" in features:
        study.guard_as_first(len(WEIGHTS) if goal else 1, slack=1.0)
    if "bound" in features:
        study.bounds = (OutcomeConstraint(objectives, at_least=np.median(study.values[:, -1])),)
    if "failure" in features:
        study.outcomes[-2:] = Outcome.FAILED, Outcome.PENDING
    return study


def _sampled(problem, rings, count, with_parts, seed=0):
    """Each metric is a ring. On each task it has another scale. The first setting is on all."""
    study, region = PartedStudy(rings[0], problem, len(rings), ()), region_of(problem)
    width, tasks = len(rings[0].axes), len(WEIGHTS) if problem.tasks else 1
    for row in range(count):
        drawn = region.sample(1, np.random.default_rng([seed, row * (row >= tasks)]))
        point = region.space.to_point(drawn[0])[:width]
        parts = np.array([ring.parts(point) for ring in rings]) * (1 + row % tasks / 2)
        if with_parts:
            study.parts[row] = np.pad(parts, [(0, 0), (0, int(tasks > 1))], constant_values=np.nan)
        study.add((*point, row % tasks)[: len(problem.axes)], parts.sum(1))
    return study
