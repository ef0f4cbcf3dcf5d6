"""What every section is made of: rows, in which methods run on seeds and are judged by figures."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.archive import Reference
from benchmarks.estimates import Floats, Summary
from nextbest.problems.catalogue import FIRST_TUNING_SEED


@dataclass(frozen=True)
class Method:
    key: str
    title: str
    #: Of a seed and a number of evaluations. It gives any JSON value, or None if it cannot run.
    play: Callable[[int, int], Any]
    #: A peer's. Its runs are committed, and serve while this stays the same. Nextbest has none.
    version: str | None = None
    #: Where they are not the row's.
    seeds: int | None = None
    evaluations: int | None = None
    #: Then it takes part with the runs that are kept, and only `peers` adds to them.
    is_slow: bool = False
    #: Timings are never kept, nor are runs of milliseconds.
    is_kept: bool = True


def ours(play: Callable[[int, int], Any], **fields: Any) -> Method:
    return Method("nextbest", "Nextbest", play, **fields)


@dataclass(frozen=True)
class Run:
    """What a method gave on one seed."""

    value: Any
    seed: int
    #: The row's.
    evaluations: int
    reference: Any
    #: What all methods gave, by seed.
    everyone: Mapping[int, Sequence[Any]]

    @property
    def on_this_seed(self) -> Sequence[Any]:
        return self.everyone[self.seed]


Runs = Mapping[Method, Sequence[Run]]


@dataclass(frozen=True)
class Figure:
    title: str
    of: Callable[[Run], Any]
    format: str = ".3f"
    summary: Summary = np.mean
    higher_is_better: bool = False

    def over(self, runs: Sequence[Run]) -> Floats:
        return np.array([self.of(run) for run in runs], dtype=np.float64)


def entry(name: str, format: str = ".3f", summary: Summary = np.mean) -> Figure:
    """Of runs that give a dictionary."""
    return Figure(name, lambda run: run.value[name], format, summary)


@dataclass(frozen=True)
class Line:
    """A line of a table in the manual, found by its title. Rows with equal lines are pooled."""

    title: str
    #: The places of the row's figures that it shows. The rival is compared by the first.
    figures: tuple[int, ...] = (0,)
    #: The key of the method that it is about, by default the row's first.
    of: str | None = None
    #: The keys of its rivals, by default the peers.
    against: tuple[str, ...] | None = None
    #: Then it is only this cell of the line, and has our figure and its share of the rival's.
    column: int | None = None

    def methods_in(self, methods: Sequence[Method]) -> list[Method]:
        """Its own, and then the rivals."""
        own = next(each for each in methods if self.of in (None, each.key))
        if self.against is None:
            return [own, *(each for each in methods if each.version)]
        return [own, *(each for each in methods if each.key in self.against)]


@dataclass(frozen=True)
class Row:
    key: str
    seeds: int
    evaluations: int
    #: The first is compared with each of the others, by the first figure.
    methods: Sequence[Method]
    figures: Sequence[Figure]
    lines: Sequence[Line] = ()
    reference: Reference | None = None
    #: Of a seed. It changes when the problem does, so that runs on the old one are not used.
    fingerprint: Callable[[int], str] | None = None
    #: Of the peers' kept runs, if rows share them.
    folder: str | None = None
    #: Other people's data, without which it is left out.
    file: Path | None = None
    #: Printed under its table, such as what a paper reports.
    note: str | None = None
    first_seed: int = 0
    #: Gets the runs, and whether they are of full size.
    afterwards: Callable[[Runs, bool], None] | None = None


@dataclass(frozen=True)
class Options:
    """The command's: see its help."""

    rows: Sequence[str] = ("*",)
    seeds: int | None = None
    rounds: int | None = None
    tuning: bool = False
    jobs: int = 1
    manual: bool = False
    alone: bool = False
    slow_peers: bool = False
    folders: Sequence[Path] = ()
    algorithms: Sequence[Mapping[str, Any]] = ()
    against: Sequence[str] = ()
    hebo: Path | None = None
    freeze: bool = False

    def includes(self, row: Row) -> bool:
        return any(fnmatchcase(row.key, pattern) for pattern in self.rows)

    def seeds_of(self, row: Row, method: Method) -> range:
        first, count = FIRST_TUNING_SEED if self.tuning else row.first_seed, method.seeds
        return range(first, first + min(count or row.seeds, self.seeds or FIRST_TUNING_SEED))

    def find(self, name: str) -> Path:
        """In the folders of data, at any depth. Otherwise it is a path that does not exist."""
        found = (path for folder in self.folders for path in folder.rglob(name))
        return next(found, Path(os.devnull, name))

    @property
    def is_full_size(self) -> bool:
        """Only such figures go into the manual."""
        return not (self.seeds or self.rounds or self.tuning or self.alone)
