"""Whole configurations: from names and values to points, and back."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from nextbest.errors import FieldError, InvalidError
from nextbest.optimize.contract import Point
from nextbest.spec.fields import Value, json_bytes
from nextbest.spec.parameters import Categorical, Ordinal, Parameter

_LONGEST_FLOAT = -2.2250738585072014e-308


def longest_configuration_bytes(parameters: Sequence[Parameter]) -> int:
    """About the size, as JSON, of the configuration that takes most room."""
    return json_bytes({parameter.name: _longest_value(parameter) for parameter in parameters})


def _longest_value(parameter: Parameter) -> Value:
    if isinstance(parameter, Ordinal | Categorical):
        return max(parameter.values, key=lambda value: len(ascii(value)))
    return _LONGEST_FLOAT


class Space:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = {parameter.name: parameter for parameter in parameters}
        self.size = math.prod(parameter.size for parameter in parameters)

    @cached_property
    def locked_bytes(self) -> int:
        """The size, as JSON, of the part of a configuration that a caller may leave out."""
        locked = (each for each in self._parameters.values() if each.size == 1)
        return json_bytes({parameter.name: parameter.value_at(0) for parameter in locked})

    def configuration_at(self, point: Sequence[int]) -> dict[str, Value]:
        return {
            name: parameter.value_at(level)
            for (name, parameter), level in zip(self._parameters.items(), point, strict=True)
        }

    def point_of(self, configuration: Mapping[str, Value]) -> Point:
        """A locked parameter may be left out. Raises `InvalidError` at the first fault."""
        for name in configuration:
            if name not in self._parameters:
                raise self._error(name, "is not a parameter of this study")
        point = []
        for name, parameter in self._parameters.items():
            if name not in configuration and parameter.size > 1:
                raise self._error(name, "is missing")
            try:
                point.append(
                    parameter.level_of(configuration[name]) if name in configuration else 0
                )
            except ValueError as error:
                raise self._error(name, str(error)) from None
        return tuple(point)

    @staticmethod
    def _error(name: str, message: str) -> InvalidError:
        return InvalidError([FieldError(f"parameters.{name}", message)])
