"""CSV that is safe to open in a spreadsheet, and that reads back without loss."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from nextbest.spec.fields import Setting, Value
from nextbest.spec.parameters.scales import Listed
from nextbest.spec.space import Space

# A spreadsheet would run a cell that starts with one of these. The quote that defuses them is
# itself among them, so that a reader can always take one leading quote off.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")
WORDS = {"": None, "null": None, "true": True, "false": False}


def csv_line(row: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, row))
    return text.getvalue()


def setting_cell(space: Space, name: str, setting: Setting) -> Setting:
    """The setting, or its JSON if its plain text could be taken for another of the parameter's.

    An empty cell is kept for one that is inactive.
    """
    scale = space.scales.get(name)
    if isinstance(scale, Listed) and (setting is None or isinstance(setting, str)):
        if not setting and name in space.conditions:
            return json.dumps(setting)
        others = [""] if setting is None else _other_readings(setting)
        if any(scale.find(other) is not None for other in others):
            return json.dumps(setting, ensure_ascii=False)
    return setting


def _other_readings(text: str) -> Iterator[Value]:
    bare = text.strip()
    if bare != text:
        yield bare
    if bare.lower() in WORDS:
        yield WORDS[bare.lower()]
    for read in (int, float, json.loads) if bare.startswith('"') else (int, float):
        with suppress(ValueError):
            yield read(bare)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if value.startswith(FORMULA_STARTS) else value
    if isinstance(value, bool | dict | list):
        return "" if value == {} else json.dumps(value, ensure_ascii=False)
    return value
