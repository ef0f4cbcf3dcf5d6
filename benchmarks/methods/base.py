"""What the benchmarks need of an optimiser."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Generic, Protocol

from typing_extensions import TypeVar

from nextbest.problems.problem import Levels, Problem

Results = Mapping[Levels, float]


class Search(Protocol):
    """One run of a method on a problem."""

    def ask(self) -> Levels: ...

    def tell(self, levels: Levels, value: float) -> None: ...

    def recommend(self) -> Levels:
        """The configuration to put into service, given that the results were noisy."""


#: On discrete problems it takes the problem, a seed and the results to start from. A topic with
#: problems of another kind has a signature of its own.
Start = TypeVar("Start", covariant=True, default=Callable[[Problem, int, Results], Search])


@dataclass(frozen=True)
class Method(Generic[Start]):
    key: str
    title: str
    start: Start
    #: Runs on disk are reused while this stays the same.
    version: Callable[[], str]
    #: How many evaluations are under way at once. Only the product is run with more than one.
    simulators: int = 1
    #: Peers run in this process and their runs are committed. The product has a server.
    is_peer: bool = True


def best_on_average(results: Iterable[tuple[Levels, float]]) -> Levels:
    """The recommendation of a method that has no model of the mean."""
    repeats = defaultdict(list)
    for levels, value in results:
        repeats[levels].append(value)
    return max(repeats, key=lambda levels: fmean(repeats[levels]))
