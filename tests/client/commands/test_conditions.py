"""A study with `when`, from the SDK's builders to the command line and back."""

import json
import math
import sys
from pathlib import Path

import openpyxl
import pytest

from nextbest_client import boolean, categorical, integer, ordinal, permutation, real
from nextbest_client.bilevel import Bilevel, Level
from nextbest_client.commands.evaluation.placeholders import CommandTemplate
from nextbest_client.tables import TableError, import_history, read_history, read_spec
from tests.client.commands.support import program, rows

PARAMETERS = [
    # A child may come before its parent.
    real("gamma", 0.001, 1, log=True, when={"kernel": "rbf"}),
    categorical("model", ["svm", "forest"]),
    categorical("kernel", ["rbf", "linear"], when={"model": "svm"}),
    categorical("weights", [None, "", "balanced"], when={"model": ["forest"]}),
    integer("depth", 1, 9, when={"weights": [None, "balanced"]}),
]
SPEC = {"parameters": PARAMETERS, "objectives": {"loss": "minimize"}}
RUNS = [
    {"gamma": 0.25, "model": "svm", "kernel": "rbf"},
    {"model": "svm", "kernel": "linear"},
    {"model": "forest", "weights": None, "depth": 3},
    {"model": "forest", "weights": ""},
]
HEADER = "model,kernel,gamma,weights,depth,loss\n"


@pytest.fixture
def study(client, name):
    study = client.create_study(name, seed=1, baseline=RUNS[0], **SPEC)
    study.import_trials({"parameters": run, "value": 4 - n} for n, run in enumerate(RUNS))
    return study


def read(tmp_path, text):
    (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
    return [trial["parameters"] for trial in read_history(tmp_path / "runs.csv", SPEC).trials]


def test_every_builder_takes_a_condition_with_a_value_or_several():
    when = {7: (True, None), "mode": "fast"}
    built = [
        *(each("x", [1, 2], when=when) for each in (ordinal, categorical, permutation)),
        *(each("x", 1, 2, when=when) for each in (integer, real)),
        boolean("x", when=when),
    ]
    assert [each["when"] for each in built] == [{"7": [True, None], "mode": ["fast"]}] * 6


def test_a_condition_in_yaml_has_the_types_of_its_parents(command, client, name):
    Path("spec.yaml").write_text(
        """
        objectives: {loss: minimize}
        parameters:
          - {name: on, type: boolean}
          - {name: log, type: categorical, values: [no, yes]}
          - {name: source, type: ordinal, values: [1e-3, 1e-2]}
          - {name: 007, type: integer, low: 1, high: 2}
          - {name: x, type: boolean, when: {on: off, log: [no], source: [1e-3], 007: 2}}
        baseline: {on: no, log: no, source: 1e-3, 007: 2, x: Yes}
        """
    )
    when = {"on": [False], "log": ["no"], "source": [0.001], "007": [2]}
    assert json.dumps(read_spec("spec.yaml")["parameters"][-1]["when"]) == json.dumps(when)
    printed = command("create", "spec.yaml", "--name", name).stdout
    assert "Parameters: 5, of which 1 conditional" in printed
    assert client.study(name).ask().parameters["x"] is True


@pytest.mark.parametrize("stale", ["", "NA", "#N/A", "7", "rbf", "-1e9"])
def test_what_stands_for_an_inactive_parameter_is_ignored(stale, tmp_path):
    lines = "svm,rbf,0.25,_,_,4\nsvm,linear,_,_,_,3\nforest,_,_,null,3,2\nforest,_,_,,_,1\n"
    assert read(tmp_path, HEADER + lines.replace("_", stale)) == RUNS


def test_spaces_after_the_separators_leave_an_empty_text_empty(tmp_path):
    assert read(tmp_path, HEADER + "forest, , , , , 1\n") == [RUNS[3]]


def test_a_workbook_with_empty_cells_gives_the_same_runs(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(names := HEADER.strip().split(","))
    for run in RUNS:
        run = run | {"loss": 1, "weights": "null"} if "depth" in run else run | {"loss": 1}
        book.active.append([run.get(name) for name in names])
    book.save(tmp_path / "runs.xlsx")
    assert [t["parameters"] for t in read_history(tmp_path / "runs.xlsx", SPEC).trials] == RUNS


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (HEADER + "svm,linear,,,,3\nsvm,rbf,,,,4\n", "is empty."),
        (HEADER + "svm,linear,,,,3\nsvm,rbf,NA,,,4\n", "'NA' is not a number."),
        ("model,kernel,loss\nsvm,linear,3\nsvm,rbf,4\n", "there is no such column."),
    ],
)
def test_a_missing_active_value_names_its_row(text, fault, tmp_path):
    with pytest.raises(TableError) as raised:
        read(tmp_path, text)
    assert f"row 3, column 'gamma': {fault} It needs a value when kernel is rbf." in str(
        raised.value
    )


def test_a_failed_run_is_left_out_only_if_it_lacks_an_active_value(tmp_path):
    assert read(tmp_path, HEADER + "svm,linear,,,,\nsvm,rbf,,,,\n") == [RUNS[1]]


