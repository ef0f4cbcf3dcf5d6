import csv
import json

import pytest
from typer.testing import CliRunner

from nextbest.cli.main import app
from nextbest.problems.radio import AreaNetwork, GuardedProblem
from tests.support.commands import nextbest, refused

SIMULATOR = ["simulator", "--cells", "12", "--bands", "2", "--seed", "3"]
HEADER = "Transmitter,Azimuth (deg),Tilt (deg),Power (dBm)\n"
CHANGES = {"S001B.tilt": 3.5, "S001B_L08.power": 44.5, "S002A_L21.azimuth": 17}


@pytest.fixture(scope="module")
def problem():
    return GuardedProblem(AreaNetwork.drawn(3, 12, bands=2), azimuth=True)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def simulate(parameters, *options):
    trial = json.dumps({"parameters": parameters})
    return CliRunner().invoke(app, [*SIMULATOR, *options], input=trial, catch_exceptions=False)


def test_the_export_describes_the_network_and_overwrites_nothing(problem, tmp_path):
    nextbest(*SIMULATOR, "--write-export", tmp_path)
    rows = rows_of(tmp_path / "transmitters.csv")
    assert [(row["Site"], row["Transmitter"], row["Band"], row["Motor"]) for row in rows[:3]] == [
        ("S001", "S001A_L21", "L21", "S001A"),
        ("S001", "S001A_L08", "L08", "S001A"),
        ("S001", "S001B_L21", "L21", "S001B"),
    ]
    for row, group in zip(rows, problem.spec["groups"], strict=True):
        settings = [float(row[each]) for each in ("Tilt (deg)", "Power (dBm)", "Azimuth (deg)")]
        assert settings == [problem.baseline[name] for name in group["parameters"]]
        assert float(row["Latitude"]) == group["latitude"]
        assert float(row["Longitude"]) == group["longitude"]
    assert [tuple(row.values()) for row in rows_of(tmp_path / "neighbours.csv")] == [
        (source, target, str(round(100 * share, 2)))
        for source, target, share in problem.network.overlaps
    ]
    assert "exists already" in refused(*SIMULATOR, "--write-export", tmp_path)


def test_a_changed_export_gives_each_areas_kpis(problem, saved, tmp_path):
    nextbest(*SIMULATOR, "--write-export", tmp_path)
    rows = {row["Transmitter"]: row for row in rows_of(tmp_path / "transmitters.csv")}
    rows["S001B_L21"]["Tilt (deg)"] = rows["S001B_L08"]["Tilt (deg)"] = "3,5"
    rows["S001B_L08"]["Power (dBm)"], rows["S002A_L21"]["Azimuth (deg)"] = "44,5", "17"
    lines = [rows["S001A_L21"], *(row.values() for row in rows.values())]
    changed = saved("Edited\n\n" + "".join(";".join(line) + "\n" for line in lines))

    told = nextbest(*SIMULATOR, "--input", changed, "--output", tmp_path / "kpis.csv")
    expected = problem.tell(CHANGES)
    assert json.loads(told) == {"metrics": expected["metrics"]}
    assert {
        row.pop("Transmitter"): {metric: float(text) for metric, text in row.items()}
        for row in rows_of(tmp_path / "kpis.csv")
    } == expected["parts"]


@pytest.mark.parametrize("bands", [1, 2])
def test_a_trial_and_a_table_of_its_values_give_the_same_tell(bands, saved):
    values = {"S001B.tilt": 3.5, "S002A.tilt": 12}
    expected = GuardedProblem(AreaNetwork.drawn(3, 12, bands)).tell(values)
    assert json.loads(simulate(values, f"--bands={bands}").stdout) == expected
    table = saved("cell,value\nS001B.tilt,3.5\nS002A.tilt,12\n")
    assert json.loads(nextbest(*SIMULATOR, "--bands", bands, "--input", table)) == expected


def test_a_later_months_export_can_be_simulated(tmp_path):
    later = [*SIMULATOR, "--months", 2]
    nextbest(*later, "--write-export", tmp_path)
    export = tmp_path / "transmitters.csv"
    parts = json.loads(nextbest(*later, "--input", export))["parts"]
    assert list(parts) == [row["Transmitter"] for row in rows_of(export)]
    assert "Check --cells, --bands and --months" in refused(*SIMULATOR, "--input", export)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "S001A_L21,10,5,430\n", "row 2, column 'Power (dBm)': the power must be"),
        (HEADER + "S001A_L21,10,,43\n", "row 2, column 'Tilt (deg)': is empty"),
        (HEADER + ",10,5,43\n", "row 2, column 'Transmitter': is empty"),
        (HEADER + "S001A_L21,10,5,43\n" * 2, "is in row 2 already"),
        (HEADER + "S001A_L21,10,5,43\nS001A_L08,10,6,43\n", "the motor S001A sets both"),
        ("Transmitter,Azimut,Tilt,Power\nS001A_L21,10,5,43\n", "there is no column 'azimuth'"),
    ],
)
def test_an_export_that_cannot_be_simulated_is_refused_with_the_cause(saved, text, message):
    assert message in refused(*SIMULATOR, "--input", saved(text))


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ({"S001A.height": 30}, [], "no parameter 'S001A.height'"),
        ({"S001A.tilt": "5"}, [], "S001A.tilt: the tilt must be a number"),
        ({}, ["--cells=7"], "must be even"),
        ({}, ["--by=serving"], "for tilts alone"),
        ({}, ["--parts=reward"], "for tilts alone"),
        ({"S001A": 5}, ["--bands=1", "--cells=1001"], "up to 1,000 cells"),
    ],
)
def test_a_trial_that_cannot_be_simulated_fails_with_the_cause(parameters, options, message):
    result = simulate(parameters, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
