"""The options that a study's tables were read with, which the study keeps for the next ones."""

from collections.abc import Sequence
from typing import Any

from ..._values import JSON, spelt
from ..._wording import listed, shown
from ...tables._reading.names import bare_heading, folded
from ..common import ExitCode, fail
from .network import PATHS, setting_fields, with_the_specs


def to_remember(options: JSON) -> JSON | None:
    """A study's `table_options`. Paths are left out: they mean nothing on another machine."""
    kept = {
        name: list(map(setting_fields, value)) if name == "settings" else value
        for name, value in options.items()
        if name not in PATHS and value is not None and value is not False and value != []
    }
    return kept or None


def recalled(study: JSON, given: JSON, forgotten: Sequence[str]) -> JSON:
    """Those that the study keeps, in the shape of `given`, without the `forgotten` ones."""
    stored = {k: v for k, v in (study.get("table_options") or {}).items() if k not in PATHS}
    options = to_remember(with_the_specs(dict.fromkeys(given), stored, None)) or {}
    for word in forgotten:
        left = {
            name: [item for item in value if not _is_called(item, word)]
            if isinstance(value, list)
            else value
            for name, value in options.items()
            if folded(word).lstrip("-").replace("_", "-") not in (name, _option(name)[2:])
        }
        if left == options:
            there = f"only {in_words(options)}" if options else "nor any other option"
            fail(f"--forget: the study remembers no {shown(word)}, {there}.", ExitCode.USAGE)
        options = left
    return to_remember(options) or {}


def added_to(remembered: JSON, given: JSON) -> JSON:
    """A repeatable option adds to the others, so that to lock one site unlocks no other."""
    news = to_remember(given) or {}
    options = given | remembered | news
    for name in news.keys() & remembered.keys():
        if name == "settings":
            options[name] = _changed(remembered[name], news[name])
        elif isinstance(news[name], list):
            options[name] = [*(x for x in remembered[name] if x not in news[name]), *news[name]]
    return options


def in_words(options: JSON) -> str:
    """As they would be typed."""
    words = []
    for name, value in options.items():
        items = value if isinstance(value, list) else [value]
        typed = ["" if item is True else f' "{_typed(item)}"' for item in items]
        words.append(listed([_option(name) + each for each in typed]))
    return ", ".join(words)


def _changed(settings: list[JSON], given: list[JSON]) -> list[JSON]:
    """A setting keeps the keys that are not given again."""
    by_column = {bare_heading(str(each["column"])): each for each in settings}
    for each in given:
        old = by_column.get(column := bare_heading(str(each["column"])), {})
        # These would outrank a new `within`.
        sides = ("down", "up") if "within" in each else ()
        by_column[column] = {key: own for key, own in old.items() if key not in sides} | each
    return list(by_column.values())


def _is_called(item: Any, word: str) -> bool:
    if isinstance(item, dict):
        return bare_heading(str(item["column"])) == bare_heading(word)
    return folded(item).replace(" ", "") == folded(word).replace(" ", "")


def _option(name: str) -> str:
    return "--setting" if name == "settings" else f"--{name.replace('_', '-')}"


def _typed(item: Any) -> str:
    if not isinstance(item, dict):
        return spelt(item).removesuffix(".0") if isinstance(item, float) else spelt(item)
    pairs = (
        f"{key}={_typed(each)}"
        for key, own in item.items()
        if key != "column"
        for each in (own if isinstance(own, list) else [own])
    )
    return ", ".join([str(item["column"]), *pairs])
