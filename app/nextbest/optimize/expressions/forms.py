"""Parsed rules, as plain data.

A *clause* is a part of a rule that must hold by itself: one operand of its outermost `and`, or one
link of a chained comparison. Clauses that differ only in their parameters and constants share a
*form*, and are evaluated together, so a rule for each of a thousand cells costs little.
Shapes: g clauses of a form, v parameters in each.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from nextbest.optimize.arrays import Levels, Rows, Values
from nextbest.optimize.constraints import slack_of
from nextbest.optimize.expressions.operands import Operand, Value

HALF_A_LEVEL = 0.501


class Node(NamedTuple):
    kind: str
    """`variable`, `constant`, `arithmetic`, `compare`, `list`, `and`, `or`, `not`, `abs`, `min` or
    `max`."""
    operands: tuple["Node", ...] = ()
    symbols: tuple[str, ...] = ()
    """Between the operands. Arithmetic goes from left to right."""
    slot: int = 0
    """The place of a variable or constant among those of its clause."""


@dataclass(frozen=True)
class Variable:
    """A parameter that some rule names."""

    axis: int
    size: int
    value_at: Callable[[int], Value]
    numbers_at: Callable[[Levels], Values] | None = None
    """The same for many levels. Only for a range, whose numbers rise with them."""
    told_at: Callable[[int], float] | None = None
    """If it is continuous: the number that a result on a level most likely had."""
    span: float = 0
    """Of a continuous range."""
    grain: float = 0
    """Between its levels, if they are evenly spaced."""
    pinned: Mapping[int, float] = field(default_factory=dict)
    """Continuous levels whose trials get a number that is only near their own."""


@dataclass(frozen=True)
class Clause:
    tree: Node
    variables: tuple[int, ...]
    constants: tuple[Value, ...]
    rule: int


class Form:
    def __init__(self, clauses: Sequence[Clause], variables: Sequence[Variable]) -> None:
        self.tree = clauses[0].tree
        self.equates = _equates(self.tree)
        """Whether it asks if two values are the same, for which alone their slack counts."""
        self.rules: Rows = np.array([each.rule for each in clauses])
        """(g,)"""
        self.variables: Rows = np.array([each.variables for each in clauses], np.int64).T
        """(v, g)"""
        self.constants = [*map(Operand.of, zip(*(c.constants for c in clauses), strict=True))]
        self._tolerances = [
            np.array([(variables[n].span, variables[n].grain) for n in slot]).T
            for slot in self.variables
        ]

    def with_slack(self, slot: int, operand: Operand) -> Operand:
        """That of linear rules, and half a level more, as no suggestion can lie between two."""
        spans, grains = self._tolerances[slot]
        if not spans.any():
            return operand
        slack = np.where(spans > 0, slack_of(operand.number, spans) + HALF_A_LEVEL * grains, 0)
        return replace(operand, slack=slack)


def _equates(node: Node) -> bool:
    is_own = not {"==", "!=", "in", "not in"}.isdisjoint(node.symbols)
    return is_own or any(map(_equates, node.operands))


@dataclass(frozen=True)
class Expressions:
    variables: Sequence[Variable]
    forms: Sequence[Form]
    named: Sequence[Sequence[int]]
    """The axes that each rule names."""
    terms: int
    """In all rules."""

    def pinning(self, numbers: Mapping[int, Mapping[int, float]]) -> Self:
        """By axis and level."""
        variables = [
            replace(each, pinned={**each.pinned, **numbers.get(each.axis, {})})
            for each in self.variables
        ]
        return replace(self, variables=variables)
