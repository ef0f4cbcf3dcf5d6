"""From the options of `nextbest create` to the fields of a spec, and from a spec to words."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import typer

from .._spec import max_changes, max_step, metric_limit
from .._values import JSON
from ..tables._domains import is_number
from .common import ExitCode, fail
from .table_options import pair

#: The fields that are looked into here. The server judges the rest.
SHAPES = {
    "name": (str, "text"),
    "objectives": (dict, "a mapping"),
    "parameters": (list, "a list of mappings"),
    "constraints": (list, "a list of mappings"),
    "baseline": (dict, "a mapping"),
    "graph": (dict, "a mapping"),
}
REQUIRED = {"name": "--name", "objectives": "--maximize or --minimize", "parameters": "--cells"}
SIDES = ("at_least", "at_most")
# A bare multiple of the live result that is this large is more likely meant as per cent.
MIN_AMBIGUOUS_FACTOR = 10


def objectives_of(maximize: list[str], minimize: list[str]) -> dict[str, str]:
    if both := [name for name in maximize if name in minimize]:
        raise typer.BadParameter(f"{both[0]!r} is also to be maximised.", param_hint="--minimize")
    return dict.fromkeys(maximize, "maximize") | dict.fromkeys(minimize, "minimize")


def limits_of(
    spec: JSON, changes: int | None, step: float | None, bounds: Mapping[str, list[str] | None]
) -> list[JSON] | None:
    """The spec's constraints with those of the options. `bounds` goes by the option's name."""
    _check_shapes(spec)
    limits = [] if changes is None else [max_changes(changes)]
    limits += [] if step is None else [max_step(step)]
    for name, texts in bounds.items():
        for metric, text in (pair(text, name, "METRIC=NUMBER") for text in texts or ()):
            relative = "relative" in name
            number = _factor(text, name) if relative else float(_number(text, name))
            least, most = (number, None) if "least" in name else (None, number)
            limits.append(metric_limit(metric, at_least=least, at_most=most, relative=relative))
    kept = (_not_overridden(limit, limits) for limit in spec.get("constraints") or ())
    return [*filter(None, kept), *limits] or None


def _not_overridden(limit: JSON, options: list[JSON]) -> JSON | None:
    """What is left of a spec's constraint, once options have replaced its like."""

    def kind(each: JSON) -> list[Any]:
        return [each.get(field) or None for field in ("type", "parameters", "metric", "relative")]

    if not (alike := [each for each in options if kind(each) == kind(limit)]):
        return limit
    replaced = {side for side in SIDES for each in alike if side in each}
    left = {field: value for field, value in limit.items() if field not in replaced}
    return left if any(left.get(side) is not None for side in SIDES) else None


def _factor(text: str, option_name: str) -> float:
    """A multiple of the live result: 0.99 or 99%."""
    if text.endswith("%") and not text.startswith(("+", "-")):
        return float(_number(text.removesuffix("%"), option_name) / 100)
    if text.endswith("%"):
        problem = "is a change. Give the share of the live result: 105% for 5% more, 95% for less."
    elif (factor := _number(text, option_name)) >= MIN_AMBIGUOUS_FACTOR:
        problem = (
            f"could mean per cent, or {factor:f} times the live result. "
            f"Write {factor:f}% for the first, or {factor * 100:f}% for the second."
        )
    else:
        return float(factor)
    raise typer.BadParameter(f"{text!r} {problem}", param_hint=option_name)


def _number(text: str, option_name: str) -> Decimal:
    with suppress(ValueError, ArithmeticError):
        if math.isfinite(number := Decimal(text)):
            return number
    raise typer.BadParameter(f"{text!r} is not a number such as 0.99.", param_hint=option_name)


def _check_shapes(spec: JSON) -> None:
    for field, (kind, words) in SHAPES.items():
        value = spec.get(field)
        items = value if isinstance(value, list) else []
        if value is not None and not (
            isinstance(value, kind) and all(isinstance(item, dict) for item in items)
        ):
            fail(f"The spec's `{field}` must be {words}.")


def check(spec: JSON) -> None:
    """The mistakes that options can fix. They are found before any server is asked."""
    for field, options in REQUIRED.items():
        if not spec.get(field):
            fail(f"The study has no {field}: give {options}.", ExitCode.USAGE)
    needs_baseline = any(
        limit.get("type") in ("max_changes", "max_step") or limit.get("relative")
        for limit in spec.get("constraints") or ()
    )
    if needs_baseline and not spec.get("baseline"):
        fail(
            "These limits need the live values: a column `current` (--current-column names "
            "another heading), or a spec's `baseline`."
        )


def parameter_names(spec: JSON) -> list[str]:
    return [str(parameter.get("name")) for parameter in spec["parameters"]]


def describe(study: JSON, dry_run: bool) -> str:
    """What a spec, or the study made from it, is set to do."""
    name, trials = study["name"], 0 if dry_run else sum(study["counts"].values())
    if dry_run:
        lines = [f"Would create the study {name}."]
    elif trials:
        lines = [f"The study {name} is there already, with this spec. Trials: {trials:,}."]
    else:
        lines = [f"The study {name} is ready."]
    facts = {
        "Parameters": len(study["parameters"]),
        "Objectives": ", ".join(f"{way} {metric}" for metric, way in study["objectives"].items()),
        "Limits": "; ".join(map(limit_in_words, study.get("constraints") or ())),
        "Warm start": study.get("warm_start"),
        "Noisy": study.get("noisy") and "yes",
        "Budget": study.get("budget"),
        "Seed": None if study.get("seed") is None else str(study["seed"]),
    }
    return "\n  ".join(lines + [f"{label}: {fact}" for label, fact in facts.items() if fact])


def limit_in_words(limit: JSON) -> str:
    if limit.get("type") == "max_changes":
        return f"at most {_short(limit.get('count'))} changes"
    if limit.get("type") == "max_step":
        some = " for some parameters" if limit.get("parameters") else ""
        return f"steps of at most {_short(limit.get('amount'))}{some}"
    amount = _beside_baseline if limit.get("relative") else _short
    bounds = [
        f"{side.replace('_', ' ')} {amount(limit[side])}"
        for side in SIDES
        if limit.get(side) is not None
    ]
    return f"{limit.get('metric', 'a weighted sum')} {' and '.join(bounds)}"


def _beside_baseline(factor: Any) -> str:
    """By its margin, which holds for either sign: 0.99 of -100 is -101."""
    if not is_number(factor):
        return f"{factor} of the baseline's"
    margin = (Decimal(repr(factor)) - 1) * 100
    words = f" {'plus' if margin > 0 else 'less'} {abs(margin).normalize():f}%" if margin else ""
    return f"the baseline's{words}"


def _short(number: Any) -> str:
    return str(number).removesuffix(".0")
