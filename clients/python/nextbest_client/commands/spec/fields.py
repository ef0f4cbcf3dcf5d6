"""From the options of `nextbest create` and `update` to the fields of a spec."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from keyword import iskeyword
from typing import Any

import typer

from ..._spec import expression, max_changes, max_step, metric_limit
from ..._spec_words import SIDES
from ..._values import JSON, simplest
from ..common import ExitCode, fail
from ..options import pair

#: The fields that are looked into here. The server judges the rest.
SHAPES = {
    "name": (str, "text"),
    "objectives": (dict, "a mapping"),
    "parameters": (list, "a list of mappings"),
    "groups": (list, "a list of mappings"),
    "constraints": (list, "a list of mappings"),
    "baseline": (dict, "a mapping"),
    "graph": (dict, "a mapping"),
    "earlier_values": (dict, "a mapping"),
}
REQUIRED = {"name": "--name", "objectives": "--maximize or --minimize", "parameters": "--cells"}
# A bare multiple of the live result that is this large is more likely meant as per cent.
MIN_AMBIGUOUS_FACTOR = 10
# A share below this many per cent is more likely meant as the change that is allowed.
MIN_PLAIN_PERCENT = 50


def objectives_of(maximize: list[str], minimize: list[str]) -> dict[str, str]:
    if both := [name for name in maximize if name in minimize]:
        raise typer.BadParameter(f"{both[0]!r} is also to be maximised.", param_hint="--minimize")
    return dict.fromkeys(maximize, "maximize") | dict.fromkeys(minimize, "minimize")


def limits_of(
    spec: JSON, changes: float | None, step: float | None, bounds: Mapping[str, list[str] | None]
) -> list[JSON] | None:
    """The spec's constraints with those of the options. `bounds` goes by the option's name."""
    if changes is not None and not math.isfinite(changes):
        raise typer.BadParameter("must be a finite number.", param_hint="--max-changes")
    limits = [] if changes is None else [max_changes(simplest(changes))]
    for own in spec.get("constraints") or ():
        if limits and own.get("type") == "max_changes" and own.get("costs"):
            limits[0]["costs"] = own["costs"]
    limits += [] if step is None else [max_step(step)]
    for name, texts in bounds.items():
        for metric, text in (pair(text, name, "METRIC=NUMBER") for text in texts or ()):
            relative = "relative" in name
            number = _factor(text, name) if relative else float(_number(text, name))
            least, most = (number, None) if "least" in name else (None, number)
            limits.append(
                metric_limit(
                    metric, at_least=least, at_most=most, relative=relative, each="each" in name
                )
            )
    kept = (_not_overridden(limit, limits) for limit in spec.get("constraints") or ())
    return [*filter(None, kept), *limits] or None


def tasks_of(spec: JSON, texts: list[str], target: str | None, average: bool) -> JSON | None:
    """The spec's tasks, with the items or the goal that the options give."""
    if target is not None and average:
        raise typer.BadParameter("is another goal than --target.", param_hint="--average")
    if not (texts or target is not None or average):
        return None
    given = spec.get("tasks") or {}
    tasks = dict(given) if isinstance(given, dict) else {"items": given}
    if texts:
        tasks["items"] = list(map(_task, texts))
    if target is not None or average:
        if "items" not in tasks:
            fail("The study has no tasks: give --task for each.", ExitCode.USAGE)
        tasks |= {"goal": "average" if average else "target", "target": target}
    return {"goal": "per_task"} | tasks


def _task(text: str) -> JSON:
    if "=" not in text:
        return {"name": text}
    name, cost = pair(text, "--task", "NAME=COST")
    return {"name": name, "cost": float(_number(cost, "--task"))}


def with_rules(spec: JSON, texts: list[str] | None) -> JSON:
    """They add to the spec's. A name between backquotes gets a short one, in `names`."""
    limits = list(spec.get("constraints") or ())
    limits += [rule for rule in map(_rule, texts or ()) if rule not in limits]
    return spec | {"constraints": limits} if texts else spec


def _rule(text: str) -> JSON:
    names: dict[str, str] = {}

    def shortened(match: re.Match[str]) -> str:
        if (name := match["name"]) is None:
            return match[0]
        short = re.sub(r"\W", "_", name, flags=re.ASCII)
        while not short.isidentifier() or iskeyword(short) or is_taken(short, name):
            short = f"_{short}"
        names[short] = name
        return short

    def is_taken(short: str, name: str) -> bool:
        return names.get(short, name) != name or short in re.findall(r"`.*?`|\w+", text)

    return expression(re.sub(r"""'[^']*'|"[^"]*"|`(?P<name>[^`]+)`""", shortened, text), names)


def with_costs(spec: JSON, costs: Mapping[str, float]) -> JSON:
    """The costs go to the budget. Stages are cut by them too, so without one, all may be spent."""
    if not costs:
        return spec
    limits = [dict(limit) for limit in spec.get("constraints") or ()]
    budget = next((limit for limit in limits if limit.get("type") == "max_changes"), None)
    if budget is None:
        limits.append(budget := max_changes(budget_for_all(spec, costs)))
    if not isinstance(own := budget.get("costs") or {}, dict):
        fail("The spec's `costs` must be a mapping.")
    budget["costs"] = {**costs, **own}
    return spec | {"constraints": limits}


def budget_for_all(spec: JSON, costs: Mapping[str, float]) -> int:
    return math.ceil(math.fsum(costs.get(each["name"], 1) for each in spec["parameters"]))


def _not_overridden(limit: JSON, options: list[JSON]) -> JSON | None:
    """What is left of a spec's constraint, once options have replaced its like."""

    def kind(each: JSON) -> list[Any]:
        fields = "type", "parameters", "metric", "relative", "each"
        return [each.get(field) or None for field in fields]

    if not (alike := [each for each in options if kind(each) == kind(limit)]):
        return limit
    replaced = {side for side in SIDES for each in alike if side in each}
    left = {field: value for field, value in limit.items() if field not in replaced}
    return left if any(left.get(side) is not None for side in SIDES) else None


def _factor(text: str, option_name: str) -> float:
    """A multiple of the live result: 0.99 or 99%."""
    if text.endswith("%") and text.startswith(("+", "-")):
        problem = "is a change. Give the share of the live result: 105% for 5% more, 95% for less."
    elif text.endswith("%"):
        if (percent := _number(text.removesuffix("%"), option_name)) >= MIN_PLAIN_PERCENT:
            return float(percent / 100)
        problem = (
            f"could mean a change, or a share of the live result. Write {100 - percent:f}% for "
            f"{text} less, {100 + percent:f}% for {text} more, or {percent / 100:f} for the share."
        )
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


def check_shapes(spec: JSON) -> None:
    for field, (kind, words) in SHAPES.items():
        value = spec.get(field)
        items = value if isinstance(value, list) else []
        if value is not None and not (
            isinstance(value, kind) and all(isinstance(item, dict) for item in items)
        ):
            fail(f"The spec's `{field}` must be {words}.")


def check_complete(spec: JSON) -> None:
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
