"""A guarded network in a real browser: on the dashboard, on its map, and in its sign-off."""

import json
import math
import shlex
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from nextbest_client import Client
from nextbest_client.signoff import write_sign_off
from tests.support import network
from tests.support.commands import nextbest
from tests.support.network import BELL, LINK, MARKUP

# Where a path of the map lies on the screen.
BOX = "path => path.getBoundingClientRect().toJSON()"


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def study(client):
    """Every stage has a result, whatever the cut. Trial 9 is unsafe."""
    edges = [{"source": "007", "target": BELL}, {"source": "power", "target": LINK}]
    created = client.create_study("mapped", graph={"edges": edges}, **network.SPEC)
    created.import_trials([*network.ENDS, *network.BETWEEN, network.UNSAFE])
    return created


@pytest.fixture
def signed(page, study, tmp_path):
    """Opens the sign-off of a plan, and fails the test if that fetches anything."""
    requests = []

    def opened(plan, of=study):
        write_sign_off(of, plan, path := tmp_path / "plan.html")
        page.goto(path.as_uri())
        return page

    def record(request):
        requests.append(request.url)

    page.on("request", record)
    yield opened
    page.remove_listener("request", record)
    assert set(requests) == {(tmp_path / "plan.html").as_uri()}


def column(table, number):
    return table.locator(f"tbody td:nth-child({number})")


def sectors(page, key):
    return page.locator(f'#map .sectors [data-key="{key}"]')


def pointed(page, x, y):
    page.mouse.move(x, y)
    return page.locator(".map-tip")


def test_the_sign_off_shows_users_text_as_text_and_prints(signed, study):
    plan = replace(study.plan(stages=3), message=None)
    page = signed(plan)
    expect(page.locator("#verdict h2")).to_have_text("Every stage is simulated and safe")
    expect(page.locator(".figure")).to_have_text(["+61.67%", "-1.50%", "3", "3 of 3"])
    expect(page.locator("#changes h3")).to_contain_text(
        [f"Simulated in trial {stage.trial}." for stage in plan.stages]
    )
    expect(page.locator("#rollback h3")).to_contain_text([f"Undo stage {n}" for n in (3, 2, 1)])
    shown = [name.replace(BELL, r"omni\x07\u202e") for name in network.WORST_FIRST]
    expect(column(page.locator("#areas table").first, 1)).to_have_text(shown)
    expect(sectors(page, 3)).to_be_attached()
    expect(page.locator("img, main a")).to_have_count(0)
    assert "NOT CHECKED" not in page.content()

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.pdf(format="A4").count(b"/Type /Page\n") in (4, 5)


def test_the_sign_off_of_a_prediction_looks_like_one(signed, study):
    page = signed(replace(network.only_predicted(study.plan(), worst=97), message=MARKUP))
    expect(page.locator("#verdict.bad .message")).to_have_text(MARKUP)
    expect(page.locator("nav")).to_contain_text("NOT CHECKED")
    expect(page.locator("#signatures p")).to_contain_text("is not checked")
    expect(page.locator("#map figcaption b").last).to_have_text("Each area, only predicted")
    expect(page.locator(".map-legend").first).to_contain_text("Changed, only predicted (4)")
    expect(page.locator(".map-legend").last).to_contain_text("Breaks its guard (1)")
    expect(page.locator(".good")).to_have_count(0)


def test_the_map_is_to_scale_and_tells_bands_and_directions_apart(signed, study):
    page = signed(study.plan(stages=3))
    areas = page.locator("#map figure").last
    areas.scroll_into_view_if_needed()
    expect(areas.locator(".map-legend button")).to_have_text(
        [
            "Uses over half its margin (1)",
            "Loses, within its guard (1)",
            "Within 0.1% of live (1)",
            "Gains (1)",
            "Gains 5% or more (1)",
        ]
    )
    expect(page.locator(".map-remark")).to_contain_text("position: 2 of the results of areas")
    north, east, omni = (sectors(page, key).evaluate(BOX) for key in ("soars", "loses", "gains"))
    x, y, reach = east["left"], north["bottom"], east["width"]
    assert (x, y) == pytest.approx(
        (north["x"] + north["width"] / 2, east["y"] + east["height"] / 2), abs=2
    )

    length, unit = areas.locator(".scale text").first.text_content().split()
    bar = areas.locator(".scale path").evaluate("path => path.getBBox().width")
    metres = float(length) * {"m": 1, "km": 1000}[unit] / bar
    assert (omni["x"] + omni["width"] / 2 - x) * metres == pytest.approx(1000, rel=0.02)

    expect(pointed(page, x, y - 0.4 * reach).locator("b")).to_have_text("007")
    outer = pointed(page, x, y - 0.85 * reach)
    expect(outer).to_contain_text("=1+1")
    expect(outer).to_contain_text("motor 2 → 6")
    expect(outer).to_contain_text("coverage 100 → 98.5 (-1.50%, at least 98)")
    expect(pointed(page, x + reach / 2, y).locator("b")).to_have_text(MARKUP)
    expect(pointed(page, x - reach / 2, y)).to_be_empty()

    areas.get_by_label("Metric of the areas").select_option("capacity")
    expect(areas.locator(".map-legend")).to_contain_text("Gains 5% or more (4)")


