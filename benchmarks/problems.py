"""What the methods are run on. A family gives one problem for each seed."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import networkx as nx
import numpy as np

from nextbest.problems.radio import TILTS, RadioNetwork, best_known

#: For each parameter in turn, an index into its values.
Levels = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    """A deterministic function of ordered parameters, to be maximised."""

    parameters: Mapping[str, Sequence[float]]
    evaluate: Callable[[Levels], float]
    #: The best value that a search with far more evaluations than any method's can find.
    long_search: Callable[[], float]
    graph: nx.DiGraph | None = None

    @property
    def sizes(self) -> list[int]:
        return [len(values) for values in self.parameters.values()]

    def sample(self, rng: np.random.Generator) -> Levels:
        return tuple(rng.integers(self.sizes).tolist())

    def fingerprint(self) -> str:
        """Changes when the function does, so that results kept for the old one are not used."""
        rng = np.random.default_rng(0)
        probes = [f"{self.evaluate(self.sample(rng)):.8g}" for _ in range(8)]
        return hashlib.sha256(repr((self.sizes, probes)).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Family:
    key: str
    title: str
    build: Callable[[int], Problem]


def radio_problem(seed: int, cells: int, adjustable: int) -> Problem:
    network = RadioNetwork(seed, cells, adjustable)
    return Problem(
        parameters=dict.fromkeys(network.cells, TILTS),
        evaluate=network.reward_at,
        long_search=lambda: best_known(network, starts=200)[1],
        graph=network.graph,
    )


NETWORK_12 = Family(
    "network-12", "Radio network, 12 cells of 63", partial(radio_problem, cells=63, adjustable=12)
)
