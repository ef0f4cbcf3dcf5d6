"""What a study's model says: what matters, how far to trust it, and whether to stop."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from ._values import JSON

Record = TypeVar("Record")


@dataclass(frozen=True)
class Effect:
    """`mean` says by how much the metric lies above its average at each of `values`.

    `importance` is a share of the variance. A permutation has that alone.
    """

    parameter: str
    importance: float
    values: list[Any]
    mean: list[float]
    sd: list[float]


@dataclass(frozen=True)
class Interaction:
    """`strength` is a share of the variance, and `graph_weight` what the graph said of the pair."""

    source: str
    target: str
    strength: float
    graph_weight: float | None


@dataclass(frozen=True)
class LeftOut:
    """A trial's result, and what the other results predict for it."""

    trial: int
    result: float
    mean: float
    sd: float


@dataclass(frozen=True)
class ModelQuality:
    """How far to trust the model.

    Attributes:
        coverage: The share of the results within two `sd` of their predictions.
        known: By its own estimate, the share that it has learnt of the variance over all
            configurations.
        warning: Set when it explains so little that the effects and interactions may mislead.
        trust: The server's one judgement of the model, or None from a server that makes none.
    """

    leave_one_out: list[LeftOut] = field(repr=False)
    r_squared: float
    coverage: float
    known: float
    warning: str | None
    trust: Literal["high", "medium", "low"] | None


@dataclass(frozen=True)
class Stopping:
    """`expected_improvement` is the largest of any configuration, in the units of `objective`."""

    advice: Literal["continue", "stop"]
    expected_improvement: float
    objective: str
    reason: str


@dataclass(frozen=True)
class Surface:
    """The last three lists cover every combination of `values`, the last parameter fastest."""

    parameters: list[str]
    values: list[list[Any]]
    mean: list[float]
    sd: list[float]
    acquisition: list[float]


@dataclass(frozen=True)
class Insights:
    """Until there are three results, there are no effects, no `model` and no `stopping`.

    Attributes:
        objective: The metric that they are about.
        effects: The most important first.
        interactions: The strongest, and the graph's heaviest edges.
        surface: For a study of one or two parameters.
        supernodes: The groups of parameters that the graph ties together.
    """

    objective: str
    results: int
    effects: list[Effect]
    interactions: list[Interaction]
    model: ModelQuality | None
    stopping: Stopping | None
    surface: Surface | None = field(repr=False)
    supernodes: list[list[str]]
    raw: JSON = field(repr=False)


def read_insights(reply: JSON) -> Insights:
    model, stopping, surface = reply["model"], reply["stopping"], reply["surface"]
    if model:
        left_out = [_read(LeftOut, each) for each in model["leave_one_out"]]
        model = _read(ModelQuality, {"trust": None} | model | {"leave_one_out": left_out})
    return Insights(
        objective=reply["objective"],
        results=reply["results"],
        effects=[_read(Effect, each) for each in reply["effects"]],
        interactions=[_read(Interaction, each) for each in reply["interactions"]],
        model=model,
        stopping=stopping and _read(Stopping, stopping),
        surface=surface and _read(Surface, surface),
        supernodes=reply["supernodes"],
        raw=reply,
    )


def _read(kind: type[Record], reply: JSON) -> Record:
    """Fields that a later server adds are left out."""
    return kind(*(reply[each.name] for each in fields(kind)))  # type: ignore[arg-type]
