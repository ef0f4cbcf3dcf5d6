"""Pydantic's errors, in the words of JSON and of this API."""

from collections.abc import Mapping, Sequence
from typing import Any

from nextbest.errors import FieldError, InvalidError
from nextbest.spec.fields import NO_NUL
from nextbest.spec.study import NAME_RULE, STUDY_NAME

PLAIN_WORDS = {
    "extra_forbidden": "is not a known field",
    "unexpected_keyword_argument": "is not a known field",
    "missing": "is required",
    "model_type": "must be a JSON object",
    "model_attributes_type": "must be a JSON object",
    "dataclass_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "list_type": "must be a JSON array",
    "string_type": "must be a string",
    "bool_type": "must be true or false",
    "int_type": "must be an integer",
    "int_parsing": "must be an integer",
    "float_type": "must be a finite number",
    "float_parsing": "must be a finite number",
    "finite_number": "must be a finite number",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
    "string_too_long": "the limit is {max_length:,} characters",
    "greater_than": "must be above {gt:,.0f}",
    "greater_than_equal": "must be at least {ge:,.0f}",
    "less_than": "must be below {lt:,.0f}",
    "less_than_equal": "must be at most {le:,.0f}",
    "literal_error": "must be {expected}",
    "union_tag_not_found": "needs a {discriminator}",
    "union_tag_invalid": "{discriminator} must be one of {expected_tags}",
}
# Where in a path pydantic inserts the tag of the union member that it tried, which is no field.
_TAG_POSITIONS = {"parameters": 2, "algorithm": 1, "constraints": 2, "follower": 3}
PATTERN_WORDS = {STUDY_NAME: NAME_RULE, NO_NUL: "must not contain the NUL character"}


def explain(errors: Sequence[Mapping[str, Any]]) -> list[FieldError]:
    """Never echoes the input, which may be huge, or NaN and so not JSON."""
    return [_field_error(error) for error in errors[: InvalidError.MAX_REPORTED]]


def _field_error(error: Mapping[str, Any]) -> FieldError:
    path, message = list(error["loc"]), _message(error)
    if path[-1:] == ["[key]"] and error["type"].startswith("string_too_"):
        path, message = path[:-2], f"in a name: {message}"
    tag_at = _TAG_POSITIONS.get(path[0]) if path else None
    if tag_at and len(path) > tag_at:
        tag = path.pop(tag_at)
        if error["type"] == "extra_forbidden":
            message += f" of {tag!r}"
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return FieldError("".join(steps).removeprefix(".") or "body", message)


def _message(error: Mapping[str, Any]) -> str:
    context = error.get("ctx", {})
    if error["type"] in PLAIN_WORDS:
        return PLAIN_WORDS[error["type"]].format_map(context)
    if error["type"] == "string_pattern_mismatch" and error["loc"] == ("cursor",):
        return "must be the `next` of an earlier page"
    return PATTERN_WORDS.get(context.get("pattern"), error["msg"].removeprefix("Value error, "))
