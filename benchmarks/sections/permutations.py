"""Permutations: the default against searches with no model, and `rbfn` on its paper's problems."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases.catalogue import ordering
from benchmarks.methods import orderings
from benchmarks.methods.orderings import Move, Search, insert, lowest_cost, reverse, swap
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, ours
from nextbest.problems.orderings import Ordering, flow_shop, hamming_cone, swap_cone, tour
from nextbest.problems.qaplib import read_qaplib

SEEDS, RBFN_SEEDS, EVALUATIONS = 20, 3, 100
RBFN = {"name": "rbfn", "initial_trials": 10, "initial_design": "random"}
FIGURES = [Figure("Lowest cost", lambda run: run.value, ",.1f")]


def rows(options: Options) -> list[Row]:
    def assignment(key: str, title: str | None, *paper: float) -> Row:
        path = options.find(f"{key}.dat")
        return _row(key, title, lambda _: read_qaplib(path), swap, paper, path)

    return [
        assignment("nug30", "Assignment `nug30`", 7_500, 7_564, 7_558, 7_618),
        assignment("tho30", None, 193_415, 195_232, 194_390, 196_663),
        # The paper's copy of it has a fifth of QAPLIB's costs, so its figures are multiplied by 5.
        assignment("kra32", None, 120_472, 124_170, 123_125, 125_040),
        _row("tour-30", "Tour of 30 cities", tour, reverse),
        _row("flow-shop-20", "Flow shop of 20 jobs", flow_shop, insert),
        _row("unih30", None, hamming_cone, swap, (20.84, 25.18, 25.04, 25.80)),
        _row("unis30", None, swap_cone, swap, (18.48, 21.04, 20.91, 21.66)),
    ]


def _row(
    key: str,
    title: str | None,
    generate: Callable[[int], Ordering],
    move: Move,
    paper: Sequence[float] = (),
    file: Path | None = None,
) -> Row:
    """Hill climbing gets the move that suits the problem."""

    def served(algorithm: Any, seed: int, evaluations: int) -> float:
        case = ordering(generate, seed)
        return -max(case.values(ServedStudy(case, seed, algorithm=algorithm), evaluations))

    def baseline(title: str, search: Callable[..., Search]) -> Method:
        def play(seed: int, evaluations: int) -> float:
            problem = generate(seed)
            started = search(problem.size, np.random.default_rng(seed))
            return lowest_cost(problem, started, evaluations)

        return Method(title.lower(), title, play, "1", is_kept=False)

    methods = [
        ours(partial(served, None)),
        baseline("Climbing", partial(orderings.hill_climbing, move)),
        *(
            Method(
                f"rbfn-{d}", f"rbfn, {d}", partial(served, RBFN | {"distance": d}), seeds=RBFN_SEEDS
            )
            for d in ("hamming", "swap")
            if paper
        ),
        baseline("Genetic", orderings.genetic),
        baseline("Random", orderings.random_search),
    ]
    note = f"For the last four, Moraglio, Kim and Yoon report {', '.join(map(str, paper))}."
    lines = [Line(f"{title}, {EVALUATIONS}")] if title else []
    return Row(
        key, SEEDS, EVALUATIONS, methods, FIGURES, lines, file=file, note=note if paper else None
    )
