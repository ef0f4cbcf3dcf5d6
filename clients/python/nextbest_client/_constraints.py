"""Builders for the constraints of a study. Each returns the dict that the HTTP API takes."""

from collections.abc import Iterable, Mapping
from typing import Any, SupportsFloat, SupportsIndex

from ._values import JSON, by_name, plain, without_none


def max_changes(count: SupportsIndex) -> JSON:
    """No suggestion differs from the baseline in more than `count` parameters."""
    return _constraint("max_changes", count=count)


def max_step(amount: SupportsFloat, parameters: Iterable[str] | None = None) -> JSON:
    """No numeric parameter, or none of these, moves further than `amount` from the baseline.

    It is refused if it leaves a parameter only its live value. An `amount` of 0 does so on purpose.
    """
    if isinstance(parameters, str):
        parameters = [parameters]
    names = None if parameters is None else [str(name) for name in parameters]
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


def metric_limit(
    metric: str,
    *,
    at_most: SupportsFloat | None = None,
    at_least: SupportsFloat | None = None,
    relative: bool = False,
) -> JSON:
    """The best keeps a metric within bounds.

    With `relative`, 1 is the baseline's result, and 0.99 lies 1% of its size below it, whatever
    its sign: at -101 for a result of -100.
    """
    return _constraint(
        "metric", metric=metric, at_most=at_most, at_least=at_least, relative=relative
    )


def _constraint(kind: str, **fields: Any) -> JSON:
    return {"type": kind, **plain(without_none(**fields))}
