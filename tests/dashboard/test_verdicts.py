"""A page says what the server says, and its parts agree with each other."""

import csv
import itertools
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import downloaded
from tests.dashboard.rows import BASELINE, ROWS, result
from tests.support.api import RANDOM, StudyApi, tilts

PLAN_AS_JSON = re.compile(r"/plan\?(?!.*format=csv)")
PARETO = {"gain": "maximize", "cost": "minimize"}


def numbers_in(text):
    return [float(each.replace(",", "")) for each in re.findall(r"[-+]?\d[\d.,]*(?:e-?\d+)?", text)]


def set_limit(page, text):
    page.get_by_label("At most this many changes").fill(text)
    page.keyboard.press("Enter")


def test_a_predicted_plans_headline_is_the_sum_of_its_steps(page, visit):
    rows = [result(a, b, 100 + a + b) for a, b in [(2, 2), *itertools.product((4, 6, 8), repeat=2)]]
    # 120, mistyped.
    study = visit([*rows, result(10, 10, 1200)], baseline=BASELINE)
    set_limit(page, "1")
    expect(page.locator("#plan .outcome .badge")).to_have_text("Predicted only")
    plan = study.get("/plan", max_changes=1).json()
    share = 100 * plan["predicted_gain"] / plan["baseline"]["predicted"]["reward"]["mean"]
    headline = page.locator("#plan li").inner_text()
    assert headline.count("±") == 2
    assert numbers_in(headline)[-1] == pytest.approx(share, abs=0.01)
    expect(page.locator("#gain-tile .figure")).to_have_text(f"{share:+.2f}%")
    (total,) = numbers_in(page.locator("#plan .totals").inner_text())
    assert total == pytest.approx(plan["predicted_gain"], rel=1e-3)


def test_the_plan_that_is_shown_is_the_one_that_is_downloaded(page, visit):
    floor = {"type": "metric", "metric": "reward", "at_least": 0.5, "relative": True}
    rows = [result(2, 2, 8), result(6, 4, 9)]
    study = visit(rows, baseline=BASELINE, constraints=[floor])
    box = page.get_by_label("At most this many changes")
    expect(page.locator("#plan tbody tr")).to_have_count(2)
    # The click leaves the field, and nothing else has.
    box.fill("1")
    assert len(list(csv.DictReader(downloaded(page, "#plan").splitlines()))) == 1
    study.exclude({"number": 1})
    expect(page.locator("#plan .empty")).to_contain_text("once there is a best")
    study.exclude({"number": 1}, False)
    expect(page.locator("#plan tbody tr")).to_have_count(1)
    expect(box).to_have_value("1")
    page.reload()
    expect(page.locator("#plan tbody tr")).to_have_count(1)
    expect(box).to_have_value("1")

    for wrong in ("2.5", "-1", "two"):
        set_limit(page, wrong)
        expect(box).to_have_attribute("aria-invalid", "true")
        expect(page.locator("#plan .empty")).to_contain_text("whole number")
    page.locator("#plan").get_by_role("button", name="Download").click()
    expect(page.locator(".notice")).to_contain_text("whole number")


def test_a_plan_of_no_gain_goes_as_soon_as_there_is_a_better_result(page, visit):
    study = visit([result(2, 2, 100)], baseline=BASELINE, algorithm=RANDOM)
    expect(page.locator("#plan .empty")).to_contain_text("beats the live configuration")
    expect(page.locator("#gain-tile .figure")).to_have_text("No gain")
    study.ask_one()
    held = []
    with page.route(PLAN_AS_JSON, held.append), page.expect_request("**/plan?*"):
        study.add(result(6, 6, 105))
        expect(page.locator("#best-tile .figure")).to_have_text("105")
        assert "beats" not in page.locator("#plan").inner_text()
        assert "No gain" not in page.locator("#gain-tile").inner_text()
    expect(page.locator("#gain-tile .figure")).to_have_text("+5.00%")

    study.add(result(8, 8, 110))
    with page.route(PLAN_AS_JSON, held.append):
        expect(page.locator("#best-tile .figure")).to_have_text("110")
        expect(page.locator("#gain-tile .note")).to_have_text("+5.00% before the latest best")
        expect(page.locator("#plan .note").first).to_contain_text("best of the first 2 results")
        downloaded(page, "#plan")
        expect(page.locator(".notice")).to_contain_text("newer results than the page had")


