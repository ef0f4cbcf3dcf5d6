"""The benchmark on other people's data, with small files of the same formats."""

import gzip
import itertools
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks import real
from benchmarks.real.cities import city
from benchmarks.real.maxsat import maxsat
from benchmarks.real.scores import ranks_table
from benchmarks.real.tables import Table
from tests.benchmarks.scripted import body_rows
from tests.support.pages import commands, dry_run, snippets

TABLE = Table("timings", 2, ("first", "second"), -1, 3)


@pytest.fixture
def timings(tmp_path):
    rows = [
        "size,solver,first,second",
        "8,lu,4,6",
        "16,lu,2,",
        "128,lu,,",
        "8,qr,9,9",
        "128,qr,1,2",
    ]
    (path := tmp_path / TABLE.file).write_bytes(gzip.compress("\n".join(rows).encode()))
    return path


@pytest.mark.parametrize("seed", range(4))
def test_a_table_gives_each_configuration_its_mean_whatever_the_order_of_labels(timings, seed):
    problem = TABLE.problem(timings, seed)
    sizes, solvers = problem.parameters.values()
    found = {
        (sizes[size], solvers[solver]): problem.evaluate((size, solver))
        for size, solver in itertools.product(range(3), range(2))
    }
    assert (sizes, problem.ordered, problem.best_known()) == ([8, 16, 128], ["size"], -1.5)
    feasible = {at: value for at, value in found.items() if value > -np.inf}
    assert feasible == {(8, "lu"): -5, (16, "lu"): -2, (8, "qr"): -9, (128, "qr"): -1.5}
    assert [TABLE.rank(timings, value) for value in (-1.5, -5, -np.inf)] == [1, 3, 5]


def test_a_city_counts_the_pixels_with_a_strong_and_clear_signal(tmp_path):
    dbm = np.full((2, 3, 12, 12), -200.0)
    dbm[0, 0], dbm[0, 1], dbm[1, 1], dbm[1, 2] = -111, -90, -95, -97
    np.savez(tmp_path / "town.npz", rx_dbm=dbm, tilts_deg=[0, 4, 8], valid=dbm[0, 0] < 0)
    problem = city(tmp_path / "town.npz", 0)
    assert [*map(problem.evaluate, [(0, 0), (1, 1), (1, 2)])] == pytest.approx([0, 0, 1])
    assert list(problem.graph.edges(data="weight")) == [("cell01", "cell02", 1)]


def test_maxsat_adds_up_the_standardised_weights_of_the_satisfied_clauses(tmp_path):
    (path := tmp_path / "tiny.wcnf").write_text("c tiny\np wcnf 2 2 9\n3 1 0\n1 -1 2 0\n")
    problem = maxsat(path, 0)
    assert sorted(map(problem.evaluate, itertools.product((0, 1), (0, 1)))) == [-1, -1, 0, 1]
    assert problem.best_known() == 1


def test_the_share_is_of_the_best_peer_that_has_enough_seeds():
    ranks = {"Ours": np.full(12, 2.0), "Far": np.full(12, 50.0), "Near": np.tile([4.0, 16.0], 6)}
    (line, *_) = body_rows(ranks_table([(real.ROWS[0], ranks | {"Once": np.ones(1)})]))
    assert line[1:5] == ["2.0", "50.0", "8.0", "1.0"]
    assert line[5].startswith("0.25 (")


def test_the_command_runs_what_the_folder_holds_and_names_the_rest(
    timings, archive, monkeypatch, tmp_path
):
    seeds = {"nextbest-local": 2, "random": 2, "hebo": 2}
    row = replace(real.ROWS[0], file=TABLE.file, build=TABLE.problem, table=TABLE, seeds=seeds)
    monkeypatch.setattr(real, "ROWS", [replace(row, evaluations=6), real.ROWS[-1]])
    monkeypatch.setattr(command, "ARCHIVE", archive)
    (line,) = commands(*snippets("docs/real-problems.md", "sh"))
    arguments = [*dry_run(line)[-1][3:], "--row=arylation", "--row=maxsat-60"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "measurements" / "tables").mkdir(parents=True)
    timings.rename(tmp_path / "measurements" / "tables" / timings.name)
    printed = CliRunner().invoke(command.app, arguments, catch_exceptions=False).stdout
    assert "holds them: maxsat-60.wcnf" in printed
    assert "HEBO" not in printed
    assert body_rows(printed)[0][1:3] == ["1.0", "1.0"]
