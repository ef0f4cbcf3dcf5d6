"""Interval arithmetic: rules out whole ranges of values, so that a listing need not try them.

It never says that a clause holds. Where one can't be computed it is broken, so any answer is safe.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from nextbest.optimize.expressions.evaluation import OPPOSITES, ORDERS, items_of
from nextbest.optimize.expressions.forms import Form, Node
from nextbest.optimize.expressions.operands import EXACT, OPERATORS, Array, Operand

LABELS = 2.0**900
"""Each label stands for a number from this to twice as much."""
ROUNDING = 1e-12


class Interval(NamedTuple):
    low: Array
    high: Array

    @classmethod
    def of(cls, operand: Operand) -> "Interval":
        number, slack = operand.number, 0 if operand.slack is None else 2 * operand.slack
        low, high = _widened(number - slack, number + slack, EXACT)
        if operand.objects is not None and (is_label := np.isnan(number)).any():
            shares = [hash(repr(label)) % 2**52 / 2**52 for label in operand.objects[is_label]]
            low[is_label] = high[is_label] = LABELS * (1 + np.array(shares))
        return cls(low, high)


def may_hold(form: Form, read: Callable[[int], Interval]) -> Array:
    """(..., g) False only if no values within the intervals of the slots keep the clause."""
    with np.errstate(all="ignore"):
        return _Bounding(form, read).may_be(form.tree, True)


class _Bounding:
    def __init__(self, form: Form, read: Callable[[int], Interval]) -> None:
        self._form, self._read = form, read

    def may_be(self, node: Node, wanted: bool) -> Array:
        if node.kind == "not":
            return self.may_be(node.operands[0], not wanted)
        if node.kind in ("and", "or"):
            join = operator.and_ if (node.kind == "and") == wanted else operator.or_
            return reduce(join, (self.may_be(each, wanted) for each in node.operands))
        if node.kind == "compare":
            sides = pairwise([*map(self.bounds, items_of(each))] for each in node.operands)
            links = (
                _may_link(symbol if wanted else OPPOSITES[symbol], left[0], right)
                for symbol, (left, right) in zip(node.symbols, sides, strict=True)
            )
            return reduce(operator.and_ if wanted else operator.or_, links)
        low, high = self.bounds(node)
        return (low != 0) | (high != 0) if wanted else (low <= 0) & (high >= 0) | (high >= LABELS)

    def bounds(self, node: Node) -> Interval:
        if node.kind == "constant":
            return Interval.of(self._form.constants[node.slot])
        if node.kind == "variable":
            return self._read(node.slot)
        if node.kind in ("not", "compare"):
            return Interval(1.0 - self.may_be(node, False), 1.0 * self.may_be(node, True))
        result = self.bounds(node.operands[0])
        if node.kind == "abs":
            return _sizes(result)
        for place, other in enumerate(map(self.bounds, node.operands[1:])):
            if node.kind == "arithmetic":
                result = _arithmetic(node.symbols[place], result, other)
            else:
                low = np.maximum if node.kind == "max" else np.minimum
                high = np.minimum if node.kind == "min" else np.maximum
                result = Interval(low(result.low, other.low), high(result.high, other.high))
        return result


def _may_link(symbol: str, a: Interval, right: list[Interval]) -> Array:
    if symbol in ("==", "in"):
        meets = ((a.low <= b.high) & (b.low <= a.high) for b in right)
        return reduce(operator.or_, meets, np.False_)
    if symbol in ("!=", "not in"):
        return reduce(operator.and_, ((a.low < b.high) | (b.low < a.high) for b in right), np.True_)
    (b,) = right
    return ORDERS[symbol](*((a.low, b.high) if "<" in symbol else (a.high, b.low)))


def _arithmetic(symbol: str, a: Interval, b: Interval) -> Interval:
    """Rounding keeps the order of numbers, so the ends need no slack while they are exact."""
    if symbol == "%":
        is_one_tooth = (b.low == b.high) & (a.low // b.low == a.high // b.low)
        low = np.where(is_one_tooth, a.low % b.low, np.minimum(b.low, 0))
        high = np.where(is_one_tooth, a.high % b.low, np.maximum(b.high, 0))
    else:
        ends = product(_sizes(a) if symbol == "**" else a, b)
        corners = np.broadcast_arrays(*(OPERATORS[symbol][1](*pair) for pair in ends))
        low, high = np.minimum.reduce(corners), np.maximum.reduce(corners)
    if symbol == "**":
        is_even = (b.low == b.high) & (b.low % 2 == 0)
        low = np.where((a.low >= 0) | is_even, low, -high)
    is_unknown = np.isnan(low) | np.isnan(high)
    if symbol in ("/", "//"):
        is_unknown |= (b.low <= 0) & (b.high >= 0)
    low, high = np.where(is_unknown, -np.inf, low), np.where(is_unknown, np.inf, high)
    return _widened(low, high, 0 if symbol == "**" else EXACT)


def _sizes(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(-a.low, a.high))


def _widened(low: Array, high: Array, beyond: float) -> Interval:
    """Ends that are at least so large may have been rounded inwards."""
    is_rounded = np.maximum(abs(low), abs(high)) >= beyond
    return Interval(
        low * (1 - ROUNDING * np.sign(low) * is_rounded),
        high * (1 + ROUNDING * np.sign(high) * is_rounded),
    )
