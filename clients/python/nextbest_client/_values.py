"""From the caller's values to JSON."""

import json
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, SupportsFloat

JSON = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"

_SCALARS = frozenset({str, int, float, bool, type(None)})


def plain(value: Any) -> Any:
    """Rebuild a value from JSON's own types.

    NumPy, pandas and torch values are known by their `tolist`, so none of them is imported.
    """
    # First what a large network has by the million.
    if type(value) in _SCALARS:
        return value
    if type(value) is dict and _SCALARS.issuperset(map(type, [*value, *value.values()])):
        return dict(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, SupportsFloat):
        return float(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(item) for item in value]
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON: {value!r}")


def by_name(values: Any) -> JSON:
    """A mapping or a pandas Series, with its keys spelt as the builders spell names."""
    return {str(name): value for name, value in values.items()}


def spelt(value: Any) -> str:
    """A value in full: text as it is, and the rest as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def encode(body: JSON) -> bytes:
    # NaN and lone surrogates go through: the server refuses them and names the field.
    return json.dumps(plain(body), separators=(",", ":")).encode("ascii")


def when_in_words(when: JSON | None) -> str:
    clauses = (f"{name} is {' or '.join(map(spelt, own))}" for name, own in (when or {}).items())
    return " and ".join(clauses)


def without_none(**fields: Any) -> JSON:
    return {name: value for name, value in fields.items() if value is not None}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def identity(value: Any) -> Hashable:
    """Python has 1 == 1.0 == True; only the first two are the same value here."""
    if isinstance(value, list):
        return tuple(map(identity, value))
    return ("boolean", value) if isinstance(value, bool) else value


def simplest(number: float) -> float:
    """3.0 becomes 3."""
    return int(number) if number == int(number) and abs(number) <= 2**53 else number