def test_the_map_zooms_finds_and_filters(signed, study):
    page = signed(study.plan(stages=3))

    def distance():
        page.evaluate("new Promise(requestAnimationFrame)")
        boxes = [sectors(page, key).evaluate(BOX) for key in ("same", "gains")]
        return math.dist(
            *((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes)
        )

    whole, canvas = distance(), page.locator("#map svg").first
    canvas.press("+")
    assert distance() == pytest.approx(1.6 * whole, rel=0.01)
    canvas.press("0")
    assert distance() == pytest.approx(whole)

    page.get_by_label("Find a cell or area").fill("PARK")
    expect(page.locator(".map-tip b")).to_have_text(LINK)
    page.get_by_role("button", name="Stage 2").click()
    expect(page.locator("#map figure").first.locator(".sectors :not(.faded)")).to_have_attribute(
        "data-key", "2"
    )


def test_the_dashboard_shows_stages_areas_groups_and_broken_guards(
    page, server, study, tmp_path, monkeypatch
):
    page.goto(f"{server.url}/studies/{study.name}")
    expect(page.locator(".heading")).to_contain_text(
        "coverage in every area ≥\u00a0the baseline's less 2% · changes that cost at most 6.5"
    )
    expect(column(page.locator("#areas"), 1)).to_have_text(network.WORST_FIRST)
    expect(page.locator(".map-legend").first).to_have_text("Changed (4)")
    page.get_by_label("Zoom in").click()

    page.get_by_label("Stages", exact=True).select_option(label="3\u00a0stages")
    plan, stages = study.plan(stages=3), page.get_by_role("table", name="the stages")
    expect(column(stages, 5)).to_have_text([f"Trial {stage.trial}" for stage in plan.stages])
    expect(column(stages, 3)).to_have_text([f"{stage.cost:g}" for stage in plan.stages])
    expect(page.locator("#map svg.zoomed")).to_have_count(2)
    expect(page.locator(".map-legend").first).to_contain_text("Stage 3")
    assert page.url.endswith("?stages=3")
    monkeypatch.chdir(tmp_path)
    nextbest(*shlex.split(page.locator("#plan code").inner_text())[1:], "--url", server.url)
    assert "Stage 3 of 3" in (tmp_path / "plan.html").read_text(encoding="utf-8")

    light = sectors(page, "soars").evaluate("path => getComputedStyle(path).fill")
    page.get_by_role("button", name="Dark theme").click()
    expect(sectors(page, "soars")).not_to_have_css("fill", light)
    page.get_by_role("button", name="Light theme").click()

    expect(page.locator("#graph .textpoint")).to_have_count(len(network.GROUPS) + 1)
    expect(page.locator("#trials .badge").first).to_have_text("breaks 2\u00a0guards")
    page.get_by_role("button", name="Trial 9", exact=True).click()
    expect(page.get_by_role("table", name="guards that trial 9").locator("td")).to_have_text(
        ["coverage of 007", "90", "≥ 98", "coverage of nowhere", "not told", "≥ 98"]
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth === 360")


def test_the_dashboard_follows_a_network_from_its_setup_to_unchecked_stages(
    page, server, client, name
):
    study = client.create_study(name, **network.SPEC)
    page.goto(f"{server.url}/studies/{name}?stages=3")
    expect(column(page.locator("#parameters"), 4)).to_have_text(["1", "1.25", "1"])
    expect(column(page.locator("#groups"), 2).last).to_have_text("none: an area")
    expect(page.locator(".map-legend")).to_have_text("Cells (4)")
    printed = json.loads(page.locator("#start > pre").inner_text())
    assert printed == {"metrics": {"capacity": 0.5}, "parts": {"007": {"coverage": 0.5}}}

    study.import_trials(network.ENDS)
    expect(page.locator("#plan")).to_contain_text("2 of the stages are only predicted")
    expect(page.locator("#gain-tile")).to_contain_text("Not every stage is simulated")
    expect(page.locator('#gain-tile[data-tone="good"], .outcome [data-tone="good"]')).to_have_count(
        0
    )
    expect(page.locator(".map-legend").first).to_contain_text("Stage 1, only predicted")


def test_an_azimuth_turns_the_short_way_across_north(page, server, client, name, tmp_path):
    azimuth = {"name": "azimuth", "type": "ordinal", "values": [0, 10, 340, 350], "period": 360}
    study = client.create_study(
        name,
        [azimuth],
        objectives={"capacity": "maximize"},
        groups=[{"name": "cell", "parameters": ["azimuth"], **network.WEST, "azimuth": 350}],
        baseline={"azimuth": 350},
    )
    study.import_trials(
        {"parameters": {"azimuth": degrees}, "value": value}
        for value, degrees in enumerate([340, 350, 0, 10], 1)
    )
    page.goto(f"{server.url}/studies/{name}")
    expect(page.locator("#plan tbody td")).to_contain_text(["350", "10", "+20"])
    expect(page.locator("#surface .xtick")).to_have_text(["340", "350", "0", "10"])

    write_sign_off(study, study.plan(), tmp_path / "plan.html")
    page.goto((tmp_path / "plan.html").as_uri())
    expect(page.locator("#changes tbody td")).to_contain_text(["350", "10", "+20"])
    expect(page.locator("#rollback tbody td")).to_contain_text(["10", "350", "-20"])
    arrow, sector = page.locator("#map .lines").evaluate(BOX), sectors(page, 1).evaluate(BOX)
    assert sector["left"] < arrow["left"] < arrow["right"] < sector["right"]
    assert arrow["top"] < sector["top"]


def test_a_change_shows_what_it_protects(page, server, study):
    plan = study.plan(stages=3).raw
    limits = [("coverage", MARKUP), ("load", None), ("coverage", "007")]
    plan["changes"][0]["protects"] = [{"metric": metric, "part": part} for metric, part in limits]
    with page.route("**/plan?*", lambda route: route.fulfill(json=plan)):
        page.goto(f"{server.url}/studies/{study.name}?stages=3")
        protects = page.locator("#plan .protects").first
        expect(protects).to_have_text("Protects </script><img…>&amp;, load +1")
        expect(protects).to_have_attribute(
            "title", f"coverage of {MARKUP}\nload of the total\ncoverage of 007"
        )
