"""Whole configurations: from names and values to points, and back."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Axis, Point
from nextbest.spec.fields import Setting, json_bytes
from nextbest.spec.parameters import Parameter
from nextbest.spec.ranges import Continuum
from nextbest.spec.scales import RELATIVE_TOLERANCE, Order, Scale

StoredPoint = Sequence[Any]
"""A level for each axis, except that a continuous axis has its float, which reads back exactly."""


class Space:
    def __init__(
        self,
        parameters: Sequence[Parameter],
        baseline: Mapping[str, Setting] | None = None,
        tasks: Sequence[str] = (),
    ) -> None:
        """Raises `InvalidError` if the baseline does not fit."""
        self.tasks = tasks
        self.scales = {each.name: _scale_of(each, baseline or {}) for each in parameters}
        self.axis_of: dict[str, int] = {}
        """Of a permutation, its first."""
        axes: list[Axis] = []
        for name, scale in self.scales.items():
            self.axis_of[name] = len(axes)
            axes += _axes_of(scale)
        self.axes = (*axes, Axis(len(tasks), ordered=False)) if tasks else tuple(axes)
        self.permutations = tuple(
            range(self.axis_of[name], self.axis_of[name] + scale.items.size)
            for name, scale in self.scales.items()
            if isinstance(scale, Order) and scale.size > 1
        )
        self._continua = {
            self.axis_of[name]: scale
            for name, scale in self.scales.items()
            if isinstance(scale, Continuum)
        }
        self.is_continuous = any(scale.size > 1 for scale in self._continua.values())
        self.baseline = None if baseline is None else self.point_of(baseline, field="baseline")

    @cached_property
    def size(self) -> int:
        """The number of configurations, unless it is continuous."""
        return math.prod(scale.size for scale in self.scales.values())

    @cached_property
    def name_at(self) -> dict[int, str]:
        """The reverse of `axis_of`."""
        return {axis: name for name, axis in self.axis_of.items()}

    @cached_property
    def locked_bytes(self) -> int:
        """The size, as JSON, of the part of a configuration that a caller may leave out."""
        return json_bytes(self._locked)

    @cached_property
    def _locked(self) -> dict[str, Setting]:
        first = self.configuration_at(self.point_at([0] * len(self.axes)))
        return {name: value for name, value in first.items() if self.scales[name].size == 1}

    def configuration_at(self, point: StoredPoint) -> dict[str, Setting]:
        return {name: self.setting_at(point, name) for name in self.scales}

    def setting_at(self, point: StoredPoint, name: str) -> Setting:
        scale, axis = self.scales[name], self.axis_of[name]
        if isinstance(scale, Order):
            return scale.value_at(point[axis : axis + scale.items.size])
        setting: Setting = point[axis] if axis in self._continua else scale.value_at(point[axis])
        return setting

    def point_of(
        self,
        configuration: Mapping[str, Setting],
        *,
        field: str = "parameters",
        tolerance: float = RELATIVE_TOLERANCE,
    ) -> StoredPoint:
        """Without the task. A locked parameter may be left out.

        Raises `InvalidError` at the first fault. `tolerance` is that of continuous ranges.
        """
        for name in configuration:
            if name not in self.scales:
                raise InvalidError.at(f"{field}.{name}", "is not a parameter of this study")
        point: list[float] = []
        for name, scale in self.scales.items():
            if name not in configuration and scale.size > 1:
                raise InvalidError.at(f"{field}.{name}", "is missing")
            setting = configuration[name] if name in configuration else self._locked[name]
            try:
                if isinstance(scale, Order):
                    point += scale.levels_of(setting)
                elif isinstance(scale, Continuum):
                    point.append(scale.checked(setting, tolerance))
                else:
                    point.append(scale.level_of(setting))
            except ValueError as error:
                raise InvalidError.at(f"{field}.{name}", str(error)) from None
        return point

    def point_at(self, levels: Sequence[int]) -> StoredPoint:
        point: list[float] = list(levels)
        for axis, scale in self._continua.items():
            point[axis] = scale.value_at(levels[axis])
        return point

    def levels_of(self, point: StoredPoint) -> Point:
        levels = list(point)
        for axis, scale in self._continua.items():
            levels[axis] = scale.level_of(point[axis])
        return tuple(levels)

    def task_level(self, task: str | None) -> int | None:
        if task is None:
            return None
        if task not in self.tasks:
            known = f"the tasks are {brief(self.tasks)}" if self.tasks else "it has none"
            raise InvalidError.at("task", f"{brief(task)} is not a task of this study; {known}")
        return self.tasks.index(task)

    def by_axis(self, amounts: Mapping[str, float], sign: float) -> list[float | None]:
        """The amounts that are named after parameters, turned by `sign`."""
        placed: list[float | None] = [None] * len(self.axes)
        for name, amount in amounts.items():
            if name in self.axis_of:
                placed[self.axis_of[name]] = sign * amount
        return placed


def _scale_of(parameter: Parameter, baseline: Mapping[str, Setting]) -> Scale | Order:
    scale = parameter.scale
    if isinstance(scale, Order) or parameter.name not in baseline:
        return scale
    try:
        return scale.with_live(baseline[parameter.name])
    except ValueError as error:
        raise InvalidError.at(f"baseline.{parameter.name}", str(error)) from None


def _axes_of(scale: Scale | Order) -> list[Axis]:
    if isinstance(scale, Order):
        return [Axis(scale.items.size, ordered=False)] * scale.items.size
    return [Axis(scale.size, scale.ordered, isinstance(scale, Continuum))]
