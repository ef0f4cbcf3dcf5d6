"""Whole configurations: from names and values to points, and back."""

import math
from collections.abc import Mapping, Sequence

from nextbest.errors import FieldError, InvalidError
from nextbest.optimize.contract import Point
from nextbest.spec.fields import Value
from nextbest.spec.parameters import Parameter


class Space:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = {parameter.name: parameter for parameter in parameters}
        self.size = math.prod(parameter.size for parameter in parameters)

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
