"""Problems as a study sees them: a spec, and a simulator whose results can be told."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

Configuration = dict[str, Any]
Parameter = Mapping[str, Any]
Tell = dict[str, Any]
"""The body of a tell, such as `metrics` and `parts`."""
Asked = tuple[Configuration, str | None]
"""A configuration and its task."""


class Study(Protocol):
    """Nextbest's or a peer's."""

    def ask(self, count: int = 1) -> list[Asked]: ...

    def tell(self, asked: Asked, result: Tell) -> None: ...


@dataclass(frozen=True)
class Case:
    #: A study's fields, but for its name and seed.
    spec: dict[str, Any]
    #: Free of noise.
    simulate: Callable[[Configuration, str | None], Tell]
    noise_sd: float = 0.0

    @property
    def parameters(self) -> Sequence[Parameter]:
        parameters: Sequence[Parameter] = self.spec["parameters"]
        return parameters

    def with_fields(self, **fields: Any) -> "Case":
        return replace(self, spec=self.spec | fields)

    def value(self, configuration: Configuration, task: str | None = None) -> float:
        """The first objective's true one."""
        return self.value_in(self.simulate(configuration, task))

    def value_in(self, told: Tell) -> float:
        return float(told["metrics"][next(iter(self.spec["objectives"]))])

    def sample(self, rng: np.random.Generator) -> Configuration:
        return configuration_from(self.parameters, lambda each: random_value(rng, each))

    def play(
        self,
        study: Study,
        evaluations: int | None = None,
        batch: int = 1,
        noise: np.random.Generator | None = None,
    ) -> Iterator[tuple[Asked, Tell]]:
        """Each trial, once it is told. Without `evaluations`, they go on while they are taken."""
        for _ in range(evaluations // batch) if evaluations is not None else itertools.count():
            for asked in study.ask(batch):
                told = self.simulate(*asked)
                if noise:
                    error = noise.normal(scale=self.noise_sd)
                    told |= {"metrics": {name: v + error for name, v in told["metrics"].items()}}
                study.tell(asked, told)
                yield asked, told

    def values(self, study: Study, evaluations: int | None = None) -> Iterator[float]:
        return (self.value_in(told) for _, told in self.play(study, evaluations))

    def at_marks(self, study: Study, marks: Sequence[int], read: Callable[[], Any]) -> list[Any]:
        """What `read` gives after each of these numbers of evaluations."""
        return [read() for used, _ in enumerate(self.play(study, marks[-1]), 1) if used in marks]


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
        parents = each.get("when", {}).items()
        if all(name in values and values[name] in own for name, own in parents):
            values[each["name"]] = choose(each)
    return values


def random_value(rng: np.random.Generator, parameter: Parameter) -> Any:
    if "items" in parameter:
        return rng.permutation(parameter["items"]).tolist()
    if "low" in parameter:
        return at_share(parameter, rng.random())
    values = parameter.get("values", [False, True])
    return values[rng.integers(len(values))]


def at_share(parameter: Parameter, share: float) -> float:
    """Of its range."""
    low, high = parameter["low"], parameter["high"]
    number = low * (high / low) ** share if parameter.get("log") else low + share * (high - low)
    number = float(min(max(number, low), high))
    return round(number) if parameter["type"] == "integer" else number


def as_json(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Without the fields that are None, and with a networkx graph as its edges."""
    fields = {name: value for name, value in spec.items() if value is not None}
    if not isinstance(graph := fields.get("graph", {}), dict):
        weights = graph.edges(data="weight")
        edges = [{"source": a, "target": b, "weight": float(w)} for a, b, w in weights]
        fields["graph"] = {"edges": edges, "threshold": graph.graph.get("threshold")}
    return fields
