from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

from benchmarks import permutations
from benchmarks.archive import Archive
from benchmarks.permutations import baselines, runs
from benchmarks.scope import Scope
from nextbest.problems.orderings import Ordering, tour
from nextbest_client import Client

MOVES = [baselines.swap, baselines.insert, baselines.reverse]


@pytest.mark.parametrize(
    "search", [baselines.genetic, *(partial(baselines.hill_climbing, move) for move in MOVES)]
)
def test_a_baseline_spends_its_evaluations_on_permutations_and_beats_chance(search):
    cities, asked = tour(1000), []
    watched = Ordering(30, lambda order: asked.append(sorted(order)) or cities.cost(order))
    found = runs.play(watched, search(30, np.random.default_rng(0)), 200)
    assert asked == [list(range(30))] * 200
    assert found < runs.play(cities, baselines.random_search(30, np.random.default_rng(0)), 200)


def test_rows_without_their_file_are_skipped_and_the_others_run(
    server, tmp_path, monkeypatch, capsys
):
    matrices = np.random.default_rng(0).integers(10, size=2 * 6 * 6)
    (tmp_path / "nug30.dat").write_text(" ".join(map(str, [6, *matrices])))
    archive = Archive(tmp_path / "committed", tmp_path / "scratch")
    monkeypatch.setattr(runs, "EVALUATIONS", 12)
    with Client(server.url) as client:
        monkeypatch.setattr(permutations, "servers", lambda: nullcontext(lambda: client))
        permutations.run(Scope(["kra32"]), archive)
        permutations.run(Scope(["nug30", "tho30"], most_seeds=1, qaplib=tmp_path), archive)
    printed = capsys.readouterr()
    assert "Skipped kra32. It needs --qaplib" in printed.err
    assert "Skipped tho30. Cannot read" in printed.err
    assert printed.out.count("| nug30 ") == 2
    assert "`rbfn`, swap" in printed.out
    assert "Updated" not in printed.out
