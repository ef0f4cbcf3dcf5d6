"""A study's definition as the optimiser's problem."""

import numpy as np

from nextbest.optimize.contract import Edges, Openings, Options, Problem, Source, Tasks
from nextbest.spec.groups import Nodes
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.study import Graph, TaskSet
from nextbest.studies.definition import Definition
from nextbest.studies.warm_start import EarlierStudy, inherited_metrics
from nextbest.worker.history import most_parts
from nextbest.worker.parts import TrialParts, parts_by_node, stacked


def problem_of(definition: Definition, earlier: EarlierStudy | None = None) -> Problem:
    """The spec must be filled, and have a seed."""
    spec, space, nodes = definition.spec, definition.space, definition.nodes
    assert spec.seed is not None, "a stored spec has its seed"
    return Problem(
        axes=space.axes,
        edges=_edges(spec.graph, nodes) if spec.graph else nodes.edges_by_position(),
        options=Options(**spec.algorithm.model_dump()),
        seed=spec.seed,
        noisy=spec.noisy,
        objectives=len(spec.objectives),
        permutations=space.permutations,
        baseline=None if space.baseline is None else space.levels_of(space.baseline),
        rules=definition.validator.in_levels(),
        tasks=_tasks(spec.tasks) if spec.tasks else None,
        source=_earlier(definition, earlier) if earlier else None,
        groups=nodes.members,
        openings=_openings(definition),
        branches=space.branches,
    )


def rough_bytes(problem: Problem) -> int:
    rules = problem.rules
    listed = (len(levels) for levels in rules.levels.values() if isinstance(levels, tuple))
    knots = (len(numbers.levels) for numbers in rules.numbers.values())
    terms = (len(linear.coefficients) for linear in rules.linear + rules.conditional)
    costs = (len(budget.costs) for budget in rules.budgets)
    size = (
        1_000
        + 200 * (len(problem.axes) + len(problem.groups))
        + 80 * (sum(listed) + sum(knots) + sum(terms) + sum(costs))
    )
    size += 400 * rules.expressions.terms if rules.expressions else 0
    size += 3 * problem.edges.weights.nbytes if problem.edges else 0
    if source := problem.source:
        size += 2 * source.points.nbytes + (source.parts.values.nbytes if source.parts else 0)
    return size


def _edges(graph: Graph, nodes: Nodes) -> Edges:
    return Edges(
        sources=np.array([nodes.known[edge.source] for edge in graph.edges], np.int64),
        targets=np.array([nodes.known[edge.target] for edge in graph.edges], np.int64),
        weights=np.array([edge.weight for edge in graph.edges], np.float64),
        threshold=graph.threshold,
    )


def _openings(definition: Definition) -> Openings | None:
    space, past = definition.space, definition.past
    levels = tuple(
        (space.axis_of[name], scale.level_of(value))
        for name, value in past.openings
        if isinstance(scale := space.scales[name], Scale) and scale.size > 1
    )
    return Openings(levels, past.opened_after) if levels and past.opened_after else None


def _tasks(tasks: TaskSet) -> Tasks:
    features = [task.features for task in tasks.items if task.features]
    return Tasks(
        tasks.goal,
        tuple(tasks.shares.values()),
        np.array(features, np.float64) if features else None,
        tuple(task.cost for task in tasks.items),
    )


def _earlier(definition: Definition, earlier: EarlierStudy) -> Source:
    space, first = definition.space, next(iter(earlier.objectives))
    names = list(dict.fromkeys([*definition.goals.part_signs, first]))
    levels: dict[str | None, int] = {task: n for n, task in enumerate(space.tasks or [None])}
    points, told, tasks, parts = [], [], [], {}
    for place, result in enumerate(earlier.results):
        configuration = dict(zip(earlier.parameters, result["settings"], strict=True))
        points.append(space.levels_like(configuration))
        told.append([result["metrics"].get(name) for name in names])
        tasks.append(levels.setdefault(result["task"], len(levels)))
        if result["parts"]:
            parts[place] = parts_by_node(definition, result["parts"], names, first)
    values = np.array(told, np.float64)
    known = [name for name, own in zip(names, values.T, strict=True) if not np.isnan(own).all()]
    inherited = inherited_metrics(definition, earlier.objectives, known)
    count, guarded = len(inherited), list(definition.goals.part_signs.items())
    metrics, signs = zip(*inherited, *guarded[count:], strict=True)
    columns = list(map(names.index, metrics))
    turned = {n: TrialParts(own.nodes, own.values[:, columns] * signs) for n, own in parts.items()}
    return Source(
        np.array(points, np.int64),
        (values[:, columns] * signs)[:, :count],
        np.array(tasks, np.int64),
        stacked(turned, most_parts(definition)),
    )
