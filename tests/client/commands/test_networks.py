"""Per-cell KPIs, plans, and studies with more than one best."""

import itertools
import json
import re
from pathlib import Path

import pytest

import nextbest_client as nb
from tests.client.commands.support import program, rows
from tests.client.support import create_study, statuses

CELLS = [nb.integer(cell, 0, 4) for cell in ("007", "Città", "c")]
LIVE = {"007": 0, "Città": 0, "c": 0}
PLANNER = """
    import csv
    rows = list(csv.reader(open(sys.argv[1], newline="")))
    values = json.load(sys.stdin)["parameters"]
    assert rows == [["cell", "value"], *([cell, str(values[cell])] for cell in values)]
    if sys.argv[3]:
        open(sys.argv[2], "w", encoding="cp1252").write(sys.argv[3])
    print(sys.argv[4])
"""
KPIS = "Cell;score;drops\n7;1,5;1\nCittà;2;1\nc;0;0\nother;4;1\n"
PARTS = {"007": 1.5, "Città": 2, "c": 0, "other": 4}
BY_METRIC = {cell: {"score": part, "drops": int(cell != "c")} for cell, part in PARTS.items()}


def run_planner(command, study, table, last_line, *options, code=0):
    words = program(PLANNER, "{input}", "{output}", table, last_line)
    command("run", study.name, "--trials", 1, *options, *words, code=code)
    return study.trials()[-1]


@pytest.mark.parametrize(
    ("last_line", "metrics"),
    [
        ("Done.", {"score": 7.5, "drops": 3}),
        ("9", {"score": 9, "drops": 3}),
        ('{"metrics": {"score": 9, "drops": 0.1}}', {"score": 9, "drops": 0.1}),
    ],
)
def test_the_table_gives_the_parts_and_what_the_last_line_lacks(
    command, client, name, last_line, metrics
):
    study = create_study(client, name, CELLS, constraints=[nb.metric_limit("drops", at_most=5)])
    trial = run_planner(command, study, KPIS, last_line, "--sum", "drops")
    assert (trial.metrics, trial.parts) == (metrics, BY_METRIC)


def test_a_table_that_is_missing_stale_or_incomplete_is_no_result(command, client, name):
    study = create_study(client, name, CELLS)
    stale = Path("runs", f"{name}-0001", "output.csv")
    stale.parent.mkdir(parents=True)
    stale.write_text("cell,score\nc,1\n")
    assert "output.csv" in run_planner(command, study, "", "1", "--folder", "runs", code=5).message
    incomplete = "cell,score\n007,1\nCittà,2\nc,\n"
    assert "no score for c" in run_planner(command, study, incomplete, "", code=5).message
    assert run_planner(command, study, incomplete, "3").parts == {"007": 1, "Città": 2}
    run_planner(command, study, "", '{"status": "infeasible"}')
    assert statuses(study) == ["failed", "failed", "complete", "infeasible"]


def test_parts_can_be_told_by_hand(command, client, name):
    trial = create_study(client, name, CELLS).ask()
    Path("kpis.csv").write_text(KPIS, encoding="utf-16")
    assert "score 7.5" in command("tell", name, 1, "--parts", "kpis.csv").stdout
    assert (trial.refresh().metrics, trial.parts) == ({"score": 7.5}, PARTS)


def test_a_plan_says_what_was_simulated_and_what_is_only_predicted(command, client, name):
    study = create_study(client, name, CELLS, baseline=LIVE, algorithm="gbo")
    unknown = "The live configuration has not been simulated."
    assert re.search(f"(?s)has no changes.*{unknown}", command("plan", name).stdout)
    study.ask().tell(0)
    assert re.search(r"(?s)has no changes.*Live +0 \(trial 1\)", command("plan", name).stdout)
    tried = [(4, 4, 4), (4, 1, 1), (1, 4, 1), (1, 1, 4), (3, 2, 1), (1, 2, 3), (2, 3, 2), (3, 1, 2)]
    study.import_trials(
        {"parameters": dict(zip(LIVE, (a, b, c), strict=True)), "value": a + 5 * b + 2 * c}
        for a, b, c in tried
    )

    whole = command("plan", name, "--output", "plan.csv").stdout
    assert re.search(r"^1 +Città +0 +4 +\+", whole, re.MULTILINE)
    assert re.search(r"With the plan +32 \(trial 2\)", whole)
    assert "Total gain: +32 simulated" in whole
    assert "simulated as a whole" in whole
    assert [row[1] for row in rows("plan.csv")] == ["parameter", "Città", "c", "007"]

    smaller = command("plan", name, "--max-changes", 1).stdout
    assert "NOT been simulated" in smaller
    assert re.search(r"Total gain: \+[\d.]+ predicted\.", smaller)
    assert "only predicted" in command("plan", name, "--max-changes", 1, "--output", "a.csv").stderr
    for _ in range(2):
        assert "plan is trial" in command("plan", name, "--max-changes", 1, "--queue").stderr
    (queued,) = study.trials(status="queued")
    assert queued.parameters == study.plan(1).result.parameters
    assert json.loads(command("plan", name, "--trial", 3, "--json").stdout)["gain"] == 11


