"""Fixed values, many results, corrections and waiting: in Python and on the command line."""

import json
from pathlib import Path

import pytest

import nextbest_client as nb
from tests.client.commands.support import program, rows

PARAMETERS = [
    nb.integer("n", 1, 1000, log=True),
    nb.categorical("kind", ["1", 1, "a=b", True]),
    nb.permutation("order", ["x", "y", 3]),
]


@pytest.fixture
def study(client, name):
    return client.create_study(
        name, PARAMETERS, {"score": "maximize"}, algorithm={"name": "random"}
    )


def test_optimize_holds_values_and_tells_what_was_really_run(study):
    fixed = {"n": 7, "order": ("y", 3, "x")}
    study.optimize(lambda p: {"value": 1, "parameters": {"n": 8}}, trials=1, fixed=fixed)
    study.optimize(lambda p: 2, fixed=fixed)
    first, *rest = study.trials()
    assert (first.parameters["n"], first.suggested["n"]) == (8, 7)
    assert [(t.parameters["n"], t.suggested) for t in rest] == [(7, None)] * 4
    assert not study.finished


def test_a_batch_takes_handles_numbers_and_whole_tells(study):
    one, two, three = study.ask_batch(3)
    with pytest.raises(nb.NextbestError, match=r"results\[1\]") as refused:
        study.tell_batch([(one, 1), (9, 2)])
    assert [each.result for each in refused.value.untold] == [1, 2]
    study.tell_batch({one: 1, two.number: {"status": "failed"}})
    assert one.metrics == {"score": 1}
    told = study.tell_batch(
        [{"trial": 1, "value": 4}, {"trial": three.id, "value": 3}], replace=True
    )
    assert [(t.metrics["score"], len(t.replaced)) for t in told] == [(4, 1), (3, 0)]


@pytest.mark.parametrize(
    ("typed", "value"), [("1", "1"), ("1.0", 1), ("a=b", "a=b"), ("TRUE", True)]
)
def test_values_are_typed_as_they_are_listed(command, study, typed, value):
    options = "--fixed", f"kind={typed}", "--fixed", "order=3,y x", "--fixed", "n=+5"
    (trial,) = json.loads(command("ask", study.name, *options, "--json").stdout)["trials"]
    assert json.dumps(trial["parameters"]) == json.dumps(
        {"n": 5, "kind": value, "order": [3, "y", "x"]}
    )
    command("tell", study.name, 1, 0)
    assert "fixed values" in command("ask", study.name, *options, code=4).stderr


def test_a_correction_by_hand(command, study):
    study.ask(fixed={"n": 2})
    command("tell", study.name, 1, 90, "--ran", "n=3")
    command("tell", study.name, 1, 0.9, code=1)
    assert "score 0.9" in command("tell", study.name, 1, 0.9, "--replace").stdout
    lines = [line.split() for line in command("show", study.name, 1).stdout.splitlines()]
    assert ["Replaced", "score=90.0"] in lines
    assert any(line[:2] == ["Suggested", "n=2,"] for line in lines)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_of_results_is_json_lines_or_a_list(command, study, encoding):
    study.ask_batch(2)
    tells = [{"trial": 1, "value": 1}, {"trial": 2, "status": "infeasible"}]
    lines = "\r\n\r\n".join(map(json.dumps, tells))
    whole = json.dumps(tells, indent=2)
    for text in (lines, lines.replace("\n", ""), whole, json.dumps({"results": tells})):
        Path("results").write_bytes(text.encode(encoding))
        said = command("tell", study.name, "--results", "results").stdout
        assert said == "Trial 1 is complete: score 1.\nTrial 2 is infeasible.\n"
    for text, place in ((lines + "\n{", "line 4"), (whole.replace('"trial": 2', "2"), "line 7")):
        assert place in command("tell", study.name, "--results", "-", input=text, code=2).stderr


def test_a_pipeline_waits_for_the_end(command, study):
    study.update(budget=2)
    assert "not finished" in command("wait", study.name, "--timeout", 0.01, code=6).stdout
    command("run", study.name, "--fixed", "n=9", *program("print(1)"))
    assert "is finished: 2 complete" in command("wait", study.name).stdout
    assert {trial.parameters["n"] for trial in study.wait_until_finished().trials()} == {9}


def test_what_was_not_measured_survives_an_export_and_an_import(command, client, name):
    spec = [nb.integer("n", 1, 9)], {"score": "maximize", "cost": "minimize"}
    study, copy = (client.create_study(each, *spec) for each in (name, f"{name}-copy"))
    study.optimize(lambda p: {"score": 9, "cost": None}, trials=1, fixed={"n": 1})
    study.ask(fixed={"n": 2}).tell({"score": 1, "cost": 1}, parameters={"n": 3})
    said = command("tell", name, 2, "--metric", "score=null", "--metric", "cost=2", "--replace")
    assert said.stdout == "Trial 2 is complete: score not measured, cost 2.\n"
    command("export", name, "--output", "trials.csv")
    assert {"suggested", "replaced"} < set(rows("trials.csv")[0])
    for _ in range(2):
        command("import", copy.name, "trials.csv")
    assert [(t.parameters, t.metrics, t.metadata) for t in copy.trials()] == [
        ({"n": 1}, {"score": 9, "cost": None}, {}),
        ({"n": 3}, {"score": None, "cost": 2}, {}),
    ]
    assert copy.all_best() == []
