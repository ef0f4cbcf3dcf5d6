import shutil
from contextlib import nullcontext

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks import report
from benchmarks.methods.base import Method
from benchmarks.methods.peers import HILL_CLIMBING, RANDOM_SEARCH
from benchmarks.problems import Family, Problem
from benchmarks.regret import RegretCase
from benchmarks.speed import SpeedCase
from nextbest_client import Client

CUBE = Family("cube", "Cube", lambda seed: Problem(dict.fromkeys("abc", range(5)), sum, lambda: 12))


def body_rows(markdown):
    rows = [line.strip("|").split("|") for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]


def test_the_regret_table_gives_means_standard_errors_matches_and_the_ratio():
    ours = Method("ours", "Ours", start=None)
    case = RegretCase(CUBE, range(2), (1, 3), (RANDOM_SEARCH,))
    regrets = {
        ours: np.array([[1.0, 0.5, 0.0], [0.6, 0.5, 0.2]]),
        RANDOM_SEARCH: np.array([[1.0, 0.9, 0.1], [1.0, 0.9, 0.7]]),
    }
    assert body_rows(report.regret_table(case, regrets, ours)) == [
        ["Ours", "0.8000 ± 0.2000", "0.1000 ± 0.1000", "1 of 2", ""],
        ["Random search", "1.0000 ± 0.0000", "0.4000 ± 0.3000", "0 of 2", "0.250"],
    ]


def test_the_speed_table_gives_means_slowest_rounds_and_the_ratio():
    table = report.speed_table([(SpeedCase(CUBE, 100, RANDOM_SEARCH), [0.01, 0.03], [0.2, 1.2])])
    assert body_rows(table) == [
        ["Cube", "100", "20 ms (30 ms)", "Random search", "700 ms (1,200 ms)", "35.00"]
    ]


def test_only_the_text_between_the_markers_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("above\n<!-- begin a -->\nold\n<!-- end a -->\nbelow\n")
    report.replace_section(page, "a", "new")
    assert page.read_text() == "above\n<!-- begin a -->\n\nnew\n\n<!-- end a -->\nbelow\n"
    with pytest.raises(ValueError, match="needs the lines <!-- begin b -->"):
        report.replace_section(page, "b", "new")


@pytest.fixture
def page(tmp_path, monkeypatch, server):
    """A copy of the real page, with the command pointed at it and cut down to tiny cases."""
    copy = shutil.copyfile(command.PAGE, tmp_path / "benchmarks.md")
    for setting, value in {
        "PAGE": copy,
        "KEPT_RESULTS": tmp_path / "results",
        "PACKAGES": ["nextbest"],
        "REGRET_CASES": [RegretCase(CUBE, range(2), (3,), (HILL_CLIMBING,))],
        "SPEED_CASES": [SpeedCase(CUBE, 20, RANDOM_SEARCH)],
        "SPEED_ROUNDS": 2,
    }.items():
        monkeypatch.setattr(command, setting, value)
    with Client(server.url) as client:
        monkeypatch.setattr(Client, "local", lambda *args, **kwargs: nullcontext(client))
        yield copy


def test_a_full_run_writes_both_tables_and_keeps_only_the_peers_runs(page, tmp_path):
    command.main(rounds=2)
    text = page.read_text(encoding="utf-8")
    assert "**Cube**, seeds 0 to 1" in text
    assert "| Cube " in text
    kept = {path.name for path in (tmp_path / "results" / "cube").iterdir()}
    assert kept == {"hill-climbing.json", "reference.json"}


def test_a_shortened_run_prints_its_tables_and_leaves_the_page_alone(page, capsys):
    before = page.read_bytes()
    command.main(seeds=1, rounds=1)
    assert page.read_bytes() == before
    assert "**Cube**, seeds 0 to 0" in capsys.readouterr().out
