"""The constraints that every suggestion keeps: checked on values, and stated in levels."""

import math
import sys
from collections.abc import Container, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from nextbest.errors import InvalidError, brief
from nextbest.optimize.arrays import Values
from nextbest.optimize.constraints import Linear, Numbers, ParameterConstraints
from nextbest.optimize.contract import Point
from nextbest.spec.constraints.expressions import ExpressionRules
from nextbest.spec.constraints.linear import Sum, Summands, mended
from nextbest.spec.constraints.max_changes import ChangeBudgets
from nextbest.spec.constraints.types import (
    Constraint,
    ExpressionConstraint,
    LinearConstraint,
    MaxStep,
    by_field,
)
from nextbest.spec.fields import listed
from nextbest.spec.parameters.ranges import as_written
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.space import Settings, Space

MAX_MENDED_LEVELS = 2
"""A sum that misses by more than so many levels of each continuous term is simply broken."""


class Validator:
    def __init__(self, space: Space, constraints: Sequence[Constraint]) -> None:
        """Raises `InvalidError` at a constraint that does not fit the parameters."""
        self._space = space
        self._numeric = {
            name: scale
            for name, scale in space.scales.items()
            if isinstance(scale, Scale) and scale.numeric
        }
        self._continua = space.continua
        self.budgets = ChangeBudgets(space, constraints)
        self._steps = self._smallest_steps(constraints)
        self._windows = {name: self._window(name, step) for name, (step, _) in self._steps.items()}
        self._linear = by_field(constraints, LinearConstraint)
        self._summed = self._summed_parameters()
        summands = Summands(self._summed)
        self._sums = [Sum(field, each, summands) for field, each in self._linear.items()]
        self._live = None if space.baseline is None else self._summed_numbers(space.baseline)
        expressions = by_field(constraints, ExpressionConstraint)
        self._expressions = ExpressionRules(space, expressions) if expressions else None

    def check_new(self) -> None:
        """Raises `InvalidError` at what a new study may not have. A stored one opens regardless."""
        if self._live is not None and (baseline := self._space.baseline):
            faults = [each.fault_of(self._live) for each in self._sums_at(baseline)]
            for fault in filter(None, [*faults, self._fault_of_expressions(baseline)]):
                raise InvalidError.at("baseline", fault)
        frozen = [name for name in self._windows if self._is_frozen(name)]
        if frozen:
            raise InvalidError.at(
                self._steps[frozen[0]][1],
                f"`max_step` would freeze {listed(frozen, brief)}: no other value lies "
                "within it of the live one. Raise it, or list in its `parameters` only those that "
                "it is for. An `amount` of 0 freezes parameters on purpose",
            )

    def fault_of(self, settings: Settings) -> str | None:
        """How they break a constraint, if they do."""
        if fault := self.budgets.fault_of(settings):
            return fault
        for name, (low, high) in self._windows.items():
            number = self._number(settings, name)
            if not (low <= number <= high if low <= high else number >= low or number <= high):
                return f"breaks `max_step`, which keeps {brief(name)} from {low} to {high}"
        numbers = self._summed_numbers(settings)
        faults = (each.fault_of(numbers) for each in self._missed(self._sums_at(settings), numbers))
        return next(filter(None, faults), None) or self._fault_of_expressions(settings)

    def settings_at(self, levels: Point, exact: Mapping[str, Any] | None = None) -> Settings:
        """The values that the optimiser's levels stand for.

        A continuous level stands for any value near it. Where its own just misses a rule, which
        on a wide range can be by much of its size, it gets one that keeps the rule. Those with
        an `exact` value get that.
        """
        space = self._space
        settings = space.settings_at(levels)
        held = {name: value for name, value in (exact or {}).items() if name in self._continua}
        for name, value in held.items():
            settings[space.place_of[name]] = value
        for name in self._windows.keys() & (self._continua.keys() - held.keys()):
            place = space.place_of[name]
            low, high = self._bounds_near(name, settings[place])
            inside = min(max(settings[place], low), high)
            grain = self._continua[name].grain_at(levels[space.axis_of[name]])
            if abs(inside - settings[place]) <= grain:
                settings[place] = inside
        sums = self._sums_at(settings) if self._continua else []
        if sums and self._missed(sums, numbers := self._summed_numbers(settings)):
            numbers = self._mended(sums, levels, numbers, held)
            for name, number in zip(self._summed, numbers, strict=True):
                if name in self._continua:
                    settings[space.place_of[name]] = float(number) + 0.0
            settings = space.rested(settings)
        return settings

    def in_levels(self) -> ParameterConstraints:
        axis_of = self._space.axis_of
        switched = set(self._space.conditions.order)
        linear, conditional = list[Linear](), list[Linear]()
        for each in self._linear.values():
            rule = Linear({axis_of[name]: c for name, c in each.coefficients.items()}, *each.limits)
            (linear if switched.isdisjoint(each.coefficients) else conditional).append(rule)
        numbers = {axis_of[name]: _numbers_of(scale) for name, scale in self._summed.items()}
        levels = {}
        for name, window in self._windows.items():
            allowed = self._numeric[name].levels_between(*window)
            if len(allowed) < self._numeric[name].size:
                levels[axis_of[name]] = allowed
        # Ruled out from the start, so that no search spends its moves on them.
        for name in self.budgets.unaffordable():
            if isinstance(scale := self._space.scales[name], Scale) and self._space.baseline:
                live = scale.level_of(self._space.setting_of(self._space.baseline, name))
                levels[axis_of[name]] = range(live, live + 1)
        expressions = self._expressions.in_levels if self._expressions else None
        are_several = len(linear) > 1 or conditional or expressions
        may_clash = are_several and not self._continua.keys().isdisjoint(self._summed)
        return ParameterConstraints(
            tuple(linear),
            numbers,
            levels,
            self.budgets.in_levels,
            self._accepts if may_clash else None,
            tuple(conditional),
            expressions,
        )

    def _accepts(self, levels: Point) -> bool:
        return self.fault_of(self.settings_at(levels)) is None

    def _fault_of_expressions(self, settings: Settings) -> str | None:
        return self._expressions.fault_of(settings) if self._expressions else None

    def _sums_at(self, settings: Settings) -> list[Sum]:
        """Those that apply: they name no inactive parameter."""
        if not (self._sums and (inactive := set(self._space.inactive_in(settings)))):
            return self._sums
        return [each for each in self._sums if inactive.isdisjoint(each.names)]

    def _missed(self, sums: list[Sum], numbers: Values) -> list[Sum]:
        return [each for each in sums if not each.holds(numbers) and self._binds(each, numbers)]

    def _binds(self, rule: Sum, numbers: Values) -> bool:
        """The baseline may lie a rounding past a limit, and so may what leaves that sum alone."""
        if self._live is None or not self._space.dormant.isdisjoint(rule.names):
            return True
        return bool((numbers[rule.places] != self._live[rule.places]).any())

    def _mended(
        self, sums: list[Sum], levels: Point, numbers: Values, held: Container[str]
    ) -> Values:
        grains, shortest, ends = np.zeros(len(numbers)), numbers.copy(), np.tile(numbers, (2, 1))
        for place, name in enumerate(self._summed):
            is_live = self._live is not None and numbers[place] == self._live[place]
            if name in self._continua and not is_live and name not in held:
                scale, level = self._continua[name], levels[self._space.axis_of[name]]
                grains[place], shortest[place] = scale.grain_at(level), scale.shortest_at(level)
                ends[:, place] = np.clip(scale.ends, *self._bounds_near(name, numbers[place]))
        if all(
            abs(each.excess(numbers))
            <= MAX_MENDED_LEVELS * abs(each.coefficients) @ grains[each.places]
            for each in self._missed(sums, numbers)
        ):
            return mended([s for s in sums if self._binds(s, numbers)], numbers, grains, ends)
        # These may be the levels of a result that keeps the rules within its own rounding.
        told: Values = shortest.clip(*ends)
        return told

    def _bounds_near(self, name: str, number: float) -> tuple[float, float]:
        """Those of `max_step`. Where they go round a circle, of the part that is nearer."""
        low, high = self._windows.get(name, (-math.inf, math.inf))
        if low <= high:
            return low, high
        return (low, math.inf) if low - number < number - high else (-math.inf, high)

    def _is_frozen(self, name: str) -> bool:
        scale = self._numeric[name]
        is_meant_to_move = scale.size > 1 and self._steps[name][0] > 0
        return is_meant_to_move and len(scale.levels_between(*self._windows[name])) < 2

    def _summed_numbers(self, settings: Settings) -> Values:
        return np.array([self._number(settings, name) for name in self._summed], np.float64)

    def _number(self, settings: Settings, name: str) -> float:
        number = self._space.setting_of(settings, name)
        assert isinstance(number, int | float)
        return number

    def _smallest_steps(self, constraints: Sequence[Constraint]) -> dict[str, tuple[float, str]]:
        """Each parameter's `max_step`, and the field that sets it."""
        steps: dict[str, tuple[float, str]] = {}
        for field, each in by_field(constraints, MaxStep).items():
            for name in each.parameters or ():
                self._check_numeric(name, f"{field}.parameters")
            if not self._numeric:
                raise InvalidError.at(field, "no parameter is numeric")
            step = each.amount, f"{field}.amount"
            for name in each.parameters or self._numeric:
                if name not in self._space.dormant:
                    steps[name] = min(step, steps.get(name, step))
        return steps

    def _window(self, name: str, amount: float) -> tuple[float, float]:
        """In decimal arithmetic, so that 1.1 lies within 0.3 of 0.8."""
        assert self._space.baseline is not None, "`max_step` is refused without one"
        live, step = as_written(self._number(self._space.baseline, name)), as_written(amount)
        if name in self._space.periodic:
            return self._space.periodic[name].window(live, step)
        largest = Fraction(sys.float_info.max)
        return float(max(live - step, -largest)), float(min(live + step, largest))

    def _summed_parameters(self) -> dict[str, Scale]:
        """Those of any linear constraint."""
        scales = {}
        for field, each in self._linear.items():
            for name in each.coefficients:
                self._check_numeric(name, f"{field}.coefficients")
                scales[name] = self._numeric[name]
        return scales

    def _check_numeric(self, name: str, field: str) -> None:
        self._space.check_name(name, field)
        if name not in self._numeric:
            raise InvalidError.at(
                field,
                f"{brief(name)} is not numeric, which this constraint does not support; "
                "make it an integer, a float or an ordinal of numbers",
            )


def _numbers_of(scale: Scale) -> Numbers:
    knots = tuple(scale.knots)
    return Numbers(knots, tuple(float(scale.number_at(level)) for level in knots), scale.log)
