import json

import pytest
from typer.testing import CliRunner

from nextbest.cli.main import app
from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest_client.tables import read_adjacency, read_cells, read_kpis
from tests.support.commands import nextbest, refused

SIMULATOR = ["simulator", "--cells", "6", "--seed", "3"]


@pytest.fixture(scope="module")
def network():
    return RadioNetwork(3, 6, adjustable=6)


def simulate(text, *options):
    return CliRunner().invoke(app, [*SIMULATOR, *options], input=text, catch_exceptions=False)


def test_its_tables_describe_its_network_and_overwrite_nothing(network, tmp_path):
    nextbest(*SIMULATOR, "--write-tables", tmp_path)
    cells = read_cells(tmp_path / "cells.csv")
    assert cells.baseline == network.live_tilts
    first = cells.parameters[0]
    assert tuple(range(first["low"], first["high"] + 1, first["step"])) == TILTS
    edges = read_adjacency(tmp_path / "adjacency.csv", cells.names).graph["edges"]
    assert {(edge["source"], edge["target"]) for edge in edges} == set(network.graph.edges)
    assert "exists already" in refused(*SIMULATOR, "--write-tables", tmp_path)


def test_later_months_have_other_cells(network, tmp_path):
    nextbest(*SIMULATOR, "--months", 1, "--write-tables", tmp_path)
    assert len(set(read_cells(tmp_path / "cells.csv").names) - set(network.cells)) == 1


def test_standard_input_and_files_give_the_same_kpis(network, saved, tmp_path):
    kpis = network.kpis(network.live_tilts | {"S001B": 14})
    metrics = {"reward": kpis.reward, "coverage": kpis.coverage, "capacity": kpis.capacity}
    told = json.loads(simulate('{"number": 1, "parameters": {"S001B": 14}}').stdout)
    assert told == {"metrics": metrics, "parts": kpis.parts}

    files = ["--input", saved("cell,value\nS001B,14\n"), "--output", tmp_path / "kpis.csv"]
    assert json.loads(nextbest(*SIMULATOR, *files)) == {"metrics": metrics}
    assert read_kpis(tmp_path / "kpis.csv", "reward").parts == kpis.parts


def test_every_metric_can_be_told_by_cell(network):
    told = json.loads(simulate('{"parameters": {}}', "--parts", "all").stdout)
    kpis = network.kpis(network.live_tilts)
    shares = {
        "reward": kpis.parts,
        "coverage": kpis.coverage_parts,
        "capacity": kpis.capacity_parts,
    }
    for metric, own in shares.items():
        assert {cell: part[metric] for cell, part in told["parts"].items()} == own


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Expected a trial"),
        ('{"parameters": {"S009A": 2}}', "no cell 'S009A'"),
        ('{"parameters": {"S001A": 3}}', "the tilt of S001A must be one of"),
    ],
)
def test_a_trial_that_it_cannot_simulate_fails_with_the_cause(text, message):
    result = simulate(text)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize("parameters", [{"S001B": 14}, {"S001B.power": 46}])
def test_each_task_has_its_resolution(parameters):
    def coverage(task, *resolutions):
        trial = json.dumps({"parameters": parameters, "task": task})
        result = simulate(trial, *(f"--resolution={each}" for each in resolutions))
        return json.loads(result.stdout)["metrics"]["coverage"] if result.stdout else result.stderr

    usual, coarse = coverage("any"), coverage(None, "250")
    assert 0 < abs(usual - coarse) < 0.1
    assert coverage("rough", "exact=90", "rough=250") == coarse
    assert coverage("exact", "90", "rough=250") == usual
    assert "No --resolution is given for the task 'other'" in coverage("other", "rough=250")
    assert "METRES or TASK=METRES" in coverage(None, "fine")
    assert "10 to 500 m" in coverage(None, "nan")
    assert "twice" in coverage(None, "100", "200")
