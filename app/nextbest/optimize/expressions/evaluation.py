"""The one judge of whether values keep a clause, and of how far they are from it."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextbest.optimize.expressions.forms import Form, Node
from nextbest.optimize.expressions.operands import Array, Operand, arithmetic, choose, slacks_of

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPPOSITES = {"<": ">=", "<=": ">", "==": "!=", "in": "not in"}
OPPOSITES |= {opposite: symbol for symbol, opposite in OPPOSITES.items()}
TINY = np.finfo(np.float64).tiny


class Verdict(NamedTuple):
    holds: Array
    fails: Array
    """Where it can't be computed. The other fields then mean nothing."""
    gap: Array
    """Between the sides of the comparison that decides: it must be above 0, or at least 0."""
    is_equality: Array
    """Where the gap must be 0 instead."""


def judge(form: Form, read: Callable[[int], Operand]) -> Verdict:
    """Of its g clauses. `read` gives the (..., g) values of the variables in a slot.

    The fields broadcast to that shape. Where it fails, it does not hold, and the gap is NaN.
    """
    with np.errstate(all="ignore"):
        holds, fails, gap, is_equality = _Evaluation(form, read).verdict(form.tree, True)
        return Verdict(holds & ~fails, fails, np.where(fails, np.nan, gap), is_equality)


class _Evaluation:
    def __init__(self, form: Form, read: Callable[[int], Operand]) -> None:
        self._form, self._read = form, read

    def verdict(self, node: Node, wanted: bool) -> Verdict:
        """On whether its truth is the one wanted."""
        if node.kind == "not":
            return self.verdict(node.operands[0], not wanted)
        if node.kind in ("and", "or"):
            verdicts = (self.verdict(each, wanted) for each in node.operands)
            return _joined(verdicts, needs_all=(node.kind == "and") == wanted)
        if node.kind == "compare":
            sides = pairwise([*map(self.value, items_of(each))] for each in node.operands)
            links = (
                _link(symbol if wanted else OPPOSITES[symbol], left[0], right)
                for symbol, (left, right) in zip(node.symbols, sides, strict=True)
            )
            return _joined(links, needs_all=wanted)
        value = self.value(node)
        holds, number = value.is_true() == wanted, value.number
        gap = np.where(np.isnan(number), value.is_true(), abs(number) if wanted else number)
        return Verdict(holds, value.fails, gap, np.bool_(not wanted))

    def value(self, node: Node) -> Operand:
        if node.kind == "constant":
            return self._form.constants[node.slot]
        if node.kind == "variable":
            operand = self._read(node.slot)
            return self._form.with_slack(node.slot, operand) if self._form.equates else operand
        if node.kind in ("not", "compare"):
            holds, fails, *_ = self.verdict(node, True)
            return Operand(np.where(fails, np.nan, holds), np.True_, fails)
        result = self.value(node.operands[0])
        if node.kind == "abs":
            return arithmetic("*", result, Operand(np.sign(result.number), np.True_))
        for place, other in enumerate(map(self.value, node.operands[1:])):
            if node.kind == "arithmetic":
                result = arithmetic(node.symbols[place], result, other)
            elif node.kind in ("and", "or"):
                is_settled = result.fails | (result.is_true() == (node.kind == "or"))
                result = choose(is_settled, result, other)
            else:
                beats, fails, *_ = _compare("<" if node.kind == "min" else ">", other, result)
                result = choose(beats, other, result)
                result.number, result.fails = np.where(fails, np.nan, result.number), fails
        return result


def items_of(node: Node) -> tuple[Node, ...]:
    return node.operands if node.kind == "list" else (node,)


def _link(symbol: str, left: Operand, right: list[Operand]) -> Verdict:
    if symbol not in ("in", "not in"):
        return _compare(symbol, left, right[0])
    if not right:
        return Verdict(np.bool_(symbol == "not in"), left.fails, np.float64(1), np.False_)
    each = (_compare("==" if symbol == "in" else "!=", left, item) for item in right)
    # Python computes the whole list first.
    fails = reduce(operator.or_, (item.fails for item in right), left.fails)
    return _joined(each, needs_all=symbol == "not in")._replace(fails=fails)


def _compare(symbol: str, a: Operand, b: Operand) -> Verdict:
    difference, is_plain = a.number - b.number, a.objects is None and b.objects is None
    sides = (a.number, b.number) if is_plain else (a.as_objects(), b.as_objects())
    if symbol in ORDERS:
        fails = np.isnan(difference)
        holds = ORDERS[symbol](*(sides if is_plain else (np.where(fails, 0, s) for s in sides)))
        return Verdict(holds, fails, difference if ">" in symbol else -difference, np.False_)
    is_same = np.equal(*sides)
    if slacks := slacks_of(a, b):
        is_same = is_same | (abs(difference) <= slacks[0] + slacks[1])
    if not is_plain:
        difference = np.where(np.isnan(difference), ~is_same, difference)
    if symbol == "==":
        return Verdict(is_same, a.fails | b.fails, difference, np.True_)
    return Verdict(~is_same, a.fails | b.fails, abs(difference), np.False_)


def _joined(verdicts: Iterable[Verdict], *, needs_all: bool) -> Verdict:
    return reduce(partial(_pair, needs_all=needs_all), verdicts)


def _pair(first: Verdict, second: Verdict, *, needs_all: bool) -> Verdict:
    """The second counts only where the first leaves the matter open. The gap is that of the worse
    if both are needed, and otherwise that of the better."""
    is_open = first.holds == needs_all
    decides = (_standing(second) < _standing(first)) == needs_all
    return Verdict(
        np.where(is_open, second.holds, first.holds),
        first.fails | is_open & second.fails,
        np.where(decides, second.gap, first.gap),
        np.where(decides, second.is_equality, first.is_equality),
    )


def _standing(verdict: Verdict) -> Array:
    size = abs(verdict.gap) + TINY
    return np.where(verdict.fails, -np.inf, np.where(verdict.holds, size, -size))
