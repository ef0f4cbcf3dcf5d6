"""The base model and the field types that every request shares."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Annotated, Any, TypeGuard

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from nextbest import limits
from nextbest.errors import InvalidError, brief

MAX_KEYS = 100
MAX_LISTED = 100
NO_NUL = r"^[^\x00]*$"


class Model(BaseModel):
    """Strict, so that `"3"` and `true` are never read as numbers."""

    model_config = ConfigDict(
        strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_flood_of_keys(cls, data: Any) -> Any:
        # Otherwise each unknown key costs an error object, and a body can hold millions.
        if isinstance(data, dict) and len(data) > MAX_KEYS:
            raise ValueError(f"has unknown keys; it takes {', '.join(cls.model_fields)}")
        return data


def by_value(value: Any) -> Any:
    """3.0 becomes 3; anything else stays as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_quantity(value: Any) -> TypeGuard[float]:
    """A number that a float holds exactly, so that it can be computed with."""
    return is_number(value) and (isinstance(value, float) or abs(value) <= limits.EXACT_INTEGER)


def identity(value: Any) -> Hashable:
    """Python has 1 == 1.0 == True; only the first two are the same value here."""
    if isinstance(value, list):
        return ("list", *map(identity, value))
    return (value,) if isinstance(value, bool) else value


def is_same(one: Any, other: Any) -> bool:
    if type(one) is type(other) is not list:
        return bool(one == other)
    return identity(one) == identity(other)


def refuse_repeats(values: Iterable[Any], complaint: str = "lists {} twice") -> None:
    seen = set()
    for value in values:
        if identity(value) in seen:
            raise ValueError(complaint.format(brief(value)))
        seen.add(identity(value))


def without_repeats(values: list[Any]) -> list[Any]:
    refuse_repeats(values)
    return values


def listed(items: Sequence[Any], spell: Callable[[Any], str] = str, most: int = MAX_LISTED) -> str:
    """For a message, as in "a, b and c". Of very many, the rest are counted."""
    rest = [f"{len(items) - most:,} more"] if len(items) > most else []
    *others, last = [*map(spell, items[:most]), *rest]
    return f"{', '.join(others)} and {last}" if others else last


def show_no_default(schema: dict[str, Any]) -> None:
    """A field's `json_schema_extra`, where leaving the field out has no one meaning."""
    schema.pop("default", None)


def shown_if_given(**bounds: Any) -> Any:
    """An optional field that a study's spec leaves out, rather than showing it as null."""
    return Field(default=None, exclude_if=lambda value: value is None, **bounds)


def empty_if_null(kind: Any) -> BeforeValidator:
    """Annotates a list of that kind, which may also be given as null."""
    return BeforeValidator(
        lambda items: [] if items is None else items, json_schema_input_type=kind | None
    )


def one_error(message: str) -> Any:
    """Annotates a union. Pydantic would give an error for each member, under that member's name."""
    # One of pydantic's own types, as `UNTIL_ENOUGH_ERRORS` could not raise another again.
    custom: Any = {
        "mode": "left_to_right",
        "custom_error_type": "value_error",
        "custom_error_context": {"error": message},
    }
    return GetPydanticSchema(lambda kind, schema: schema(kind) | custom)


def whole(low: int, high: int) -> tuple[Any, ...]:
    """Annotations for a bounded integer that may be written as 3.0."""
    return Field(ge=low, le=high), BeforeValidator(by_value)


def bounded(**bounds: Any) -> tuple[Any, ...]:
    """Annotations for a bounded `int | float`, which reads back as an integer if it is whole."""
    number = one_error("must be a finite number")
    shown = TypeAdapter(Annotated[float, Field(**bounds)]).json_schema()
    return number, Field(**bounds), BeforeValidator(by_value), WithJsonSchema(shown)


def at_most(count: int, what: str) -> tuple[Any, ...]:
    """Annotations that refuse a long list or object before any of its items is looked at."""

    def check(items: Any) -> Any:
        if isinstance(items, list | dict) and len(items) > count:
            raise ValueError(f"the limit is {count:,} {what}, and this has {len(items):,}")
        return items

    return Field(max_length=count), BeforeValidator(check)


def _validate_until_enough_errors(items: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if not (isinstance(items, list) and items):
        return validate(items)
    valid: list[Any] = []
    errors: list[Any] = []
    for index, item in enumerate(items):
        try:
            valid += validate([item])
        except ValidationError as error:
            errors += [each | {"loc": (index, *each["loc"][1:])} for each in error.errors()]
            if len(errors) >= InvalidError.MAX_REPORTED:
                break
    if not errors:
        return valid
    try:
        raise ValidationError.from_exception_data("items", errors)
    finally:
        # Their tracebacks lead back here: a cycle that would keep the whole parsed body alive.
        errors.clear()


UNTIL_ENOUGH_ERRORS = WrapValidator(_validate_until_enough_errors)
"""Annotates a list. Pydantic alone stops at the first bad item, or gathers errors by millions."""


def json_bytes(value: Any) -> int:
    """The size of `value` as compact JSON. Raises `ValueError` at NaN or an infinity."""
    text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode())


def _check_scalar(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("must be a string, number, boolean or null")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("must be a finite number")
    return value


def _check_setting(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError("must be a string, number, boolean or null, or a list for a permutation")
    if not isinstance(value, list):
        return _check_scalar(value)
    if len(value) > limits.PERMUTED_ITEMS:
        raise ValueError(f"the limit is {limits.PERMUTED_ITEMS:,} items")
    return list(map(_check_scalar, value))


def checked_object(most_bytes: int, what: str, data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    too_large = f"the limit is {most_bytes // 1024} KiB of {what}"
    layer: list[Any] = [data]
    for _ in range(limits.METADATA_DEPTH):
        # Each member takes a byte at least, so millions are refused without being visited.
        if sum(map(len, layer)) > most_bytes:
            raise ValueError(too_large)
        members = (part.values() if isinstance(part, dict) else part for part in layer)
        layer = [item for items in members for item in items if isinstance(item, list | dict)]
        if not layer:
            break
    else:
        raise ValueError(f"the limit is {limits.METADATA_DEPTH} levels of nesting in {what}")
    try:
        size = json_bytes(data)
    except ValueError:
        raise ValueError("must not contain NaN or an infinity") from None
    if size > most_bytes:
        raise ValueError(too_large)
    return data


Value = bool | int | float | str | None
Scalar = Annotated[Value, BeforeValidator(_check_scalar)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
Setting = Value | list[Value]
"""What a parameter is set to."""
Configuration = Annotated[
    dict[Name, Annotated[Setting, BeforeValidator(_check_setting)]],
    *at_most(limits.PARAMETERS, "parameters"),
]
# PostgreSQL's text cannot hold NUL.
Label = Annotated[str, Field(max_length=limits.LABEL_CHARACTERS, pattern=NO_NUL)]
Lease = Annotated[float, Field(gt=0, le=limits.LEASE_SECONDS)]
Metadata = Annotated[
    dict[str, Any],
    Field(
        description=f"Any object, up to {limits.METADATA_BYTES // 1024} KiB as compact JSON "
        f"and {limits.METADATA_DEPTH} levels deep."
    ),
    BeforeValidator(partial(checked_object, limits.METADATA_BYTES, "metadata")),
]
