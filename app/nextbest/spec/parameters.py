"""The parameter types. Each numbers its values from 0, and maps values to those levels and back.

Trials are stored as levels, so a type's numbering is part of the storage format.
"""

import math
from bisect import bisect
from collections.abc import Hashable
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, TypeGuard

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from nextbest import limits
from nextbest.errors import brief
from nextbest.spec.fields import Model, Name, Scalar, Value, at_most, by_value, whole

# How far a number may lie from a level and still match it.
RELATIVE_TOLERANCE = 1e-9
STEP_TOLERANCE = Fraction(1, 10**6)


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _identity(value: Value) -> Hashable:
    """Python has 1 == 1.0 == True; only the first two are the same value here."""
    return (value,) if isinstance(value, bool) else value


class _Listed(Model):
    name: Name
    values: Annotated[
        list[Scalar],
        Field(min_length=1, fail_fast=True, json_schema_extra={"uniqueItems": True}),
        *at_most(limits.LISTED_VALUES, "values"),
    ]

    @field_validator("values")
    @classmethod
    def _check_distinct(cls, values: list[Value]) -> list[Value]:
        seen = set()
        for value in values:
            if _identity(value) in seen:
                raise ValueError(f"lists {brief(value)} twice")
            seen.add(_identity(value))
        return values

    @cached_property
    def _levels(self) -> dict[Hashable, int]:
        return {_identity(value): level for level, value in enumerate(self.values)}

    @cached_property
    def _sorted_numbers(self) -> list[float]:
        numbers = filter(_is_number, self.values)
        return sorted(n for n in numbers if isinstance(n, float) or abs(n) <= limits.EXACT_INTEGER)

    @property
    def size(self) -> int:
        return len(self.values)

    def value_at(self, level: int) -> Value:
        return self.values[level]

    def level_of(self, value: Value) -> int:
        level = self._levels.get(_identity(value))
        if level is not None:
            return level
        if isinstance(value, float):
            above = bisect(self._sorted_numbers, value)
            neighbours = self._sorted_numbers[max(0, above - 1) : above + 1]
            for listed in sorted(neighbours, key=lambda each: abs(each - value)):
                # Rounding does not turn one integer into another.
                is_other_integer = isinstance(listed, int) and value.is_integer()
                if not is_other_integer and math.isclose(listed, value, rel_tol=RELATIVE_TOLERANCE):
                    return self._levels[listed]
        raise ValueError(f"{brief(value)} is not one of {brief(self.values)}")


def _describe_ordinal_values(schema: dict[str, Any]) -> None:
    schema["properties"]["values"]["items"] = {"type": ["number", "string"]}


class Ordinal(_Listed):
    """Numbers or strings in an order: neighbours in the list are taken to behave alike."""

    model_config = ConfigDict(json_schema_extra=_describe_ordinal_values)

    type: Literal["ordinal"]
    ordered: ClassVar[bool] = True

    @field_validator("values")
    @classmethod
    def _check_orderable(cls, values: list[Value]) -> list[Value]:
        if any(value is None or isinstance(value, bool) for value in values):
            raise ValueError("must be numbers or strings; a categorical takes any scalar")
        return values


class Categorical(_Listed):
    """JSON scalars in no order. Their types are kept."""

    type: Literal["categorical"]
    ordered: ClassVar[bool] = False


class Boolean(Model):
    name: Name
    type: Literal["boolean"]
    ordered: ClassVar[bool] = False

    @property
    def size(self) -> int:
        return 2

    def value_at(self, level: int) -> Value:
        return bool(level)

    def level_of(self, value: Value) -> int:
        if not isinstance(value, bool):
            raise ValueError(f"{brief(value)} is not true or false")
        return int(value)


class _Range(Model):
    name: Name
    low: float
    high: float
    step: float
    ordered: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) must not be above high ({self.high})")
        if self.size > limits.EXACT_INTEGER:
            raise ValueError("the limit is 2**53 values in a range; use a larger step")
        return self

    @property
    def size(self) -> int:
        raise NotImplementedError

    def _off_grid(self, value: Value) -> ValueError:
        return ValueError(
            f"{brief(value)} is not a number from {self.low} to {self.high} in steps of {self.step}"
        )


class Integer(_Range):
    """`low`, `low + step` and so on, up to `high`."""

    type: Literal["integer"]
    low: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    high: Annotated[int, *whole(-limits.EXACT_INTEGER, limits.EXACT_INTEGER)]
    step: Annotated[int, *whole(1, limits.EXACT_INTEGER)] = 1

    @property
    def size(self) -> int:
        return (self.high - self.low) // self.step + 1

    def value_at(self, level: int) -> Value:
        return self.low + level * self.step

    def level_of(self, value: Value) -> int:
        number = by_value(value)
        if _is_number(number) and isinstance(number, int):
            level, rest = divmod(number - self.low, self.step)
            if rest == 0 and 0 <= level < self.size:
                return level
        raise self._off_grid(value)


class SteppedFloat(_Range):
    """`low`, `low + step` and so on, up to `high`, in decimal arithmetic."""

    type: Literal["float"]
    step: float = Field(gt=0)
    log: bool = Field(default=False, json_schema_extra={"const": False})

    @model_validator(mode="before")
    @classmethod
    def _refuse_continuous(cls, data: Any) -> Any:
        if isinstance(data, dict) and (data.get("step") is None or data.get("log") is True):
            raise ValueError(
                "continuous and log-scaled floats are not supported by this version; "
                "give a `step`, or list the values in an ordinal"
            )
        return data

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        if self.size > 1 and self.step < 4 * math.ulp(max(abs(self.low), abs(self.high))):
            raise ValueError("step is too small for floats of this size to differ by it")
        return self

    @cached_property
    def _grid(self) -> tuple[int, int, int]:
        """Low and step as they were written, over one denominator, so that 0.8 + 0.1 is 0.9."""
        low, step = Fraction(repr(self.low)), Fraction(repr(self.step))
        scale = math.lcm(low.denominator, step.denominator)
        return int(low * scale), int(step * scale), scale

    @cached_property
    def size(self) -> int:
        low, step, scale = self._grid
        return math.floor((Fraction(repr(self.high)) * scale - low) / step + STEP_TOLERANCE) + 1

    def value_at(self, level: int) -> float:
        low, step, scale = self._grid
        try:
            return min((low + level * step) / scale, self.high)
        except OverflowError:
            # The tolerance can put the last level just past the largest float.
            return self.high

    def level_of(self, value: Value) -> int:
        if _is_number(value):
            low, step, scale = self._grid
            # In integers: fractions would take most of a minute over a large import.
            numerator, denominator = value.as_integer_ratio()
            offset, stride = numerator * scale - low * denominator, step * denominator
            level = (2 * offset + stride) // (2 * stride)
            if 0 <= level < self.size and (
                self.value_at(level) == value
                or abs(offset - level * stride) <= STEP_TOLERANCE * stride
            ):
                return level
        raise self._off_grid(value)


def _refuse_permutation(data: Any) -> Any:
    if isinstance(data, dict) and data.get("type") == "permutation":
        raise ValueError("permutations are not supported by this version")
    return data


Parameter = Annotated[
    Ordinal | Integer | SteppedFloat | Boolean | Categorical,
    Field(discriminator="type"),
    BeforeValidator(_refuse_permutation),
]
