"""A study's definition as the optimiser's problem."""

import numpy as np

from nextbest.optimize.contract import Earlier, Edges, Options, Problem, Tasks
from nextbest.spec.space import Space
from nextbest.spec.study import Graph, TaskSet
from nextbest.store.tables import earlier_results
from nextbest.studies.scope import StudyScope, rows_of
from nextbest.worker.history import told_parts

_EARLIER = rows_of(earlier_results).order_by(earlier_results.c.number)


def problem_of(study: StudyScope) -> Problem:
    definition = study.definition
    spec, space = definition.spec, definition.space
    assert spec.seed is not None, "a stored spec has its seed"
    return Problem(
        axes=space.axes,
        edges=_edges(spec.graph, space) if spec.graph else None,
        options=Options(**spec.algorithm.model_dump()),
        seed=spec.seed,
        noisy=spec.noisy,
        objectives=len(spec.objectives),
        permutations=space.permutations,
        baseline=None if space.baseline is None else space.levels_of(space.baseline),
        rules=definition.rules.in_levels(),
        tasks=_tasks(spec.tasks) if spec.tasks else None,
        earlier=_earlier(study) if spec.warm_start else None,
    )


def rough_bytes(problem: Problem) -> int:
    rules = problem.rules
    listed = (len(levels) for levels in rules.levels.values() if not isinstance(levels, range))
    knots = (len(numbers.levels) for numbers in rules.numbers.values())
    terms = (len(linear.coefficients) for linear in rules.linear)
    size = 1_000 + 200 * len(problem.axes) + 80 * (sum(listed) + sum(knots) + sum(terms))
    size += 3 * problem.edges.weights.nbytes if problem.edges else 0
    return size + (2 * problem.earlier.points.nbytes if problem.earlier else 0)


def _edges(graph: Graph, space: Space) -> Edges:
    return Edges(
        sources=np.array([space.axis_of[edge.source] for edge in graph.edges], np.int64),
        targets=np.array([space.axis_of[edge.target] for edge in graph.edges], np.int64),
        weights=np.array([edge.weight for edge in graph.edges], np.float64),
        threshold=graph.threshold,
    )


def _tasks(tasks: TaskSet) -> Tasks:
    # Scaled first, so that their sum cannot overflow.
    weights = np.array([task.weight for task in tasks.items])
    weights /= weights.max()
    features = [task.features for task in tasks.items if task.features]
    return Tasks(
        tasks.goal,
        tuple((weights / weights.sum()).tolist()),
        np.array(features, np.float64) if features else None,
    )


def _earlier(study: StudyScope) -> Earlier | None:
    rows = study.run(_EARLIER).all()
    if not rows:
        return None
    parts = {place: np.array(row.parts, np.float64) for place, row in enumerate(rows) if row.parts}
    return Earlier(
        points=np.array([row.levels for row in rows], np.int64),
        values=np.array([row.score for row in rows], np.float64),
        parts=told_parts(parts),
    )
