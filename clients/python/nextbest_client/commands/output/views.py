"""Trials and best configurations, in words and tables."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from ..._replies import INACTIVE, Best, BestList, Limit, Prediction, Stage, StudyRecord, TrialRecord
from ..._spec_words import limit_in_words
from ..._values import spelt
from ..._wording import counted, listed
from .printing import Blank, Table

# With more parameters than this, the screen gets a digest and a file gets them all.
MAX_LISTED = 40
MAX_CHANGES_LISTED = 100
UNMEASURED = "not measured"


def tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count) or "none"


def measured(number: float | None) -> str:
    return "" if number is None else f"{number:.7g}"


def predicted(prediction: Prediction | None) -> str:
    return "" if prediction is None else f"{prediction.mean:.7g} +/- {prediction.sd:.2g}"


def outcome(study: StudyRecord, trial: TrialRecord) -> str:
    """A trial in one line. Whether its parts are used is for the study's `model` to say."""
    task = "" if trial.task is None else f" ({trial.task})"
    numbers = [
        f"{name} {measured(trial.metrics[name]) or UNMEASURED}"
        for name in study.required_metrics
        if name in trial.metrics
    ]
    status = status_in_words(trial)
    return f"Trial {trial.number}{task} is {status}{': ' * bool(numbers)}{', '.join(numbers)}."


def status_in_words(trial: TrialRecord) -> str:
    """With how far a run has come, if it has reports and is not through."""
    if trial.status not in ("pending", "stopped") or not trial.reports:
        return trial.status
    return f"{trial.status} at step {trial.reports[-1]['step']:.10g}"


def changed(study: StudyRecord, parameters: Mapping[str, Any]) -> list[str]:
    """The parameters that differ from the baseline. To become active or inactive is no change."""
    live = study.baseline or {}
    return [name for name in live if name in parameters and not _same(live[name], parameters[name])]


def cost_of(study: StudyRecord, names: Sequence[str]) -> float | None:
    """Of changing these, in a study whose changes have costs."""
    costs = next((limit["costs"] for limit in study.constraints if limit.get("costs")), None)
    return costs and math.fsum(costs.get(name, 1) for name in names)


def naming(study: StudyRecord, names: Sequence[str]) -> list[tuple[str, Sequence[Any]]]:
    """The columns that name these parameters: as the study's export does, if it has one."""
    if not study.raw.get("layout"):
        return [("Parameter", names)]
    from ...tables import Layout

    layout = Layout(study.raw["layout"], study.baseline)
    places = list(map(layout.place_of, names))
    return [
        (layout.name_heading, [listed(place.cells) for place in places]),
        ("Setting", [place.heading for place in places]),
    ]


def protected(limits: Sequence[Limit], most: int | None = None) -> str:
    words = [each.metric + ("" if each.part is None else f" in {each.part}") for each in limits]
    return listed(words, most or len(words))


def configurations(
    study: StudyRecord, columns: Sequence[tuple[str, Mapping[str, Any]]], *, in_full: bool
) -> list[str | Table]:
    """A row for each parameter, and a column for each named configuration.

    The screen leaves out a parameter that is inactive in all of them.
    """
    present = [each["name"] for each in study.parameters]
    conditional = {each["name"] for each in study.parameters if each.get("when")}
    # An earlier trial may have parameters that the study has lost since.
    given = dict.fromkeys(chain(study.baseline or (), *(values for _, values in columns)))
    names = [name for name in dict.fromkeys([*present, *given]) if in_full or name in given]
    remark = ""

    def cell(values: Mapping[str, Any], name: str) -> Any:
        if name not in values:
            return Blank(INACTIVE if name in conditional else "")
        return '""' if values[name] == "" and name in conditional else values[name]

    if study.baseline:
        if len(names) > MAX_LISTED and not in_full:
            moved = {name for _, values in columns for name in changed(study, values)}
            moved.update(*(values.keys() ^ study.baseline.keys() for _, values in columns))
            if kept := len(names) - len(moved):
                remark = f"As live, and listed only by --output FILE: {counted(kept, 'parameter')}."
            names = [name for name in names if name in moved]
            if (more := len(names) - MAX_CHANGES_LISTED) > 0:
                names = names[:MAX_CHANGES_LISTED]
                remark = f"Listed only by --output FILE: {counted(more, 'more change')}. {remark}"
        columns = [("Live", study.baseline), *columns]
    cells = naming(study, names) + [(h, [cell(own, n) for n in names]) for h, own in columns]
    rows = list(zip(*(own for _, own in cells), strict=True))
    return [Table([heading for heading, _ in cells], rows), remark] if rows else [remark]


