"""What the insights come to, as plain data that needs no torch.

Amounts are in the units of a column of `History.values`. Shares are of the variance of that
column's predictions, over the points that keep the rules.
"""

from dataclasses import dataclass, field
from typing import Literal

from nextbest.optimize.contract import Account, Prediction

Trust = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Effect:
    axis: int
    """Of a permutation, its first."""
    importance: float
    """The share of its own effect, and of half of each interaction that it is part of."""
    levels: list[int]
    curve: list[Prediction]
    """At each of `levels`, less their average. A permutation has none."""


@dataclass(frozen=True)
class Interaction:
    source: int
    target: int
    strength: float
    """A share."""
    graph_weight: float | None
    """Of the heaviest edge between the two."""


@dataclass(frozen=True)
class Check:
    """A result, and what the other results predict for it. The prediction includes the noise."""

    row: int
    result: float
    prediction: Prediction


@dataclass(frozen=True)
class Record:
    """How the latest predictions that were made before their trials ran have fared."""

    predictions: int
    coverage: float
    """The share of the results that lay within two standard deviations."""
    worst: float
    """The largest error, in standard deviations."""

    @property
    def is_poor(self) -> bool:
        return self.coverage < 0.5


@dataclass(frozen=True)
class Quality:
    checks: list[Check]
    """Perhaps a sample of those that the next two figures cover."""
    r_squared: float
    coverage: float
    """The share of the results that lie within two standard deviations of their predictions."""
    known: float
    """The share of the variance over all points that the model, by its own account, has learnt."""
    record: Record | None
    trust: Trust


Ground = Literal[
    "early",
    "nothing_feasible",
    "all_equal",
    "promising",
    "poor_model",
    "improving",
    "unexplored",
    "settled",
    "exhausted",
]


@dataclass(frozen=True)
class Advice:
    ground: Ground
    gains: tuple[float, ...]
    """The largest expected improvement, in each objective."""
    share: float
    """The same, in standard deviations of the results."""
    patience: int
    """How many of the latest results must have brought no progress."""

    @property
    def stop(self) -> bool:
        return self.ground in ("exhausted", "settled")


@dataclass(frozen=True)
class Surface:
    """A grid over every free parameter. The lists are flat, and the last axis runs fastest."""

    axes: list[int]
    levels: list[list[int]]
    predictions: list[Prediction]
    acquisition: list[float]
    """From 0 to 1."""


@dataclass(frozen=True)
class Findings:
    column: int
    results: int
    supernodes: list[list[int]]
    """Those of several axes."""
    effects: list[Effect] = field(default_factory=list)
    """The most important first."""
    interactions: list[Interaction] = field(default_factory=list)
    """The strongest first."""
    quality: Quality | None = None
    advice: Advice | None = None
    surface: Surface | None = None
    account: Account | None = None
