"""The body of a tell."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from ._values import JSON, plain, without_none

Result = SupportsFloat | Mapping[str, SupportsFloat]

MESSAGE_LIMIT = 65_536


def tell_body(result: Result | None, fields: JSON) -> JSON:
    body = without_none(**fields)
    if isinstance(body.get("message"), str):
        body["message"] = _storable(body["message"])
    if isinstance(result, Mapping):
        body["metrics"] = {name: _scalar(value) for name, value in result.items()}
    elif result is not None:
        body["value"] = _scalar(result)
    return body


def checked_result(returned: Any) -> Result:
    """What an evaluation returned, if it is a finite number or a dict of them."""
    try:
        result: Result = plain(returned)
        values = result.values() if isinstance(result, Mapping) else [result]
        usable = all(math.isfinite(_scalar(value)) for value in values)
    except TypeError:
        usable = False
    if not usable:
        raise ValueError(
            f"The function must return a finite number or a dict of them, not {returned!r}."
        )
    return result


def _scalar(value: Any) -> Any:
    """Unwrap an array of one element, which is how many models return a number."""
    value = plain(value)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _storable(message: str) -> str:
    """Fit any program's output to what the server takes, keeping the end, where the cause is."""
    escaped = message.encode("utf-8", "backslashreplace").decode("utf-8").replace("\0", r"\x00")
    return escaped[-MESSAGE_LIMIT:]
