"""`list`, `show`, `ask`, `tell`, `best` and `export`."""

import json
import re
import sys
from pathlib import Path

import pytest

import nextbest_client as nb
from nextbest_client.commands.output.printing import Output, Table
from tests.client.commands.support import rows
from tests.client.support import create_study, reserve_dead_port, url_of
from tests.support.commands import nextbest

AWKWARD = ["[bold]x[/red]", "\x1b[2Jwipe\nout", "Città 東", "=1+1"]


def test_a_round_by_hand_with_a_negative_result(command, study):
    assert "no best yet" in command("best", study.name).stdout
    [trial] = json.loads(command("ask", study.name, "--json").stdout)["trials"]
    told = command("tell", study.name, 1, "-1.5e-3", "--message", "by hand")
    assert told.stdout == "Trial 1 is complete: score -0.0015.\n"
    assert ["x", str(trial["parameters"]["x"])] in map(
        str.split, command("best", study.name).stdout.splitlines()
    )
    assert "by hand" in command("show", study.name, 1).stdout
    assert "1 complete" in command("show", study.name).stdout
    assert json.loads(command("best", study.name, "--json").stdout) == study.all_best().raw


def test_show_says_which_parameters_are_locked(command, client, name):
    create_study(client, name, [nb.ordinal("a", [8]), nb.integer("b", 3, 3), nb.boolean("c")])
    assert re.findall("locked at .*", command("show", name).stdout) == [
        "locked at 8",
        "locked at 3",
    ]


def test_the_full_command_has_them_too(server, study):
    assert study.name in nextbest("list", "--url", server.url)


@pytest.mark.parametrize(
    ("words", "status", "metrics"),
    [
        (["--metric", "score=-2", "--metric", "a=b=3"], "complete", {"score": -2, "a=b": 3}),
        (['{"value": 2, "message": "ok"}'], "complete", {"score": 2}),
        (["-"], "complete", {"score": 4}),
        (["-0,5", "--decimal", "comma"], "complete", {"score": -0.5}),
        (["--failed"], "failed", {}),
        (["--infeasible"], "infeasible", {}),
    ],
)
def test_each_way_to_tell(command, study, words, status, metrics):
    trial = study.ask()
    command("tell", study.name, trial.id, *words, input="\ufeff4\r\n")
    assert (trial.refresh().status, trial.metrics) == (status, metrics)


@pytest.mark.parametrize(
    "words", [[], ["nan"], ["1e999"], ["--faild"], ["1", "--failed"], ["1,5"], ["--metric", "3"]]
)
def test_what_is_no_result_is_a_usage_error(command, study, words):
    assert command("tell", study.name, 1, *words, code=2).stderr.startswith("Error: ")


def test_exit_codes_tell_a_script_what_to_do_next(command, client, name):
    create_study(client, name, [nb.integer("x", 1, 1)])
    assert "Only 1 trial" in command("ask", name, "--count", 2).stderr
    assert json.loads(command("ask", name, "--json", code=6).stdout)["reason"] == "pending"
    command("tell", name, 1, 1)
    command("tell", name, 1, 2, code=1)
    assert "has been tried" in command("ask", name, code=4).stderr
    assert "missing" in command("show", "missing", code=1).stderr
    with reserve_dead_port() as port:
        assert "No server answers" in command("list", "--url", url_of(port), code=3).stderr


@pytest.mark.parametrize("path", ["no/folder.json", ".", "trial.xlsx", "trial.PDF"])
def test_an_output_that_cannot_be_written_costs_no_trial(command, study, path):
    command("ask", study.name, "--output", path, code=2)
    assert study.trials() == []


def test_names_stay_text_on_the_screen_and_exact_in_files(command, client, name):
    study = create_study(client, name, [nb.integer(each, -2, -2) for each in AWKWARD])
    shown = command("ask", name, charset="cp1252").stdout
    assert "[bold]x[/red]" in shown
    assert r"\x1b[2Jwipe\nout" in shown
    assert r"Città \u6771" in shown
    study.tell(1, 1)
    command("best", name, "--output", "best.json")
    assert list(json.loads(Path("best.json").read_bytes())["best"][0]["parameters"]) == AWKWARD
    command("best", name, env={"NEXTBEST_OUTPUT": "best.csv"})
    assert rows("best.csv")[1:] == [[each, "-2"] for each in [*AWKWARD[:3], "'=1+1"]]


def test_an_export_is_the_same_piped_or_in_a_file_marked_for_excel(command, client, name):
    study = create_study(client, name, [nb.integer("Città", 0, 9)])
    study.optimize(lambda parameters: 1, trials=2)
    command("export", name, "--output", "all.csv")
    piped = command("export", name, charset="ascii").stdout_bytes
    assert Path("all.csv").read_bytes() == b"\xef\xbb\xbf" + piped
    assert len(rows("all.csv")) == 3
    assert json.loads(command("export", name, "--json", "--status", "failed").stdout)["items"] == []


def test_a_refused_export_leaves_the_file_alone(study, tmp_path):
    (path := tmp_path / "all.csv").write_text("kept")
    study.delete()
    with pytest.raises(nb.NotFoundError):
        study.export(path)
    assert path.read_text() == "kept"


def test_a_table_too_wide_for_the_terminal_becomes_paragraphs(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    table = Table(["Cell", "Live", "New"], [["東東東", 2, 4], ["b", True, None]])
    for columns, expected in [
        ("18", "Cell    Live  New\n東東東  2     4\nb       true  null\n"),
        ("17", "Cell: 東東東\nLive: 2\nNew: 4\n\nCell: b\nLive: true\nNew: null\n"),
    ]:
        monkeypatch.setenv("COLUMNS", columns)
        Output().show(None, table)
        assert capsys.readouterr().out == expected
