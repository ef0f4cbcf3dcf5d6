"""The body of a tell, and the two forms of its parts."""

import math
import reprlib
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any, SupportsFloat

from ._values import JSON, by_name, plain, without_none

# A number, a dict of metrics, or a whole tell.
Result = SupportsFloat | Mapping[str, Any]
AsyncResult = Result | Awaitable[Result]
# By trial; or pairs of a trial and its result; or whole tells that each have a `trial`.
Results = Mapping[Any, Result] | Iterable[tuple[Any, Result] | Mapping[str, Any]]

MAX_MESSAGE_CHARACTERS = 65_536
NUMBERS_BY_NAME = ("metrics", "standard_errors", "parts")
OTHER_FIELDS = ("follower", "status", "message", "metadata", "parameters")


def tell_body(result: Result | None, fields: JSON) -> JSON:
    if not isinstance(result, Mapping):
        told: JSON = {"value": result}
    else:
        told = dict(result) if _is_whole_tell(result) else {"metrics": result}
    body = without_none(**fields) | without_none(**told)
    if "value" in body:
        body["value"] = _scalar(body["value"])
    for field in NUMBERS_BY_NAME:
        if hasattr(body.get(field), "items"):
            body[field] = _named_numbers(body[field])
    if isinstance(body.get("message"), str):
        body["message"] = _storable(body["message"])
    return body


def numbered_results(results: Results) -> list[tuple[Any, Result]]:
    """Each trial with its result."""
    pairs = results.items() if isinstance(results, Mapping) else results
    return [_numbered(each) if isinstance(each, Mapping) else each for each in pairs]


def _numbered(tell: Mapping[str, Any]) -> tuple[Any, Result]:
    if "trial" not in tell:
        raise ValueError(f"Each result needs its `trial`, and {reprlib.repr(tell)} has none.")
    return tell["trial"], {name: each for name, each in tell.items() if name != "trial"}


def parts_by_metric(parts: Mapping[str, Any], first_objective: str) -> dict[str, JSON]:
    """For each metric, its parts by name. A bare number is the first objective's."""
    by_metric: dict[str, JSON] = {}
    for part, told in parts.items():
        for metric, number in (told if isinstance(told, dict) else {first_objective: told}).items():
            by_metric.setdefault(metric, {})[part] = number
    return by_metric


def parts_to_tell(by_metric: Mapping[str, JSON], first_objective: str) -> JSON:
    """The reverse of `parts_by_metric`, with bare numbers if no other metric has parts."""
    parts: JSON = {}
    for metric, numbers in by_metric.items():
        for part, number in numbers.items():
            parts.setdefault(part, {})[metric] = number
    if all(each.keys() == {first_objective} for each in parts.values()):
        return {part: each[first_objective] for part, each in parts.items()}
    return parts


def kept_result(result: Result | None, fields: JSON) -> Any:
    """One value that holds everything measured, so that a tell can be sent again."""
    measured = (*NUMBERS_BY_NAME, "value", "follower", "parameters")
    if any(fields.get(field) is not None for field in measured):
        return plain(tell_body(result, fields))
    return plain(result)


def checked_result(returned: Any) -> Result:
    """What an evaluation returned, if it gives a status or a result, and only finite numbers."""
    try:
        body = plain(tell_body(returned, {}))
        unusable = [name for name, number in _numbers(body) if not math.isfinite(number)]
    except (TypeError, AttributeError, OverflowError):
        body, unusable = {}, []
    if unusable or body.keys().isdisjoint({"value", "metrics", "status"}):
        culprit = f" Not finite: {reprlib.repr(unusable)}." if unusable else ""
        raise ValueError(
            "The result must be a finite number, a dict of them or a tell, "
            f"not {reprlib.repr(returned)}.{culprit}"
        )
    result: Result = body if _is_whole_tell(returned) else plain(returned)
    return result


def reported_failure(result: Result) -> str | None:
    """The message of a result that says that the evaluation broke."""
    if isinstance(result, Mapping) and result.get("status") == "failed":
        return str(result.get("message") or "The evaluation reported that it failed.")
    return None


def _is_whole_tell(result: Any) -> bool:
    """A metric is a number, so no dict of metrics looks like this, whatever their names."""
    return isinstance(result, Mapping) and (
        set(result) == {"value"}
        or isinstance(result.get("replace"), bool)
        or any(
            value is None or isinstance(value, str) or hasattr(value, "items")
            for field, value in result.items()
            if field in NUMBERS_BY_NAME + OTHER_FIELDS
        )
    )


def _numbers(body: JSON) -> list[tuple[str, Any]]:
    metrics = body.get("metrics", {})
    numbers = {name: number for name, number in metrics.items() if number is not None}
    # None was not measured, which cannot hold for all.
    by_names = [numbers if numbers or "value" in body else metrics, body.get("standard_errors", {})]
    by_names += parts_by_metric(body.get("parts", {}), "").values()
    pairs = [pair for each in by_names for pair in each.items()]
    for name, holder in (("value", body), ("follower", body.get("follower", {}))):
        if holder.get("value") is not None:
            pairs.append((name, holder["value"]))
    return pairs


def _named_numbers(values: Any) -> JSON:
    """A part may itself be numbers by name. A data frame has a row for each part."""
    if hasattr(values, "iterrows"):
        values = values.to_dict("index")
    return {
        name: _named_numbers(value) if hasattr(value, "items") else _scalar(value)
        for name, value in by_name(values).items()
    }


def _scalar(value: Any) -> Any:
    """Unwrap an array of one element, which is how many models return a number."""
    value = plain(value)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _storable(message: str) -> str:
    """Fit any program's output to what the server takes, keeping the end, where the cause is."""
    escaped = message.encode("utf-8", "backslashreplace").decode("utf-8").replace("\0", r"\x00")
    return escaped[-MAX_MESSAGE_CHARACTERS:]
