"""A study that is made from an export, from `create` to the plan."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from tests.client.commands.support import program
from tests.support.exports import CELLS, EXPORT

TILT = "E-Tilt, min=0, max=10, within=3, tied=RET, name=tilt"
POWER = "Power, down=3, step=1,5, cost=3"
# Each cell gains by its tilt, at the price of its own coverage. The one out of service has zeros.
TOOL = """
    import csv
    rows = list(csv.DictReader(open(sys.argv[1], encoding="utf-8"), delimiter=";"))
    with open(sys.argv[2], "w") as out:
        print("Transmitter,capacity,coverage (%)", file=out)
        for row in rows:
            tilt, on = float(row["E-Tilt (°)"]), row["Active"] == "True"
            print(row["Transmitter"], on * tilt, on * (100 - tilt), sep=",", file=out)
"""


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=";"))


def past_runs(*tilts, kpis=True):
    """A run for each of these tilts of the shared motor."""
    lines = ["run;Transmitter;E-Tilt;Power" + ";capacity;coverage" * kpis]
    for run, tilt in enumerate(tilts):
        for cell, own, power in zip(CELLS, (tilt, tilt, 9, 2), ("43,5", 40, 43, 43), strict=True):
            lines.append(f"{run};{cell};{own};{power}" + f";{own};{100 - own}" * kpis)
    return "\n".join(lines) + "\n"


@pytest.fixture
def create(command, name):
    def make(*options, **settings):
        Path("export.csv").write_text(EXPORT, encoding="utf-8")
        return command(
            *("create", "--name", name, "--cells", "export.csv", "--maximize", "capacity"),
            *("--setting", TILT, "--setting", POWER, "--each-at-least", "coverage=90", *options),
            **settings,
        )

    return make


def test_options_and_a_spec_file_make_the_same_study(create, command, client, name):
    printed = create("--max-changes", 4, "--lock", "BO2_8A", "--seed", 1).stdout
    assert "Groups: 4, of which 1 only watched, with 1 shared parameter\n" in printed
    assert "Graph: derived from the positions and azimuths" in printed
    assert "a budget of 4 (a change costs 3 for 3 parameters, and otherwise 1)" in printed
    assert "coverage in every area at least 90" in printed
    spec = {
        "name": name,
        "seed": 1,
        "objectives": {"capacity": "maximize"},
        "cells": "../export.csv",
        "settings": [TILT, {"column": "Power", "down": 3, "step": 1.5, "cost": 3}],
        "lock": "BO2_8A",
        "constraints": [
            {"type": "max_changes", "count": 4},
            {"type": "metric", "metric": "coverage", "at_least": 90, "each": True},
        ],
    }
    Path("specs").mkdir()
    Path("specs/north.json").write_text(json.dumps(spec))
    assert json.loads(command("create", "specs/north.json", "--json").stdout)["id"] == (
        client.study(name).id
    )
    assert "Guard" in command("show", name).stdout


def test_a_setting_may_be_typed_with_its_units(create):
    printed = create("--setting", "Azimuth, within=±20°, step=10 deg", "--dry-run").stdout
    assert "from 20 below the live value to 20 above, in steps of 10," in printed


def test_the_budget_of_trials_is_told_apart_from_that_of_costs(create, command, name):
    assert "Budget: 24 trials" in create("--budget", 24).stdout
    assert "24 trials" in command("show", name).stdout


def test_costs_without_a_budget_limit_nothing(create, client, name):
    create()
    _guard, budget = client.study(name).constraints
    assert (budget["count"], budget["costs"]["BO1_8A.power"]) == (3 + 4 * 3, 3)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--setting", "Azimuth, witin=3"], 2, "no 'witin', only 'column'"),
        (["--setting", "Site"], 1, "'Site' has no range"),
        (["--setting", "Height, within=3"], 1, "'Active', 'Remark'"),
        (["--setting", "Azimuth, within=-3"], 1, "must be positive"),
        (["--min", 0], 2, "--min does not go with --setting"),
    ],
)
def test_a_wrong_setting_is_explained(create, options, code, words):
    assert words in create(*options, code=code).stderr


def test_the_tool_gets_the_export_and_the_guard_each_areas_own_figure(
    create, command, client, name
):
    create()
    Path("export.csv").unlink()
    tool = program(TOOL, "{input}", "{output}")
    command("run", name, "--trials", 1, "--mean", "coverage", "--folder", "runs", *tool)
    assert Path(f"runs/{name}-0001/input.csv").read_text(encoding="utf-8") == EXPORT
    trial = client.study(name).trial(1)
    assert trial.metrics == {"capacity": 19, "coverage": 95.25}
    assert list(trial.parts) == CELLS
    assert trial.parts["BO1_8B"] == {"capacity": 9, "coverage": 91}
    best = command("best", name).stdout
    assert "Guards kept: coverage in every area at least 90. A trial that breaks one is" in best
    assert "may be broken" in command("show", name, 1).stdout


@pytest.mark.parametrize(("last", "words"), [("", "no row for 1 cell"), ("BO2_8A,1,\n", "BO2_8A")])
def test_an_area_cannot_slip_from_its_guard(create, command, client, name, last, words):
    create()
    command("ask", name)
    rows = "".join(f"{cell},1,95\n" for cell in CELLS[:3])
    Path("kpis.csv").write_text(f"cell,capacity,coverage\n{rows}{last}")
    assert words in command("tell", name, 1, 4, "--parts", "kpis.csv", code=1).stderr
    assert client.study(name).trial(1).status == "pending"


def test_past_runs_import_once_in_the_exports_shape(create, command, client, name):
    create()
    Path("runs.csv").write_text(past_runs(4, 6) + "1;Total;;;23;377\nAll;;;;42;758\n")
    assert "Added 2 " in command("import", name, "runs.csv").stdout
    study = client.study(name)
    live, moved = study.trials()
    assert (live.parameters, live.metrics) == (study.baseline, {"capacity": 19})
    assert moved.parameters == study.baseline | {"R1.tilt": 6}
    assert (list(moved.parts), moved.parts["BO1_21A"]["coverage"]) == (CELLS, 94)

    Path("settings.csv").write_text(past_runs(4, 6, 7, kpis=False))
    Path("kpis.csv").write_text(past_runs(4, 6, 7))
    assert "Added 1 " in command("import", name, "settings.csv", "--kpis", "kpis.csv").stdout
    command("export", name, "--output", "trials.csv")
    assert "Added 0 " in command("import", name, "trials.csv").stdout


def test_past_runs_that_do_not_fit_are_all_named(create, command, client, name):
    create("--lock", "BO2_8A")
    text = past_runs(4, 5, 6, 7).replace("1;BO1_21A;5", "1;BO1_21A;6")
    text = text.replace("2;BO2_8A;2", "2;BO2_8A;3").replace("3;BO1_8B;9;43;9;91\n", "")
    Path("runs.csv").write_text(text)
    printed = command("import", name, "runs.csv", code=1).stderr
    assert "row 7, column 'E-Tilt': is 6, but the same motor is at 5 in row 6." in printed
    assert "row 13, column 'E-Tilt': is 3, but the study keeps this cell at '2'." in printed
    assert "row 14: the run '3' starts here. It has no KPIs for 1 cell: 'BO1_8B'." in printed
    command("import", name, "runs.csv", "--skip-invalid")
    assert [trial.metadata for trial in client.study(name).trials()] == [{"run": "0"}]


@pytest.mark.parametrize(
    ("heading", "words"), [("Power (W)", "If the unit is the same"), ("EIRP", "only 'EIRP'")]
)
def test_a_past_runs_setting_is_not_guessed(create, command, name, heading, words):
    create()
    Path("runs.csv").write_text(past_runs(4).replace("Power", heading))
    assert words in command("import", name, "runs.csv", code=1).stderr
    assert "Added 1 " in command("import", name, "runs.csv", "--column", f"Power={heading}").stdout


def test_a_table_with_a_row_for_each_run_has_parts_by_group(create, command, client, name):
    create("--only", "BO1_8B")
    text = "BO1_8B.tilt,BO1_8B.power,capacity,parts.bo1_8b,parts.BO1_8B.coverage\n8,43,5,2,92\n"
    Path("runs.csv").write_text(text)
    command("import", name, "runs.csv")
    assert client.study(name).trial(1).parts == {"BO1_8B": {"capacity": 2, "coverage": 92}}


def test_the_stages_are_simulated_and_come_back_in_the_exports_columns(
    create, command, client, name
):
    create("--budget", 1)
    study = client.study(name)
    best = study.baseline | {"R1.tilt": 6, "R2.tilt": 4}
    study.import_trials([{"parameters": each} for each in (study.baseline, best)])
    study.update(budget=2)
    tool = program(TOOL, "{input}", "{output}")
    command("run", name, *tool)
    unchecked = command("plan", name, "--stages", 2)
    assert "1 of the stages is only predicted" in unchecked.stderr
    assert "NOT stage 1" in unchecked.stdout

    broken = command("plan", name, "--stages", 2, *program("sys.exit('no licence')"), code=5)
    assert "no licence" in broken.stderr
    tool = program(TOOL, "{input}", "{output}")
    printed = command("plan", name, "--stages", 2, "--output", "plan.csv", *tool).stdout
    assert "BO1_8A, BO1_21A  E-Tilt (°)  4     6" in printed
    assert "Every stage was simulated" in printed
    assert "Undo stage" in printed
    assert [trial.status for trial in study.trials()] == ["complete"] * 3

    rows = {row["Transmitter"]: row for row in table("plan.csv")}
    assert list(rows["BO1_8A"])[:11] == EXPORT.splitlines()[0].split(";")
    tilts = {cell: (row["live"], row["E-Tilt (°)"]) for cell, row in rows.items()}
    assert tilts == {"BO1_8A": ("4", "6"), "BO1_21A": ("4", "6"), "BO2_8A": ("2", "4")}
    kept = [rows["BO1_8A"][heading] for heading in ("Longitude", "Power (dBm)", "Remark")]
    assert kept == ["-3,7012", "43,5", "'=1+1"]
    stages = {(r["stage"], r["rollback_stage"], r["stage_simulated"]) for r in rows.values()}
    assert stages == {("1", "2", "true"), ("2", "1", "true")}
    for file in ("plan.html", "plan.XLSX"):
        assert "Undo stage" in command("plan", name, "--stages", 2, "--output", file).stdout
    assert "BO1_21A" in Path("plan.html").read_text(encoding="utf-8")
    assert len(openpyxl.load_workbook("plan.XLSX").sheetnames) > 1
    command("best", name, "--output", "best.xlsx", code=2)
    command("best", name, "--output", "best.csv")
    assert [row["E-Tilt (°)"] for row in table("best.csv")] == ["6", "6", "9", "4", "7"]


def test_no_sign_off_is_written_for_a_plan_that_is_not_shown_to_be_safe(create, command, name):
    create()
    tool = program("""print('{"status": "infeasible"}')""")
    ended = command("plan", name, "--stages", 2, "--output", "plan.html", *tool, code=7)
    assert "No plan is shown to be safe" in ended.stderr
    assert not Path("plan.html").exists()


def test_thousands_of_cells_are_summed_up_in_a_few_lines(command, name):
    rows = "".join(f"C{n},{45 + n / 9000:.5f},9,{n % 360},{n % 9}\n" for n in range(2000))
    Path("city.csv").write_text("Cell,Lat,Lon,Azimuth,Tilt\n" + rows)
    settings = "--setting", "Tilt, within=2", "--setting", "Azimuth, within=10, step=5, cost=4"
    created = command("create", "--name", name, "--cells", "city.csv", "--maximize", "x", *settings)
    assert "Parameters: 4,000\n  Groups: 2,000\n" in created.stdout
    for text in (created.stdout, command("show", name).stdout):
        assert len(text) < 1_500
