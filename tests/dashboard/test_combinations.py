"""Pages of studies that have several features at once."""

import csv

from playwright.sync_api import expect

from tests.api.kinds.test_plans_with_tasks import CELLS, LIVE, TWO, everything, on, tasks
from tests.dashboard.browser import downloaded

ROWS = everything("day", "night")


def test_the_plan_follows_the_chosen_task(page, visit):
    visit(ROWS, CELLS, baseline=LIVE, tasks=tasks("per_task"))
    expect(page.locator("#plan li")).to_have_text(["reward: 10 → 20 (+100.00%)"])
    page.get_by_label("Task of the plan").select_option(label="night")
    expect(page.locator("#best h2")).to_have_text("Best configuration for night")
    page.reload()
    expect(page.locator("#plan li")).to_have_text(["reward: 15 → 20 (+33.33%)"])
    expect(page.locator("#gain-tile .note")).to_contain_text("For night")
    changes = csv.DictReader(downloaded(page, "#plan").splitlines())
    assert {each["parameter"]: each["new"] for each in changes} == {"a": "1", "b": "2"}


def test_each_task_has_a_front_and_a_plan_towards_its_points(page, visit):
    visit(ROWS, CELLS, baseline=LIVE, tasks=tasks("per_task"), objectives=TWO)
    expect(page.locator("#trade-offs tbody tr")).to_have_count(4)
    page.locator("#trade-offs").get_by_label("10", exact=True).check()
    expect(page.locator("#plan li").first).to_have_text("reward: 10 → 19 (+90.00%)")
    page.get_by_label("Task of the front").select_option(label="night")
    expect(page.locator("#trade-offs tbody tr")).to_have_count(2)
    expect(page.locator("#plan li").first).to_have_text("reward: 15 → 20 (+33.33%)")
    expect(page.locator("#front .legendtext")).to_have_count(4)
    counts = page.locator("#front [data-plot]").evaluate("p => p.data.map(each => each.x.length)")
    assert counts == [14, 2, 1, 1]


def test_the_front_of_the_average_has_plans_and_a_trial_shows_its_parts(page, visit):
    with_parts = on("day", 3, 3) | {"parts": {"a": 1.5, "b": {"reward": 2, "load": 3}}}
    visit([*ROWS, with_parts], CELLS, baseline=LIVE, tasks=tasks("average"), objectives=TWO)
    expect(page.locator("#trade-offs tbody tr")).to_have_count(3)
    page.locator("#trade-offs").get_by_label("6", exact=True).check()
    expect(page.locator("#plan li").first).to_have_text("reward: 11.25 → 16.75 (+48.89%)")
    expect(page.locator("#plan .outcome > .badge")).to_have_text("Evaluated on every task")
    expect(page.locator("#front .legendtext")).to_have_text(["Front", "Chosen", "Baseline"])
    page.locator("#trials").get_by_role("button", name="Trial 33", exact=True).click()
    expect(page.locator("#trials .details")).to_contain_text("reward 2, load 3")


def test_a_study_with_a_target_is_shown_for_that_task(page, visit):
    items = [{"name": "day", "cost": 0.1}, {"name": "night"}]
    visit(ROWS, CELLS, baseline=LIVE, tasks={"goal": "target", "target": "night", "items": items})
    expect(page.locator("#best h2")).to_have_text("Best configuration for night")
    expect(page.locator("#plan li")).to_have_text(["reward: 15 → 20 (+33.33%)"])
    expect(page.locator("#insights > header .badge")).to_have_text("For night")
    expect(page.locator("#progress option:checked")).to_have_text("night")
    expect(page.get_by_label("Task of the plan")).to_have_count(0)
