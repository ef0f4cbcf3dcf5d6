"""Wider parameters, with room for the values that trials had before a change of the spec.

The models work on these, and so see such a result where it really lies.
"""

import math
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nextbest.limits import LISTED_VALUES
from nextbest.spec.fields import Setting, Value, identity, is_quantity
from nextbest.spec.parameters.ranges import as_written
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.parameters.types import Float, Integer, Ordinal, Parameter

MAX_FORMER_VALUES = 32
"""Listed for one parameter. Each is a level that the searches have to step over."""
MAX_LISTED_RANGE = 256
"""In a longer range, a value between two steps is as good as on one."""
REACH = 4
"""A range grows by at most so many of its own widths each way, since lengthscales go by the whole:
the models must still resolve what is left of it."""

_PARAMETER: TypeAdapter[Parameter] = TypeAdapter(Parameter)


def widened(
    parameter: Parameter, values: Sequence[Value], before: Parameter | None, live: Setting
) -> Parameter | None:
    """To take in some different `values`, as far as it can. `before` is what it used to be."""
    scale = parameter.scale
    if not isinstance(scale, Scale):
        return None
    if (
        scale.size > LISTED_VALUES
        and is_quantity(live)
        and not scale.ends[0] <= live <= scale.ends[1]
    ):
        return None  # With a gap before the live value, its own levels would have to be listed.
    if scale.numeric:
        fields = _with_numbers(parameter, scale, sorted(filter(is_quantity, values)))
    else:
        fields = _with_labels(scale, values, getattr(before, "values", ()))
    common = parameter.model_dump(include={"name", "when", "period"})
    try:
        return _PARAMETER.validate_python(common | fields) if fields else None
    except ValidationError:  # Past a limit.
        return None


def _with_labels(scale: Scale, values: Sequence[Value], order: Sequence[Value]) -> dict[str, Any]:
    """In an ordinal, each comes after the one that it used to follow."""
    labels, former = _values_of(scale), values[:MAX_FORMER_VALUES]
    if not scale.ordered:
        return {"type": "categorical", "values": [*labels, *former]}
    places, last = {identity(label): (place, 0) for place, label in enumerate(labels)}, -1
    for rank, label in enumerate(map(identity, order), 1):
        last = places.setdefault(label, (last, rank))[0]
    labels += (each for each in former if isinstance(each, str) or is_quantity(each))
    labels.sort(key=lambda label: places.get(identity(label), (math.inf, 0)))
    return {"type": "ordinal", "values": labels}


def _with_numbers(parameter: Parameter, scale: Scale, numbers: list[float]) -> dict[str, Any]:
    period = getattr(parameter, "period", None)
    if isinstance(parameter, Integer | Float):
        numbers = [number for number in numbers if number > 0 or not parameter.log]
        is_long = parameter.step is None or scale.size > MAX_LISTED_RANGE
        if numbers and not period and (is_long or _are_steps(parameter, numbers)):
            return parameter.model_dump() | _ends(parameter, scale, numbers[0], numbers[-1])
        if is_long:
            return {}
    else:
        assert isinstance(parameter, Ordinal)
    if period:
        whole = as_written(period)
        start = (sum(map(as_written, scale.ends)) - whole) / 2
        numbers = sorted({float(start + (as_written(each) - start) % whole) for each in numbers})
    # From both ends, so that no value beyond the range is taken for one inside it.
    count = min(len(numbers), MAX_FORMER_VALUES)
    spread = [numbers[nth * (len(numbers) - 1) // max(1, count - 1)] for nth in range(count)]
    return {"type": "ordinal", "values": [*_values_of(scale), *spread]} if spread else {}


def _are_steps(parameter: Integer | Float, numbers: Sequence[float]) -> bool:
    low, step = as_written(parameter.low), as_written(parameter.step or 1)
    return all((as_written(number) - low) % step == 0 for number in numbers)


def _ends(parameter: Integer | Float, scale: Scale, least: float, most: float) -> dict[str, float]:
    low, high = scale.ends
    if scale.size > 1 and parameter.log:
        # Ratios are followed in steps, which overflow to infinity and not to an error.
        factor = math.prod([(high + (parameter.step or 0)) / low] * REACH)
        least, most = max(least, low / factor), min(most, high * factor)
    elif scale.size > 1:
        reach = REACH * (high - low + (parameter.step or 0))
        least, most = max(least, low - reach), min(most, high + reach)
    least, most = min(least, low), max(most, high)
    if parameter.step is None:
        return {"low": least, "high": most}
    first, step = as_written(low), as_written(parameter.step)
    below, above = (
        math.floor((as_written(least) - first) / step),
        math.ceil((as_written(most) - first) / step),
    )
    number = int if isinstance(parameter, Integer) else float
    return {"low": number(first + below * step), "high": number(first + above * step)}


def _values_of(scale: Scale) -> list[Value]:
    return list(map(scale.value_at, range(scale.size)))
