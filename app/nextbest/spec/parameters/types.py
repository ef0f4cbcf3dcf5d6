"""The parameter types. Each has a scale, which numbers its values."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from nextbest import limits
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Model,
    Name,
    Scalar,
    Setting,
    Value,
    at_most,
    bounded,
    is_quantity,
    json_bytes,
    refuse_repeats,
    shown_if_given,
    whole,
    without_repeats,
)
from nextbest.spec.parameters.conditions import Conditions, When
from nextbest.spec.parameters.periods import Periodic, distinct
from nextbest.spec.parameters.ranges import Continuum, DecimalSteps, WholeRatios, WholeSteps
from nextbest.spec.parameters.scales import RELATIVE_TOLERANCE, Listed, Order, Scale, Truth

_LONGEST_FLOAT = -2.2250738585072014e-308


def _distinct(most: int, what: str) -> tuple[Any, ...]:
    field = Field(min_length=1, fail_fast=True, json_schema_extra={"uniqueItems": True})
    return field, *at_most(most, what), AfterValidator(without_repeats)


_When = Annotated[
    dict[Name, Annotated[list[Scalar], *_distinct(limits.LISTED_VALUES, "values")]],
    *at_most(limits.CONDITION_PARAMETERS, "parameters"),
]


class _Named(Model):
    name: Name
    when: Annotated[_When | None, AfterValidator(lambda when: when or None)] = shown_if_given()
    """It is active only while each parameter named here is active, and has one of those values.
    An inactive parameter is absent from trials."""


class _Listed(_Named):
    values: Annotated[list[Scalar], *_distinct(limits.LISTED_VALUES, "values")]


_Period = Annotated[int | float, *bounded(gt=0, le=10**15)]


def _is_whole_circle(scale: Scale, period: float | None) -> bool:
    """Whether its highest number is its lowest again. Raises `ValueError` if it goes further."""
    if period is None:
        return False
    low, high = scale.ends
    if high - low > period * (1 + RELATIVE_TOLERANCE):
        raise ValueError(f"its values go from {low} to {high}, more than its period ({period})")
    return high - low >= period * (1 - RELATIVE_TOLERANCE)


def _describe_ordinal_values(schema: dict[str, Any]) -> None:
    schema["properties"]["values"]["items"] = {"type": ["number", "string"]}


class Ordinal(_Listed):
    """Numbers, which are modelled by their sizes. With any string, neighbours in the list are
    taken to behave alike."""

    model_config = ConfigDict(json_schema_extra=_describe_ordinal_values)

    type: Literal["ordinal"]
    period: _Period | None = shown_if_given()
    """Numbers so far apart are the same: with 360, 350 lies 10 from 0."""

    @field_validator("values")
    @classmethod
    def _check_orderable(cls, values: list[Value]) -> list[Value]:
        if any(value is None or isinstance(value, bool) for value in values):
            raise ValueError("must be numbers or strings; a categorical takes any scalar")
        return values

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.period:
            _ = self.scale
        return self

    @cached_property
    def scale(self) -> Listed:
        if self.period is None:
            return Listed(self.values, ordered=True)
        numbers = list(filter(is_quantity, self.values))
        if len(numbers) < len(self.values):
            raise ValueError("with `period`, every value must be a number")
        scale = Listed(distinct(numbers, self.period), ordered=True)
        return Listed(scale.values[:-1], True) if _is_whole_circle(scale, self.period) else scale


class Categorical(_Listed):
    """JSON scalars in no order. Their types are kept."""

    type: Literal["categorical"]

    @cached_property
    def scale(self) -> Scale:
        return Listed(self.values, ordered=False)


class Boolean(_Named):
    type: Literal["boolean"]

    @cached_property
    def scale(self) -> Scale:
        return Truth()


class _Range(_Named):
    low: float
    high: float
    period: _Period | None = shown_if_given()
    """Numbers so far apart are the same: with 360, 350 lies 10 from 0."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low > self.high:
            hint = "; to pass 0, write -20 to 20, say, and not 340 to 20" if self.period else ""
            raise ValueError(f"low ({self.low}) must not be above high ({self.high}){hint}")
        if self.scale.size > limits.EXACT_INTEGER:
            raise ValueError("the limit is 2**53 values in a range; use a larger step")
        return self

    @cached_property
    def scale(self) -> Scale:
        """A whole circle stops short of its end, which is its start."""
        scale = self._up_to(self.high)
        if not _is_whole_circle(scale, self.period):
            return scale
        assert self.period is not None
        if isinstance(scale, Continuum):
            return self._up_to(math.nextafter(min(self.high, self.low + self.period), self.low))
        return self._up_to(scale.number_at(scale.size - 2))

    def _up_to(self, high: float) -> Scale:
        raise NotImplementedError

    def _check_log(self, has_step: bool) -> None:
        if self.period:
            raise ValueError("`log` with `period` is not supported: a circle has no ratios")
        if has_step:
            raise ValueError(
                "`log` with `step` is not supported; drop one, or list the values in an ordinal"
            )
        if self.low <= 0:
            raise ValueError("with `log`, low must be above 0")


