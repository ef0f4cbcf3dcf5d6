"""What goes into the optimiser and what comes out, as plain data that needs no torch.

A parameter's values are numbered from 0; those numbers are its *levels*. A *point* is a
configuration as one level per parameter. Shapes: d parameters, n trials, e edges.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[int, ...]
ModelState = dict[str, Any]
"""Fitted hyperparameters and when they were fitted, as finite, plain JSON."""


@dataclass(frozen=True)
class Axis:
    """One parameter. Ordered levels are evenly spaced; a single level means locked."""

    size: int
    ordered: bool


@dataclass(frozen=True)
class Edges:
    """Directed, weighted edges between axes. Weights have any sign and scale; pairs may repeat."""

    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    weights: NDArray[np.float64]
    threshold: float | None = None


@dataclass(frozen=True)
class Options:
    name: str = "gbo"
    initial_trials: int = 12
    initial_design: str = "lhs"
    kernel: str = "graph"
    acquisition: str = "ei"
    beta: float = 2.0
    xi: float = 0.0
    best_k: int = 10
    genetic_every: int = 1
    refine: bool = True
    diameter: int = 2


@dataclass(frozen=True)
class Problem:
    """The part of a study that never changes."""

    axes: tuple[Axis, ...]
    edges: Edges | None
    options: Options
    seed: int
    noisy: bool = False
    """Results vary from run to run, so points may be repeated and no result is taken as exact."""


class Outcome(IntEnum):
    """What a trial means to the model. Whatever the outcome, its point counts as tried."""

    COMPLETE = 0
    PENDING = 1
    FAILED = 2
    EXCLUDED = 3
    ABANDONED = 4


@dataclass(frozen=True)
class History:
    """Every trial, oldest first. Rows are only ever appended, and may repeat a point."""

    points: NDArray[np.integer[Any]]
    """(n, d) levels, in any integer type that holds them."""
    outcomes: NDArray[np.int8]
    """(n,) members of `Outcome`."""
    values: NDArray[np.float64]
    """(n,) results to maximise; meaningful where the outcome is COMPLETE."""
    searched: NDArray[np.bool_]
    """(n,) whether the search chose the point, as against a design, an import or a retry."""
    errors: NDArray[np.float64] | None = None
    """(n,) told standard errors of the results, in their units; NaN where none was told."""


@dataclass(frozen=True)
class Request:
    history: History
    count: int
    """Points wanted: at least 1. Unless the problem is noisy, no more than the space has left."""
    drawn: int
    """Points suggested so far. With the seed, the only source of randomness."""
    state: ModelState | None


@dataclass(frozen=True)
class Prediction:
    """In the units of `History.values`."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Suggestion:
    point: Point
    origin: Literal["initial", "model", "fallback"]
    prediction: Prediction | None = None


@dataclass(frozen=True)
class Recommendation:
    row: int
    """The COMPLETE row of the history whose point is believed to be the best."""
    prediction: Prediction | None
    """Of that point's true value. None if the choice was made without a model."""


@dataclass(frozen=True)
class Answer:
    suggestions: list[Suggestion]
    """Exactly `Request.count` points. Unless the problem is noisy, all different and untried."""
    state: ModelState | None
    fit_seconds: float = 0.0
    """Time spent fitting hyperparameters for this answer."""
    fallback_cause: str | None = None
    """Why the model could not be used, when a suggestion's origin is `fallback`."""
