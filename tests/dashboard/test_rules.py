from playwright.sync_api import expect

from tests.support.api import StudyApi
from tests.support.expressions import choice, integers


def test_a_new_study_shows_its_rules_as_text(page, http, server, name):
    text = "a * a <= 16 or tag != '<b>bold</b>'"
    rule = {"type": "expression", "expression": text, "names": {"a": "S1A.tilt"}}
    parameters = [*integers(["S1A.tilt"], 0, 9), *choice("tag", "<b>bold</b>", "plain")]
    StudyApi.create(http, name, parameters, constraints=[rule])
    page.goto(f"{server.url}/studies/{name}")
    expect(page.locator("#rules td")).to_have_text([text, "a is S1A.tilt"])
    expect(page.locator(".heading")).to_contain_text(text)
