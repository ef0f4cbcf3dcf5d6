"""A study's spec in words, as short for thousands of cells as for a few."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from textwrap import shorten
from typing import Any

from ._spec import tasks_spec
from ._values import JSON, is_number, spelt, when_in_words
from ._wording import counted, listed

SIDES = ("at_least", "at_most")


def describe(study: JSON, dry_run: bool) -> str:
    """What a spec, or the study made from it, is set to do."""
    name, trials = study["name"], 0 if dry_run else sum(study["counts"].values())
    if dry_run:
        lines = [f"Would create the study {name}."]
    elif trials:
        lines = [f"The study {name} is there already, with this spec. Trials: {trials:,}."]
    else:
        lines = [f"The study {name} is ready."]
    conditional = sum(bool(each.get("when")) for each in study["parameters"])
    facts = {
        "Parameters": f"{len(study['parameters']):,}"
        + f", of which {conditional:,} conditional" * bool(conditional),
        "Groups": groups_in_words(study),
        "Graph": graph_in_words(study) if study.get("groups") else None,
        "Objectives": ", ".join(f"{way} {metric}" for metric, way in study["objectives"].items()),
        "Limits": "; ".join(map(limit_in_words, study.get("constraints") or ())),
        "Tasks": tasks_in_words(study),
        "Warm start": study.get("warm_start"),
        "Noisy": study.get("noisy") and "yes",
        "Budget": study.get("budget") and counted(study["budget"], "trial"),
        "Seed": None if study.get("seed") is None else str(study["seed"]),
    }
    return "\n  ".join(lines + [f"{label}: {fact}" for label, fact in facts.items() if fact])


def tasks_in_words(study: JSON) -> str | None:
    """Of a study, or of a spec as the SDK takes it."""
    tasks = tasks_spec(study.get("tasks"))
    if not isinstance(items := tasks.get("items"), list):
        return None
    costs = [item.get("cost", 1) for item in items]
    is_priced = all(map(is_number, costs)) and set(costs) != {1}
    names = [str(item.get("name")) for item in items]
    if is_priced:
        names = [f"{name} at {cost:g}" for name, cost in zip(names, costs, strict=True)]
    aim = f"the target is {tasks['target']}" if tasks.get("target") else tasks.get("goal")
    return f"{listed(names)} ({aim})"


def parameter_in_words(parameter: JSON) -> str:
    when = when_in_words(parameter.get("when"))
    return domain_in_words(parameter) + (when and f", when {when}")


def domain_in_words(parameter: JSON) -> str:
    period = f", period {parameter['period']}" if parameter.get("period") else ""
    if "low" not in parameter:
        values = parameter.get("values") or parameter.get("items") or [False, True]
        return f"locked at {spelt(values[0])}" if len(values) == 1 else some_of(values, 12) + period
    if parameter["low"] == parameter["high"]:
        return f"locked at {parameter['low']}"
    step = f" by {parameter['step']}" if parameter.get("step") else ""
    log = ", log" * parameter.get("log", False)
    return f"{parameter['low']} to {parameter['high']}{step}{log}{period}"


def some_of(items: Sequence[Any], most: int = 6) -> str:
    return listed(items, most, spelt)


def groups_in_words(study: JSON) -> str | None:
    if not (groups := study.get("groups")):
        return None
    uses = Counter(name for group in groups for name in group.get("parameters") or ())
    watched = sum(not group.get("parameters") for group in groups)
    shared = sum(count > 1 for count in uses.values())
    return (
        f"{len(groups):,}"
        + f", of which {watched:,} only watched" * bool(watched)
        + f", with {counted(shared, 'shared parameter')}" * bool(shared)
    )


def graph_in_words(study: JSON) -> str | None:
    if graph := study.get("graph"):
        return counted(len(graph.get("edges") or ()), "edge")
    if not (groups := study.get("groups")):
        return None
    placed = [group for group in groups if group.get("latitude") is not None]
    if len(placed) < 2:
        return "none, as there are neither neighbours nor positions"
    aimed = " and azimuths" * any(group.get("azimuth") is not None for group in placed)
    return f"derived from the positions{aimed}, as no neighbours are given"


def _budget_in_words(count: Any, costs: JSON) -> str:
    kinds = Counter(_short(cost) for cost in costs.values() if cost != 1)
    each = [f"{cost} for {counted(many, 'parameter')}" for cost, many in kinds.most_common()]
    prices = f" (a change costs {listed(each)}, and otherwise 1)" if each else ""
    return f"a budget of {_short(count)}{prices}"


def limit_in_words(limit: JSON) -> str:
    if limit.get("type") == "max_changes" and isinstance(limit.get("costs"), dict):
        return _budget_in_words(limit.get("count"), limit["costs"])
    if limit.get("type") == "max_changes":
        return f"at most {_short(limit.get('count'))} changes"
    if limit.get("type") == "max_step":
        some = " for some parameters" if limit.get("parameters") else ""
        return f"steps of at most {_short(limit.get('amount'))}{some}"
    if limit.get("type") == "expression":
        return shorten(str(limit.get("expression")), 120, placeholder=" ...")
    amount = _beside_baseline if limit.get("relative") else _short
    bounds = [
        f"{side.replace('_', ' ')} {amount(limit[side])}"
        for side in SIDES
        if limit.get(side) is not None
    ]
    each = limit.get("each")
    some = f" in each of {counted(len(each), 'area')}" if isinstance(each, list) else ""
    where = some or " in every area" * bool(each)
    return f"{limit.get('metric', 'a weighted sum')}{where} {' and '.join(bounds)}"


def _beside_baseline(factor: Any) -> str:
    """By its margin, which holds for either sign: 0.99 of -100 is -101."""
    if not is_number(factor):
        return f"{factor} of the baseline's"
    margin = (Decimal(repr(factor)) - 1) * 100
    words = f" {'plus' if margin > 0 else 'less'} {abs(margin).normalize():f}%" if margin else ""
    return f"the baseline's{words}"


def _short(number: Any) -> str:
    return str(number).removesuffix(".0")
