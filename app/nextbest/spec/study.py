"""A study's spec: what a caller submits to create one, and may change later."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from nextbest import limits
from nextbest.errors import brief
from nextbest.spec.algorithms import Algorithm, Gbo
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Lease,
    Model,
    Name,
    Unsupported,
    at_most,
    by_value,
    whole,
)
from nextbest.spec.parameters import Parameter
from nextbest.spec.space import longest_configuration_bytes

STUDY_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
NAME_RULE = "must be 1 to 128 letters, digits, '.', '_' or '-', and start with a letter or digit"

Budget = Annotated[int, *whole(1, 10**9)]
# OpenAPI's bounds are floats, and 2**63 - 1 is not one.
Seed = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(by_value)]
Direction = Literal["maximize", "minimize"]
StudyState = Literal["open", "closed"]


class Edge(Model):
    source: Name
    target: Name
    weight: float = 1.0


class Graph(Model):
    """Which parameters interact. Directed, with weights on any scale."""

    edges: Annotated[list[Edge], Field(fail_fast=True), *at_most(limits.EDGES, "edges")]
    threshold: float | None = None
    """Edges under this weight join no supernode. Null: chosen to leave several supernodes."""


def _none_if_empty(items: Any) -> Any:
    return None if items == [] else items


class StudySpec(Model):
    name: str = Field(pattern=STUDY_NAME)
    """1 to 128 letters, digits, `.`, `_` and `-`, starting with a letter or digit."""
    parameters: Annotated[
        list[Parameter],
        Field(min_length=1),
        UNTIL_ENOUGH_ERRORS,
        *at_most(limits.PARAMETERS, "parameters"),
    ]
    objectives: Annotated[
        dict[Name, Direction], Field(min_length=1), *at_most(1, "objective in this version")
    ]
    """The metric to optimise, and in which direction."""
    graph: Graph | None = None
    algorithm: Algorithm = Gbo()
    seed: Seed | None = None
    """Left out, one is drawn and stored."""
    budget: Budget | None = None
    """A cap on asked trials. Imported results and expired trials don't count."""
    lease_seconds: Lease | None = None
    """How long a trial may stay silent before it is offered again. Null: for ever."""
    noisy: bool = False
    """Results vary from run to run: configurations may be repeated, and the model picks `best`."""
    baseline: Unsupported = None
    warm_start: Unsupported = None
    constraints: Annotated[Unsupported, BeforeValidator(_none_if_empty)] = None
    tasks: Unsupported = None
    follower: Unsupported = None

    @field_validator("parameters")
    @classmethod
    def _check_names_differ(cls, parameters: list[Parameter]) -> list[Parameter]:
        seen = set()
        for parameter in parameters:
            if parameter.name in seen:
                raise ValueError(f"two parameters are named {brief(parameter.name)}")
            seen.add(parameter.name)
        return parameters

    @field_validator("parameters")
    @classmethod
    def _check_configuration_size(cls, parameters: list[Parameter]) -> list[Parameter]:
        if longest_configuration_bytes(parameters) > limits.CONFIGURATION_BYTES:
            raise ValueError(
                f"the limit is {limits.CONFIGURATION_BYTES >> 20} MiB for one configuration as "
                "JSON; use shorter names or values"
            )
        return parameters

    @field_validator("graph")
    @classmethod
    def _check_edges_join_parameters(
        cls, graph: Graph | None, info: ValidationInfo
    ) -> Graph | None:
        if graph and "parameters" in info.data:
            names = {parameter.name for parameter in info.data["parameters"]}
            for index, edge in enumerate(graph.edges):
                for end in {edge.source, edge.target} - names:
                    raise ValueError(f"edges[{index}] names {brief(end)}, which is no parameter")
        return graph

    def differences_from(self, other: "StudySpec") -> list[str]:
        """The fields that differ in meaning: numbers match by value, and edges in any order."""
        ours, theirs = self._comparable(), other._comparable()
        differing = [field for field in ours if ours[field] != theirs[field]]
        if "parameters" in differing:
            changed = set(ours["parameters"]) ^ set(theirs["parameters"])
            names = sorted({name for name, _ in changed})
            which = brief(names) if names else "their order"
            differing[differing.index("parameters")] = f"parameters ({which})"
        return differing

    def _comparable(self) -> dict[str, Any]:
        fields = self.model_dump()
        for parameter in fields["parameters"]:
            parameter["values"] = [by_value(value) for value in parameter.get("values", ())]
        # As text, because Python has 1 == True.
        fields["parameters"] = [(each["name"], json.dumps(each)) for each in fields["parameters"]]
        if self.graph:
            fields["graph"]["edges"].sort(key=lambda edge: tuple(edge.values()))
        return fields


def _show_no_default(schema: dict[str, Any]) -> None:
    del schema["default"]


class StudyChanges(Model):
    """A field that is left out stays as it is; null removes a budget or a lease."""

    budget: Budget | None = None
    lease_seconds: Lease | None = None
    state: StudyState = Field(default="open", json_schema_extra=_show_no_default)
    """A closed study hands out nothing, and still takes results."""
