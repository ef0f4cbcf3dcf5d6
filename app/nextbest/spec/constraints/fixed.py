"""An ask's `fixed`: the slice of the space in which some parameters have given values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nextbest.errors import InvalidError, brief
from nextbest.optimize.constraints import Numbers, ParameterConstraints
from nextbest.spec.fields import Setting, is_same
from nextbest.spec.space import Settings, Space


class Fixed:
    def __init__(self, space: Space, given: Mapping[str, Setting]) -> None:
        """Raises `InvalidError` at a value that does not fit the space, or the others."""
        self._space = space
        self.values = space.checked_values(given, "fixed")
        self._levels: dict[int, frozenset[int]] = {}
        for name, value in self.values.items():
            self._levels |= {a: frozenset([n]) for a, n in space.levels_by_axis(name, value)}
        for name in self.values:
            self._keep_active(name)

    def fits(self, settings: Settings) -> bool:
        space, values = self._space, self.values
        are_same = (is_same(space.setting_of(settings, name), values[name]) for name in values)
        return all(are_same) and values.keys().isdisjoint(space.inactive_in(settings))

    def narrow(self, rules: ParameterConstraints) -> ParameterConstraints:
        """The rules of the slice. They may leave an axis no level at all."""
        levels, numbers = dict(rules.levels), dict(rules.numbers)
        for axis, own in self._levels.items():
            allowed: Sequence[int] = rules.levels.get(axis, range(self._space.axes[axis].size))
            levels[axis] = tuple(sorted(level for level in own if level in allowed))
        # The number of a continuous level is only near the one that is wanted.
        pinned = {}
        for name in self.values.keys() & self._space.continua.keys():
            axis, value = self._space.axis_of[name], self.values[name]
            assert isinstance(value, float)
            pinned[axis] = dict.fromkeys(self._levels[axis], value)
            if axis in numbers:
                numbers[axis] = Numbers(
                    (0, max(1, self._space.axes[axis].size - 1)), (value, value)
                )
        expressions = rules.expressions and rules.expressions.pinning(pinned)
        return replace(rules, levels=levels, numbers=numbers, expressions=expressions)

    def _keep_active(self, name: str) -> None:
        for parent, needed in self._space.conditions.needs_of(name).items():
            axis = self._space.axis_of[parent]
            self._levels[axis] = self._levels.get(axis, needed) & needed
            if not self._levels[axis]:
                cause = (
                    f"while {brief(parent)} is {brief(self.values[parent])}"
                    if parent in self.values
                    else f"with the other fixed parameters: they need another {brief(parent)}"
                )
                raise InvalidError.at(f"fixed.{name}", f"is not active {cause}")
