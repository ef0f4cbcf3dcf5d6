"""What the parameters that a study gains were in its trials so far."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import typer

from ... import Study
from ..._results import parts_by_metric
from ..._values import JSON
from ..._wording import counted, quoted
from ...tables import Layout
from ..assignments import typed_value
from ..common import fail
from ..evaluation.earlier_tables import is_sum_of
from ..options import pair
from .conditions import matching

UNKNOWN = object()
TRIALS_LOOKED_AT = 50
UNKNOWN_ADVICE = (
    "Those trials still guide the search, but none of them can be best. If the simulator did "
    "have these at their live values, give --earlier-live NAME."
)
LIVE_ADVICE = "If they were not, give --earlier NAME=VALUE or --earlier-unknown NAME."


@dataclass
class Earlier:
    """`values` and `unknown` are for the server. `notes` say what was assumed."""

    values: JSON = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def earlier_values(
    study: Study, spec: JSON, given: Sequence[str], as_live: Sequence[str], unknown: Sequence[str]
) -> Earlier:
    """As the options say, or else the spec; or else as the study's export and results show."""
    parameters = {str(each.get("name")): each for each in spec["parameters"]}
    present, live = {each["name"] for each in study.parameters}, spec.get("baseline") or {}
    added = dict.fromkeys(name for name in parameters if name not in present)

    def named(pattern: str, option: str) -> Collection[str]:
        # It may also name one whose `when` changes, or one that an earlier update has added.
        among = added if added and pattern not in parameters else parameters
        if not (names := matching(pattern, among)):
            there = f"only {quoted(list(added))}" if added else "nor any other"
            raise typer.BadParameter(
                f"{pattern!r} is no new parameter, {there}.", param_hint=option
            )
        return names

    if not isinstance(listed := spec.get("earlier_unknown") or [], list):
        fail("The spec's `earlier_unknown` must be a list of names.")
    found = (spec.get("earlier_values") or {}) | dict.fromkeys(map(str, listed), UNKNOWN)
    for name in (name for each in as_live for name in named(each, "--earlier-live")):
        if name not in live:
            raise typer.BadParameter(f"{name!r} has no live value.", param_hint="--earlier-live")
        found[name] = live[name]
    found |= {name: UNKNOWN for each in unknown for name in named(each, "--earlier-unknown")}
    for pattern, text in (pair(each, "--earlier", "NAME=VALUE") for each in given):
        found |= {name: typed_value(parameters[name], text) for name in named(pattern, "--earlier")}

    assumed = defaultdict(list)
    if (open_ := [name for name in added if name not in found]) and any(study.counts.values()):
        past = _Past(study, spec)
        for name in open_:
            if reading := past.reading_of(name):
                found[name], words = reading
                assumed[words].append(name)
    return Earlier(
        {name: value for name, value in found.items() if value is not UNKNOWN},
        [name for name, value in found.items() if value is UNKNOWN],
        [
            words.format(f"{counted(len(names), 'new parameter')} ({quoted(names)})")
            for words, names in assumed.items()
        ],
    )


class _Past:
    def __init__(self, study: Study, spec: JSON) -> None:
        self._old = Layout.of(study)
        self._idle = self._old.idle(g["name"] for g in study.groups) if self._old else set()
        self._new = Layout(spec["layout"], None) if self._old and spec.get("layout") else None
        self._known = {each["name"] for each in [*study.groups, *study.parameters]}
        self._live, self._summed = spec.get("baseline") or {}, _summed_cells(study, self._known)
        self._groups = defaultdict(list)
        for group in spec.get("groups") or ():
            for name in group.get("parameters") or ():
                self._groups[name].append(group.get("name"))

    def reading_of(self, name: str) -> tuple[Any, str] | None:
        """Its value, and a sentence with a gap for the names. None if only the user can say."""
        cells = self._groups.get(name, [])
        if self._old and self._new and (place := self._new.places.get(name)):
            spots = (self._old.spot(c, place.heading) for c in cells if c not in self._idle)
            if spot := next(filter(None, spots), None):
                if spot.parameter or spot.number is None:
                    return _unknown("the earlier export does not give it")
                return spot.number, "The trials so far had {} as in the earlier export."
            if not self._idle.isdisjoint(cells):
                return _unknown("their cells were out of service")
        # A dial for the whole network has no part either, so only a cell's absence says anything.
        is_cell = bool(cells) or self._summed >= self._known
        if self._summed and is_cell and self._summed.isdisjoint([name, *cells]):
            return _unknown("the results are sums over other cells")
        if name in self._live:
            words = "The trials so far are taken to have had {} at the live values."
            return self._live[name], f"{words} {LIVE_ADVICE}"
        return None


def _unknown(reason: str) -> tuple[Any, str]:
    return UNKNOWN, f"The trials so far have no value for {{}}, as {reason}. {UNKNOWN_ADVICE}"


def _summed_cells(study: Study, names: set[str]) -> set[str]:
    """The parts of the latest result, if it is their sum, and they are named as the study's."""
    last, objective = sum(study.counts.values()), study.required_metrics[0]
    latest = map(study.trial, range(last, max(0, last - TRIALS_LOOKED_AT), -1))
    for trial in (trial for trial in latest if trial.status == "complete" and not trial.excluded):
        parts = parts_by_metric(trial.parts, objective).get(objective, {})
        is_sum = is_sum_of(parts, trial.metrics.get(objective))
        return set(parts) if is_sum and not names.isdisjoint(parts) else set()
    return set()
