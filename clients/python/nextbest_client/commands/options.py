"""Options that several commands have, and the means to declare a group of them once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from ..tables import Format
from .common import option

READING = "Reading files"

Command = Callable[..., None]
Text = str | None
Texts = list[str] | None

DryRunOption = Annotated[bool, option("dry-run", "Say what would be done, and change nothing.")]
EncodingOption = Annotated[
    str | None,
    option(
        "encoding",
        "For text that is not UTF-8, UTF-16 or Windows-1252, such as cp1250.",
        rich_help_panel=READING,
    ),
]
DecimalOption = Annotated[
    Literal["point", "comma"] | None,
    option("decimal", "The decimal mark, if a table leaves it open.", rich_help_panel=READING),
]


def table_format(encoding: str | None, decimal: str | None, sheet: str | None = None) -> Format:
    return Format(encoding, decimal and {"point": ".", "comma": ","}[decimal], sheet)


def pair(text: str, option_name: str, form: str) -> tuple[str, str]:
    """The two sides of an option's `NAME=VALUE`."""
    name, _, value = (side.strip() for side in text.rpartition("="))
    if not (name and value):
        raise typer.BadParameter(f"{text!r} is not {form}.", param_hint=option_name)
    return name, value


def repeatable(name: str, help: str, metavar: str, panel: str | None = None) -> Any:
    return option(name, f"{help} Repeatable.", metavar=metavar, rich_help_panel=panel)


def with_options(group: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a client command the options of `group`, and what that makes of them as its third
    argument."""
    shared = inspect.signature(group).parameters

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(*connection: Any, **given: Any) -> None:
            function(*connection, group(**{name: given.pop(name) for name in shared}), **given)

        client, out, _, *own = inspect.signature(function).parameters.values()
        # Arguments come before options, and among either the command's own come first.
        listed = sorted([client, out, *own, *shared.values()], key=lambda each: each.kind)
        command.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
        return command

    return decorate
