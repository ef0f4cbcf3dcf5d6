"""A scale numbers a parameter's values from 0, and maps values to those levels and back.

Levels are for the optimiser alone: nothing stores them, so the numbering is free to change.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from nextbest.errors import brief
from nextbest.optimize.contract import Axis
from nextbest.spec.fields import Setting, Value, identity, is_number, is_quantity
from nextbest.spec.parameters.spacing import coordinates_of

# How far a number may lie from a value and still match it.
RELATIVE_TOLERANCE = 1e-9
# In a longer range, taking a live value for one more step moves no level by much.
MAX_SPACED_RANGE = 100

LevelFinder = Callable[[Any], int]


class _Remembered(dict[Value, int]):
    def __init__(self, find: LevelFinder, room: int) -> None:
        self._find, self._room = find, room

    def __missing__(self, value: Value) -> int:
        level = self._find(value)
        if len(self) < self._room:
            self[value] = level
        return level


class Scale:
    size: int
    ordered: bool
    numeric: bool
    """Its values are quantities, which can be added up and subtracted. Unless it is periodic, they
    rise with the level."""
    log = False
    continuous_span = 0.0
    """The width of its range, if any number in that is a value."""

    def value_at(self, level: int) -> Value:
        raise NotImplementedError

    def level_of(self, value: Setting) -> int:
        """Raises `ValueError` if there is none."""
        raise NotImplementedError

    def finder(self, room: int) -> LevelFinder:
        """`level_of` for a history's millions of checked values. It may remember `room` of them."""
        return _Remembered(self.level_of, room).__getitem__

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> Setting:
        """The value as the scale has it: 3 for 3.0, say. `tolerance` is for continuous ranges."""
        return self.value_at(self.level_of(value))

    def with_live(self, value: Setting) -> "Scale":
        """A scale that has the baseline's value, as an extra level if need be."""
        try:
            self.level_of(value)
        except ValueError:
            if not (self.numeric and is_quantity(value)):
                raise
            return self._with_number(value)
        return self

    def number_at(self, level: int) -> float:
        number = self.value_at(level)
        assert isinstance(number, int | float), "only numeric scales are computed with"
        return number

    @property
    def listed_numbers(self) -> tuple[float, ...]:
        """All of them, unless the models may take its levels for evenly spaced."""
        return ()

    @property
    def axis(self) -> Axis:
        return Axis(self.size, self.ordered)

    @property
    def knots(self) -> Sequence[int]:
        """The levels between which the numbers follow straight lines.

        One is that nearest to 0, so that small numbers don't carry the rounding of a far end.
        """
        return sorted({0, self._level_nearest(0), self.size - 1})

    @property
    def ends(self) -> tuple[float, float]:
        """Its lowest and its highest number."""
        return self.number_at(0), self.number_at(self.size - 1)

    def levels_between(self, low: float, high: float) -> Sequence[int]:
        levels = range(self.size)
        first = bisect_left(levels, low, key=self.number_at)
        return range(first, bisect(levels, high, key=self.number_at))

    def level_like(self, value: Setting) -> int | None:
        """For a value of another study: its own level, or else that of the nearest number."""
        try:
            return self.level_of(value)
        except ValueError:
            if not (self.numeric and is_quantity(value)):
                return None
        return self._level_nearest(value)

    def _level_nearest(self, number: float) -> int:
        levels = range(self.size)
        above = bisect(levels, number, key=self.number_at)
        neighbours = levels[max(0, above - 1) : above + 1]
        return min(neighbours, key=lambda level: abs(self.number_at(level) - number))

    def _with_number(self, number: float) -> "Scale":
        return _Interrupted(self, number)


class _Interrupted(Scale):
    """A range with one more number, in its place among the others."""

    ordered = numeric = True

    def __init__(self, regular: Scale, number: float) -> None:
        self._regular = regular
        self._extra = Listed([number], ordered=True)
        self._place = bisect(range(regular.size), number, key=regular.number_at)
        self.size = regular.size + 1

    def value_at(self, level: int) -> Value:
        if level == self._place:
            return self._extra.value_at(0)
        return self._regular.value_at(level - (level > self._place))

    def level_of(self, value: Setting) -> int:
        try:
            level = self._regular.level_of(value)
        except ValueError:
            if self._extra.find(value) is None:
                raise
            return self._place
        return level + (level >= self._place)

    @property
    def listed_numbers(self) -> tuple[float, ...]:
        return tuple(map(self.number_at, range(self.size))) if self.size <= MAX_SPACED_RANGE else ()

    @property
    def axis(self) -> Axis:
        if log_start := self._regular.axis.log_start:
            return Axis(self.size, True, log_start=log_start)
        coordinates = coordinates_of(self.listed_numbers, self.number_at(self._place))
        return Axis(self.size, True, coordinates=coordinates)

    @property
    def knots(self) -> Sequence[int]:
        around = (self._place - 1, self._place, self._place + 1)
        regular = (level + (level >= self._place) for level in self._regular.knots)
        return sorted({*regular, *(level for level in around if 0 <= level < self.size)})


