"""Whatever a page offers to paste runs as it stands."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.dashboard.examples import REPLIES, pasted, replies_to_the_reference
from tests.support.api import RANDOM, StudyApi, tilts
from tests.support.commands import nextbest
from tests.support.server import Server


def fields_of(reply):
    """The paths of its keys."""
    if isinstance(reply, list):
        return {path for item in reply for path in fields_of(item)}
    if not isinstance(reply, dict):
        return {()}
    return {(key, *path) for key, value in reply.items() for path in {(), *fields_of(value)}}


def test_the_references_commands_run_in_order_and_reply_as_its_examples_do(page, http, server):
    http.delete("/v1/studies/north")
    replies = replies_to_the_reference(page, server.url)
    examples = json.loads(REPLIES.read_text())
    assert list(replies) == list(examples), "run `python -m tests.dashboard.examples`"
    # Other tests' studies are listed too.
    for name in replies.keys() - {"list_studies"}:
        assert fields_of(replies[name]) == fields_of(examples[name]), name
    assert (
        json.loads(page.locator("#read_best .example pre").text_content()) == examples["read_best"]
    )
    assert replies["read_plan"]["changes"]


def test_an_operation_has_an_address_and_its_command_follows_the_form(page, server, name):
    page.goto(f"{server.url}/docs#create_study")
    operation = page.locator("#create_study")
    body = json.loads(operation.get_by_label("Body").input_value())
    body |= {"name": name, "objectives": {"it's $(this) `one`": "maximize"}}
    operation.get_by_label("Body").fill(json.dumps(body, indent=2))
    page.context.grant_permissions(["clipboard-read"])
    operation.get_by_role("button", name="Copy").click()
    created = json.loads(pasted(page.evaluate("navigator.clipboard.readText()")))
    assert created["objectives"] == body["objectives"]
    operation.get_by_role("button", name="Send").click()
    expect(operation.locator("output code")).to_have_text(
        f"Location: {server.url}/v1/studies/{name}"
    )

    page.locator("#delete_study summary").click()
    expect(page).to_have_url(f"{server.url}/docs#delete_study")
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#delete_study .copyable")).to_be_in_viewport()


def test_with_a_token_the_commands_take_it_from_the_environment(page, tmp_path):
    with Server(tmp_path / "s.db", "--workers", "0") as server:
        token = nextbest("token", "create", "me", "--role", "admin", "--database", server.database)
        page.goto(f"{server.url}/docs#list_studies")
        page.get_by_label("Access token").fill(token)
        page.keyboard.press("Enter")
        command = page.locator("#list_studies .copyable pre").inner_text()
        assert token.strip() not in command
        assert "TOKEN" not in command.partition("curl")[2]
        assert json.loads(pasted(command, NEXTBEST_TOKEN=token.strip()))["items"] == []
        page.goto("about:blank")


def test_what_an_empty_list_offers_makes_studies(page, server, tmp_path):
    nothing = {"items": [], "total": 0, "search": ""}
    with page.route("**/dashboard/studies?*", lambda route: route.fulfill(json=nothing)):
        page.goto(server.url)
        expect(page.locator("pre")).to_have_count(2)
        script, commands = page.locator("pre").all_inner_texts()
    exec(script, {})
    pasted(commands, tmp_path)
    page.get_by_label("Find a study").fill("first")
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"first.*20.results")])
    page.get_by_label("Find a study").fill("sample")
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"sample.*3.parameters")])


@pytest.mark.parametrize(
    ("fields", "rows", "asks"),
    [
        ({}, [], 0),
        ({"objectives": {"it's $gain": "maximize", "-a=b": "minimize"}}, [{"status": "failed"}], 0),
        ({"constraints": [{"type": "metric", "metric": "cover", "at_least": 0}]}, [{}], 0),
        ({}, [{"status": "failed"}], 2),
    ],
    ids=["plain", "two objectives", "a limit and a queued trial", "under way"],
)
def test_a_new_study_takes_the_results_that_its_page_shows(
    page, http, server, name, fields, rows, asks
):
    study = StudyApi.create(http, name, algorithm=RANDOM, **fields)
    for row in rows:
        study.add({"parameters": tilts()} | row)
    for _ in range(asks):
        study.ask_one()
    page.goto(f"{server.url}/studies/{name}")
    expect(page.locator("#start pre")).to_have_count(2)
    by_hand, line = page.locator("#start pre").all_inner_texts()
    run = page.locator("#start code").inner_text()
    pasted(f"{by_hand}\n{run} echo {shlex.quote(line)}", NEXTBEST_TRIALS="1")
    assert study.counts()["complete"] == 2