def best_summary(study: StudyRecord, entries: BestList) -> list[str | Table]:
    message = entries.message or ""
    if not entries:
        return ["There is no best yet.", message]
    cells: list[tuple[str, Sequence[Any]]] = [
        ("Task", [entry.task or "" for entry in entries]),
        ("Trial", [trials_of(entry) for entry in entries]),
    ]
    for name in study.required_metrics:
        cells.append((name, [measured((e.metrics or {}).get(name)) for e in entries]))
        cells.append(
            (f"Predicted {name}", [predicted((e.predicted or {}).get(name)) for e in entries])
        )
    if study.baseline:
        moved = [changed(study, entry.parameters) for entry in entries]
        cells.append(("Changes", list(map(len, moved))))
        if study.groups:
            cells.append(("Groups changed", [_groups_with(study, set(own)) for own in moved]))
        costs = (cost_of(study, own) for own in moved)
        cells.append(("Cost", ["" if cost is None else f"{cost:g}" for cost in costs]))
    cells.append(("Follower", [follower(entry.follower) for entry in entries]))
    title = "The best so far:"
    if len(study.objectives) > 1:
        whose = " of each task" if study.is_per_task else " on average" * study.is_average
        title = f"The Pareto set{whose}, {counted(len(entries), 'configuration')}:"
    guards = "; ".join(limit_in_words(each) for each in study.constraints if each.get("each"))
    is_simulated = all(entry.metrics for entry in entries)
    guards = guards and f"Guards {'kept' if is_simulated else 'to be checked'}: {guards}."
    guards = guards and f"{guards} A trial that breaks one is never best, whatever it gains."
    return [title, filled_columns(cells), guards, message]


def _groups_with(study: StudyRecord, names: set[str]) -> int:
    return sum(not names.isdisjoint(group["parameters"]) for group in study.groups)


def trials_of(entry: Best | Stage) -> str:
    """The number of its trial; for an average, that of its trial on each task that has one."""
    if entry.trials:
        trials = ", ".join(f"{number} on {task}" for task, number in entry.trials.items())
        return trials if entry.metrics else f"{trials}; only predicted on the other tasks"
    return "only predicted" if entry.trial is None else str(entry.trial)


def follower(answer: Mapping[str, Any] | None) -> str:
    if answer is None:
        return ""
    value = "" if answer["value"] is None else f" (value {measured(answer['value'])})"
    return assignments(answer["parameters"]) + value


def assignments(values: Mapping[str, Any] | None) -> str:
    return ", ".join(f"{name}={spelt(value)}" for name, value in (values or {}).items())


def filled_columns(columns: Sequence[tuple[str, Sequence[Any]]]) -> Table:
    """A table of the columns that have anything in them."""
    filled = [(heading, cells) for heading, cells in columns if any(cell != "" for cell in cells)]
    rows = list(zip(*(cells for _, cells in filled), strict=True))
    return Table([heading for heading, _ in filled], rows)


def _same(live: Any, value: Any) -> bool:
    """As the server judges it: true is not 1, and a rounding error is no change."""
    if isinstance(live, float) and type(value) in (int, float):
        return math.isclose(live, value)
    return bool(live == value) and isinstance(live, bool) == isinstance(value, bool)
