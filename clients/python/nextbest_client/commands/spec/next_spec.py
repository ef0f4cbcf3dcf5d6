"""A study's next spec: what is stated anew, and what stays of the rest."""

from collections.abc import Collection
from typing import Any

from ..._values import JSON
from ..._wording import quoted
from ..common import fail
from .fields import budget_for_all

FIELDS = ("parameters", "groups", "graph", "constraints", "baseline", "layout")
FIXED = ("objectives", "noisy", "seed", "algorithm", "warm_start", "tasks", "follower")


def changeable(stated: JSON, study: JSON) -> JSON:
    """A spec file without the fields that cannot change, which must be as the study has them."""
    if differing := [f for f in FIXED if f in stated and not _agrees(stated[f], study.get(f), f)]:
        fail(
            f"A study's {quoted(differing)} cannot change, and the spec differs there. Leave that "
            f"out, or create another study, with --warm-start {study['name']}."
        )
    # A study as `show --json` gives it is a spec too.
    own = {*FIELDS, "budget", "lease_seconds", "spec_revision", "table_options"}
    return {k: v for k, v in stated.items() if k in own or k not in (*FIXED, *study, "insights")}


def _agrees(stated: Any, present: Any, field: str = "") -> bool:
    """The study has filled in whatever a spec may leave out."""
    if field == "objectives":
        return bool(stated == present)
    if isinstance(stated, list) and isinstance(present, dict):
        return _agrees(stated, present.get("parameters" if field == "follower" else "items"))
    if isinstance(stated, str) and isinstance(present, dict):
        return bool(stated == present.get("name"))
    if isinstance(stated, dict) and isinstance(present, dict):
        return all(_agrees(own, present.get(key)) for key, own in stated.items())
    if isinstance(stated, list) and isinstance(present, list):
        return len(stated) == len(present) and all(map(_agrees, stated, present))
    return stated is None or stated == present or not (stated or present is not None)


def completed(stated: JSON, study: JSON, endings: tuple[str, ...]) -> JSON:
    """With the study's other fields, less whatever they say of parameters and groups that are gone.

    The costs of the parameters whose names have these `endings` are stated anew.
    """
    spec = {field: study.get(field) for field in FIELDS} | stated
    lost = _names(study, "parameters") - _names(spec, "parameters")
    if "groups" not in stated:
        groups = ((each, _without(each["parameters"], lost)) for each in study["groups"])
        spec["groups"] = [
            g | {"parameters": own} for g, own in groups if own or not g["parameters"]
        ]
    gone = _names(study, "parameters", "groups") - _names(spec, "parameters", "groups")
    if "graph" not in stated and (graph := spec["graph"]):
        edges = [e for e in graph["edges"] if gone.isdisjoint((e["source"], e["target"]))]
        spec["graph"] = graph | {"edges": edges}
    if "baseline" not in stated and spec["baseline"]:
        spec["baseline"] = _without(spec["baseline"], lost)
    if "layout" not in stated and (layout := spec["layout"]):
        spec["layout"] = layout | {"columns": [_column(each, lost) for each in layout["columns"]]}
    if "constraints" not in stated:
        priced = {name for name in _names(study, "parameters") if name.endswith(endings)}
        limits = [each for each in study["constraints"] if not _allows_all(each, study, priced)]
        spec["constraints"] = list(filter(None, (_limit(c, lost, gone, priced) for c in limits)))
    return spec


def with_kept_conditions(parameters: list[JSON], study: JSON) -> list[JSON]:
    """A table states none. One goes with a parent that is gone."""
    whens = {each["name"]: each["when"] for each in study["parameters"] if each.get("when")}
    lost = _names(study, "parameters") - {each["name"] for each in parameters}
    kept = ((each, _without(whens.get(each["name"], {}), lost)) for each in parameters)
    return [each | {"when": when} if when else each for each, when in kept]


def in_their_order(limits: list[JSON] | None, study: JSON) -> list[JSON]:
    """Each once, and those that the study has first, so that to state one again changes nothing."""

    def meaning(limit: JSON) -> JSON:
        return {k: v for k, v in limit.items() if v is not None and v is not False and v != {}}

    given = list(map(meaning, limits or ()))
    known = [each for each in study["constraints"] if meaning(each) in given]
    stay = list(map(meaning, known))
    return known + [each for each in limits or () if meaning(each) not in stay]


def _names(spec: JSON, *fields: str) -> set[str]:
    return {str(each.get("name")) for field in fields for each in spec.get(field) or ()}


def _without(items: Any, names: Collection[str]) -> Any:
    if isinstance(items, dict):
        return {name: value for name, value in items.items() if name not in names}
    return [name for name in items if name not in names]


def _column(column: JSON, lost: set[str]) -> JSON:
    if not column.get("parameters"):
        return column
    return column | {"parameters": [None if n in lost else n for n in column["parameters"]]}


def _allows_all(limit: JSON, study: JSON, priced: Collection[str]) -> bool:
    """Such a budget only holds an export's costs, and is made anew with those."""
    costs = limit.get("costs")
    return bool(costs and priced and limit["count"] == budget_for_all(study, costs))


def _limit(limit: JSON, lost: set[str], gone: set[str], priced: Collection[str]) -> JSON | None:
    """None if nothing is left of it. A rule that would lose its sense stays, and is refused."""
    if limit.get("costs"):
        return limit | {"costs": _without(limit["costs"], {*lost, *priced})}
    for field, names in (("parameters", lost), ("each", gone)):
        if isinstance(limit.get(field), list):
            return limit | {field: left} if (left := _without(limit[field], names)) else None
    if (terms := limit.get("coefficients")) and not lost.isdisjoint(terms):
        left = _without(terms, lost)
        is_a_total = len({weight > 0 for weight in terms.values() if weight}) < 2
        if not left or (len(terms) == 2 and not is_a_total):
            return None
        if is_a_total:
            return limit | {"coefficients": left}
    return limit
