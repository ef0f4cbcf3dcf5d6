"""Plotly figures of the views that the dashboard draws.

What to show is the server's decision: the sample of dots, the best so far, the front, the effects
and the curves. Here they only become traces, with the dashboard's names and colours.
"""

import html
from collections.abc import Sequence
from typing import Any

from ._replies import StudyRecord
from ._summary import shortened, value_of
from ._values import JSON, spelt, when_in_words

try:
    from plotly.graph_objects import Figure as Figure
except ImportError as error:
    raise ImportError("Figures need Plotly: pip install 'nextbest-client[plots]'") from error

MAX_LABEL, MAX_TICKS = 44, 40
ACCENT, MUTED, GOOD, WARN, TEXT = "#3558e6", "#5d6679", "#0a7a4b", "#a85b00", "#161b28"
BAND = "rgba(53, 88, 230, 0.16)"
SERIES = (ACCENT, "#e0770b", "#0e9f6e", "#d1407f", "#1aa3c9", "#8a4fd8", "#a39a0c", "#9a5b3c")
DOTS = {
    "result": ("Result", ACCENT, "circle"),
    "breach": ("Breaks a constraint", WARN, "x"),
    "outside": ("Outside the space", MUTED, "circle-open"),
}
CURVES = {
    "stopped": ("Stopped", MUTED, 1),
    "other": ("No result", WARN, 1),
    "complete": ("Complete", ACCENT, 1.2),
    "pending": ("Running", TEXT, 1.5),
    "best": ("Best", ACCENT, 3),
}


def progress(study: StudyRecord, view: JSON, objective: str, task: str | None) -> Figure:
    """Of every task, unless one is named."""
    place, tasks = list(study.objectives).index(objective), study.task_names

    def is_shown(each: JSON) -> bool:
        return task is None or tasks[each["task"]] == task

    def tint(each: JSON) -> str:
        return str(SERIES[(each["task"] or 0) % len(SERIES)])

    traces = []
    for kind, (name, colour, symbol) in DOTS.items():
        dots = [dot for dot in view["dots"] if dot["kind"] == kind and is_shown(dot)]
        colours = list(map(tint, dots)) if tasks and kind == "result" else colour
        points = [(dot["number"], dot["values"][place], dot["number"]) for dot in dots]
        traces.append(_dots(name, points, color=colours, symbol=symbol, opacity=0.6))
    lines = [each for each in view["best_so_far"] if each["objective"] == place and is_shown(each)]
    for each in lines:
        name = _label(tasks[each["task"]]) if tasks else "Best so far"
        steps = [*each["numbers"], view["last"]], [*each["values"], each["values"][-1]]
        traces.append(_line(name, *steps, color=tint(each), shape="hv"))
    if (live := view["baseline"][place]) is not None and (task is None or lines):
        traces.append(_line("Baseline", [1, view["last"]], [live, live], color=MUTED, dash="dash"))
    return _figure(traces, _axis("Trial", tickformat=",d"), _axis(objective))


def importance(insights: JSON, most: int) -> Figure:
    effects = insights["effects"][:most]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [effect["importance"] for effect in effects],
        "y": list(range(len(effects))),
        "marker": {"color": ACCENT},
        "hovertext": list(map(_subject, effects)),
        "hoverinfo": "x+text",
    }
    names = _listed_axis([effect["parameter"] for effect in effects], len(effects))
    shares = _axis(f"Share of the variation in {insights['objective']}", tickformat=".0%")
    figure = _figure([bars], shares, names | {"autorange": "reversed"}, _caveat(insights))
    return figure.update_layout(showlegend=False, height=160 + 22 * len(effects))


def effect(insights: JSON, own: JSON, parameter: JSON, live: JSON, best: JSON) -> Figure:
    """`own` is the parameter's effect. The `live` and `best` configurations are marked."""
    name, values, means = parameter["name"], own["values"], own["mean"]
    spans = [2 * sd for sd in own["sd"]]
    places, axis = values, {"type": "log" if parameter.get("log") else "linear"}
    if "low" not in parameter:
        places, axis = list(range(len(values))), _listed_axis(values, MAX_TICKS)
    if parameter["type"] in ("categorical", "boolean"):
        bars = {"array": spans, "color": ACCENT, "width": 0}
        points = [(place, mean, None) for place, mean in zip(places, means, strict=True)]
        traces = [_dots("Effect", points, color=ACCENT) | {"error_y": bars}]
    else:
        low, high = ([m + k * s for m, s in zip(means, spans, strict=True)] for k in (-1, 1))
        traces = [
            _line("Two sd below", places, low, width=0),
            _line("Two sd above", places, high, width=0) | {"fill": "tonexty", "fillcolor": BAND},
            _line("Effect", places, means, color=ACCENT),
        ]
    amounts = _axis(f"{insights['objective']}, against its average")
    traces = [trace | {"showlegend": False} for trace in traces]
    figure = _figure(traces, {**axis, "title": {"text": _subject(own)}}, amounts, _caveat(insights))
    for label, chosen, colour, dash in (("Live", live, MUTED, "dot"), ("Best", best, GOOD, None)):
        if name in chosen and ("low" in parameter or chosen[name] in values):
            at = chosen[name] if "low" in parameter else values.index(chosen[name])
            line = {"color": colour, "dash": dash}
            figure.add_vline(at, name=label, showlegend=True, line=line)
    return figure


