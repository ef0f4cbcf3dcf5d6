"""The planning tool's export that a study was made from, so that any client can write it again."""

from collections.abc import Container
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nextbest import limits
from nextbest.errors import brief
from nextbest.spec.fields import UNTIL_ENOUGH_ERRORS, Model, Name, at_most, checked_object, whole

_Text = Annotated[str, Field(max_length=limits.LAYOUT_FIELD_CHARACTERS)]
_ROWS = Field(min_length=1, fail_fast=True), *at_most(limits.LAYOUT_ROWS, "rows")


TableOptions = Annotated[
    dict[str, Any],
    BeforeValidator(partial(checked_object, limits.TABLE_OPTIONS_BYTES, "table options")),
]


class LayoutColumn(Model):
    heading: _Text
    fields: Annotated[list[_Text], *_ROWS]
    """Each row's text, as it was exported."""
    parameters: Annotated[list[Name | None], *_ROWS] | None = None
    """For a setting: the parameter that gives each row its value, or null where none does."""


class Layout(Model):
    """A table with a row for each cell. The service keeps it, and the search does not use it."""

    columns: Annotated[
        list[LayoutColumn],
        Field(min_length=1),
        UNTIL_ENOUGH_ERRORS,
        *at_most(limits.LAYOUT_COLUMNS, "columns"),
    ]
    name_column: Annotated[int, *whole(0, limits.LAYOUT_COLUMNS)] = 0
    """Which column names the rows' groups, counted from 0."""
    separator: Literal[",", ";", "\t", "|"] = ","
    decimal: Literal[".", ","] = "."
    encoding: str = Field(default="utf-8", pattern=r"^[A-Za-z0-9_ -]{1,40}$")
    """As Python names it."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.name_column >= len(self.columns):
            raise ValueError(f"`name_column` must be below {len(self.columns)}")
        rows = len(self.columns[0].fields)
        for column in self.columns:
            if {len(column.fields), len(column.parameters or column.fields)} != {rows}:
                raise ValueError(f"the column {brief(column.heading)} must have {rows:,} rows")
        if rows * len(self.columns) > limits.LAYOUT_FIELDS:
            raise ValueError(f"the limit is {limits.LAYOUT_FIELDS:,} fields in all")
        return self

    def check_parameters(self, known: Container[str]) -> None:
        for column in self.columns:
            for name in filter(None, column.parameters or ()):
                if name not in known:
                    raise ValueError(
                        f"the column {brief(column.heading)} lists {brief(name)}, which is no "
                        "parameter, or a permutation"
                    )

    @property
    def texts(self) -> list[str]:
        return [
            text
            for column in self.columns
            for text in (*column.fields, *(column.parameters or ()))
            if text
        ]
