"""A notebook's figures have the dashboard's traces."""

from playwright.sync_api import expect

from nextbest_client import Client
from tests.support.histories import grid, integers, limit, row

KINDS = {"name": "kind", "type": "categorical", "values": ["x", "y"]}


def told(values):
    a, b = values["a"], values["b"]
    metrics = {"gain": a + b / 4 + (values["kind"] == "y"), "cost": a * a + b, "load": a + b}
    reports = [{"step": step, "metrics": {"gain": metrics["gain"] * step / 2}} for step in (1, 2)]
    return row(values, metrics, reports=reports)


def drawn(place):
    expect(place.locator(".scatterlayer").first).to_be_attached()
    return [each for each in place.locator("[data-plot]").evaluate("p => p.data") if each["x"]]


def points(traces):
    return [(list(each["x"]), list(each["y"])) for each in traces]


def test_the_figures_show_what_the_page_does(page, visit, server):
    configurations = grid(a=range(5), b=(0, 2, 4), kind="xy")
    api = visit(
        list(map(told, configurations)),
        [*integers("ab", 4), KINDS],
        objectives={"gain": "maximize", "cost": "minimize"},
        constraints=[limit("load", at_most=5)],
        baseline=configurations[0],
        seed=0,
    )
    api.patch(parameters=[*integers("a", 3), *integers("b", 4), KINDS]).raise_for_status()
    page.reload()
    with Client(server.url) as client:
        study = client.study(api.name)
        named = {"#progress": study.plot_progress(), "#front": study.plot_front()}
        named["#curves"] = study.plot_curves()
        effects = {name: study.plot_effect(name) for name in ("a", "kind")}
        (bars,) = study.plot_importance().data
    assert len(named["#progress"].data) == 5
    for card, figure in named.items():
        shown = [each for each in drawn(page.locator(card)) if each["name"] != "Chosen"]
        assert points(figure.data) == points(shown)
        assert [each.name for each in figure.data] == [each["name"] for each in shown]
    for name, figure in effects.items():
        place = page.locator("#effects figure", has=page.get_by_text(name, exact=True))
        assert points(figure.data) == points(drawn(place))
    meters = page.locator("#effects progress").evaluate_all("all => all.map(each => each.value)")
    assert meters == [share / bars.x[0] for share in bars.x]
