"""Pages of a conditional space, and of one that has changed."""

import csv

from playwright.sync_api import expect

from tests.dashboard.browser import downloaded
from tests.dashboard.rows import ROWS
from tests.support import api
from tests.support.branches import BEST, LIVE, MODELS, accuracy, distinct_draws
from tests.support.histories import integers, row, rows

NOTHING = "\N{EN DASH}"
PLACED = [
    {"name": "all", "parameters": ["model", "trees", "degree"], "latitude": 45, "longitude": 7}
]


def cells(page, card, heading):
    """A column's, once the table has that heading."""
    expect(page.locator(f"{card} th", has_text=heading).first).to_be_visible()
    place = page.locator(f"{card} th").all_inner_texts().index(heading) + 1
    return page.locator(f"{card} tbody tr td:nth-child({place})")


def traces(page, card):
    expect(page.locator(f"{card} .scatterlayer").first).to_be_attached()
    data = page.locator(f"{card} [data-plot]").first.evaluate("plot => plot.data")
    return {each.get("name"): (each["x"], each["y"]) for each in data if each["x"]}


def test_no_card_shows_a_value_of_an_inactive_parameter(page, visit):
    draws = [LIVE, BEST, *distinct_draws(MODELS, 40)]
    study = visit([row(LIVE, "failed")], MODELS, baseline=LIVE, groups=PLACED, seed=0)
    expect(cells(page, "#parameters", "Active when").nth(3)).to_have_text("kernel is poly")
    live = ["(inactive)", "forest", "(inactive)", "(inactive)", "2", "null", "2"]
    expect(cells(page, "#parameters", "Live")).to_have_text(live)

    study.add(*rows(draws, accuracy))
    expect(page.locator("#best dt")).to_have_text(list(BEST))
    expect(page.locator("#best dd").first).to_have_text("1live: (inactive)")
    expect(page.locator("#plan .note").first).to_contain_text("2 changes")
    new = ["svm", "(inactive)", "(inactive)", "1", "poly", "5", "4"]
    expect(cells(page, "#plan", "New")).to_have_text(new)
    page.locator("#map input").fill("all")
    expect(page.locator("#map")).to_contain_text("trees 2 → (inactive)")
    degree = page.locator("#effects figure", has_text="degree")
    expect(degree).to_contain_text("Where kernel is poly")
    expect(degree.locator(".shapelayer path")).to_have_count(1)

    page.locator("#trials").get_by_role("button", name="degree").click()
    degrees = sorted((str(each["degree"]) for each in draws if "degree" in each), reverse=True)
    expect(cells(page, "#trials", "degree")).to_have_text(
        [*degrees, *NOTHING * (20 - len(degrees))]
    )
    page.locator("#trials").get_by_role("button", name="Trial 3", exact=True).click()
    expect(page.locator("#trials .details table").first.locator("td.name")).to_have_text(list(BEST))

    form = page.locator("#prediction")
    form.get_by_label("Start").select_option(label="From the live values")
    form.get_by_label("model").select_option(label="svm")
    expect(form.locator(".fields label")).to_have_count(4)
    form.get_by_role("button", name="Predict").click()
    expect(form.locator("output")).to_have_text("Correct cost, kernel first.")
    form.get_by_label("cost").fill("0.5")
    form.get_by_label("kernel").select_option(label="poly")
    form.get_by_label("degree").fill("4")
    form.get_by_role("button", name="Predict").click()
    assert abs(float(form.locator("output b").inner_text().split()[0]) - 6) < 0.5


def test_a_surface_marks_only_the_results_that_have_both_its_parameters(page, visit):
    # Every object has a property of this name.
    parameters = [*integers(["on"], 1), integers(["valueOf"], 6)[0] | {"when": {"on": [1]}}]
    visit([row({"on": 0}, 9), *(row({"on": 1, "valueOf": x}, x) for x in (0, 2, 5))], parameters)
    assert traces(page, "#surface") == {None: ([1, 1, 1], [0, 2, 5])}
    expect(page.locator("#surface .note")).to_contain_text("Where valueOf is inactive")
    expect(cells(page, "#trials", "valueOf")).to_have_text(["5", "2", "0", NOTHING])


def test_an_open_page_follows_a_change_of_the_spec(page, visit):
    study = visit(ROWS, graph={"edges": [{"source": "a", "target": "b", "weight": 1}]})
    assert traces(page, "#progress")["Best so far"] == ([1, 2, 4, 5, 6], [-32, -20, -8, -4, -4])
    api.expect(study.http.get(f"/dashboard/studies/{study.name}/drawing"))

    narrowed = {"name": "a", "type": "ordinal", "values": [2, 4, 10]}
    graph = {"edges": [{"source": "a", "target": "c", "weight": 1}]}
    changes = {"parameters": [narrowed, *integers("c")], "earlier_values": {"c": 7}, "graph": graph}
    api.expect(study.patch(**changes))
    expect(cells(page, "#trials", "b (removed)")).to_have_text(["8", "4", "8", "10", "4", "2"])
    expect(cells(page, "#trials", "a")).to_have_text(["2", "6", "8", "4", "10", "2"])
    expect(cells(page, "#trials", "c")).to_have_text(["7"] * 6)
    shown = traces(page, "#progress")
    assert shown["Outside the space"] == ([4, 5], [-8, -4])
    assert shown["Best so far"][1][-1] == -20
    assert traces(page, "#surface")[None][1] == [7]
    drawing = api.expect(study.http.get(f"/dashboard/studies/{study.name}/drawing"))
    assert drawing["nodes"] == ["a", "c"]

    page.get_by_label("Show").select_option(label="outside the space")
    page.locator("#trials").get_by_role("button", name="b (removed)").click()
    expect(cells(page, "#trials", "Trial")).to_have_text(["4", "5"])
    expect(cells(page, "#trials", "Status")).to_have_text(["complete, outside"] * 2)
    table = list(csv.DictReader(downloaded(page, "#trials").splitlines()))
    assert [(each["a"], each["b"], each["c"], each["outside"]) for each in table[2:4]] == [
        ("4", "10", "7", ""),
        ("8", "8", "7", "true"),
    ]
