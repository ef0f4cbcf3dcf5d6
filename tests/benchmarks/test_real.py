"""The benchmark on other people's data, with small files of the same formats."""

import gzip
import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cases.cities import city
from benchmarks.cases.maxsat import maxsat
from benchmarks.cases.tables import Table
from benchmarks.rows import Options
from benchmarks.sections import real
from tests.benchmarks.scripted import body_rows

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


def test_with_its_rules_no_trial_falls_outside_a_table_of_kernels(bench, tmp_path):
    lines = [
        "block_size_x,block_size_y,tile_size_x,tile_size_y,read_only,use_padding,use_shmem,A100"
    ]
    for row in itertools.product([16, 48, 256], [1, 4, 16], [1, 2, 4], [1, 2, 4], *[[0, 1]] * 3):
        x, y, across, down, _, padded, shared = row
        fits = not shared or (x * across + 14) * (y * down + 14) < 12288
        if x * y <= 1024 and fits and (not padded or (shared and x % 32)):
            lines.append(",".join(map(str, [*row, 1 + len(lines) * 37 % 401])))
    (tmp_path / "convolution.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    rows = [replace(row, evaluations=14) for row in real.rows(Options(folders=[tmp_path]))]
    printed = bench("--seeds=1", rows=rows).stdout
    assert "holds them: 7z.csv.gz, arylation.csv.gz" in printed
    *ranks, ruled, free = (line for line in body_rows(printed) if line[0].startswith("conv"))
    assert [line[1] for line in ranks] == ["Nextbest", "TPE", "Random"]
    assert ruled[4] == "0.0%" != free[4]
