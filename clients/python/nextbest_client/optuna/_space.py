"""The search space that a define-by-run program has shown so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from random import Random
from typing import Any

from .._values import JSON
from ._conditions import FEW_VALUES, Evidence, When
from ._distributions import holds, middle_of, values_of
from ._ranges import Range, covering, range_of
from ._runs import Run

FEW_NUMBERS = 6
FEW_IN_A_BRANCH = 8
"""Fewer than at the top, since branches cannot share the trials that go through their labels."""


@dataclass(frozen=True)
class Space:
    parameters: dict[str, JSON]
    """As in a spec, each after its parents."""
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @classmethod
    def inferred(
        cls, runs: Sequence[Run], stated: Sequence[JSON], to_hold: Sequence[Run] = ()
    ) -> "Space":
        """Of the `stated` parameters, whatever the runs do not contradict stays.

        It has room for the values of `to_hold`, even those that the program no longer allows.
        """
        having: dict[str, list[Run]] = defaultdict(list)
        for run in runs:
            for name in run.values:
                having[name].append(run)
        ranges: dict[str, Range] = {}
        seen: dict[str, JSON] = {}
        for name, own in having.items():
            ranges[name] = range_of(name, own, seen)
            held = [run.values[name] for run in to_hold if name in run.values]
            seen[name] = covering(ranges[name].parameter, held)

        evidence, parameters = Evidence(runs, seen), {each["name"]: each for each in stated}
        for name, parameter in seen.items():
            before = parameters.get(name, {})
            when = evidence.when_of(name, before.get("when") or {})
            kept = before if before.get("type") == parameter["type"] else {"name": name}
            parameters[name] = kept | parameter | {"when": when}
            if evidence.is_retired(name, when) and not any(name in r.values for r in to_hold):
                del parameters[name]
        return cls(_reachable(parameters), ranges)

    def constraints(self, stated: Iterable[JSON], limits: Sequence[JSON]) -> list[JSON]:
        """The study's own stay, but for the rules of varying ranges, which are inferred anew."""
        varied = {name for name, each in self.ranges.items() if each.has_varied}
        kept = [each for each in stated if varied.isdisjoint(_named_by(each))]
        rules = [rule for each in self.ranges.values() for rule in each.rules]
        rules = [rule for rule in rules if _named_by(rule) <= self.parameters.keys()]
        limited = {each.get("metric") for each in kept}
        return [*kept, *(each for each in limits if each["metric"] not in limited), *rules]

    def explains(self, run: Run) -> bool:
        """Whether it asked for what this space says. A space that explains all the runs so far
        is also the one that would be inferred from them."""
        if not self.can_hold(run):
            return False
        for name, parameter in run.parameters.items():
            known = self.ranges.get(name)
            if known is None or known.has_varied or known.parameter != parameter:
                return False
        active = self.configuration(run.values, {}).keys()
        needed = {parent for name in run.values for parent in self.parameters[name]["when"]}
        return active == run.values.keys() if run.is_whole else needed <= run.values.keys()

    def can_hold(self, run: Run) -> bool:
        return self.fitting(run.values).keys() == run.values.keys()

    def fitting(self, values: Mapping[str, Any]) -> JSON:
        """Those that their parameters have, and that can be active beside the earlier ones."""
        fitting: JSON = {}
        needs: When = {}
        for name, value in values.items():
            if not (name in self.parameters and holds(self.parameters[name], value)):
                continue
            own = self._needs(name) | {name: [value]}
            own = {each: _common(own[each], needs.get(each)) for each in own}
            if all(own.values()):
                # To Python an enqueued True is the choice 1, but not to the server.
                labels = self.parameters[name].get("values")
                fitting[name] = labels[labels.index(value)] if labels else value
                needs |= own
        return fitting

    def configuration(self, values: Mapping[str, Any], suggested: Mapping[str, Any]) -> JSON:
        """With a value for each active parameter, even one that the program did not ask for."""
        whole: JSON = {}
        for name, parameter in self.parameters.items():
            when = parameter["when"]
            if all(parent in whole and whole[parent] in own for parent, own in when.items()):
                known = (each[name] for each in (values, suggested) if name in each)
                whole[name] = next((x for x in known if holds(parameter, x)), middle_of(parameter))
        return whole

    def with_untried(self, given: JSON, tried: Mapping[str, set[Any]], rng: Random) -> JSON:
        """Adds values that no trial has had, since each may open a branch that nobody knows of."""
        parents = {name for each in self.parameters.values() for name in each["when"]}
        wanted: JSON = {}
        for name, parameter in self.parameters.items():
            if name in self.ranges and self.ranges[name].has_varied:
                continue
            switches = _switches(parameter, is_parent=name in parents)
            if untried := [value for value in switches if value not in tried.get(name, ())]:
                wanted[name] = rng.choice(untried)
        return self.fitting(given | {n: value for n, value in wanted.items() if n not in given})

    def _needs(self, name: str) -> When:
        """The values that its parents must have, and theirs, and so on."""
        needs: When = {}
        children = [name]
        while children:
            for parent, values in self.parameters[children.pop()]["when"].items():
                if parent not in needs:
                    children.append(parent)
                needs[parent] = _common(values, needs.get(parent))
        return needs


def _common(values: list[Any], others: list[Any] | None) -> list[Any]:
    return values if others is None else [value for value in values if value in others]


def _switches(parameter: JSON, is_parent: bool) -> Sequence[Any]:
    """The values that a program is likely to branch on."""
    values = values_of(parameter)
    if parameter["type"] in ("categorical", "boolean"):
        most = FEW_IN_A_BRANCH if parameter["when"] else FEW_VALUES
        return values if is_parent or len(values) <= most else ()
    if len(values) <= FEW_NUMBERS:
        return values if is_parent or not parameter["when"] else ()
    return (values[0], values[-1]) if is_parent else ()


def _reachable(parameters: Mapping[str, JSON]) -> dict[str, JSON]:
    """Less the values that parents have lost, and the parameters that are then never active."""
    whens = {name: each.get("when") or {} for name, each in parameters.items()}
    reachable: dict[str, JSON] = {}
    for name in _parents_first(whens):
        when = {
            parent: [x for x in values if parent in reachable and holds(reachable[parent], x)]
            for parent, values in whens[name].items()
        }
        if all(when.values()):
            reachable[name] = parameters[name] | {"when": when}
    return reachable


def _parents_first(whens: Mapping[str, When]) -> list[str]:
    """In their own order, if that will do."""
    places = {name: place for place, name in enumerate(whens)}
    if all(places.get(parent, -1) < places[name] for name in whens for parent in whens[name]):
        return list(whens)
    return [name for name in TopologicalSorter(whens).static_order() if name in whens]


def _named_by(constraint: JSON) -> set[str]:
    return {*constraint.get("coefficients", ()), *(constraint.get("names") or {}).values()}
