"""How a study's next spec differs from its present one, in a table that stays short."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._replies import Difference, SpecChange
from ..._spec_words import limit_in_words, parameter_in_words
from ..._values import JSON, identity
from ..._wording import counted
from ..output.printing import Blank, Table

MAX_OF_A_KIND = 5
POSITION = ("latitude", "longitude", "azimuth")
NOTHING = Blank("")


class Line(NamedTuple):
    change: str
    name: str
    before: Any = NOTHING
    after: Any = NOTHING


def differences(study: JSON, spec: JSON, preview: SpecChange) -> list[Line]:
    """`spec` is one that the server has accepted. Those of a kind stand together."""
    came_or_went = {d.name for d in preview.parameters if None in (d.before, d.after)}
    locked = {each["name"] for each in spec["parameters"] if _is_locked(each)}
    unlocked = {d.name for d in preview.parameters if d.before and _is_locked(d.before)}
    kinds = defaultdict(list)
    for line in (
        *_cells(study, spec),
        *map(_parameter, preview.parameters),
        *(_live(each) for each in preview.baseline if each.name not in came_or_went),
        *_neighbours(study, spec),
        *_limits(study, spec, came_or_went | locked | unlocked),
    ):
        kinds[line.change].append(line)
    return [line for lines in kinds.values() for line in lines]


def table_of(lines: list[Line], in_full: bool) -> Table:
    totals, seen, rows = Counter(line.change for line in lines), Counter[str](), list[Line]()
    for line in lines:
        seen[line.change] += 1
        if in_full or seen[line.change] <= MAX_OF_A_KIND:
            rows.append(line)
        elif seen[line.change] == MAX_OF_A_KIND + 1:
            rows.append(Line(line.change, f"and {totals[line.change] - MAX_OF_A_KIND:,} more"))
    return Table(["Change", "Name", "Before", "After"], rows)


def effect_on_trials(preview: SpecChange) -> str:
    if not preview.trials:
        return ""
    words = [f"Trials kept: {preview.trials:,}."]
    if preview.trials_outside:
        words.append(
            f"Newly outside the space or its limits: {preview.trials_outside:,}, which guide the "
            "search and are never best."
        )
    if preview.queued_dropped:
        words.append(f"Of those, {counted(preview.queued_dropped, 'waiting one')} will not be run.")
    if preview.trials_back:
        words.append(f"Back inside: {preview.trials_back:,}.")
    return " ".join(words)


def _compared(noun: str, before: JSON, after: JSON, verb: str) -> Iterator[Line]:
    for name, own in after.items():
        if name not in before:
            yield Line(f"{noun} added", name, after=own)
        elif own != before[name]:
            yield Line(f"{noun} {verb}", name, before[name], own)
    yield from (Line(f"{noun} removed", n, own) for n, own in before.items() if n not in after)


def _cells(study: JSON, spec: JSON) -> Iterator[Line]:
    def places(groups: list[JSON] | None) -> JSON:
        return {
            group["name"]: ", ".join(
                f"{group[k]:.10g}" for k in POSITION if group.get(k) is not None
            )
            for group in groups or ()
        }

    return _compared("cell", places(study["groups"]), places(spec["groups"]), "moved")


def _neighbours(study: JSON, spec: JSON) -> Iterator[Line]:
    def weights(graph: JSON | None) -> JSON:
        edges = (graph or {}).get("edges", ())
        return {f"{e['source']} to {e['target']}": f"{e.get('weight', 1):.6g}" for e in edges}

    return _compared("neighbour", weights(study["graph"]), weights(spec["graph"]), "reweighted")


def _limits(study: JSON, spec: JSON, unpriced: set[str]) -> Iterator[Line]:
    old, new = (each["constraints"] or [] for each in (study, spec))
    before, after = (Counter(map(_limit_in_words, limits)) for limits in (old, new))
    yield from (Line("limit dropped", words) for words in (before - after).elements())
    yield from (Line("limit set", words) for words in (after - before).elements())
    was, now = (
        {k: v for c in own for k, v in (c.get("costs") or {}).items()} for own in (old, new)
    )
    for name in now | was:
        if name not in unpriced and was.get(name, 1) != now.get(name, 1):
            yield Line("cost", name, was.get(name, 1), now.get(name, 1))
    for field in ("budget", "lease_seconds"):
        if spec.get(field, study[field]) != study[field]:
            yield Line(field.replace("_", " "), "", study[field] or "none", spec[field] or "none")


def _limit_in_words(limit: JSON) -> str:
    """Costs have lines of their own. A sum that loses a term is another limit."""
    terms = f", of {counted(len(own), 'parameter')}" if (own := limit.get("coefficients")) else ""
    return limit_in_words(limit | {"costs": {}} if limit.get("costs") else limit) + terms


def _live(each: Difference) -> Line:
    before, after = (NOTHING if value is None else value for value in (each.before, each.after))
    return Line("live value", each.name, before, after)


def _parameter(each: Difference) -> Line:
    before, after = (parameter_in_words(p) if p else NOTHING for p in (each.before, each.after))
    return Line(_kind(each.before, each.after), each.name, before, after)


def _kind(before: JSON | None, after: JSON | None) -> str:
    if not (before and after):
        return "parameter added" if after else "parameter removed"
    if _is_locked(after):
        return "locked elsewhere" if _is_locked(before) else "locked"
    if _is_locked(before):
        return "unlocked"
    if before.get("when") != after.get("when"):
        return "condition"
    if _holds(after, before) != _holds(before, after):
        return "widened" if _holds(after, before) else "narrowed"
    return "other values"


def _is_locked(parameter: JSON) -> bool:
    return len(parameter.get("values", ())) == 1 or parameter.get("low", 0) == parameter.get("high")


def _holds(outer: JSON, inner: JSON) -> bool:
    if "low" in outer and "low" in inner and outer["step"] == inner["step"]:
        return bool(outer["low"] <= inner["low"] and inner["high"] <= outer["high"])
    if "values" in outer and "values" in inner:
        return set(map(identity, outer["values"])) >= set(map(identity, inner["values"]))
    return False
