"""What the service says about a study's model, and how a prediction is asked for."""

from typing import Any, Literal

from pydantic import Field

from nextbest import limits
from nextbest.spec.fields import Configuration, Model, Name, shown_if_given
from nextbest.spec.replies import Estimate, Reply
from nextbest.spec.requests import DEFAULT_WAIT_SECONDS


class Effect(Reply):
    parameter: str
    importance: float
    """Its share of the variance: its own effect, and half of each of its interactions."""
    values: list[Any]
    """At most 33. A permutation has none."""
    mean: list[float]
    """At each value, by how much the metric lies above its average."""
    sd: list[float]
    when: dict[str, list[Any]] | None = shown_if_given()
    """That of a conditional parameter. All of the above is then judged where it is active."""


class Interaction(Reply):
    source: str
    target: str
    strength: float
    """The share of the variance that the two cause together, beyond what each does alone, where
    both are active."""
    graph_weight: float | None
    """Of the heaviest edge between the two, if the graph has one."""


class LeftOut(Reply):
    trial: int
    result: float
    mean: float
    """What the other results predict for it."""
    sd: float
    """Noise included."""


class TrackRecord(Reply):
    predictions: int
    """The latest, up to 20, of those that were made before their trials ran."""
    coverage: float
    """The share of their results that lay within two `sd`."""
    worst: float
    """Their largest error, in `sd`."""


class ModelQuality(Reply):
    leave_one_out: list[LeftOut]
    """At most 256, spread over the trials."""
    r_squared: float
    """1 is perfect, and 0 is no better than the results' average."""
    coverage: float
    """The share of the results within two `sd` of their predictions. It should be near 0.95."""
    known: float
    """By its own estimate, the share of the variance over all configurations that it has learnt."""
    record: TrackRecord | None
    """Null until five predictions have met their results."""
    trust: Literal["low", "medium", "high"]
    """The one judgement, from all of the above."""
    warning: str | None
    """Set when `trust` is low: the effects and interactions may then mislead."""


class Stopping(Reply):
    advice: Literal["continue", "stop"]
    expected_improvement: float
    """The largest of any configuration, in the units of `objective`."""
    objective: str
    """The study's first. The advice is the same whichever metric is asked for."""
    reason: str


class Surface(Reply):
    parameters: list[str]
    values: list[list[Any]]
    """Of each parameter. The lists below cover every combination, the last parameter fastest."""
    mean: list[float]
    sd: list[float]
    acquisition: list[float]
    """How much the search wants a trial there, from 0 to 1."""


class Insights(Reply):
    objective: str
    """The metric that they are about."""
    results: int
    effects: list[Effect]
    """Of each parameter that is not locked, the most important first."""
    interactions: list[Interaction]
    """The strongest, and the graph's heaviest edges, by falling strength."""
    model: ModelQuality | None
    """Null until three trials are complete."""
    stopping: Stopping | None
    surface: Surface | None
    """For a study of one or two parameters."""
    supernodes: list[list[str]]
    """The groups of several parameters that the graph ties together."""


class PredictRequest(Model):
    parameters: Configuration
    """Any that are left out take the baseline's value. One that is active here and not there
    must be given."""
    task: Name | None = None
    """In a study with tasks. Left out, the prediction is for their weighted mean."""
    wait: float = Field(default=DEFAULT_WAIT_SECONDS, ge=0, le=limits.WAIT_SECONDS)
    """Seconds to wait for the prediction before answering 202."""


class Predicted(Reply):
    predicted: dict[str, Estimate] | None
    """The true value of each modelled metric. Null until there is a result."""
    message: str | None = None
    """Set if the configuration breaks a constraint, is expected to, or is likely to fail."""
