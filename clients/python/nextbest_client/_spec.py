"""The body that creates a study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from ._records import StudyRecord
from ._values import JSON, by_name, plain, without_none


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


Parameters = Iterable[Mapping[str, Any]]
Tasks = Iterable[str | Mapping[str, Any]] | Mapping[str, Any]


def study_spec(
    parameters: Parameters,
    graph: NetworkxGraph | Mapping[str, Any] | None = None,
    algorithm: str | Mapping[str, Any] | None = None,
    *,
    baseline: Mapping[str, Any] | None = None,
    constraints: Iterable[Mapping[str, Any]] | None = None,
    tasks: Tasks | None = None,
    follower: Parameters | Mapping[str, Any] | None = None,
    warm_start: StudyRecord | str | None = None,
    **fields: Any,
) -> JSON:
    listed = plain(parameters)
    if isinstance(graph, NetworkxGraph):
        graph = _graph_spec(graph, {parameter.get("name") for parameter in listed})
    if isinstance(algorithm, str):
        algorithm = {"name": algorithm}
    if follower is not None and not isinstance(follower, Mapping):
        follower = {"parameters": follower}
    return without_none(
        parameters=listed,
        graph=graph,
        algorithm=algorithm,
        baseline=None if baseline is None else by_name(baseline),
        constraints=plain(constraints),
        tasks=None if tasks is None else _tasks_spec(plain(tasks)),
        follower=plain(follower),
        warm_start=warm_start.name if isinstance(warm_start, StudyRecord) else warm_start,
        **fields,
    )


def _tasks_spec(tasks: Any) -> JSON:
    spec = tasks if isinstance(tasks, dict) else {"goal": "per_task", "items": tasks}
    if isinstance(items := spec.get("items"), list):
        spec["items"] = [item if isinstance(item, dict) else {"name": item} for item in items]
    return spec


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