def front(study: StudyRecord, view: JSON, entries: Sequence[JSON], axes: Sequence[str]) -> Figure:
    """`entries` are those of `best` on one task, and `axes` two objectives."""
    across, up = map(list(study.objectives).index, axes)
    task = next((entry.get("task") for entry in entries), None)
    members = {n for e in entries for n in (e.get("trials") or {"": e["trial"]}).values()}
    others = [
        (dot["values"][across], dot["values"][up], dot["number"])
        for dot in view["dots"]
        if dot["kind"] == "result"
        and dot["number"] not in members
        and (dot["task"] is None or study.task_names[dot["task"]] == task)
    ]
    best = [(*(value_of(study, e, name) for name in axes), e["trial"]) for e in entries]
    live = [(view["baseline"][across], view["baseline"][up], None)]
    traces = [
        _dots("Other results", others, color=MUTED, opacity=0.4),
        _dots("Front", best, color=ACCENT, size=9),
        _dots("Baseline", live * (None not in live[0][:2]), color=WARN, size=11, symbol="diamond"),
    ]
    horizontal, vertical = (_axis(f"{name} ({study.objectives[name]})") for name in axes)
    return _figure(traces, horizontal, vertical)


def curves(view: JSON) -> Figure:
    traces, named = [], set[str]()
    for each in view["curves"]:
        kind = (
            "best" if each["is_best"] else each["status"] if each["status"] in CURVES else "other"
        )
        name, colour, width = CURVES[kind]
        is_marked = kind == "stopped" or each["diverged"] or len(each["steps"]) == 1
        trace = _line(name, each["steps"], each["values"], color=colour, width=width)
        trace.update(legendgroup=kind, showlegend=kind not in named, opacity=min(1, width / 2))
        trace.update(hovertext=f"Trial {each['number']}, {each['status']}", hoverinfo="x+y+text")
        if is_marked and each["steps"]:
            sizes, symbol = (
                [0] * len(each["steps"][1:]) + [6],
                "x" if each["diverged"] else "circle",
            )
            trace.update(mode="lines+markers", marker={"size": sizes, "symbol": symbol})
        named.update([kind] if each["steps"] else [])
        traces.append(trace)
    return _figure(traces, _axis("Step"), _axis(view["metric"], range=view["range"]))


def _figure(traces: Sequence[JSON], xaxis: JSON, yaxis: JSON, caveat: str | None = None) -> Figure:
    style = {"exponentformat": "e", "zeroline": False}
    layout = {
        "template": "plotly_white",
        "xaxis": xaxis | style,
        "yaxis": yaxis | style,
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "margin": {"t": 60, "r": 20},
        "title": {"text": caveat, "font": {"size": 13, "color": WARN}},
    }
    return Figure([trace for trace in traces if trace["x"]], layout)


def _dots(name: str, points: Sequence[Sequence[Any]], **marker: Any) -> JSON:
    """Each point is two amounts, and its trial if it has one."""
    return {
        "name": name,
        "mode": "markers",
        "marker": marker,
        "x": [point[0] for point in points],
        "y": [point[1] for point in points],
        "hovertext": [f"Trial {point[2]}" if point[2] else "" for point in points],
        "hoverinfo": "x+y+text",
    }


def _line(name: str, x: Sequence[float], y: Sequence[float], **line: Any) -> JSON:
    return {"name": name, "mode": "lines", "x": x, "y": y, "line": line}


def _axis(title: str, **options: Any) -> JSON:
    return {"title": {"text": _label(title, 2 * MAX_LABEL)}, **options}


def _listed_axis(values: Sequence[Any], most: int) -> JSON:
    """By place, since Plotly would take text for a number or a date, and merge equal labels."""
    places = list(range(0, len(values), len(values) // (most + 1) + 1))
    return {"tickvals": places, "ticktext": [_label(spelt(values[place])) for place in places]}


def _subject(effect: JSON) -> str:
    where = when_in_words(effect.get("when"))
    return _label(effect["parameter"]) + (where and f", where {_label(where, 2 * MAX_LABEL)}")


def _caveat(insights: JSON) -> str | None:
    return "Trust in the model is low: this may mislead." if insights["model"]["warning"] else None


def _label(text: str, most: int = MAX_LABEL) -> str:
    """Plotly reads tags and links in every label, and TeX between dollar signs."""
    return html.escape(shortened(text, most), quote=False).replace("$", "&#36;")
