"""How the trials show a correction, what was really run, and what was not measured."""

from playwright.sync_api import expect


def test_a_trial_shows_what_it_had_before(page, visit):
    rows = [{"parameters": {"a": a, "b": 2}, "metrics": {"reward": 1, "cost": 90}} for a in (2, 4)]
    study = visit(rows, objectives={"reward": "maximize", "cost": "minimize"})
    told = {"metrics": {"reward": 2, "cost": None}, "parameters": {"a": 6}}
    study.tell({"number": 2}, **told, replace=True)
    row = page.locator("#trials tbody tr").first
    expect(row).to_contain_text("lacks a metric corrected")
    row.get_by_role("button", name="Trial 2", exact=True).click()
    for text in ("SuggestedValuea4", "costnot measured", "1. cost90"):
        expect(page.locator("#trials .details")).to_contain_text(text)
