"""Parameters' values as they are typed in an option: NAME=VALUE."""

import json
from contextlib import suppress
from typing import Annotated, Any

import typer

from .._replies import StudyRecord
from .._values import JSON
from .common import option

FixedOption = Annotated[
    list[str] | None,
    option(
        "fixed",
        "A value that every trial has; for a permutation, its items with commas. Repeatable.",
        metavar="NAME=VALUE",
    ),
]


def assigned(study: StudyRecord, texts: list[str] | None, option_name: str) -> JSON | None:
    """The server judges the values. A name and a value may both hold a `=`."""
    parameters, values = {each["name"]: each for each in study.parameters}, dict[str, Any]()
    for text in texts or ():
        cuts = [
            (text[:at].strip(), text[at + 1 :].strip()) for at, c in enumerate(text) if c == "="
        ]
        if not cuts:
            raise typer.BadParameter(f"{text!r} is not NAME=VALUE.", param_hint=option_name)
        name, value = next((cut for cut in cuts if cut[0] in parameters), cuts[0])
        if name in values:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint=option_name)
        values[name] = typed_value(parameters.get(name, {}), value)
    return values or None


def typed_value(parameter: JSON, text: str) -> Any:
    if "items" in parameter and not text.startswith("["):
        items = {"values": parameter["items"]}
        return [typed_value(items, word) for word in text.replace(",", " ").split()]
    if text in parameter.get("values", ()):
        return text
    word = {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)
    with suppress(ValueError, RecursionError):
        return json.loads(word, parse_constant=str)
    # Such as .5 and +3, which JSON lacks.
    with suppress(ValueError):
        return json.loads(repr(float(text)), parse_constant=str)
    return text