def test_a_condition_on_a_number_is_met_as_the_server_meets_it(client, name, tmp_path):
    parameters = [
        integer("bearing", 0, 350, 10, period=360),
        real("rate", 0, 1, 0.1),
        boolean("x", when={"bearing": -10, "rate": 0.1 + 0.2}),
    ]
    study = client.create_study(name, parameters, {"loss": "minimize"})
    (tmp_path / "runs.csv").write_text("bearing,rate,x,loss\n350,0.3,yes,1\n340,0.3,?,2\n")
    import_history(study, tmp_path / "runs.csv")
    assert [trial.parameters.get("x") for trial in study.trials()] == [True, None]


def test_an_export_imports_back_to_the_same_trials_once(study, command, client, name):
    copy = client.create_study(f"{name}-copy", **SPEC)
    command("export", name, "--output", "trials.csv")
    assert "Added 4 " in command("import", copy.name, "trials.csv").stdout
    assert [trial.parameters for trial in copy.trials()] == RUNS
    for each in (copy, study):
        assert "Added 0 " in command("import", each.name, "trials.csv").stdout


def test_a_data_frame_keeps_null_apart_from_inactive(study):
    frame = study.dataframe()
    inactive, _, null, empty = frame["parameters.weights"]
    assert (math.isnan(inactive), null, empty) == (True, None, "")
    assert frame["parameters.gamma"].isna().tolist() == [False, True, True, True]


def test_tables_say_what_is_inactive(study, command, name):
    def lines(*arguments):
        return [line.split() for line in command(*arguments).stdout.splitlines()]

    best = lines("best", name)
    assert ["kernel", "rbf", "(inactive)"] in best
    assert ["weights", "(inactive)", '""'] in best
    assert not any(line[:1] == ["depth"] for line in best)
    assert ["weights", "(inactive)", "null"] in lines("show", name, 3)
    command("show", name, "--output", "study.csv")
    assert ["depth", "integer", "1 to 9 by 1", "weights is null or balanced", ""] in rows(
        "study.csv"
    )

    study.import_trials([{"parameters": RUNS[2] | {"depth": 4}}])
    command("ask", name, "--output", "next.csv")
    assert rows("next.csv")[1:] == [
        ["gamma", "0.25", ""],
        ["model", "svm", "forest"],
        ["kernel", "rbf", ""],
        ["weights", "", "null"],
        ["depth", "", "4"],
    ]


@pytest.mark.parametrize(
    ("arguments", "active", "inactive"),
    [
        (["--depth={max_depth}", "x"], ["--depth=3", "x"], ["x"]),
        (["-d{max_depth}", "tree.depth={max_depth}"], ["-d3", "tree.depth=3"], []),
        (["--max-depth", "{max_depth}", "x"], ["--max-depth", "3", "x"], ["x"]),
        (["--fast", "{max_depth}", "x"], ["--fast", "3", "x"], ["--fast", "", "x"]),
        (["train {max_depth} -v"], ["train 3 -v"], ["train  -v"]),
        (["--max-depth", "{max_depth:-0}"], ["--max-depth", "3"], ["--max-depth", "0"]),
        (["--depth={max_depth:-}"], ["--depth=3"], ["--depth="]),
    ],
)
def test_a_placeholder_without_a_value_takes_its_option_away(arguments, active, inactive):
    template = CommandTemplate([sys.executable, *arguments], ["max_depth"])
    assert template.fill({"max_depth": 3})[1:] == active
    assert template.fill({})[1:] == inactive


def test_a_program_is_given_the_active_parameters_alone(command, client, name):
    study = client.create_study(name, **SPEC)
    study.import_trials({"parameters": run} for run in RUNS)
    source = """
        cells = [line.split(",")[0] for line in open(sys.argv[1])][1:]
        print(json.dumps({"value": 1, "metadata": {"given": sys.argv[2:], "cells": cells}}))
    """
    options = ["{input}", "--gamma", "{gamma}", "--weights={weights}"]
    command("run", name, "--trials", 4, *program(source, *options))
    seen = [trial.metadata for trial in study.trials()]
    given = [["--gamma", "0.25"], [], ["--weights=null"], ["--weights="]]
    assert [each["given"] for each in seen] == given
    assert [each["cells"] for each in seen] == list(map(list, RUNS))


def test_a_leader_may_have_conditions_and_the_solved_follower_not(client, name):
    leader = Level(
        [boolean("toll"), ordinal("price", [1, 2], when={"toll": True})],
        lambda own, other: own.get("price", 0) * other["bought"],
        maximize=True,
    )

    def cost(other, own):
        return (own["bought"] - 5 + other.get("price", 0)) ** 2

    problem = Bilevel(leader, Level([real("bought", 0, 5)], cost))
    study = problem.create_study(client, name, seed=1)
    study.optimize(problem, progress=False)
    assert study.refresh().counts["complete"] == 3
    assert study.best().parameters == {"toll": True, "price": 2}
    with pytest.raises(ValueError, match="'more' has a `when`"):
        Bilevel(leader, Level([real("bought", 0, 5), real("more", 0, 1, when={"bought": 5})], cost))
