import ast
import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from tests.support.pages import ROOT

FOLDERS = ("", "docs", "examples", "clients/python")
PAGES = sorted(page for folder in FOLDERS for page in (ROOT / folder).glob("*.md"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


@cache
def fetched_by_tests():
    """The page and language of every call of `snippets` that names both."""
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    return {
        tuple(getattr(argument, "value", None) for argument in node.args)
        for source in sources
        if "snippets(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "snippets"
    }


def anchors(page):
    """Of its headings, as GitHub makes them."""
    found = tokens(page)
    titles = [found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_every_fenced_block_is_fetched_by_a_test(page):
    languages = {token.info for token in tokens(page) if token.type == "fence"}
    name = page.relative_to(ROOT).as_posix()
    assert {(name, language) for language in languages - {"text"}} - fetched_by_tests() == set()


@each_page
def test_links_lead_to_files_and_headings_that_exist(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline)):
        if not link.startswith("http"):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_files_that_the_architecture_names_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    sources = [
        path for folder in ("app", "clients", "tests") for path in (ROOT / folder).rglob("*.py")
    ]
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", text):
        assert any(f"/{name}" in path.as_posix() for path in sources), name
