"""`nextbest list`, `nextbest show` and `nextbest delete`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from .. import Client, Study, Trial
from .._errors import NextbestError
from .._messages import FALLBACK
from .._replies import Insights, values_of
from .._spec_words import (
    domain_in_words,
    graph_in_words,
    groups_in_words,
    limit_in_words,
    parameter_in_words,
    some_of,
    tasks_in_words,
)
from .._values import when_in_words
from .._wording import counted
from ..tables import Layout
from .common import StudyArgument, client_command, option
from .output import views
from .output.insights import insights_summary
from .output.printing import Output, Table, note

LATEST_TRIALS = 10
# Up to this many values, all of a study's trials are read in a moment.
MAX_VALUES_READ = 200_000
VALUES_OF_ANY_TRIAL = 20
INSIGHTS_SECONDS = 20.0

app = typer.Typer()


@app.command("list")
@client_command
def list_studies(
    client: Client,
    out: Output,
) -> None:
    """List the studies."""
    studies = client.studies()
    table = Table(
        ["Study", "State", "Parameters", "Objectives", "Trials"],
        [
            [s.name, s.state, len(s.parameters), _objectives(s), views.tally(s.counts)]
            for s in studies
        ],
    )
    data = {"items": [study.raw for study in studies]}
    models = "\n".join(f"{study.name}: {study.model}" for study in studies if study.model)
    out.show(data, table if studies else "There are no studies.", models)


@app.command()
@client_command
def delete(
    client: Client,
    out: Output,
    name: StudyArgument,
    yes: Annotated[bool, option("yes", "Don't ask first.")] = False,
) -> None:
    """Remove a study and all its trials, for good."""
    study = client.study(name)
    if not yes:
        trials = counted(sum(study.counts.values()), "trial")
        typer.confirm(f"Delete {study.name} and its {trials}?", abort=True, err=True)
    study.delete()
    out.show({"deleted": study.name}, f"Deleted {study.name}.")


@app.command()
@client_command
def show(
    client: Client,
    out: Output,
    name: StudyArgument,
    trial: Annotated[
        str | None, typer.Argument(metavar="[NUMBER]", help="Show this trial instead.")
    ] = None,
) -> None:
    """Describe a study, its latest trials and its insights, or one trial."""
    study = client.study(name)
    if trial is not None:
        found = study.trial(trial)
        values = views.configurations(study, [("Value", values_of(found.raw))], in_full=out.in_full)
        out.show(found.raw, _trial_facts(study, found), *values, found.message or "")
    else:
        _show_study(study, out)


def _show_study(study: Study, out: Output) -> None:
    trials = _recent_trials(study)
    fallbacks = _fallbacks(trials)
    blocks: list[str | Table] = [
        _study_facts(study),
        study.model or "",
        _parameters(study, out.in_full),
    ]
    insights = None if out.format == "csv" else _insights(study)
    if out.format == "text":
        blocks += [_trials_table(study, trials[-LATEST_TRIALS:]), fallbacks]
    if insights:
        direction = study.objectives[insights.objective]
        blocks += insights_summary(insights, direction, in_full=out.in_full)
    out.show(study.raw | {"insights": insights and insights.raw}, *blocks)
    out.repeat(fallbacks)


def _insights(study: Study) -> Insights | None:
    """They need a worker, and the rest is worth showing without one."""
    try:
        return study.insights(timeout=INSIGHTS_SECONDS) if study.counts.get("complete") else None
    except (TimeoutError, NextbestError) as error:
        note(f"The insights are left out. {error}")
        return None


def _study_facts(study: Study) -> Table:
    follower = [parameter["name"] for parameter in (study.follower or {}).get("parameters", ())]
    return _facts(
        ("Study", f"{study.name} ({study.state}{', finished' * bool(study.finished)})"),
        ("Objectives", _objectives(study) + " (noisy)" * study.noisy),
        *(("Guard" if c.get("each") else "Limit", limit_in_words(c)) for c in study.constraints),
        ("Tasks", tasks_in_words(study.raw)),
        ("Follower", some_of(follower)),
        ("Groups", groups_in_words(study.raw)),
        ("Graph", graph_in_words(study.raw)),
        ("Warm start", study.warm_start),
        ("Algorithm", f"{study.algorithm['name']}, seed {study.seed}"),
        ("Budget", study.budget and counted(study.budget, "trial")),
        ("Spec revision", study.spec_revision if study.spec_revision > 1 else None),
        ("Trials", views.tally(study.counts)),
    )


def _trial_facts(study: Study, trial: Trial) -> Table:
    is_guarded = trial.status == "complete" and any(c.get("each") for c in study.constraints)
    return _facts(
        ("Trial", f"{trial.number} of {study.name}"),
        ("Status", _status(trial)),
        ("Task", trial.task),
        ("Origin", f"fallback: {FALLBACK}" if trial.origin == "fallback" else trial.origin),
        ("Worker", trial.worker),
        *((name, views.UNMEASURED if n is None else n) for name, n in trial.metrics.items()),
        *((f"Predicted {name}", views.predicted(p)) for name, p in (trial.predicted or {}).items()),
        ("Suggested", views.assignments(trial.suggested)),
        *(("Replaced", views.assignments(r["metrics"]) or r["status"]) for r in trial.replaced),
        ("Reports", len(trial.reports) or None),
        ("Parts", len(trial.parts) or None),
        ("Guards", "may be broken: the dashboard lists those that are" if is_guarded else None),
        ("Follower's start", views.assignments(trial.follower_start)),
        ("Follower", views.follower(trial.follower)),
    )


def _status(trial: Trial) -> str:
    marks = ", excluded" * trial.excluded + ", outside the space" * trial.outside
    return views.status_in_words(trial) + marks


def _facts(*facts: tuple[str, Any]) -> Table:
    return Table([], [fact for fact in facts if fact[1] not in (None, "")])


def _recent_trials(study: Study) -> list[Trial]:
    """All of them, unless the study is large."""
    last = sum(study.counts.values())
    if last * (len(study.parameters) + VALUES_OF_ANY_TRIAL) <= MAX_VALUES_READ:
        return study.trials()
    return [study.trial(n + 1) for n in range(max(0, last - LATEST_TRIALS), last)]


def _fallbacks(trials: Sequence[Trial]) -> str:
    numbers = [trial.number for trial in trials if trial.origin == "fallback"]
    if not numbers:
        return ""
    return (
        f"{counted(len(numbers), 'fallback')} among the latest "
        f"{counted(len(trials), 'trial')}, up to trial {numbers[-1]}: {FALLBACK}"
    )


def _trials_table(study: Study, trials: Sequence[Trial]) -> Table:
    return views.filled_columns(
        [
            ("Trial", [trial.number for trial in trials]),
            ("Task", [trial.task or "" for trial in trials]),
            ("Status", list(map(_status, trials))),
            ("Origin", [trial.origin for trial in trials]),
            *(
                (name, [views.measured(trial.metrics.get(name)) for trial in trials])
                for name in study.required_metrics
            ),
        ]
    )


def _parameters(study: Study, in_full: bool) -> Table:
    if in_full or len(study.parameters) <= views.MAX_LISTED:
        live = study.baseline or {}
        return views.filled_columns(
            [
                ("Parameter", [each["name"] for each in study.parameters]),
                ("Type", [each["type"] for each in study.parameters]),
                ("Values", [domain_in_words(each) for each in study.parameters]),
                ("When", [when_in_words(each.get("when")) for each in study.parameters]),
                ("Live", [live.get(each["name"], "") for each in study.parameters]),
            ]
        )
    if layout := Layout.of(study):
        return _settings(study, layout)
    alike = defaultdict(list)
    for parameter in study.parameters:
        alike[parameter["type"], parameter_in_words(parameter)].append(parameter["name"])
    rows = [[some_of(names, 3), *kind] for kind, names in alike.items()]
    if others := [name for names in list(alike.values())[views.MAX_LISTED :] for name in names]:
        rows[views.MAX_LISTED :] = [[some_of(others, 3), "", "listed by --output FILE"]]
    return Table(["Parameters", "Type", "Values"], rows)


def _settings(study: Study, layout: Layout) -> Table:
    """Ranges about the live values differ from cell to cell, so the first stands for them."""
    by_heading, rows = defaultdict(list), []
    for parameter in study.parameters:
        by_heading[layout.place_of(parameter["name"]).heading].append(parameter)
    for heading, own in by_heading.items():
        cells = sum(len(layout.place_of(parameter["name"]).cells) for parameter in own)
        rows.append([heading, len(own), cells, f"{own[0]['name']}: {parameter_in_words(own[0])}"])
    return Table(["Setting", "Parameters", "Cells", "For example"], rows)


def _objectives(study: Study) -> str:
    return ", ".join(f"{direction} {name}" for name, direction in study.objectives.items())
