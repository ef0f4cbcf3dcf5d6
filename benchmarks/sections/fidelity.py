"""A cheap simulator beside the accurate one, against the accurate one alone at the same cost."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from benchmarks.archive import Reference
from benchmarks.cases import proxies
from benchmarks.cases.proxies import TARGET, Simulators
from benchmarks.estimates import regret
from benchmarks.methods.local_study import LocalStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, ours

FINE, USUAL = (30, 95), (90, 285)
"""The pixels of the accurate simulator, and those of one with a tenth as many."""
PRICE = 0.1
"""Of every task but the target."""


def rows(options: Options) -> list[Row]:
    def networks(cells: int, seeds: int) -> list[Row]:
        title, build = f"{cells} cells", partial(proxies.network, cells)
        return [
            _row(f"{cells}", f"{title}, 30 m and 95 m", partial(build, FINE, True), seeds),
            _row(f"{cells}-rough", f"{title}, 90 m and 285 m", partial(build, USUAL, True), seeds),
            _row(f"{cells}-unrelated", f"{title}, unrelated", partial(build, USUAL, False), seeds),
        ]

    path = options.find("convolution.csv.gz")
    return [
        *networks(12, 40),
        *networks(63, 5),
        _row("guarded", "21 guarded cells", partial(proxies.guarded, 21, (45, 142)), 3),
        _row("hartmann", "Hartmann-6 with a proxy", proxies.hartmann_6, 6),
        _row(
            "convolution",
            "`convolution` on six GPUs",
            partial(proxies.convolution, path),
            18,
            40,
            path,
        ),
    ]


def _regret(place: int, run: Run) -> Any:
    """A study that beats the long search has found the best that is known."""
    best, guess = run.reference
    best = max(best, *(value for each in run.on_this_seed for value in each["values"]))
    return regret(run.value["values"][place], best, guess)


FIGURES = [
    Figure("Regret", partial(_regret, 1)),
    Figure("At half the cost", partial(_regret, 0)),
    Figure("Cheap trials", lambda run: run.value["cheap"], ".0f"),
]


def _row(
    name: str,
    title: str,
    build: Callable[[int], Simulators],
    seeds: int,
    cost: int = 30,
    file: Path | None = None,
) -> Row:
    key, build = f"fidelity-{name}", lru_cache(2)(build)
    methods = [
        ours(partial(_play, build, False)),
        Method("alone", "Alone", partial(_play, build, True)),
    ]
    lines = [Line(f"{title}, {cost}", against=("alone",))]
    known = Reference(
        key, lambda seed: build(seed).fingerprint, lambda seed: build(seed).reference()
    )
    return Row(key, seeds, cost, methods, FIGURES, lines, known, known.fingerprint, file=file)


def _play(build: Callable[[int], Simulators], alone: bool, seed: int, cost: int) -> dict[str, Any]:
    """The value of `best` on the target, at half of the cost and at all of it."""
    problem, marks = build(seed), (cost / 2, cost)
    costs = {task: 1 if task == TARGET else PRICE for task in problem.by_task}
    items = [{"name": task, "cost": cost} for task, cost in costs.items()]
    tasks = None if alone else {"goal": "target", "target": TARGET, "items": items}
    study, spent, cheap = LocalStudy(**problem.fields, seed=seed, tasks=tasks), 0.0, 0
    values: list[float] = []
    while True:
        (asked,) = study.ask()
        task = asked[1] or TARGET
        spent += costs[task]
        if round(spent, 6) > marks[len(values)]:
            values.append(max((problem.value(at) for at, _ in study.best()), default=-math.inf))
        if len(values) == len(marks):
            return {"values": values, "cheap": cheap}
        study.tell(asked, problem.by_task[task](asked[0]))
        cheap += task != TARGET
