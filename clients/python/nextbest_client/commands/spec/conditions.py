"""`--when`: conditions for parameters that come from a table, or that a spec has without one."""

import re
from collections.abc import Collection, Sequence

import typer

from ..._values import JSON
from ..._wording import shown
from ..assignments import typed_value


def matching(pattern: str, names: Collection[str]) -> dict[str, str]:
    """The names that fit, each with the text that the pattern's `*` stands for in it."""
    if pattern in names:
        return {pattern: "*"}
    start, *others = map(re.escape, pattern.split("*"))
    form = re.compile("(.*)".join([start, *others]))
    return {name: found[1] for name in names if others and (found := form.fullmatch(name))}


def with_conditions(spec: JSON, texts: Sequence[str] | None) -> JSON:
    """Each is `NAME: PARENT=VALUE,VALUE`, or `NAME:` for a parameter that is always active."""
    if not texts:
        return spec
    parameters = [dict(each) for each in spec["parameters"]]
    by_name = {str(each.get("name")): each for each in parameters}
    for text in texts:
        named, rest = _subject(text, by_name)
        pattern, has_values, words = (side.strip() for side in rest.partition("="))
        if rest and not has_values:
            raise _refusal(text, "is not NAME: PARENT=VALUE,VALUE")
        for name, star in named.items():
            own, parent = by_name[name], pattern.replace("*", star)
            when = own.pop("when", None)
            if not rest:
                continue
            if parent not in by_name:
                raise _refusal(text, f"names {shown(parent)}, which is no parameter")
            is_one = words in (by_name[parent].get("values") or ())
            values = [words] if is_one else [word.strip() for word in words.split(",")]
            clause = {parent: [typed_value(by_name[parent], word) for word in values]}
            own["when"] = (when if isinstance(when, dict) else {}) | clause
    return spec | {"parameters": parameters}


def _subject(text: str, names: Collection[str]) -> tuple[dict[str, str], str]:
    """The parameters that it starts with, and the rest. A name may itself hold a colon."""
    for colon in re.finditer(":", text):
        if named := matching(text[: colon.start()].strip(), names):
            return named, text[colon.end() :].strip()
    raise _refusal(text, "does not start with a parameter's name and a colon")


def _refusal(text: str, reason: str) -> typer.BadParameter:
    return typer.BadParameter(f"{text!r} {reason}.", param_hint="--when")
