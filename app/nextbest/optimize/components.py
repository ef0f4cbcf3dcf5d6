"""What an algorithm is made of, and the same built for one problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.risk import Risk
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.contract import Edges, Problem
from nextbest.optimize.search.context import Search
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.kernel import SpaceKernel

KernelFactory = Callable[[Grid, Edges | None], SpaceKernel]
ScorerFactory = Callable[[GaussianProcess, Goal, Sequence[Risk]], Scorer]
SearchFactory = Callable[[Grid, Problem], Search]


@dataclass(frozen=True)
class Composition:
    """How points are chosen once the initial design is done."""

    kernel: KernelFactory
    acquisition: ScorerFactory | None
    """None with tasks, whose beliefs bring their own."""
    search: SearchFactory


class Cache(Protocol):
    @property
    def nbytes(self) -> int: ...


Cached = TypeVar("Cached", bound=Cache)


class Components:
    """The search, and the models' caches. They are kept between requests."""

    def __init__(
        self, space: Grid, problem: Problem, composition: Composition, may_sharpen: bool
    ) -> None:
        """Unless they `may_sharpen`, its models keep to transforms that suit the whole range."""
        self.may_sharpen = may_sharpen
        self.space = space
        self.problem = problem
        self.composition = composition
        self.search = composition.search(space, problem)
        self._caches: dict[str, Any] = {}

    @property
    def nbytes(self) -> int:
        return sum(cache.nbytes for cache in self._caches.values())

    def cached(self, name: str, build: Callable[[], Cached]) -> Cached:
        """Built once. It may save time, but must not change an answer."""
        if name not in self._caches:
            self._caches[name] = build()
        cache: Cached = self._caches[name]
        return cache
