"""A study in a notebook. `tests/dashboard/test_figures.py` holds the figures to the dashboard's."""

import asyncio
import sys

import pytest
from bs4 import BeautifulSoup

from nextbest_client import AsyncClient, categorical, integer, permutation
from tests.support.branches import BEST, LIVE, MODELS, accuracy, distinct_draws
from tests.support.histories import row, rows

MARKUP = "<b>$x$</b>&"
ESCAPED = "&lt;b&gt;&#36;x&#36;&lt;/b&gt;&amp;"


def facts(html):
    table = BeautifulSoup(html, "html.parser")
    assert {tag.name for tag in table.find_all()} == {"table", "tr", "th", "td"}
    return {line.th.text: line.td.text for line in table.find_all("tr")}


@pytest.fixture
def marked(client, name):
    parameters = [categorical(MARKUP, [MARKUP, "007", None]), integer("lock", 1, 1)]
    parameters.append(permutation("order", [1, 2]))
    return client.create_study(name, parameters, {f"{MARKUP}!": "maximize"}, seed=0)


def fill(study):
    values = enumerate([None, "007", MARKUP])
    study.import_trials([row({MARKUP: value, "order": [1, 2]}, n) for n, value in values])


def test_a_study_shows_how_it_stands_now_with_users_text_as_text(marked):
    assert facts(marked._repr_html_())["Best"] == "none yet"
    fill(marked)
    shown = facts(marked._repr_html_())
    assert (shown["Trials"], shown["Best"]) == ("3 complete", f"{MARKUP}! 2, in trial 3")
    assert shown["At"] == f"{MARKUP} = {MARKUP}, lock = 1, order = [1, 2]"
    assert "Trials: 3 complete" in str(marked.summary())


def test_a_study_that_cannot_be_read_still_shows(marked):
    marked.delete()
    assert "As it was last read. There is no study" in facts(marked._repr_html_())["Note"]


def test_users_text_in_a_figure_stays_text(marked):
    fill(marked)
    axis = marked.plot_effect(MARKUP).layout.xaxis
    assert (axis.title.text, axis.ticktext) == (ESCAPED, (ESCAPED, "007", "null"))
    assert marked.plot_importance(most=1).layout.yaxis.ticktext == (ESCAPED,)
    assert marked.plot_progress().layout.yaxis.title.text == f"{ESCAPED}!"


def test_a_figure_that_cannot_be_drawn_says_why(marked):
    assert (marked.plot_progress().data, marked.plot_curves().data) == ((), ())
    with pytest.raises(ValueError, match="need three"):
        marked.plot_importance()
    fill(marked)
    for draw, cause in [
        (lambda: marked.plot_effect("nothing"), "has no parameter 'nothing'"),
        (lambda: marked.plot_effect("lock"), "locked, or a permutation"),
        (lambda: marked.plot_effect("order"), "locked, or a permutation"),
        (lambda: marked.plot_importance(most=0), "at least 1"),
        (lambda: marked.plot_progress("loss"), "'loss' is no objective"),
        (lambda: marked.plot_curves(task="night"), "has no task 'night'"),
        (marked.plot_front, "has one objective"),
    ]:
        with pytest.raises(ValueError, match=cause):
            draw()


def test_without_plotly_the_summary_works_and_a_figure_names_the_extra(marked, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    monkeypatch.delitem(sys.modules, "nextbest_client._figures", raising=False)
    assert facts(marked._repr_html_())["Trials"] == "none"
    with pytest.raises(ImportError, match=r"nextbest-client\[plots\]"):
        marked.plot_progress()


def test_asyncio_gives_the_same_summary_and_figures(client, server, name):
    study = client.create_study(name, MODELS, {"r": "maximize"}, baseline=LIVE, seed=0)
    study.import_trials(rows([LIVE, BEST, *distinct_draws(MODELS, 30)], accuracy))

    async def views():
        async with AsyncClient(server.url) as other:
            own = await other.study(name)
            figures = [await own.plot_progress(), await own.plot_effect("degree")]
            return own._repr_html_(), await own.summary(), figures

    unread, summary, (progress, effect) = asyncio.run(views())
    assert "await study.summary()" in facts(unread)["Note"]
    assert summary._repr_html_() == study._repr_html_()
    assert (progress, effect) == (study.plot_progress(), study.plot_effect("degree"))
    assert effect.layout.xaxis.title.text == "degree, where kernel is poly"
    assert [(line.name, line.x0) for line in effect.layout.shapes] == [("Best", 5)]


def test_each_task_has_its_own_line_and_front(client, name):
    two = {"a": "maximize", "b": "maximize"}
    study = client.create_study(name, [integer("x", 0, 2)], two, tasks=["day", "night"], seed=0)
    study.import_trials(
        [
            row({"x": x}, {"a": shift + x, "b": sign * x}, task=task)
            for task, shift, sign in (("day", 0, -1), ("night", 10, 1))
            for x in range(3)
        ]
    )
    assert [each.name for each in study.plot_progress().data] == ["Result", "day", "night"]
    assert study.plot_progress(task="night").data[0].y == (10, 11, 12)
    others, front = study.plot_front(task="night").data
    assert (others.x, front.x) == ((10, 11), (12,))
    with pytest.raises(ValueError, match="name a task"):
        study.plot_front()