def click_on_the_front(page, x, y):
    plot = page.locator("#front [data-plot]")
    plot.scroll_into_view_if_needed()
    (left, right), (low, high) = plot.evaluate("p => [p.layout.xaxis.range, p.layout.yaxis.range]")
    area = plot.locator(".nsewdrag").bounding_box()
    across, down = (x - left) / (right - left), (high - y) / (high - low)
    page.mouse.move(area["x"] + across * area["width"], area["y"] + down * area["height"], steps=3)
    expect(plot.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def test_a_point_of_the_front_is_chosen_whatever_lies_on_it_and_stays_chosen(page, visit):
    def row(a, b, gain, cost):
        return {"parameters": {"a": a, "b": b}, "metrics": {"gain": gain, "cost": cost}}

    rows = [row(2, 2, 1, 1), row(4, 2, 5, 5), row(4, 4, 5, 5.001), row(8, 2, 9, 9)]
    study = visit(rows, objectives=PARETO, baseline=BASELINE)
    shown = page.locator("#best .note")
    expect(shown).to_contain_text("Trial 4:")
    expect(page.locator("#front .legendtext")).to_have_count(4)
    # Under the baseline's diamond, and under a result that it beats by a hair.
    click_on_the_front(page, 1, 1)
    expect(shown).to_contain_text("Trial 1:")
    click_on_the_front(page, 5, 5.05)
    expect(shown).to_contain_text("Trial 2:")

    study.add(row(10, 2, 12, 12))
    expect(page.locator("#trade-offs tbody tr")).to_have_count(4)
    page.reload()
    expect(shown).to_contain_text("Trial 2:")
    study.exclude({"number": 2})
    expect(page.locator("#front .alert")).to_contain_text("Trial 2, which you chose, has been excl")
    study.add(row(6, 6, 6, 4))
    study.exclude({"number": 2}, False)
    expect(page.locator("#front .alert")).to_contain_text("Trial 2, which you chose, is beaten")


def test_an_expired_trial_is_listed_with_its_worker_and_time(page, visit):
    study = visit(ROWS[:1], algorithm=RANDOM)
    page.set_viewport_size({"width": 360, "height": 700})
    released, lost = study.ask_one(worker="rack-6"), study.ask_one(worker="rack-7", lease_seconds=1)
    study.act(released, "release")
    rows = page.locator("#failures tbody tr")
    expect(rows).to_have_text([re.compile("lease ran out.*rack-7"), re.compile("back.*rack-6")])
    expect(rows.first.locator("time")).to_have_attribute("datetime", lost["expires_at"])
    rows.first.scroll_into_view_if_needed()
    expect(rows.first.get_by_text("rack-7")).to_be_in_viewport(ratio=1)
    expect(page.locator("#results-tile .note")).to_have_text("2 expired")
    page.locator("#trials").get_by_label("Show").select_option(label="expired (2)")
    assert len(list(csv.DictReader(downloaded(page, "#trials").splitlines()))) == 2


def test_the_changes_of_the_best_come_first(page, visit):
    cells = [{"name": f"S{n}", "type": "boolean"} for n in range(63)]
    live = {cell["name"]: False for cell in cells}
    changed = [f"S{n}" for n in range(5, 63, 6)]
    best = live | dict.fromkeys(changed, True)
    visit(
        [{"parameters": live, "value": 1}, {"parameters": best, "value": 2}], cells, baseline=live
    )
    expect(page.locator("#best .changed dt")).to_have_text(changed)
    assert page.locator("#best dt").all_inner_texts()[: len(changed)] == changed
    page.get_by_role("button", name="Trial 2", exact=True).click()
    expect(page.locator("#trials .details mark")).to_have_count(len(changed))


def test_fallbacks_are_named(page, http, server, name):
    study = StudyApi.create(http, name, algorithm=RANDOM)
    study.add({"parameters": tilts(), "value": 1})
    ids = [(trial["id"],) for trial in study.ask(2)["trials"]]
    # No study is known to make the model fail.
    with closing(sqlite3.connect(server.database, timeout=60)) as database, database:
        database.executemany("UPDATE trials SET origin = 'fallback' WHERE id = ?", ids)
    page.goto(f"{server.url}/studies/{name}")
    expect(page.locator("main > .alert")).to_contain_text("2 trials are fallbacks")
    expect(page.locator("#trials .badge", has_text="fallback")).to_have_count(2)


def test_a_relative_limit_is_given_by_its_margin(page, visit):
    limit = {"type": "metric", "metric": "reward", "at_least": 0.99, "relative": True}
    visit(ROWS[:1], baseline=BASELINE, constraints=[limit])
    expect(page.locator(".heading")).to_contain_text("reward ≥ the baseline's less 1%")


def test_trust_and_the_model_are_the_servers_words(page, visit):
    study = visit([result(a, b) for a, b in itertools.product((2, 4, 8, 10), repeat=2)])
    study.ask_one()
    trust = study.get("/insights").json()["model"]["trust"]
    expect(page.locator("#trust-tile .figure")).to_have_text(trust.capitalize())
    expect(page.locator("#insights > .note")).to_have_text(study.get().json()["model"])


def test_a_doubt_of_the_best_reaches_its_card_the_plan_and_the_tiles(page, visit):
    pairs = itertools.product((2, 4, 6), (2, 4, 6, 8))
    rows = [result(a, b, 0.8 + (a + b) / 1000) for a, b in pairs]
    study = visit([*rows, result(10, 10, 88), result(10, 2, 88)], baseline=BASELINE)
    expect(page.locator("#best .alert")).to_have_text(study.get("/best").json()["message"])
    expect(page.locator("#plan .alert").first).to_have_text(study.get("/plan").json()["message"])
    expect(page.locator("#plan li small")).to_contain_text("Predicted:")
    for tile in ("#best-tile", "#gain-tile"):
        expect(page.locator(tile)).to_have_attribute("data-tone", "warn")


def test_a_gain_that_noise_could_explain_is_not_shown_as_one(page, visit):
    runs = {(2, 2): (9, 11, 8, 12), (6, 6): (12.5, 8.5, 11, 9.5), (10, 4): (7, 12, 9, 10)}
    rows = [result(*pair, value) for pair, values in runs.items() for value in values]
    study = visit(rows, baseline=BASELINE, noisy=True)
    expect(page.locator("#plan .alert").first).to_have_text(study.get("/plan").json()["message"])
    expect(page.locator("#gain-tile .note")).to_contain_text("See the plan's warning")
    assert page.locator("#gain-tile").get_attribute("data-tone") != "good"
    assert "beats the live" not in "".join(page.locator("#plan .empty").all_inner_texts())


def test_changes_that_go_together_share_a_step_and_a_prediction_names_a_broken_rule(page, visit):
    equal = {"type": "linear", "coefficients": {"a": 1, "b": -1}, "at_least": 0, "at_most": 0}
    study = visit([result(a, a) for a in (2, 6, 10)], baseline=BASELINE, constraints=[equal])
    expect(page.locator("#plan tbody td:first-child")).to_have_text(["1", "1"])
    expect(page.locator("#plan tbody tr").first).to_contain_text("with the next")
    page.locator("#prediction").get_by_label("b", exact=True).select_option(label="4")
    page.get_by_role("button", name="Predict").click()
    message = study.post("/predict", parameters={"a": 6, "b": 4}).json()["message"]
    expect(page.locator("#prediction output .alert")).to_have_text(message)


def test_the_best_on_average_names_its_trials(page, visit):
    tasks = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}
    parameters = [{"name": "on", "type": "boolean"}]
    rows = [
        {"parameters": {"on": on}, "task": task, "value": 10 * on + len(task)}
        for on in (False, True)
        for task in ("day", "night")
    ]
    visit(rows, parameters, tasks=tasks)
    expect(page.locator("#best .note")).to_contain_text(
        "reward 14. It has run on every task: day (trial 3), night (trial 4)."
    )
    expect(page.locator("#best .badge")).to_have_count(0)
    expect(page.locator("#trials tbody .badge")).to_have_text(["best"] * 2 + ["complete"] * 2)
