"""A study's spec, from a JSON, YAML or TOML file."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from .._spec import with_lists
from .._values import JSON
from .._wording import quoted
from ._reading.files import FilePath, read_bytes, text_in
from ._reading.summary import TableError

#: Words that are text in a spec, unless they are said of a boolean parameter.
FLAGS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def read_spec(path: FilePath, encoding: str | None = None) -> JSON:
    """The fields of a study, as the HTTP API names them. The file's extension gives its format."""
    file, suffix = os.fspath(path), Path(path).suffix.lower()
    parse = {".json": parse_json, ".yaml": _yaml, ".yml": _yaml, ".toml": _toml}.get(suffix)
    if parse is None:
        reason = "a spec is a .json, .yaml or .toml file. Give a table of cells with --cells."
        raise TableError(file, reason)
    text = text_in(file, read_bytes(path), encoding)
    try:
        spec = json.loads(json.dumps(parse(text), default=_refuse), parse_constant=_refuse_infinite)
    except (ValueError, RecursionError) as error:
        raise TableError(file, f"cannot be read as {suffix[1:].upper()}: {error}.") from None
    if not isinstance(spec, dict):
        raise TableError(file, "a spec has fields such as `name`, `parameters` and `objectives`.")
    _settle_values(spec)
    if isinstance(follower := spec.get("follower"), dict):
        _settle_values(follower)
    return spec


def _settle_values(spec: JSON) -> None:
    """In a `when`, a lone value is a list. There and in a baseline, a boolean may be `on` or `no`.

    What has another shape is left to the server, which names the fault.
    """
    listed = spec.get("parameters")
    parameters = [p for p in listed if isinstance(p, dict)] if isinstance(listed, list) else []
    flags = {str(each.get("name")) for each in parameters if each.get("type") == "boolean"}

    def settled(name: str, value: Any) -> Any:
        return FLAGS.get(str(value).lower(), value) if name in flags else value

    for each in parameters:
        if isinstance(when := each.get("when"), dict):
            each["when"] = {n: [settled(n, v) for v in own] for n, own in with_lists(when).items()}
    for field in ("baseline", "earlier_values"):
        if isinstance(values := spec.get(field), dict):
            spec[field] = {name: settled(name, value) for name, value in values.items()}


def _refuse(value: Any) -> None:
    raise ValueError(f"{value} is read as a {type(value).__name__}; put it in quotes")


def _refuse_infinite(word: str) -> None:
    raise ValueError(f"every number must be finite, and one is {word}")


def parse_json(text: str) -> Any:
    """Unlike `json.loads`, it does not let the last of two equal keys win."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> JSON:
        if repeated := [
            key for key, count in Counter(key for key, _ in pairs).items() if count > 1
        ]:
            raise ValueError(f"the key {quoted(repeated)} comes twice in one object")
        return dict(pairs)

    return json.loads(text, object_pairs_hook=without_repeats)


def _toml(text: str) -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def _yaml(text: str) -> Any:
    from ._yaml import load

    return load(text)
