"""Builders for the parameters of a study. Each returns the dict that the HTTP API takes."""

from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsIndex

from ._values import JSON, plain, without_none


def ordinal(name: str, values: Iterable[Any]) -> JSON:
    """One of some numbers or strings whose order matters."""
    return _parameter(name, "ordinal", values=values)


def integer(name: str, low: SupportsIndex, high: SupportsIndex, step: SupportsIndex = 1) -> JSON:
    """A whole number from `low` to `high`, both included."""
    return _parameter(name, "integer", low=low, high=high, step=step)


def real(
    name: str,
    low: SupportsFloat,
    high: SupportsFloat,
    step: SupportsFloat | None = None,
    *,
    log: bool = False,
) -> JSON:
    """A number from `low` to `high`, both included; with `step`, a point of that grid."""
    return _parameter(name, "float", low=low, high=high, step=step, log=log)


def boolean(name: str) -> JSON:
    """True or False."""
    return _parameter(name, "boolean")


def categorical(name: str, values: Iterable[Any]) -> JSON:
    """One of some numbers, strings, booleans or None, in no order. Each keeps its type."""
    return _parameter(name, "categorical", values=values)


def permutation(name: str, items: Iterable[Any]) -> JSON:
    """All the items, in some order."""
    return _parameter(name, "permutation", items=items)


def _parameter(name: str, kind: str, **fields: Any) -> JSON:
    # Names often come straight from a graph's nodes, which may be numbers.
    return {"name": str(name), "type": kind, **plain(without_none(**fields))}
