"""What the benchmarks need of an optimiser."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from benchmarks.problems import Levels, Problem

Results = Mapping[Levels, float]


class Search(Protocol):
    """One run of a method on a problem. Each ask is followed by its tell."""

    def ask(self) -> Levels: ...

    def tell(self, value: float) -> None: ...


@dataclass(frozen=True)
class Method:
    key: str
    title: str
    #: Takes the problem, a seed and the results to start from.
    start: Callable[[Problem, int, Results], Search]
    #: Results on disk are reused while this stays the same. None: always run afresh.
    version: Callable[[], str] | None = None
