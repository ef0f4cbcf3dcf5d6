"""A study at a glance, as a notebook shows it."""

from collections.abc import Callable
from inspect import iscoroutinefunction
from typing import Any

from jinja2 import Template

from ._errors import NextbestError
from ._messages import printable
from ._replies import StudyRecord
from ._spec_words import tasks_in_words
from ._values import JSON, spelt
from ._wording import counted, listed

MAX_PARAMETERS, MAX_NAME, MAX_TEXT = 12, 60, 600

# The classes keep Jupyter from reading a user's dollar signs as TeX.
_TABLE = """\
<table class="tex2jax_ignore mathjax_ignore">
{%- for label, text in facts.items() %}
<tr><th style="text-align: left">{{ label }}</th><td style="text-align: left">{{ text }}</td></tr>
{%- endfor %}
</table>"""


class Summary:
    """A few facts on a study, which show as a table in a notebook, and print as lines."""

    def __init__(self, study: StudyRecord, best: JSON | None, note: str | None = None) -> None:
        """`best` is that reply, if it is known."""
        counts = (f"{count:,} {status}" for status, count in study.counts.items() if count)
        budget = f", of a budget of {study.budget:,}" if study.budget else ""
        facts = {
            "Study": f"{study.name} ({'finished' if study.finished else study.state})",
            "Goal": ", ".join(f"{way} {_name(name)}" for name, way in study.objectives.items()),
            "Space": counted(len(study.parameters), "parameter")
            + f", {counted(len(study.constraints), 'constraint')}" * bool(study.constraints),
            "Tasks": tasks_in_words(study.raw),
            "Trials": (", ".join(counts) or "none") + budget,
            **(_best_facts(study, best["best"]) if best else {}),
            "Model": study.model,
            "Note": note or (best or {}).get("message"),
        }
        self.facts = {label: shortened(text, MAX_TEXT) for label, text in facts.items() if text}

    def _repr_html_(self) -> str:
        return str(Template(_TABLE, autoescape=True).render(facts=self.facts))

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.facts.items())


def summary_html(study: StudyRecord, read: Callable[[], Any]) -> str:
    """Of what `read` gives. A notebook cannot await that, and must not fail for want of it."""
    if iscoroutinefunction(read):
        note = "As it was last read. For how it stands now: await study.summary()"
        return Summary(study, None, note)._repr_html_()
    try:
        summary: Summary = read()
    except NextbestError as error:
        summary = Summary(study, None, f"As it was last read. {error}")
    return summary._repr_html_()


def value_of(study: StudyRecord, entry: JSON, metric: str) -> float | None:
    """Of an entry of `best`. With noise, the model's mean is nearer the truth than the result."""
    told = (entry["metrics"] or {}).get(metric)
    expected = (entry["predicted"] or {}).get(metric, {}).get("mean")
    values = (expected, told) if study.noisy else (told, expected)
    return next((value for value in values if value is not None), None)


def shortened(text: str, most: int) -> str:
    """It keeps both ends, since the names of cells often differ only in their last letters."""
    tail = most // 3
    whole = text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"
    return printable(whole, "utf-8")


def _name(text: str) -> str:
    return shortened(text, MAX_NAME)


def _best_facts(study: StudyRecord, entries: list[JSON]) -> dict[str, str]:
    if not entries:
        return {"Best": "none yet"}
    if study.is_per_task or len(study.objectives) > 1:
        return {"Best": f"{counted(len(entries), 'configuration')}, which all_best() lists"}
    (entry,), (objective,) = entries, study.objectives
    best = f"{_name(objective)} {value_of(study, entry, objective):.6g}"
    if entry["predicted"] and (study.noisy or not entry["metrics"]):
        best += " (predicted)"
    values = [
        f"{_name(name)} = {f'{value:.6g}' if isinstance(value, float) else _name(spelt(value))}"
        for name, value in entry["parameters"].items()
    ]
    where = f", in trial {entry['trial']}" if entry["trial"] else ""
    return {"Best": best + where, "At": listed(values, MAX_PARAMETERS)}
