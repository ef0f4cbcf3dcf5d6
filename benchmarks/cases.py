"""A problem as a study sees it: a spec, and a simulator whose results can be told."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Configuration = dict[str, Any]
Parameter = Mapping[str, Any]
Tell = dict[str, Any]
"""The body of a tell, such as `metrics` and `parts`."""
Asked = tuple[Configuration, str | None]
"""A configuration and its task."""


@dataclass(frozen=True)
class Case:
    #: A study's fields, but for its name and seed.
    spec: dict[str, Any]
    simulate: Callable[[Configuration, str | None], Tell]


def single(
    parameters: Sequence[Parameter],
    evaluate: Callable[[Configuration], float],
    direction: str = "maximize",
    **fields: Any,
) -> Case:
    """With one objective, `value`."""
    spec = {"parameters": parameters, "objectives": {"value": direction}, **fields}
    return Case(spec, lambda at, _: {"metrics": {"value": evaluate(at)}})


def configuration_from(
    parameters: Sequence[Parameter], choose: Callable[[Parameter], Any]
) -> Configuration:
    """With a value for each parameter that is active. Parents must come before their children."""
    values: Configuration = {}
    for each in parameters:
        if all(
            name in values and values[name] in own for name, own in each.get("when", {}).items()
        ):
            values[each["name"]] = choose(each)
    return values


def random_value(rng: np.random.Generator, parameter: Parameter) -> Any:
    match parameter:
        case {"type": "permutation", "items": items}:
            return [items[place] for place in rng.permutation(len(items))]
        case {"type": "integer", "low": low, "high": high}:
            return int(rng.integers(low, high + 1))
        case {"type": "float", "low": low, "high": high, "log": True}:
            return math.exp(rng.uniform(math.log(low), math.log(high)))
        case {"type": "float", "low": low, "high": high}:
            return rng.uniform(low, high)
    values = parameter.get("values", [False, True])
    return values[rng.integers(len(values))]


def as_json(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Without the fields that are None, and with a networkx graph as its edges."""
    fields = {name: value for name, value in spec.items() if value is not None}
    if not isinstance(graph := fields.get("graph", {}), dict):
        weights = graph.edges(data="weight")
        edges = [{"source": a, "target": b, "weight": float(w)} for a, b, w in weights]
        fields["graph"] = {"edges": edges, "threshold": graph.graph.get("threshold")}
    return fields
