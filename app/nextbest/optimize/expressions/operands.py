"""Arrays of Python's values, and Python's arithmetic on them.

They are floats for as long as that is exact. Labels and large integers are kept as objects too.
Callers silence NumPy's warnings: a number that fails is NaN.
"""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = bool | int | float | str | None
Array = Any
"""An array, or a NumPy scalar that stands for one."""

EXACT = 2.0**53
LARGEST = sys.float_info.max

# `np.power` takes shortcuts that depend on the processor and on the array's layout.
OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], np.ufunc]] = {
    "+": (operator.add, np.add),
    "-": (operator.sub, np.subtract),
    "*": (operator.mul, np.multiply),
    "/": (operator.truediv, np.divide),
    "//": (operator.floordiv, np.floor_divide),
    "%": (operator.mod, np.remainder),
    "**": (operator.pow, np.float_power),
}


@dataclass(slots=True)
class Operand:
    number: Array
    """NaN for a label, and where it `fails`."""
    is_integer: Array = np.False_
    fails: Array = np.False_
    """Where Python would raise an error, or overflow."""
    objects: NDArray[np.object_] | None = None
    """All of the values, if any is a label or too large for `number` to be exact."""
    slack: Array | None = None
    """How far it moves when continuous parameters move by their tolerance."""

    @classmethod
    def of(cls, values: Sequence[Value]) -> "Operand":
        number = np.array([v if is_finite_number(v) else np.nan for v in values], np.float64)
        is_integer = np.array([isinstance(value, int) for value in values], np.bool_)
        is_plain = not (np.isnan(number) | is_integer & (abs(number) >= EXACT)).any()
        return cls(number, is_integer, objects=None if is_plain else np.array(values, np.object_))

    def take(self, places: Array) -> "Operand":
        """From one that `of` has made."""
        objects = None if self.objects is None else self.objects[places]
        return Operand(self.number[places], self.is_integer[places], objects=objects)

    def as_objects(self) -> NDArray[np.object_]:
        if self.objects is not None:
            return self.objects
        integers = np.asarray(self.number).astype(np.int64).astype(np.object_)
        return np.where(self.is_integer, integers, np.asarray(self.number).astype(np.object_))

    def is_true(self) -> Array:
        return self.number != 0 if self.objects is None else self.objects.astype(np.bool_)


def is_finite_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= LARGEST


def choose(where: Array, one: Operand, other: Operand) -> Operand:
    chosen = Operand(
        np.where(where, one.number, other.number),
        np.where(where, one.is_integer, other.is_integer),
        np.where(where, one.fails, other.fails),
    )
    if one.objects is not None or other.objects is not None:
        chosen.objects = np.where(where, one.as_objects(), other.as_objects())
    if slacks := slacks_of(one, other):
        chosen.slack = np.where(where, *slacks)
    return chosen


def slacks_of(a: Operand, b: Operand) -> tuple[Array, Array] | None:
    if a.slack is None and b.slack is None:
        return None
    return 0.0 if a.slack is None else a.slack, 0.0 if b.slack is None else b.slack


def exactly(symbol: str, a: float, b: float) -> float:
    """Python's own answer for two numbers. NaN if it has none, or one beyond the floats."""
    try:
        if symbol == "**":
            math.pow(a, b)  # Raises where the exact power would take too long.
        result: float = OPERATORS[symbol][0](a, b)
    except (ArithmeticError, ValueError):
        return math.nan
    return result if is_finite_number(result) else math.nan


def arithmetic(symbol: str, a: Operand, b: Operand) -> Operand:
    number = OPERATORS[symbol][1](a.number, b.number)
    fails = ~np.isfinite(number)
    is_integer = np.False_ if symbol == "/" else a.is_integer & b.is_integer
    if symbol == "**":
        fails |= np.isnan(a.number) | np.isnan(b.number)
        is_integer = is_integer & (b.number >= 0)
    result = Operand(np.where(fails, np.nan, number), is_integer, fails)
    is_inexact = _is_large(result)
    for each in (a, b):
        if each.objects is not None:
            is_inexact |= _is_large(each) & ~fails
    if is_inexact.any():
        pairs = (np.broadcast_to(each.as_objects(), fails.shape)[is_inexact] for each in (a, b))
        exact = [exactly(symbol, *pair) for pair in zip(*pairs, strict=True)]
        objects = result.as_objects()
        objects[is_inexact] = np.array(exact, np.object_)
        result.number[is_inexact] = np.array(exact, np.float64)
        result.objects, result.fails = objects, np.isnan(result.number)
    if slacks := slacks_of(a, b):
        result.slack = _slack(symbol, a.number, b.number, number, *slacks)
    return result


def _is_large(operand: Operand) -> Array:
    return operand.is_integer & (abs(operand.number) >= EXACT)


def _slack(symbol: str, a: Array, b: Array, result: Array, of_a: Array, of_b: Array) -> Array:
    """To first order. Where that has no bound, nothing is forgiven."""
    match symbol:
        case "+" | "-":
            return of_a + of_b
        case "*":
            slack = abs(b) * of_a + abs(a) * of_b
        case "/":
            slack = (of_a + abs(result) * of_b) / abs(b) * (abs(b) > 2**10 * of_b)
        case "%":
            slack = of_a + abs(a // b) * of_b
        case "**":
            slack = abs(result) * (abs(b / a) * of_a + abs(np.log(abs(a))) * of_b)
            slack = slack * ((b >= 0) | (abs(a) > 2**10 * of_a))
        case _:
            return None
    return np.where(np.isfinite(slack), slack, 0)
