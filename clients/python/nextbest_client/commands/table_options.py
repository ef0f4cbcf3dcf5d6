"""The options of the commands that read tables."""

from typing import Annotated, Literal

import typer

from ..tables import Format
from .common import option

READING = "Reading files"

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
