"""Awkward values, in wide and narrow windows."""

import itertools

import pytest
from playwright.sync_api import expect

SOLVERS = [f"solver {letter}" for letter in "abcdefghijkl"]
RATE = {"name": "rate", "type": "float", "low": 1e-6, "high": 1e-3, "log": True}
DECAY = {"name": "decay", "type": "float", "low": 1e-5, "high": 5e-4, "log": True}
SOLVER = {"name": "solver", "type": "categorical", "values": SOLVERS}
WIDTH = {"name": "width", "type": "ordinal", "values": list(range(8, 961, 8))}

ILLEGIBLE_TICKS = """() => [...document.querySelectorAll('.xaxislayer-above')].flatMap(axis => {
  const labels = [...axis.querySelectorAll('text')].filter(label => label.textContent.trim());
  const boxes = labels.map(label => label.getBoundingClientRect());
  return labels
    .filter((_, n) => !boxes[n].width || (n && boxes[n].left < boxes[n - 1].right - 2))
    .map(label => label.textContent);
})"""
BROKEN_NUMBERS = """() => [...document.querySelectorAll('main :is(td, dd)')].flatMap(cell => {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    const range = new Range();
    range.selectNode(texts.currentNode);
    const isSplit = range.getClientRects().length > 1 || cell.scrollWidth > cell.clientWidth + 1;
    if (isSplit && Number(texts.currentNode.data)) broken.push(texts.currentNode.data);
  }
  return broken;
})"""


@pytest.mark.parametrize("width", [1280, 360])
def test_small_numbers_many_categories_and_long_messages_can_be_read(page, visit, width):
    page.set_viewport_size({"width": width, "height": 700})
    rows = [
        {
            "parameters": {
                "rate": 1.234567e-6 * 1.3**n,
                "decay": 4.321987e-4 / 1.1**n,
                "solver": each,
            },
            "value": -n,
        }
        for n, each in enumerate(SOLVERS * 2)
    ]
    failure = {"status": "failed", "message": "/a/long/path" * 40, "worker": "rack-7"}
    failure["parameters"] = rows[0]["parameters"] | {"solver": SOLVERS[1]}
    study = visit([*rows, failure], [RATE, DECAY, SOLVER], baseline=rows[-1]["parameters"])
    study.ask_one()
    expect(page.locator("#pending tbody, #plan tbody, #model")).to_have_count(3)
    for reveal in page.get_by_role("button", name="Show them anyway").all():
        reveal.click()
    solvers = page.get_by_label("The effect of solver").locator(".xtick")
    expect(solvers).to_have_text(SOLVERS)
    expect(page.locator("#effects .xaxislayer-above")).to_have_count(3)
    page.locator("#failures .opener").click()
    expect(page.locator("#failures pre")).to_be_visible()

    assert page.evaluate(ILLEGIBLE_TICKS) == []
    assert page.evaluate(BROKEN_NUMBERS) == []
    card, message = (page.locator(each).bounding_box() for each in ("#failures", "#failures pre"))
    assert message["x"] + message["width"] <= card["x"] + card["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_every_result_and_the_star_are_on_a_map_of_sampled_values(page, visit):
    kinds = {"name": "kind", "type": "categorical", "values": [f"k{n}" for n in range(50)]}
    tried = list(zip(range(16, 200, 24), itertools.cycle(kinds["values"][:7])))
    rows = [{"parameters": {"width": width, "kind": kind}, "value": width} for width, kind in tried]
    visit(rows, [WIDTH, kinds])
    expect(page.locator("#surface [data-plot]").first.locator(".point")).to_have_count(
        len(rows) + 1
    )


def test_an_ordinals_numbers_are_drawn_in_rising_order(page, visit):
    batch = {"name": "batch", "type": "ordinal", "values": [1, 10, 100, 2, 20]}
    visit([{"parameters": {"batch": size}, "value": size} for size in (1, 2, 20, 100)], [batch])
    ticks = page.locator("#surface [data-plot]").first.locator(".xtick text")
    expect(ticks).to_contain_text(["1", "2", "10", "20", "100"])
