import re
import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks import report, sections
from benchmarks.evaluations.rows import Row
from benchmarks.evaluations.targets import level_or_ahead
from benchmarks.methods.peers import HILL_CLIMBING, RANDOM_SEARCH
from benchmarks.runs import Setup
from benchmarks.speed.rounds import SpeedRow
from benchmarks.speed.timing import Size

ROW = Row("one", "One", Setup("slope", 3), 2, (level_or_ahead,), peers=(HILL_CLIMBING,))


@pytest.fixture
def page(tmp_path, monkeypatch, archive, slope, client):
    """A copy of the real page, with the command pointed at it and cut down to tiny cases."""
    slope(parameters=3, best=12, ordered=["x01", "x02", "x03"])
    copy = shutil.copyfile(report.PAGE, tmp_path / "benchmarks.md")
    monkeypatch.setattr(report, "PAGE", copy)
    monkeypatch.setattr(command, "ARCHIVE", archive)
    for section in ("evaluations", "ablation"):
        monkeypatch.setitem(command.ROW_KEYS, section, ["one", "two"])
    monkeypatch.setattr(sections.Sections, "_draw", lambda *_: None)
    for setting, value in {
        "servers": lambda: nullcontext(lambda: client),
        "PEER_PACKAGES": (),
        "ROWS": [ROW, replace(ROW, key="two", title="Two", setup=Setup("slope", 4))],
        "SPEED_ROWS": [SpeedRow(Size("slope", 20), {RANDOM_SEARCH: 3})],
        "ROUNDS": 2,
    }.items():
        monkeypatch.setattr(sections, setting, value)
    return copy


def bench(*arguments):
    return CliRunner().invoke(command.app, arguments, catch_exceptions=False)


def parts_of(page):
    text = page.read_text(encoding="utf-8")
    return dict(re.findall(r"<!-- begin (\S+) -->(.*?)<!-- end", text, flags=re.DOTALL))


@pytest.mark.parametrize("section", ["evaluations", "speed"])
def test_a_section_rewrites_its_own_part_of_the_page_and_no_other(page, section):
    before = parts_of(page)
    bench(section, "--jobs", "2")
    after = parts_of(page)
    assert [name for name in before if before[name] != after[name]] == [section]


def test_rows_can_run_one_by_one_and_the_last_writes_them_all(page, monkeypatch):
    other = replace(ROW, key="two", title="Two", setup=Setup("slope", 3, random_start=1))
    monkeypatch.setattr(sections, "ROWS", [ROW, other])
    before = page.read_bytes()
    bench("evaluations", "--row", "one")
    assert page.read_bytes() == before
    bench("evaluations", "--row", "t*")
    assert re.findall("### (.*)", parts_of(page)["evaluations"]) == ["One", "Two"]


@pytest.mark.parametrize("option", ["--seeds=1", "--tuning", "--quick"])
def test_a_shortened_or_tuning_run_prints_its_tables_and_leaves_the_page_alone(page, option):
    before = page.read_bytes()
    assert "### One" in bench("evaluations", "--row", "one", "--row", "two", option).output
    assert page.read_bytes() == before


def test_a_costly_peer_runs_one_seed_until_the_peers_section_adds_the_rest(page, monkeypatch):
    monkeypatch.setattr(sections, "ROWS", [replace(ROW, seeds=5, costly=(HILL_CLIMBING,))])
    assert re.search(r"\| Hill climbing +\| 1 ", bench("evaluations").output)
    bench("peers", "--seeds", "3")
    assert re.search(r"\| Hill climbing +\| 3 ", bench("evaluations").output)


def test_an_ablation_compares_the_default_with_each_algorithm_and_runs_no_peer(page, archive):
    output = bench("--row", "one", "--tuning", "--algorithm", '{"name": "random"}').output
    assert re.search(r'\| Nextbest .*\n\| `\{"name": "random"\}`', output)
    assert not archive.committed.exists()
    assert not list(archive.scratch.rglob("hill-climbing.json"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--row", "three"], "no row is called 'three'"),
        (["speed", "--row", "one"], "no row is called 'one' in speed"),
        (["--algorithm", "lsbo"], "'lsbo' is not a JSON object"),
        (["speed", "--algorithm", "{}"], "only `ablation` takes it"),
    ],
)
def test_a_mistaken_option_is_refused_before_anything_runs(page, archive, arguments, message):
    result = bench(*arguments)
    assert result.exit_code == 2
    assert message in result.output
    assert not archive.scratch.exists()
