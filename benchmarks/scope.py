"""How much of the benchmark a command runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol, TypeVar

from nextbest.problems.catalogue import FIRST_TUNING_SEED


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


Row = TypeVar("Row", bound=Keyed)


@dataclass(frozen=True)
class Scope:
    #: Shell patterns for the keys of rows.
    rows: Sequence[str] = ("*",)
    max_seeds: int | None = None
    max_rounds: int | None = None
    tuning: bool = False
    qaplib: Path | None = None
    #: A folder with other people's tables, maps and instances, at any depth.
    data: Path | None = None
    #: Whether `regression` keeps its results, for later changes to be compared with.
    freeze: bool = False
    #: A Python that has HEBO.
    hebo: Path | None = None
    #: Other installations to time, each as its `nextbest` program or its URL.
    servers: Sequence[str] = ()
    #: Whether to leave the peers out.
    alone: bool = False

    def includes(self, key: str) -> bool:
        return any(fnmatchcase(key, pattern) for pattern in self.rows)

    def choose(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if self.includes(row.key)]

    def seeds(self, full_count: int) -> range:
        first = FIRST_TUNING_SEED if self.tuning else 0
        return range(first, first + min(full_count, self.max_seeds or full_count))

    def rounds(self, full_count: int) -> int:
        return min(full_count, self.max_rounds or full_count)

    @property
    def is_full_size(self) -> bool:
        """Only such figures go into the docs."""
        return not (self.max_seeds or self.max_rounds or self.tuning)
