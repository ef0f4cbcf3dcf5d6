"""A page that changes by itself, in the hands of a user."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.rows import BASELINE, ROWS, result
from tests.support.api import RANDOM, TILTS, StudyApi, connect
from tests.support.server import Server

NARROW = {"width": 360, "height": 700}


def middle_of(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_rows_hold_still_under_the_pointer_and_an_exclusion_can_be_undone(page, visit):
    study = visit(ROWS[:2], algorithm=RANDOM)
    button = page.get_by_label("Exclude trial 2")
    button.hover()
    aim = middle_of(button)
    # Enough to push the trial off its page, and to put more cards above the table.
    study.add(*ROWS[2:], *[result(10, 10) | {"value": None, "status": "failed"}] * 20)
    study.ask_one()
    for awaited in ("#pending tbody", "#failures tbody", "#prediction", "#trials .footer .note"):
        expect(page.locator(awaited)).to_be_attached()
    assert middle_of(button) == pytest.approx(aim, abs=1)

    page.mouse.dblclick(*aim)
    expect(page.locator(".notice span")).to_have_text("Trial 2 is excluded.")
    expect(page.get_by_label("Restore trial 2")).to_be_visible()
    assert [trial["number"] for trial in study.trials() if trial["excluded"]] == [2]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".notice span")).to_have_text("Trial 2 counts again.")
    assert not study.trial({"number": 2})["excluded"]
    page.mouse.move(0, 0)
    expect(page.locator("#trials .opener").first).to_have_text("27")


def test_what_if_marks_each_wrong_field_and_keeps_its_answer_current(page, visit):
    parameters = [
        {"name": "rate", "type": "float", "low": 0, "high": 1},
        {"name": "size", "type": "integer", "low": 0, "high": 100, "step": 10},
        {"name": "order", "type": "permutation", "items": ["dry", "cure", 3]},
    ]

    def row(rate, size, value, order=("dry", "cure", 3)):
        return {"parameters": {"rate": rate, "size": size, "order": list(order)}, "value": value}

    study = visit([row(0.1, 0, 1), row(0.5, 50, 3), row(0.9, 100, 2)], parameters)
    card = page.locator("#prediction")
    fields = [card.get_by_label(name, exact=True) for name in ("rate", "size", "order")]

    def enter(*texts):
        for field, text in zip(fields, texts, strict=True):
            field.fill(text)
        page.keyboard.press("Enter")

    for texts in (("abc", "15", "dry, dry, 3"), ("0,5", "", "dry"), ("2", "1e9", "")):
        enter(*texts)
        expect(card.locator("[aria-invalid]")).to_have_count(3)
        expect(card.locator("output")).to_have_text("Correct rate, size, order first.")
    expect(card.locator("small").first).to_have_text("A number from 0 to 1")

    wanted = row(0.3, 20, 50, (3, "dry", "cure"))
    for order in ("3, dry,cure", "3 dry cure", "3 -> dry -> cure", '[3, "dry", "cure"]'):
        with page.expect_request("**/predict") as asked:
            enter(" .3", "20", order)
        assert asked.value.post_data_json["parameters"] == wanted["parameters"]
    expect(card.locator("output b")).to_have_text(re.compile(r"^\d\.\d+ ±"))
    study.add(wanted)
    expect(card.locator("output b")).to_have_text(re.compile(r"^[345]\d(\.\d+)? ±"))


def test_one_tap_is_enough_after_typing_in_a_narrow_window(page, visit):
    page.set_viewport_size(NARROW)
    parameters = [{"name": name, "type": "integer", "low": 0, "high": 10} for name in "ab"]
    visit(ROWS, parameters, baseline=BASELINE)
    touch = page.context.new_cdp_session(page)

    def tap(button):
        button.scroll_into_view_if_needed()
        x, y = middle_of(button)
        touch.send(
            "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]}
        )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.locator("#prediction").get_by_label("a", exact=True).fill("3")
    tap(page.get_by_role("button", name="Predict"))
    expect(page.locator("#prediction output")).to_contain_text("±")
    page.get_by_label("At most this many changes").fill("1")
    with page.expect_download() as download:
        tap(page.locator("#plan").get_by_role("button", name="Download"))
    assert len(download.value.path().read_text().splitlines()) == 2


def test_an_outage_is_told_wherever_the_page_is_scrolled_to_and_then_cleared(page, tmp_path):
    with Server(tmp_path / "s.db", "--workers", "0") as server, connect(server.url) as http:
        StudyApi.create(http, "mine", TILTS[:2]).add(*ROWS[:2])
        # The page's own clock, which the test moves.
        other = page.context.browser.new_page()
        other.clock.install()
        other.goto(f"{server.url}/studies/mine")
        button, notices = other.get_by_label("Exclude trial 2"), other.locator(".notice")
        button.scroll_into_view_if_needed()
        other.clock.pause_at(other.evaluate("Date.now()") / 1000 + 60)
        # It waits its turn behind any poll that is under way.
        other.evaluate("fetch('/dashboard/caller').then((reply) => reply.text())")
        expect(notices).to_have_count(0)
        with server.frozen():
            other.clock.run_for(10_000)
            expect(notices).to_have_text(re.compile("The server does not answer"))
            expect(notices).to_be_in_viewport()
            other.clock.resume()
        expect(notices).to_have_count(0)

        server.kill()
        button.click()
        expect(notices.first).to_contain_text("The server does not answer")
        server.start()
        expect(notices).to_have_count(0)
        other.close()
