"""The five methods of Raineri's 2020 thesis, under its two protocols.

Only their order can be compared. The thesis spends a step on a point that it has already tried,
which Nextbest never does, and its network is one operator's, modelled by a random forest.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchmarks.rows import Options, Row
from benchmarks.sections.evaluations import nextbest, row_of

_EI = {"kernel": "rbf", "acquisition": "ei"}
_UCB = {"kernel": "rbf", "acquisition": "ucb", "beta": 1}
_GBO = {"name": "gbo", "refine": False, **_EI}


def rows(_: Options) -> list[Row]:
    misses, errors = (0, 6, 1, 1, 19), (0.00157, 0.00229, 0.00205, 0.00319, 0.00391)
    return [
        _row("quadratic", "binary-quadratic", (20, 50), 100, _UCB, "misses in 100 runs", misses),
        _row("network", "network-12", (100, 400), 5, _EI, "mean errors", errors),
    ]


def _row(
    key: str,
    problem: str,
    lengths: tuple[int, int],
    seeds: int,
    wide_lsbo: dict[str, Any],
    measure: str,
    reported: Sequence[float],
) -> Row:
    """`lengths` are those of the random start and of the search."""
    algorithms = {
        "GBO, all genetic": _GBO,
        "GBO, partially genetic": _GBO | {"genetic_every": 10},
        "LSBO, diameter 2": {"name": "lsbo", "diameter": 2, **wide_lsbo},
        "LSBO, diameter 1": {"name": "lsbo", "diameter": 1, **_UCB},
        "Naive BO": {"name": "naive-bo", **_EI},
    }
    usage = {"random_start": lengths[0]}
    methods = [nextbest(problem, usage, title, algorithm=own) for title, own in algorithms.items()]
    note = f"In this order, the thesis has these {measure}: {', '.join(map(str, reported))}."
    return replace(row_of(f"thesis-{key}", problem, sum(lengths), seeds, methods), note=note)
