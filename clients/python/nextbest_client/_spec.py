"""The body that creates a study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from ._values import JSON, plain, without_none


@runtime_checkable
class NetworkxGraph(Protocol):
    """What is used of networkx's four graph classes, so that networkx need not be installed."""

    @property
    def graph(self) -> Mapping[str, Any]: ...

    @property
    def nodes(self) -> Iterable[Any]: ...

    @property
    def edges(self) -> Any: ...

    def is_directed(self) -> bool: ...


def study_spec(
    parameters: Iterable[Mapping[str, Any]],
    graph: NetworkxGraph | Mapping[str, Any] | None,
    algorithm: str | Mapping[str, Any] | None,
    **fields: Any,
) -> JSON:
    listed = plain(parameters)
    if isinstance(graph, NetworkxGraph):
        graph = _graph_spec(graph, {parameter.get("name") for parameter in listed})
    if isinstance(algorithm, str):
        algorithm = {"name": algorithm}
    return without_none(parameters=listed, graph=graph, algorithm=algorithm, **fields)


def _graph_spec(graph: NetworkxGraph, names: set[str]) -> JSON:
    """The directed edges among the named nodes. Parallel edges add up."""
    nodes = [str(node) for node in graph.nodes]
    if names.isdisjoint(nodes):
        raise ValueError(
            "No node of the graph is named like a parameter: "
            f"nodes include {nodes[:3]}, parameters include {sorted(names, key=str)[:3]}."
        )
    weights: defaultdict[tuple[str, str], float] = defaultdict(float)
    for source_node, target_node, weight in graph.edges(data="weight", default=1):
        source, target = str(source_node), str(target_node)
        if source != target and source in names and target in names:
            weights[source, target] += float(weight)
            if not graph.is_directed():
                weights[target, source] += float(weight)
    # Sorted, so that a graph built in another order is still the same spec.
    edges = [
        {"source": source, "target": target, "weight": weight}
        for (source, target), weight in sorted(weights.items())
    ]
    return without_none(edges=edges, threshold=graph.graph.get("threshold"))
