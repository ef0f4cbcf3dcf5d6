"""Between Optuna's distributions and a spec's parameters, which are dicts of the HTTP API."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from .._values import JSON

Numeric = FloatDistribution | IntDistribution
EXACT_INTEGER = 2**53
MAX_DECIMAL_STEPS = 10**9
# In steps: how far off its grid the server still takes a number.
OFF_GRID = 1e-6


def parameter_of(distribution: BaseDistribution) -> JSON:
    """Without its name."""
    if isinstance(distribution, CategoricalDistribution):
        values = list(dict.fromkeys(_labels(distribution)))
        return {"type": "ordinal" if _are_sizes(values) else "categorical", "values": values}
    assert isinstance(distribution, Numeric)
    low, high, step, log = distribution.low, distribution.high, distribution.step, distribution.log
    is_whole = isinstance(distribution, IntDistribution)
    size = max(abs(low), abs(high), high - low)
    if step and (size >= EXACT_INTEGER if is_whole else size / step > MAX_DECIMAL_STEPS):
        # Too many values to number, and Optuna stores floats anyway.
        low, high, step, is_whole = float(low), float(high), None, False
    kind = "integer" if is_whole else "float"
    return {"type": kind, "low": low, "high": high, "step": step, "log": log}


def to_nextbest(distribution: BaseDistribution, value: Any) -> Any:
    """Raises `ValueError` if it is no value of that kind. A number may lie outside the range."""
    inner = distribution.to_internal_repr(value)
    if isinstance(distribution, CategoricalDistribution):
        return _labels(distribution)[int(inner)]
    if not math.isfinite(inner):
        raise ValueError(f"{value} is not finite.")
    return distribution.to_external_repr(inner)


def to_optuna(distribution: BaseDistribution, value: Any) -> Any:
    """The choice of this label, or the nearest number that the distribution has."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[_labels(distribution).index(value)]
    assert isinstance(distribution, Numeric)
    low, step = distribution.low, distribution.step
    if step and not distribution._contains(value):
        value = low + round((value - low) / step) * step
    number = min(max(value, low), distribution.high)
    return int(number) if isinstance(distribution, IntDistribution) else float(number)


def reaches(parameter: JSON, value: Any) -> bool:
    """Whether it is one of the labels, or within the range but for rounding."""
    if "low" not in parameter:
        return value in values_of(parameter)
    slack = 1e-9 * (parameter["high"] - parameter["low"])
    return is_number(value) and bool(parameter["low"] - slack <= value <= parameter["high"] + slack)


def holds(parameter: JSON, value: Any) -> bool:
    if "low" not in parameter:
        return reaches(parameter, value)
    if not (is_number(value) and parameter["low"] <= value <= parameter["high"]):
        return False
    steps = (value - parameter["low"]) / parameter["step"] if parameter["step"] else 0
    return bool(abs(steps - round(steps)) <= OFF_GRID)


def values_of(parameter: JSON) -> Sequence[Any]:
    """None for a float or a permutation."""
    if parameter["type"] == "integer":
        return range(parameter["low"], parameter["high"] + 1, parameter["step"])
    return (False, True) if parameter["type"] == "boolean" else parameter.get("values", ())


def middle_of(parameter: JSON) -> Any:
    if values := values_of(parameter):
        if parameter.get("log"):
            return round(math.sqrt(values[0] * values[-1]))
        return values[(len(values) - 1) // 2]
    if "items" in parameter:
        return parameter["items"]
    low, high, step = parameter["low"], parameter["high"], parameter["step"]
    if step:
        return low + (high - low) // (2 * step) * step
    middle = math.sqrt(low) * math.sqrt(high) if parameter["log"] else low / 2 + high / 2
    return min(max(middle, low), high)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _are_sizes(values: list[Any]) -> bool:
    """Such as batch sizes. Numbers in no order, or that merely count, may well be codes."""
    if len(values) < 3 or not all(map(is_number, values)):
        return False
    rising = sorted(values)
    are_counted = rising[0] in (0, 1) and rising == [rising[0] + n for n in range(len(rising))]
    return values in (rising, rising[::-1]) and not are_counted


def _labels(distribution: CategoricalDistribution) -> list[Any]:
    """A JSON scalar for each choice. Choices that Optuna cannot tell apart share one."""
    labels: list[Any] = []
    taken = set()
    for place, choice in enumerate(distribution.choices):
        label = label_of(choice, place)
        if label in taken:
            first = int(distribution.to_internal_repr(choice))
            label = labels[first] if first < place else f"{label} ({place})"
        labels.append(label)
        taken.add(label)
    return labels


def label_of(choice: Any, place: int = 0) -> Any:
    """The same in every process, so never a `repr`, which may hold an address."""
    with suppress(TypeError):
        value = choice.item() if isinstance(choice, np.generic) else choice
        if isinstance(value, str):
            return value.encode("utf-8", "backslashreplace").decode("utf-8")
        is_exact = isinstance(value, int) and abs(value) <= EXACT_INTEGER
        if value is None or is_exact or (isinstance(value, float) and math.isfinite(value)):
            return value
        return json.dumps(value)
    return getattr(choice, "__name__", f"{type(choice).__name__} ({place})")
