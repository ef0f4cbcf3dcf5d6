"""Reading a field as a value of a study's parameter, spelled as the server will answer with it.

Checking here, not only on the server, is what lets a dry run find every bad row, and lets a row be
compared with the trials that the study has.
"""

import json
import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ..._values import JSON, identity, is_number, simplest
from ..._wording import listed, shown
from .._reading.names import CellNames, tidy
from .._reading.numbers import DEGREES
from .._reading.summary import TableError
from .._reading.table import Row, Table

# As on the server: how far a number may lie from a listed one, and from a grid's, in steps.
RELATIVE_TOLERANCE = 1e-9
STEP_TOLERANCE = Decimal("1e-6")


def domains_of(spec: JSON) -> "dict[str, Domain]":
    live = spec.get("baseline") or {}
    return {
        each["name"]: Domain(each, [live[each["name"]]] if each["name"] in live else [])
        for each in spec["parameters"]
    }


def tasks_of(spec: JSON) -> "Domain | None":
    tasks = [item["name"] for item in (spec.get("tasks") or {}).get("items", ())]
    return Domain({"type": "categorical", "values": tasks}) if tasks else None


class Domain:
    """The values of one parameter. `live` holds its baseline, which may be off its grid."""

    def __init__(self, parameter: JSON, live: Iterable[Any] = ()) -> None:
        self._parameter, self._type = parameter, parameter["type"]
        self._is_range = "low" in parameter
        values = [False, True] if self._type == "boolean" else parameter.get("values", [])
        values = [*values, *parameter.get("items", live)]
        if self._is_range and parameter["low"] == parameter["high"]:
            values.append(parameter["low"])
        self._listed = {identity(value): value for value in values}
        self._words = CellNames((value for value in values if isinstance(value, str)), ())
        self.numeric = self._is_range or all(map(is_number, values))
        open_range = self._is_range and parameter["low"] < parameter["high"]
        self.locked = len(self._listed) == 1 and not open_range and self._type != "permutation"
        self._read: dict[Hashable, Any] = {}

    def read(self, table: Table, row: Row, place: int | None, text: str) -> Any:
        """The value in a field. `text` is the field's, without an export's leading quote."""
        key = None if place is None else row.fields[place]
        if key not in self._read:
            try:
                self._read[key] = self._value(table, row, place, text)
            except ValueError as error:
                raise table.error(row, place, str(error)) from None
        return self._read[key]

    def _value(self, table: Table, row: Row, place: int | None, text: str) -> Any:
        if self.locked and not text.strip():
            return next(iter(self._listed.values()))
        if self._type == "permutation":
            return self._order(text)
        if self._is_range:
            return self._in_range(table.number(row, place, DEGREES))
        with suppress(KeyError):
            return self._item(text)
        if not text.strip():
            raise ValueError("is empty.")
        with suppress(KeyError, TableError):
            return self._near(table.number(row, place, DEGREES))
        with suppress(KeyError, TableError):
            # A 1 that is not listed is no yes, where numbers are.
            if not any(map(is_number, self._listed.values())) or text.strip().isalpha():
                return self._listed[identity(table.flag(row, place))]
        values = [json.dumps(value, ensure_ascii=False) for value in self._listed.values()]
        raise ValueError(f"{shown(text)} is not one of {listed(values)}.")

    def _item(self, text: str) -> Any:
        # JSON first: it is how an export tells 1 from "1".
        with suppress(ValueError, KeyError, TypeError):
            return self._listed[identity(json.loads(text))]
        if text in self._listed:
            return text
        if not text.strip():
            return self._listed["" if "" in self._listed else None]
        if (word := self._words.find(tidy(text))) is None:
            raise KeyError(text)
        return word

    def _near(self, number: float) -> Any:
        numbers = filter(is_number, self._listed.values())
        nearest = min(numbers, key=lambda value: abs(value - number), default=math.inf)
        is_other_integer = nearest != number and isinstance(nearest, int) and number.is_integer()
        if is_other_integer or not math.isclose(nearest, number, rel_tol=RELATIVE_TOLERANCE):
            raise KeyError(number)
        return nearest

    def _in_range(self, number: float) -> float:
        low, high = self._parameter["low"], self._parameter["high"]
        step = self._parameter.get("step")
        if step is None and low <= number <= high:
            return number
        if step is not None:
            start, stride = Decimal(repr(low)), Decimal(repr(step))
            steps = (Decimal(repr(number)) - start) / stride
            last = (Decimal(repr(high)) - start) / stride + STEP_TOLERANCE
            if 0 <= round(steps) <= last and abs(steps - round(steps)) <= STEP_TOLERANCE:
                return simplest(min(float(start + round(steps) * stride), high))
        with suppress(KeyError):
            return float(self._near(number))
        grid = "" if step is None else f" in steps of {simplest(step)}"
        span = f"from {simplest(low)} to {simplest(high)}{grid}"
        raise ValueError(f"{simplest(number)} is not in the range {span}.")

    def _order(self, text: str) -> list[Any]:
        with suppress(ValueError, KeyError, TypeError):
            if text.lstrip().startswith("["):
                order = [self._listed[identity(item)] for item in json.loads(text)]
            else:
                order = [self._item(word) for word in text.replace(",", " ").split()]
            if len(order) == len(self._listed) == len(set(map(identity, order))):
                return order
        raise ValueError(f"{shown(text)} does not list each of the {len(self._listed)} items once.")
