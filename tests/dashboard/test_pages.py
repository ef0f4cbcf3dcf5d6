"""The pages, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import downloaded
from tests.dashboard.rows import BASELINE, ROWS
from tests.support.api import RANDOM, TILTS, StudyApi, connect, tilts
from tests.support.commands import nextbest
from tests.support.server import Server

MARKUP = "<img src=x onerror=f()><a href=x>&amp;</a>"


def test_a_finished_study_says_so(page, visit):
    study = visit([{"parameters": tilts(), "value": 1}], TILTS)
    expect(page.locator("h1 .badge")).to_have_text("open")
    study.patch(parameters=[each | {"values": [2]} for each in TILTS])
    page.reload()
    expect(page.locator("h1 .badge")).to_have_text("finished")


def test_a_study_is_explained_and_its_answers_can_be_downloaded(page, visit):
    study = visit(ROWS, baseline=BASELINE, graph={"edges": [{"source": "a", "target": "b"}]})
    expect(page.locator("#best-tile .figure")).to_have_text("-4")
    expect(page.locator("#gain-tile .figure")).to_have_text("+87.50%")
    expect(page.locator("#progress .legendtext")).to_have_text(
        ["Result", "Best so far", "Baseline"]
    )
    expect(page.locator("#plan tbody tr")).to_have_count(2)
    expect(page.locator("#plan .outcome")).to_have_text(
        "reward: -32 → -4 (+87.50%) Evaluated in trial 5"
    )
    expect(page.locator("#graph .legendtext")).to_have_text(["Increase"])
    expect(page.locator("#advice-tile .figure")).to_have_text("Keep going")
    expect(page.locator("#surface .hm image")).to_have_count(3)
    expect(page.locator("#model .point")).to_have_count(len(ROWS))
    # Six scattered results predict one another badly.
    expect(page.locator("#trust-tile .figure")).to_have_text("Low")
    expect(page.locator("#plan .alert")).to_contain_text("the predicted gains are guesses")
    expect(page.locator("#effects, #interactions")).to_have_count(0)
    page.get_by_role("button", name="Show them anyway").click()
    expect(page.locator("#effects .js-line").first).to_be_attached()
    assert json.loads(downloaded(page, "#best")) == study.best()[0]
    assert (
        downloaded(page, "#plan").splitlines() == study.get("/plan", format="csv").text.splitlines()
    )

    page.get_by_label("At most this many changes").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#plan tbody tr")).to_have_count(1)
    expect(page.locator("#plan .badge")).to_have_text("Evaluated in trial 6")

    page.locator("#prediction").get_by_label("b", exact=True).select_option(label="6")
    with page.expect_request("**/predict") as asked:
        page.get_by_role("button", name="Predict").click()
    assert asked.value.post_data_json == {"parameters": {"a": 6, "b": 6}}
    expect(page.locator("#prediction output")).to_have_text(re.compile(r"reward \S+ ± \S+"))

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_refresh_keeps_zoom_scroll_sort_focus_and_details(page, visit):
    queued = [{"parameters": {"a": a, "b": 6}} for a in (2, 4, 6, 8)]
    study = visit([ROWS[1], *queued])
    plot = page.locator("#progress [data-plot]")
    area = plot.locator(".nsewdrag").bounding_box()
    page.mouse.move(area["x"] + 30, area["y"] + 30)
    page.mouse.down()
    page.mouse.move(area["x"] + 200, area["y"] + 120, steps=3)
    page.mouse.up()
    page.wait_for_function(
        "() => !document.querySelector('#progress [data-plot]').layout.xaxis.autorange"
    )
    page.locator("#trials").get_by_role("button", name="reward").press("Enter")
    expect(page.locator("#trials .opener").first).to_have_text("1")
    opener = page.get_by_role("button", name="Trial 1", exact=True)
    opener.press("Enter")
    expect(page.locator("#trials .details")).to_be_visible()
    place = "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range, scrollY]"
    before = plot.evaluate(place)

    study.tell({"number": 4}, 0)
    page.wait_for_function(
        "() => document.querySelector('#progress [data-plot]').data[0].x.length == 2"
    )
    expect(page.locator("#trials .opener")).to_have_text(["4", "1", "2", "3", "5"])
    expect(opener).to_be_focused()
    expect(page.locator("#trials .details")).to_be_visible()
    assert plot.evaluate(place) == before

    page.get_by_label("Exclude trial 4").press("Enter")
    expect(page.locator("#best-tile .figure")).to_have_text("-20")
    expect(page.get_by_label("Restore trial 4")).to_be_focused()
    assert study.trial({"number": 4})["excluded"]


def test_a_refresh_keeps_a_zoom_made_by_keyboard_and_the_page_of_the_table(page, visit):
    queued = [{"parameters": {"x": x}} for x in range(1, 130)]
    parameters = [{"name": "x", "type": "integer", "low": 0, "high": 200}]
    study = visit([{"parameters": {"x": 0}, "value": 0}, *queued], parameters)
    page.locator("#trials").get_by_label("Page number").fill("4")
    page.keyboard.press("Enter")
    expect(page.locator("#trials .opener").first).to_have_text("70")
    plot = page.locator("#progress [data-plot]")
    expect(plot.locator(".point")).to_have_count(1)
    low, high = plot.evaluate("plot => plot.layout.xaxis.range")
    plot.press("+")
    plot.press("ArrowRight")
    zoomed = plot.evaluate("plot => plot.layout.xaxis.range")
    assert zoomed == pytest.approx([low + share * (high - low) for share in (0.29, 0.99)])

    study.tell({"number": 70}, 1)
    page.wait_for_function("plot => plot.data[0].x.length == 2", arg=plot.element_handle())
    expect(page.locator("#trials tbody tr").first).to_contain_text("70best")
    assert plot.evaluate("plot => plot.layout.xaxis.range") == zoomed
    plot.press("0")
    assert plot.evaluate("plot => plot.layout.xaxis.range[1]") > 70


def test_a_plan_warns_that_the_live_configuration_breaks_a_constraint(page, visit):
    floor = {"type": "metric", "metric": "reward", "at_least": -10}
    visit([ROWS[0], ROWS[4]], baseline=BASELINE, constraints=[floor])
    expect(page.locator("#plan tbody tr")).to_have_count(2)
    expect(page.locator("#plan .alert")).to_contain_text("live configuration breaks a constraint")
    expect(page.locator("#trials tbody .badge")).to_have_text(["best", "breaks a constraint"])


def test_a_new_study_shows_how_to_start_even_under_a_proxys_path(page, http, server, name):
    StudyApi.create(http, name, TILTS[:1])
    root, strays = f"{server.url}/tools/nextbest", []

    def strip_path(route):
        if not route.request.url.startswith(root):
            strays.append(route.request.url)
        route.continue_(url=route.request.url.replace(root, server.url))

    page.goto("about:blank")
    with page.route("**", strip_path):
        page.goto(f"{root}/")
        page.get_by_role("link", name=name).click()
        expect(page.locator("#start pre").first).to_contain_text(f"NEXTBEST_URL={root}\n")
        expect(page.locator("#parameters td")).to_have_text(["a", "ordinal", "2, 4, 6, 8, 10"])
        page.get_by_role("link", name="API").click()
        page.locator("#list_studies summary").click()
        expect(page.locator("#list_studies .copyable")).to_contain_text(f"{root}/v1/studies")
        expect(page.locator("#list_studies .example")).to_contain_text("north")
    assert strays == []


def test_names_and_messages_stay_text_and_an_idle_page_reads_only_the_summary(page, visit, name):
    parameters = [{"name": MARKUP, "type": "categorical", "values": [MARKUP, "b", "c", "d", "e"]}]
    rows = [
        *(
            {"parameters": {MARKUP: value}, "value": n}
            for n, value in enumerate(["b", "c", MARKUP])
        ),
        {"parameters": {MARKUP: "d"}, "status": "failed", "message": MARKUP},
    ]
    study = visit(rows, parameters, objectives={MARKUP: "maximize"}, algorithm=RANDOM)
    study.ask_one(worker=MARKUP, lease_seconds=7200)
    expect(page.locator("#pending tbody tr")).to_contain_text([f"{MARKUP}"])
    expect(page.locator("#pending tbody td").last).to_have_text("2 h left")
    expect(page.locator("#failures td.message")).to_contain_text(MARKUP)
    expect(page.locator("#progress .ytitle")).to_have_text(MARKUP)
    expect(page.locator("#surface .xtitle")).to_have_text(MARKUP)
    page.locator("#surface [data-plot]").evaluate(
        "plot => Plotly.Fx.hover(plot, [{curveNumber: 0, pointNumber: 0}])"
    )
    expect(page.locator("#surface .hovertext")).to_contain_text(MARKUP)
    expect(page.locator("main img, svg a")).to_have_count(0)

    page.wait_for_event("request", lambda request: request.url.endswith(name))
    page.wait_for_event("request", lambda request: request.url.endswith(name))
    assert page.wait_for_event("request").url.endswith(f"/dashboard/studies/{name}")


def test_a_point_of_the_pareto_front_can_be_chosen(page, visit):
    rows = [{"parameters": tilts(a), "metrics": {"gain": a, "cost": a}} for a in (4, 8)]
    visit(rows, TILTS, objectives={"gain": "maximize", "cost": "minimize"}, baseline=tilts(4))
    expect(page.locator("#front .legendtext")).to_have_text(["Front", "Chosen", "Baseline"])
    expect(page.locator("#plan li")).to_have_text(
        ["gain: 4 → 8 (+100.00%)", "cost: 4 → 8 (+100.00%) worse"]
    )
    expect(page.locator("#best .note")).to_have_text("Trial 2: gain 8, cost 8.")
    page.locator("#trade-offs").get_by_label("1", exact=True).check()
    expect(page.locator("#best .note")).to_have_text("Trial 1: gain 4, cost 4.")
    expect(page.locator("#plan .empty")).to_be_visible()


def test_each_task_has_its_best(page, visit):
    tasks = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
    rows = [ROWS[0] | {"task": "day"}, ROWS[1] | {"task": "night"}, ROWS[2] | {"task": "day"}]
    visit([row | {"parameters": tilts() | row["parameters"]} for row in rows], TILTS, tasks=tasks)
    page.locator("#tasks").get_by_label("night").check()
    expect(page.locator("#best h2")).to_have_text("Best configuration for night")
    expect(page.locator("#progress .legendtext")).to_have_text(["day", "night"])
    expect(page.locator("#insights > header .badge")).to_have_text("Weighted mean over 2 tasks")
    expect(page.locator("#prediction option:checked").first).to_have_text("night")


def test_a_followers_answer_shows_beside_a_thousand_parameters(page, visit):
    cells = [{"name": f"cell {n}", "type": "boolean"} for n in range(999)]
    order = {"name": "order", "type": "permutation", "items": ["x", "y"]}
    row = {
        "parameters": {cell["name"]: True for cell in cells} | {"order": ["y", "x"]},
        "value": 1,
        "follower": {"parameters": {"a": 8}, "value": 0.5},
    }
    visit([row], [*cells, order], follower={"parameters": TILTS[:1]})
    expect(page.locator("#follower dd")).to_have_text(["8"])
    expect(page.locator("#best .pager")).to_contain_text("1\N{EN DASH}24 of 1,000")
    page.locator("#best").get_by_label("Find by name").press_sequentially("ORD")
    expect(page.locator("#best dd")).to_have_text(["y → x"])


def test_from_a_new_server_to_signing_in_and_being_revoked(page, tmp_path):
    with Server(tmp_path / "s.db", "--workers", "0") as server, connect(server.url) as http:
        page.goto(server.url)
        expect(page.locator("pre").first).to_contain_text(f'Client("{server.url}")')
        StudyApi.create(http, "mine", TILTS[:2]).add({"parameters": BASELINE})
        StudyApi.create(http, "theirs")
        expect(page.locator("tbody a")).to_have_text(["theirs", "mine"])

        database = ["--database", server.database]
        limits = ["--role", "viewer", "--study", "mine"]
        token = nextbest("token", "create", "guest", *limits, *database).strip()
        expect(page.get_by_label("Access token")).to_be_focused()
        page.keyboard.type("nb_wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        page.get_by_label("Access token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("tbody a")).to_have_text(["mine"])

        page.get_by_role("link", name="API").click()
        page.locator("#list_studies summary").click()
        page.locator("#list_studies").get_by_role("button", name="Send").click()
        expect(page.locator("#list_studies .reply")).to_contain_text('"name": "mine"')

        page.goto(f"{server.url}/studies/mine")
        expect(page.get_by_role("alert")).to_contain_text("No worker is alive")
        expect(page.locator("#trials th").last).to_have_text("Finished")
        assert "queued" in downloaded(page, "#trials")
        assert page.context.cookies() == []
        page.goto(f"{server.url}/studies/theirs")
        expect(page.locator("main .card")).to_have_count(1)
        expect(page.get_by_role("alert")).to_contain_text("token")

        page.goto(server.url)
        nextbest("token", "revoke", "guest", *database)
        expect(page.get_by_label("Access token")).to_be_visible()
        assert token not in server.log + page.url
