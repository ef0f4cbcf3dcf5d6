"""Studies with tasks, against studies without them and against random sampling.

A run gives the true weighted value of what it recommends.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.archive import Reference
from benchmarks.cases import single, tasks
from benchmarks.cases.tasks import TaskProblem
from benchmarks.estimates import regret
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, ours

Build = Callable[[int], TaskProblem]
PROBLEMS: dict[str, Build] = {
    "network": tasks.network,
    "drawn": tasks.drawn,
    "few": partial(tasks.drawn_on_a_grid, 2),
    "many": partial(tasks.drawn_on_a_grid, 16),
}


def rows(_: Options) -> list[Row]:
    apart, whole, chance = ("Five studies", _apart), ("Every task", _whole), ("Random", _at_random)
    return [
        _row("network", "per_task", 100, 8, apart, "Five scenarios, `per_task`, 100"),
        _row("network", "average", 100, 8, whole, "Five scenarios, `average`, 100"),
        _row("drawn", "per_task", 50, 5, chance),
        _row("drawn", "average", 50, 5, chance),
        _row("few", "average", 50, 16, chance),
        _row("many", "average", 75, 16, chance),
    ]


def reference_of(name: str) -> Reference:
    build = PROBLEMS[name]
    return Reference(
        f"tasks-{name}", lambda s: build(s).fingerprint, lambda s: build(s).reference()
    )


def _row(
    name: str,
    goal: str,
    evaluations: int,
    seeds: int,
    rival: tuple[str, Callable[[Build, str, int, int], float]],
    title: str | None = None,
) -> Row:
    build, known = PROBLEMS[name], reference_of(name)

    def shortfall(run: Run) -> Any:
        return regret(run.value, *build(run.seed).ends(run.reference, goal))

    methods = [ours(partial(_together, build, goal))]
    if goal == "average":
        kg = partial(_together, build, goal, algorithm={"acquisition": "kg"})
        methods.append(Method("kg", "kg", kg))
    methods.append(Method("rival", rival[0], partial(rival[1], build, goal)))
    lines = [Line(title, against=("rival",))] if title else []
    key, figures = f"tasks-{name}-{goal.replace('_', '-')}", [Figure("Regret", shortfall)]
    return Row(key, seeds, evaluations, methods, figures, lines, known, known.fingerprint)


def _together(build: Build, goal: str, seed: int, evaluations: int, **fields: Any) -> float:
    case = build(seed).case(goal)
    study = ServedStudy(case, seed, **fields)
    return build(seed).value_of(*case.at_marks(study, [evaluations], study.best))


def _at_random(build: Build, goal: str, seed: int, evaluations: int) -> float:
    """Random tasks and configurations, with the same model to recommend from their results."""
    case = build(seed).case(goal)
    sampler = ServedStudy(case, seed, algorithm={"name": "random", "initial_trials": 1})
    judge = ServedStudy(case, seed)
    judge.load(list(case.play(sampler, evaluations)))
    return build(seed).value_of(judge.best())


def _apart(build: Build, _goal: str, seed: int, evaluations: int) -> float:
    """A study for each task, with an equal share of the evaluations."""
    problem = build(seed)
    found = [_plain(problem, task, seed, evaluations) for task in range(len(problem.items))]
    return float(problem.weights @ found)


def _whole(build: Build, _goal: str, seed: int, evaluations: int) -> float:
    """One study of the weighted mean, which takes an evaluation on every task."""
    return _plain(build(seed), None, seed, evaluations)


def _plain(problem: TaskProblem, task: int | None, seed: int, evaluations: int) -> float:
    count = len(problem.items)
    value = problem.mean_value if task is None else lambda at: problem.value(at, task)
    case = single(problem.parameters, value, graph=problem.graph)
    return max(case.values(ServedStudy(case, seed * count + (task or 0)), evaluations // count))
