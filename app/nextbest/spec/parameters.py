"""The parameter types. Each has a scale, which numbers its values."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from nextbest import limits
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Model,
    Name,
    Scalar,
    Setting,
    Value,
    at_most,
    json_bytes,
    refuse_repeats,
    whole,
)
from nextbest.spec.ranges import Continuum, DecimalSteps, WholeSteps
from nextbest.spec.scales import Listed, Order, Scale, Truth

_LONGEST_FLOAT = -2.2250738585072014e-308


def _check_distinct(values: list[Value]) -> list[Value]:
    refuse_repeats(values)
    return values


def _distinct(most: int, what: str) -> tuple[Any, ...]:
    field = Field(min_length=1, fail_fast=True, json_schema_extra={"uniqueItems": True})
    return field, *at_most(most, what), AfterValidator(_check_distinct)


class _Listed(Model):
    name: Name
    values: Annotated[list[Scalar], *_distinct(limits.LISTED_VALUES, "values")]


def _describe_ordinal_values(schema: dict[str, Any]) -> None:
    schema["properties"]["values"]["items"] = {"type": ["number", "string"]}


class Ordinal(_Listed):
    """Numbers, which are modelled by their sizes. With any string, neighbours in the list are
    taken to behave alike."""

    model_config = ConfigDict(json_schema_extra=_describe_ordinal_values)

    type: Literal["ordinal"]

    @field_validator("values")
    @classmethod
    def _check_orderable(cls, values: list[Value]) -> list[Value]:
        if any(value is None or isinstance(value, bool) for value in values):
            raise ValueError("must be numbers or strings; a categorical takes any scalar")
        return values

    @cached_property
    def scale(self) -> Listed:
        return Listed(self.values, ordered=True)


class Categorical(_Listed):
    """JSON scalars in no order. Their types are kept."""

    type: Literal["categorical"]

    @cached_property
    def scale(self) -> Scale:
        return Listed(self.values, ordered=False)


class Boolean(Model):
    name: Name
    type: Literal["boolean"]

    @cached_property
    def scale(self) -> Scale:
        return Truth()


class _Range(Model):
    name: Name
    low: float
    high: float

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) must not be above high ({self.high})")
        if self.scale.size > limits.EXACT_INTEGER:
            raise ValueError("the limit is 2**53 values in a range; use a larger step")
        return self

    @cached_property
    def scale(self) -> Scale:
        raise NotImplementedError


class Integer(_Range):
    """`low`, `low + step` and so on, up to `high`."""

    type: Literal["integer"]
    low: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    high: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    step: Annotated[int, *whole(1, limits.EXACT_INTEGER)] = 1

    @cached_property
    def scale(self) -> Scale:
        return WholeSteps(self.low, self.high, self.step)


class Float(_Range):
    """Any number from `low` to `high`, or a grid of them."""

    type: Literal["float"]
    step: float | None = Field(default=None, gt=0)
    """With it, the values are `low`, `low + step` and so on, in decimal arithmetic."""
    log: bool = False
    """Ratios matter rather than differences. It needs a `low` above 0, and no `step`."""

    @cached_property
    def scale(self) -> Scale:
        if self.step is None:
            if self.log and self.low <= 0:
                raise ValueError("with `log`, low must be above 0")
            return Continuum(self.low, self.high, self.log)
        if self.log:
            raise ValueError(
                "`log` with `step` is not supported; drop one, or list the values in an ordinal"
            )
        return DecimalSteps(self.low, self.high, self.step)

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        finest = 4 * math.ulp(max(abs(self.low), abs(self.high)))
        if self.step is not None and self.scale.size > 1 and self.step < finest:
            raise ValueError("step is too small for floats of this size to differ by it")
        return self


class Permutation(Model):
    """Its value is a list of the items, in some order."""

    name: Name
    type: Literal["permutation"]
    items: Annotated[list[Scalar], *_distinct(limits.PERMUTED_ITEMS, "items")]

    @cached_property
    def scale(self) -> Order:
        return Order(self.items)


Parameter = Annotated[
    Ordinal | Integer | Float | Boolean | Categorical | Permutation, Field(discriminator="type")
]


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
    return parameters


Parameters = Annotated[
    list[Parameter],
    Field(min_length=1),
    UNTIL_ENOUGH_ERRORS,
    *at_most(limits.PARAMETERS, "parameters"),
    AfterValidator(_check_together),
]