class Listed(Scale):
    def __init__(self, values: Sequence[Value], ordered: bool, live: float | None = None) -> None:
        """Ordered numbers are sorted. `live` is the one among them that the baseline has added."""
        numbers = tuple(sorted(filter(is_number, values))) if ordered else ()
        self._sizes = numbers if len(numbers) == len(values) else ()
        self._live = live
        self.values: Sequence[Value] = self._sizes or values
        self.size = len(values)
        self.ordered = ordered
        self.numeric = ordered and all(map(is_quantity, values))

    @property
    def listed_numbers(self) -> tuple[float, ...]:
        return self._sizes

    @cached_property
    def axis(self) -> Axis:
        return Axis(self.size, self.ordered, coordinates=coordinates_of(self._sizes, self._live))

    @property
    def knots(self) -> Sequence[int]:
        return range(self.size)

    @cached_property
    def _levels(self) -> dict[object, int]:
        return {identity(value): level for level, value in enumerate(self.values)}

    @cached_property
    def _sorted_numbers(self) -> list[float]:
        return sorted(filter(is_quantity, self.values))

    def value_at(self, level: int) -> Value:
        return self.values[level]

    def level_of(self, value: Setting) -> int:
        level = self.find(value)
        if level is None:
            raise ValueError(f"{brief(value)} is not one of {brief(list(self.values))}")
        return level

    def finder(self, room: int) -> LevelFinder:
        # To a dict, true is 1.
        return super().finder(room) if len(set(self.values)) == self.size else self.level_of

    def find(self, value: Setting) -> int | None:
        level = self._levels.get(identity(value))
        if level is None and isinstance(value, float):
            above = bisect(self._sorted_numbers, value)
            neighbours = self._sorted_numbers[max(0, above - 1) : above + 1]
            for listed in sorted(neighbours, key=lambda each: abs(each - value)):
                # Rounding does not turn one integer into another.
                is_other_integer = isinstance(listed, int) and value.is_integer()
                if not is_other_integer and math.isclose(listed, value, rel_tol=RELATIVE_TOLERANCE):
                    return self._levels[listed]
        return level

    def with_live(self, value: Setting) -> Scale:
        """A live value that is no number has no known place in the order, and goes last."""
        fits = not self.ordered or isinstance(value, str) or is_quantity(value)
        if fits and not (self.numeric or isinstance(value, list)) and self.find(value) is None:
            return Listed([*self.values, value], self.ordered)
        return super().with_live(value)

    def _with_number(self, number: float) -> Scale:
        return Listed([*self.values, number], ordered=True, live=number)


class Truth(Scale):
    size = 2
    ordered = numeric = False

    def value_at(self, level: int) -> bool:
        return bool(level)

    def level_of(self, value: Setting) -> int:
        if not isinstance(value, bool):
            raise ValueError(f"{brief(value)} is not true or false")
        return int(value)


class Order:
    """A permutation's scale: each position has a level, which numbers the item that is there."""

    def __init__(self, items: Sequence[Value]) -> None:
        self.items = Listed(items, ordered=False)
        self.size = math.factorial(len(items))

    def value_at(self, levels: Sequence[int]) -> list[Value]:
        return [self.items.value_at(level) for level in levels]

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> Setting:
        return self.value_at(self.levels_of(value))

    def levels_of(self, value: Setting) -> list[int]:
        if not isinstance(value, list):
            raise ValueError(f"{brief(value)} is not a list of {brief(self.items.values)}")
        levels = [self.items.level_of(item) for item in value]
        for missing in sorted(set(range(self.items.size)).difference(levels)):
            raise ValueError(f"lacks the item {brief(self.items.value_at(missing))}")
        if len(levels) > self.items.size:
            raise ValueError("must list each item only once")
        return levels

    def levels_like(self, value: Setting) -> list[int] | None:
        """Of another study's order, if that has the same items."""
        try:
            return self.levels_of(value)
        except ValueError:
            return None
