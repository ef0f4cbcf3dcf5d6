"""Published measurements of every configuration, or nearly, as problems that are looked up."""

import csv
import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.estimates import Floats
from nextbest.problems.problem import Levels, Problem
from nextbest.problems.streams import Purpose, stream


@dataclass(frozen=True)
class Table:
    name: str
    #: So many of the first columns.
    parameters: int
    #: The result is the mean of those of these columns that are filled.
    results: tuple[str, ...]
    #: 1 to maximise, -1 to minimise.
    sign: int
    evaluations: int

    @property
    def file(self) -> str:
        return f"{self.name}.csv.gz"

    def problem(self, path: Path, seed: int) -> Problem:
        """Each seed shuffles the labels. A configuration without a result is infeasible."""
        columns, grid = _read(self, path)
        rng, ordered = stream(seed, Purpose.SHUFFLE), []
        parameters: dict[str, list[Any]] = {}
        for axis, (name, values) in enumerate(columns.items()):
            order = np.arange(len(values))
            if len(values) > 2 and isinstance(values[0], float):
                ordered.append(name)
            else:
                rng.shuffle(order)
            parameters[name], grid = [values[level] for level in order], grid.take(order, axis)

        def evaluate(levels: Levels) -> float:
            return float(grid[levels])

        return Problem(parameters, evaluate, grid.max().item, best_is_proven=True, ordered=ordered)

    def configurations(self, path: Path) -> set[tuple[Any, ...]]:
        """Those that have a row, with a result or without."""
        columns = list(_cells(path).values())[: self.parameters]
        return set(zip(*(_numbers_or_labels(own).tolist() for own in columns), strict=True))

    def rank(self, path: Path, value: float) -> int:
        """1 is the optimum."""
        return 1 + int(np.count_nonzero(_read(self, path)[1] > value))


TABLES = (
    Table("arylation", 5, ("yield",), 1, 40),
    Table("gb1", 4, ("fitness",), 1, 120),
    Table("convolution", 7, ("A100",), -1, 80),
    Table("nas-bench-201", 6, ("seed0", "seed1", "seed2"), 1, 60),
    Table("7z", 8, ("time",), -1, 50),
    Table("suzuki", 5, ("yield",), 1, 40),
    Table("fcnet-protein", 9, ("seed0", "seed1", "seed2", "seed3"), -1, 80),
)


@cache
def _read(table: Table, path: Path) -> tuple[dict[str, list[Any]], Floats]:
    """Each parameter's sorted values, and the results with an axis for each parameter."""
    cells = _cells(path)
    told = np.array([np.where(cells[name] == "", "nan", cells[name]) for name in table.results])
    results = np.ma.masked_invalid(told.astype(float)).mean(axis=0)
    columns, levels = {}, []
    for name in list(cells)[: table.parameters]:
        values, own = np.unique(_numbers_or_labels(cells[name]), return_inverse=True)
        columns[name] = values.tolist()
        levels.append(own)
    grid = np.full([*map(len, columns.values())], -np.inf)
    grid[tuple(levels)] = (table.sign * results).filled(-np.inf)
    return columns, grid


def _cells(path: Path) -> dict[str, Any]:
    with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows).T, strict=True))


def _numbers_or_labels(cells: Any) -> Any:
    try:
        return cells.astype(float)
    except ValueError:
        return cells
