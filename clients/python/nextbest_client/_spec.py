"""The body that creates or changes a study. Each builder returns a dict of the HTTP API."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, SupportsFloat, SupportsIndex, runtime_checkable

from ._replies import StudyRecord
from ._values import JSON, by_name, plain, without_none

When = Mapping[str, Any]
"""Other parameters' names, each with a value or a list of values. A parameter is active only while
each of those is active and has one of them. Otherwise it is absent from trials."""


def ordinal(
    name: str,
    values: Iterable[Any],
    *,
    period: SupportsFloat | None = None,
    when: When | None = None,
) -> JSON:
    """One of some numbers, which are modelled by their sizes, or of some strings in their order.

    Numbers that lie a `period` apart are the same: with 360, 350 lies 10 from 0.
    """
    return _parameter(name, "ordinal", when, values=values, period=period)


def integer(
    name: str,
    low: SupportsIndex,
    high: SupportsIndex,
    step: SupportsIndex = 1,
    *,
    log: bool = False,
    period: SupportsFloat | None = None,
    when: When | None = None,
) -> JSON:
    """A whole number from `low` to `high`, both included. `period` is as for `ordinal`.

    With `log`, ratios matter rather than differences.
    """
    return _parameter(
        name, "integer", when, low=low, high=high, step=step, log=log or None, period=period
    )


def real(
    name: str,
    low: SupportsFloat,
    high: SupportsFloat,
    step: SupportsFloat | None = None,
    *,
    log: bool = False,
    period: SupportsFloat | None = None,
    when: When | None = None,
) -> JSON:
    """A number from `low` to `high`, both included; with `step`, a point of that grid.

    `period` is as for `ordinal`.
    """
    return _parameter(name, "float", when, low=low, high=high, step=step, log=log, period=period)


def boolean(name: str, *, when: When | None = None) -> JSON:
    """True or False."""
    return _parameter(name, "boolean", when)


def categorical(name: str, values: Iterable[Any], *, when: When | None = None) -> JSON:
    """One of some numbers, strings, booleans or None, in no order. Each keeps its type."""
    return _parameter(name, "categorical", when, values=values)


def permutation(name: str, items: Iterable[Any], *, when: When | None = None) -> JSON:
    """All the items, in some order."""
    return _parameter(name, "permutation", when, items=items)


def _parameter(name: str, kind: str, when: When | None, **fields: Any) -> JSON:
    # Names often come straight from a graph's nodes, which may be numbers.
    fields["when"] = None if when is None else with_lists(when)
    return {"name": str(name), "type": kind, **plain(without_none(**fields))}


def with_lists(when: When) -> JSON:
    """As the HTTP API takes it, where a lone value is a list of one."""
    if not hasattr(when, "items"):
        raise TypeError(
            f"`when` maps parents to values, as {{'layers': [2, 3]}} does: not {when!r}."
        )
    return {
        name: values if isinstance(values, list) else [values]
        for name, values in plain(by_name(when)).items()
    }


def group(
    name: str,
    parameters: Iterable[str] = (),
    *,
    latitude: SupportsFloat | None = None,
    longitude: SupportsFloat | None = None,
    azimuth: SupportsFloat | None = None,
) -> JSON:
    """A cell with all that can be set on it or, with no parameters, an area that is watched.

    A parameter may be in several groups. `azimuth` is in degrees clockwise from north.
    """
    position = plain(without_none(latitude=latitude, longitude=longitude, azimuth=azimuth))
    return {"name": str(name), "parameters": _names(parameters), **position}


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def max_changes(count: SupportsFloat, costs: Mapping[str, SupportsFloat] | None = None) -> JSON:
    """No suggestion differs from the baseline in more than `count` parameters.

    With `costs`, `count` is a budget for the changes. A parameter that is left out costs 1.
    """
    return _constraint("max_changes", count=count, costs=None if costs is None else by_name(costs))


def max_step(amount: SupportsFloat, parameters: Iterable[str] | None = None) -> JSON:
    """No numeric parameter, or none of these, moves further than `amount` from the baseline.

    It is refused if it leaves a parameter only its live value. An `amount` of 0 does so on purpose.
    """
    names = None if parameters is None else _names(parameters)
    return _constraint("max_step", amount=amount, parameters=names)


def linear(
    coefficients: Mapping[str, SupportsFloat],
    *,
    at_most: SupportsFloat | None = None,
    at_least: SupportsFloat | None = None,
) -> JSON:
    """Every suggestion keeps this weighted sum of parameters within the bounds."""
    weights = by_name(coefficients)
    return _constraint("linear", coefficients=weights, at_most=at_most, at_least=at_least)


def expression(text: str, names: Mapping[str, str] | None = None) -> JSON:
    """Every suggestion keeps this rule: `"x * y <= 1024 and (padded == 0 or solver != 'lu')"`.

    `names` maps short names to parameters whose own are no identifiers: `{"a": "S1A.tilt"}`.
    """
    return _constraint("expression", expression=text, names=names or None)


def metric_limit(
    metric: str,
    *,
    at_most: SupportsFloat | None = None,
    at_least: SupportsFloat | None = None,
    relative: bool = False,
    each: Iterable[str] | bool = False,
) -> JSON:
    """The best keeps a metric within bounds.

    With `relative`, 1 is the baseline's result, and 0.99 lies 1% of its size below it, whatever
    its sign: at -101 for a result of -100.

    With `each`, the bounds hold for each of these parts, or with True for all that are told, and
    not for the total. `relative` then refers to the baseline's same part.
    """
    parts = _names(each) if isinstance(each, Iterable) else each or None
    return _constraint(
        "metric", metric=metric, at_most=at_most, at_least=at_least, relative=relative, each=parts
    )


def _constraint(kind: str, **fields: Any) -> JSON:
    return {"type": kind, **plain(without_none(**fields))}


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
    groups: Iterable[Mapping[str, Any]] | None = None,
    baseline: Mapping[str, Any] | None = None,
    constraints: Iterable[Mapping[str, Any]] | None = None,
    tasks: Tasks | None = None,
    follower: Parameters | Mapping[str, Any] | None = None,
    warm_start: StudyRecord | str | None = None,
    **fields: Any,
) -> JSON:
    listed, grouped = plain(parameters), plain(groups)
    if isinstance(graph, NetworkxGraph):
        graph = _graph_spec(graph, {each.get("name") for each in [*(grouped or ()), *listed]})
    if isinstance(algorithm, str):
        algorithm = {"name": algorithm}
    if follower is not None and not isinstance(follower, Mapping):
        follower = {"parameters": follower}
    return without_none(
        parameters=listed,
        groups=grouped,
        graph=graph,
        algorithm=algorithm,
        baseline=None if baseline is None else by_name(baseline),
        constraints=plain(constraints),
        tasks=None if tasks is None else tasks_spec(plain(tasks)),
        follower=plain(follower),
        warm_start=warm_start.name if isinstance(warm_start, StudyRecord) else warm_start,
        **fields,
    )


def study_changes(study: StudyRecord, changes: Mapping[str, Any]) -> JSON:
    """The body of an update. None is kept, as it removes what a field held."""
    body = dict(changes)
    for field in ("parameters", "groups", "constraints"):
        if field in body:
            body[field] = plain(body[field])
    for field in ("baseline", "earlier_values"):
        if body.get(field) is not None:
            body[field] = by_name(body[field])
    if body.get("earlier_unknown") is not None:
        body["earlier_unknown"] = _names(body["earlier_unknown"])
    if isinstance(body.get("graph"), NetworkxGraph):
        nodes = (each for f in ("groups", "parameters") for each in (study.raw | body)[f] or ())
        body["graph"] = _graph_spec(body["graph"], {each.get("name") for each in nodes})
    return body


def tasks_spec(tasks: Any) -> JSON:
    spec = tasks if isinstance(tasks, dict) else {"goal": "per_task", "items": tasks}
    if isinstance(items := spec.get("items"), list):
        spec["items"] = [item if isinstance(item, dict) else {"name": item} for item in items]
    return spec


def _graph_spec(graph: NetworkxGraph, names: set[str]) -> JSON:
    """The directed edges among the named nodes. Parallel edges add up."""
    nodes = [str(node) for node in graph.nodes]
    if names.isdisjoint(nodes):
        raise ValueError(
            "No node of the graph is named like a parameter or a group: "
            f"nodes include {nodes[:3]}, those include {sorted(names, key=str)[:3]}."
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


def is_continuous(parameter: JSON) -> bool:
    return parameter["type"] == "float" and parameter.get("step") is None