class Integer(_Range):
    """`low`, `low + step` and so on, up to `high`."""

    type: Literal["integer"]
    low: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    high: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    step: Annotated[int, *whole(1, limits.EXACT_INTEGER)] = 1
    log: bool = Field(default=False, exclude_if=lambda log: not log)
    """Ratios matter rather than differences. It needs a `low` above 0, and a `step` of 1."""

    def _up_to(self, high: float) -> Scale:
        if self.log:
            self._check_log(has_step=self.step != 1)
        return (WholeRatios if self.log else WholeSteps)(self.low, int(high), self.step)


class Float(_Range):
    """Any number from `low` to `high`, or a grid of them."""

    type: Literal["float"]
    step: float | None = Field(default=None, gt=0)
    """With it, the values are `low`, `low + step` and so on, in decimal arithmetic."""
    log: bool = False
    """Ratios matter rather than differences. It needs a `low` above 0, and no `step`."""

    def _up_to(self, high: float) -> Scale:
        if self.log:
            self._check_log(has_step=self.step is not None)
        if self.step is None:
            return Continuum(self.low, high, self.log)
        return DecimalSteps(self.low, high, self.step)

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        finest = 4 * math.ulp(max(abs(self.low), abs(self.high)))
        if self.step is not None and self.scale.size > 1 and self.step < finest:
            raise ValueError("step is too small for floats of this size to differ by it")
        return self


class Permutation(_Named):
    """Its value is a list of the items, in some order."""

    type: Literal["permutation"]
    items: Annotated[list[Scalar], *_distinct(limits.PERMUTED_ITEMS, "items")]

    @cached_property
    def scale(self) -> Order:
        return Order(self.items)


Parameter = Annotated[
    Ordinal | Integer | Float | Boolean | Categorical | Permutation, Field(discriminator="type")
]


def scale_of(parameter: Parameter) -> Scale | Order:
    if isinstance(parameter, Ordinal | Integer | Float) and parameter.period:
        return Periodic(parameter.scale, parameter.period)
    return parameter.scale


def whens_of(parameters: Iterable[Parameter]) -> dict[str, When]:
    return {each.name: each.when for each in parameters if each.when}


def check_configuration_size(configuration: dict[str, Setting]) -> dict[str, Setting]:
    if json_bytes(configuration) > limits.CONFIGURATION_BYTES:
        raise ValueError(
            f"the limit is {limits.CONFIGURATION_BYTES >> 20} MiB for one configuration as "
            "JSON; use shorter names or values"
        )
    return configuration


def longest_setting(parameter: Parameter) -> Setting:
    if isinstance(parameter, Permutation):
        return parameter.items
    if isinstance(parameter, _Listed):
        return max(parameter.values, key=lambda value: len(ascii(value)))
    return _LONGEST_FLOAT


def _check_together(parameters: list[Parameter]) -> list[Parameter]:
    refuse_repeats((parameter.name for parameter in parameters), "two parameters are named {}")
    axes = sum(len(each.items) if isinstance(each, Permutation) else 1 for each in parameters)
    if axes > limits.PARAMETERS:
        raise ValueError(
            f"the limit is {limits.PARAMETERS:,} parameters, counting each item of a "
            f"permutation, and this has {axes:,}"
        )
    check_configuration_size({each.name: longest_setting(each) for each in parameters})
    if whens := whens_of(parameters):
        parents = {parent for when in whens.values() for parent in when}
        Conditions(
            whens, {each.name: scale_of(each) for each in parameters if each.name in parents}
        )
    return parameters


Parameters = Annotated[
    list[Parameter],
    Field(min_length=1),
    UNTIL_ENOUGH_ERRORS,
    *at_most(limits.PARAMETERS, "parameters"),
    AfterValidator(_check_together),
]
