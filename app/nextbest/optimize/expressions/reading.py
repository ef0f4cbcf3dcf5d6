"""The values that levels stand for, as operands: the very ones that a trial there would have."""

from collections.abc import Sequence

import numpy as np

from nextbest.optimize.arrays import Levels
from nextbest.optimize.expressions.forms import Form, Variable
from nextbest.optimize.expressions.intervals import Interval
from nextbest.optimize.expressions.operands import Operand


class Reader:
    """For the g variables in one slot of a form."""

    def __init__(self, form: Form, slot: int, variables: Sequence[Variable]) -> None:
        self._form, self._slot = form, slot
        numbers, places = np.unique(form.variables[slot], return_inverse=True)
        own = [variables[number] for number in numbers]
        # A range has one entry, which tells only whether its numbers are integers.
        counts = np.array([1 if each.numbers_at else each.size for each in own])
        entries = (each.value_at(n) for each, c in zip(own, counts, strict=True) for n in range(c))
        self._table, starts = Operand.of([*entries]), counts.cumsum() - counts
        self._starts, self._is_listed = starts[places], counts[places] > 1
        self._ranges = [(v, np.flatnonzero(places == n)) for n, v in enumerate(own) if v.numbers_at]

        low, high = Interval.of(self._table)
        self._extremes = Interval(
            np.minimum.reduceat(low, starts)[places], np.maximum.reduceat(high, starts)[places]
        )
        falls = np.diff(low, prepend=0) < 0
        falls[starts] = False
        self._rises = ~np.logical_or.reduceat(falls, starts)[places]

    def __call__(self, levels: Levels, *, told: bool = False) -> Operand:
        """(m, g) from (m, g). A continuous number that was `told` lay only near its level's."""
        operand = self._table.take(self._starts + levels * self._is_listed)
        for variable, places in self._ranges:
            assert variable.numbers_at is not None
            own = levels[:, places].ravel()
            if told and variable.told_at:
                distinct, back = np.unique(own, return_inverse=True)
                numbers = np.array([*map(variable.told_at, distinct.tolist())])[back]
            else:
                numbers = variable.numbers_at(own)
            for level, number in variable.pinned.items():
                numbers[own == level] = number
            numbers = numbers.reshape(len(levels), len(places))
            operand.number[:, places] = numbers
            is_integer = operand.is_integer[:, places] & (numbers == np.floor(numbers))
            operand.is_integer[:, places] = is_integer
            if operand.objects is not None:
                operand.objects[:, places] = Operand(numbers, is_integer).as_objects()
        return operand

    def between(self, first: Levels, last: Levels) -> Interval:
        """(m, g) of the values from these levels to those."""
        ends = [Interval.of(self._form.with_slack(self._slot, self(end))) for end in (first, last)]
        is_known = self._rises | (first == last)
        return Interval(
            np.where(is_known, ends[0].low, self._extremes.low),
            np.where(is_known, ends[1].high, self._extremes.high),
        )
