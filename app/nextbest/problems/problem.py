"""A test problem with discrete parameters and one objective, and ways to vary one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from nextbest.problems.streams import Purpose, stream

#: A configuration: for each parameter in turn, an index into its values.
Levels = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    """A function of discrete parameters, to be maximised. A cost has its sign turned."""

    parameters: Mapping[str, Sequence[Any]]
    #: The true value, free of noise. Minus infinity is infeasible.
    evaluate: Callable[[Levels], float]
    #: The optimum where it can be had, else the result of a long search. It may take seconds.
    best_known: Callable[[], float]
    best_is_proven: bool = False
    #: The parameters whose values have an order.
    ordered: Collection[str] = ()
    #: Which parameters interact, as far as a user would know. It may carry a `threshold`.
    graph: nx.DiGraph | None = None
    noise_sd: float = 0.0

    @property
    def sizes(self) -> list[int]:
        return [len(values) for values in self.parameters.values()]

    def sample(self, rng: np.random.Generator) -> Levels:
        return tuple(rng.integers(self.sizes).tolist())

    def random_values(self, count: int = 2000) -> NDArray[np.float64]:
        """The true values of uniformly random configurations, the same ones at every call."""
        rng = np.random.default_rng(0)
        return np.array([self.evaluate(self.sample(rng)) for _ in range(count)])

    def observer(self, seed: int) -> Callable[[Levels], float]:
        """What a method is told. With one seed, all methods meet the same sequence of errors."""
        rng = stream(seed, Purpose.NOISE)
        return lambda levels: self.evaluate(levels) + rng.normal(scale=self.noise_sd)


def numbered(prefix: str, count: int, size: int) -> dict[str, Sequence[int]]:
    """`count` parameters, each with the values 0 to `size` - 1."""
    return {f"{prefix}{number:02}": range(size) for number in range(1, count + 1)}


def with_noise(problem: Problem, share: float) -> Problem:
    """Adds normal errors, whose standard deviation is that share of random configurations'."""
    return replace(problem, noise_sd=share * float(problem.random_values().std()))


def with_moved_optimum(problem: Problem, seed: int) -> Problem:
    """Shuffles each unordered parameter's labels, which for bits is to flip a random mask.

    Textbook optima tend to repeat one level, and a method that favours corners would get them free.
    """
    rng = stream(seed, Purpose.SHUFFLE)
    shuffles = [rng.permutation(size).tolist() for size in problem.sizes]

    def evaluate(levels: Levels) -> float:
        pairs = zip(shuffles, levels, strict=True)
        return problem.evaluate(tuple(shuffle[level] for shuffle, level in pairs))

    return replace(problem, evaluate=evaluate)
