"""Problems with several objectives, all to be maximised."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import networkx as nx

from nextbest.problems.problem import Levels
from nextbest.problems.radio import TILTS, RadioNetwork


@dataclass(frozen=True)
class TradeOff:
    """Its parameters are ordered."""

    parameters: Mapping[str, Sequence[int]]
    objectives: Sequence[str]
    evaluate: Callable[[Levels], tuple[float, ...]]
    graph: nx.DiGraph
    #: The configuration in service.
    live: Levels

    @property
    def sizes(self) -> list[int]:
        return [len(values) for values in self.parameters.values()]

    def configuration(self, levels: Levels) -> dict[str, int]:
        pairs = zip(self.parameters.items(), levels, strict=True)
        return {name: values[level] for (name, values), level in pairs}

    def levels(self, configuration: Mapping[str, int]) -> Levels:
        return tuple(values.index(configuration[name]) for name, values in self.parameters.items())


def coverage_against_capacity(seed: int) -> TradeOff:
    """The tilts of 12 cells in a network of 63."""
    network = RadioNetwork(seed)

    def evaluate(levels: Levels) -> tuple[float, ...]:
        kpis = network.kpis_at(levels)
        return kpis.coverage, kpis.capacity

    parameters = dict.fromkeys(network.cells, TILTS)
    live = tuple(network.levels_of(network.live_tilts))
    return TradeOff(parameters, ["coverage", "capacity"], evaluate, network.graph, live)