def test_a_thousand_cells_fit_a_screen_and_a_file_has_them_all(command, client, name):
    cells = [f"cell-{number}" for number in range(1_000)]
    parameters, live = [nb.ordinal(cell, [2, 4]) for cell in cells], dict.fromkeys(cells, 2)
    study = create_study(client, name, parameters, baseline=live, constraints=[nb.max_changes(3)])
    study.import_trials([{"parameters": live | {"cell-500": 4}, "value": 1}])
    shown, best = command("show", name).stdout, command("best", name).stdout
    assert "and 997 more" in shown
    assert "at most 3 changes" in shown
    assert re.search(r"cell-500 +2 +4", best)
    assert len((shown + best).splitlines()) < 30
    command("best", name, "--output", "best.csv")
    assert len(rows("best.csv")) == 1_001


def test_several_objectives_are_summed_from_the_table_and_have_a_set_of_bests(
    command, client, name
):
    study = create_study(client, name, CELLS, objectives={"score": "maximize", "drops": "minimize"})
    trial = run_planner(command, study, KPIS, "")
    assert (trial.metrics, trial.parts) == ({"score": 7.5, "drops": 3}, BY_METRIC)
    study.ask().tell({"score": 1, "drops": 1})
    printed = command("best", name).stdout
    assert "The Pareto set, 2 configurations" in printed
    assert re.search(r"Parameter +Trial \d +Trial \d", printed)


def test_a_program_is_told_its_task(command, client, name):
    study = create_study(client, name, tasks=["day", "night"])
    words = program("print(len(sys.argv[1]))", "{task}")
    command("run", name, "--trials", 1, "--task", "night", *words)
    assert [(t.task, t.metrics) for t in study.trials()] == [("night", {"score": 5})]
    assert re.search(r"night +1 +5", command("best", name, "--task", "night").stdout)
    assert "day" in command("ask", name, "--task", "day").stdout


def test_a_plan_says_that_the_live_configuration_breaks_a_limit(command, client, name):
    limit = {"type": "metric", "metric": "cover", "at_least": 0.9}
    tilt = {"name": "tilt", "type": "ordinal", "values": [2, 4]}
    study = client.create_study(
        name, [tilt], {"score": "maximize"}, baseline={"tilt": 2}, constraints=[limit]
    )
    study.ask().tell({"score": 1, "cover": 0.7})
    assert "is 0.7, and must be at least 0.9" in " ".join(command("plan", name).stdout.split())


def test_a_study_is_deleted_only_once_that_is_confirmed(command, study):
    command("delete", study.name, input="n\n", code=1)
    command("show", study.name)
    command("delete", study.name, input="y\n")
    assert "no study named" in command("show", study.name, code=1).stderr


def test_a_plan_doubts_a_mistyped_result_until_it_is_excluded(command, client, name):
    study = create_study(client, name, CELLS, baseline=LIVE, algorithm="gbo")
    tried = list(itertools.product((0, 2, 4), repeat=3))
    study.import_trials(
        {"parameters": dict(zip(LIVE, point, strict=True)), "value": 220 + 4 * sum(point)}
        for point in tried
    )
    study.import_trials([{"parameters": dict.fromkeys(LIVE, 1), "value": 2320}])
    assert "rests on trial 28" in study.plan().message
    command("exclude", name, 28)
    assert (study.plan().message, study.plan().gain) == (None, 48)
    command("exclude", name, 28, "--undo")
    assert study.best().trial == 28
