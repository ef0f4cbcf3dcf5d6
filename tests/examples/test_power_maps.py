import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from examples import power_maps
from examples.power_maps import PowerMaps


def random_arrays(cells=2, tilts=(9, 3, 6)):
    rng = np.random.default_rng(0)
    return {
        "rx_dbm": rng.normal(-108, 8, (cells, len(tilts), 20, 30)),
        "tilts_deg": np.array(tilts),
        "valid": rng.random((20, 30)) < 0.8,
    }


@pytest.fixture
def saved(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "maps.npz", **arrays)
        return str(tmp_path / "maps.npz")

    return save


@pytest.mark.parametrize(
    ("signals", "loss"),
    [
        pytest.param([-90, -97, np.nan], 0, id="dominant"),
        pytest.param([-110, np.nan, np.nan], 0, id="just strong enough"),
        pytest.param([-90, -95, np.nan], 0.5, id="over-covered"),
        pytest.param([-90, -98, -98], 0.5, id="over-covered by the sum of the others"),
        pytest.param([-111, -111, -111], 0.5, id="weak, and so not also over-covered"),
        pytest.param([np.nan, np.nan, np.nan], 0.5, id="no signal"),
    ],
)
def test_the_loss_counts_valid_pixels_that_are_weak_or_over_covered(signals, loss):
    rx_dbm = np.full((3, 2, 1, 2), -150.0)
    rx_dbm[:, 1, 0, 0] = signals
    maps = PowerMaps(rx_dbm, np.array([4, 8]), valid=np.array([[True, False]]))
    assert maps.loss([8, 8, 8]) == loss


def test_each_seed_finds_the_optimum_of_a_space_smaller_than_its_budget(server, saved, capsys):
    arrays = random_arrays()
    maps = PowerMaps(**arrays)
    loss, tilts = min((maps.loss(pair), pair) for pair in itertools.product((3, 6, 9), repeat=2))
    power_maps.main([saved(**arrays), "--url", server.url, "--seed", "5", "--seeds", "2"])
    *_, first, second, summary = capsys.readouterr().out.splitlines()
    for seed, line in [(5, first), (6, second)]:
        assert line.startswith(f"Seed {seed}: tilts {tilts}, loss {loss:.5f}, at evaluation ")
        assert line.endswith(": the optimum")
    assert summary == "Optimum found within 40 evaluations: 2 of 2 seeds"


def test_a_miss_is_reported_as_one(server, saved, capsys):
    file = saved(**random_arrays(cells=7))
    power_maps.main([file, "--url", server.url, "--seeds", "2", "--evaluations", "1"])
    output = capsys.readouterr().out
    assert output.count("at evaluation 1: not the optimum") == 2
    assert "0 of 2 seeds" in output


def test_the_script_starts_its_own_server_and_skips_enumerating_a_large_space(saved, tmp_path):
    file = saved(**random_arrays(cells=20, tilts=(0.5, 2.5)))
    command = [sys.executable, Path(power_maps.__file__), file, "--evaluations", "3"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "the optimum is unknown" in output
    assert "Seed 0: tilts (" in output


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"valid": None, "tilts_deg": None}, "it has no tilts_deg and no valid"),
        ({"rx_dbm": np.zeros((2, 3, 20))}, r"rx_dbm must have the shape \(cells, "),
        ({"rx_dbm": np.full((2, 3, 20, 30), "loud")}, "rx_dbm must hold powers"),
        ({"rx_dbm": np.full((2, 3, 20, 30), np.inf)}, "rx_dbm must hold powers"),
        ({"tilts_deg": np.array([3, 6])}, r"tilts_deg must have the shape \(3,\), not \(2,\)"),
        ({"tilts_deg": np.array([3, 6, 6])}, "lists a tilt twice"),
        ({"tilts_deg": np.array([3, 6, np.nan])}, "must hold finite numbers"),
        ({"tilts_deg": np.array([3, 6, 9], dtype=object)}, "not an .npz file of plain arrays"),
        ({"valid": np.ones((30, 20), bool)}, r"valid must have the shape \(20, 30\)"),
        ({"valid": np.zeros((20, 30), bool)}, "at least one of them true"),
    ],
)
def test_wrong_arrays_are_explained(saved, changes, message):
    arrays = {key: array for key, array in (random_arrays() | changes).items() if array is not None}
    with pytest.raises(SystemExit, match=f"Cannot use .*maps.npz: .*{message}"):
        power_maps.main([saved(**arrays)])


def test_a_missing_or_foreign_file_is_explained(tmp_path):
    file = tmp_path / "maps.npz"
    with pytest.raises(SystemExit, match="No such file"):
        power_maps.main([str(file)])
    file.write_text("cell,tilt\n")
    with pytest.raises(SystemExit, match=r"not an \.npz file"):
        power_maps.main([str(file)])
