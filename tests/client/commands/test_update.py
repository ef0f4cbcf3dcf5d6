"""`nextbest update`, and runs that go on across a change."""

import json
from pathlib import Path

import pytest

from nextbest_client import integer, linear, max_step, metric_limit
from tests.client.commands.support import program, rows
from tests.support.exports import CELLS, EXPORT

SETTINGS = ["--setting", "E-Tilt, min=0, max=10, tied=RET, name=tilt"]
SETTINGS += ["--setting", "Power, down=3, cost=3"]
NEW_CELL = "BO3;BO3_8A;L8;-3,68;40,43;0;5;43;R3;True;\n"
TABLE = "cell,current\nN1,2\nN2,4\nN3,6\n"


@pytest.fixture
def update(command, name):
    def run(text, *options, **settings):
        Path("cells.csv").write_text(text, encoding="utf-8")
        return command("update", name, "--cells", "cells.csv", *options, **settings)

    return run


@pytest.fixture
def create(command, client, name):
    def run(text, *options, **settings):
        Path("cells.csv").write_text(text, encoding="utf-8")
        given = "--name", name, "--cells", "cells.csv", "--maximize", "capacity", "--seed", 1
        result = command("create", *given, *options, **settings)
        return result if settings else client.study(name)

    return run


@pytest.fixture
def exported(create):
    """With results for the live network, and a better one that tilts BO1_8B."""
    study = create(EXPORT, *SETTINGS, "--lock", "BO2_8A", "--max-changes", 5)
    tilted = study.baseline | {"BO1_8B.tilt": 1}
    study.import_trials(
        [{"parameters": study.baseline, "value": 1}, {"parameters": tilted, "value": 2}]
    )
    return study


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def by_name(study):
    return {each["name"]: each for each in study.refresh().parameters}


def test_the_same_export_changes_nothing(exported, update):
    result = update(EXPORT)
    assert "is like this already, at revision 1." in result.stdout
    assert '--setting "Power, down=3, cost=3", --lock "BO2_8A"' in result.stderr


def test_a_dry_run_shows_what_the_update_then_does(exported, update, name):
    export = EXPORT.replace("350;4;40", "350;4;41") + NEW_CELL
    change = "--setting", "E-Tilt, max=14", "--max-changes", 6
    shown = lines(update(export, *change, "--dry-run"))
    assert exported.refresh().spec_revision == 1
    assert {
        "cell added BO3_8A 40.43, -3.68, 0",
        "widened R1.tilt 0 to 10 by 1 0 to 14 by 1",
        "parameter added R3.tilt 0 to 14 by 1",
        "other values BO1_21A.power 37 to 40 by 1 38 to 41 by 1",
        "live value BO1_21A.power 40 41",
        "limit dropped a budget of 5",
        "limit set a budget of 6",
    } <= set(shown)
    assert "2 new parameters ('R3.tilt', 'BO3_8A.power') at the live values" in shown[-1]

    done = lines(update(export, *change))
    assert [line for line in done if line not in shown] == [
        f"Changed the study {name}, now at revision 2: parameters, groups, constraints, baseline, "
        "layout, table options, earlier values."
    ]
    assert exported.trial(2).earlier_values == {"R3.tilt": 5, "BO3_8A.power": 43}
    assert exported.refresh().constraints[0]["costs"]["BO3_8A.power"] == 3
    assert exported.best().trial == 2
    assert "is like this already, at revision 2." in update(export).stdout


def test_a_result_that_moved_a_cell_is_not_best_once_that_is_locked(exported, update):
    assert "locked BO1_8B.tilt 0 to 10 by 1 locked at 9" in lines(
        update(EXPORT, "--lock", "BO1_8B")
    )
    assert exported.best().trial == 1
    assert "R2.tilt" not in by_name(exported)
    assert "is like this already" in update(EXPORT).stdout
    assert "Back inside: 1." in update(EXPORT, "--forget", "bo1_8b").stdout
    assert exported.best().trial == 2


def test_an_unlocked_cell_was_as_in_the_earlier_export(exported, update):
    printed = update(EXPORT.replace("240;2;43", "240;3;43"), "--forget", "lock").stdout
    assert "('R2.tilt', 'BO2_8A.power') as in the earlier export." in printed
    assert exported.trial(1).earlier_values == {"R2.tilt": 2, "BO2_8A.power": 43}
    assert exported.refresh().baseline["R2.tilt"] == 3


def test_results_are_not_best_once_a_watched_cell_has_moved(exported, update):
    moved = EXPORT.replace("240;2;43", "240;3;43")
    update(moved)
    assert [trial.outside for trial in exported.trials()] == [True, True]
    assert exported.ask().parameters == exported.baseline
    assert "is like this already" in update(moved).stdout


def test_a_cell_that_was_out_of_service_has_no_earlier_value(exported, update):
    on_air = EXPORT.replace("240;7;40;R2;False", "240;7;40;R4;True")
    answer = json.loads(update(on_air, "--json", "--dry-run").stdout)
    assert answer["earlier_unknown"] == ["R4.tilt", "BO2_21A.power"]
    assert "as their cells were out of service" in answer["message"]
    update(on_air, "--earlier-live", "*", "--earlier", "R4.tilt=6")
    assert exported.trial(1).earlier_values == {"R4.tilt": 6, "BO2_21A.power": 40}


@pytest.mark.parametrize(("others", "earlier"), [({}, {}), ({"N4": 0}, {"N4": 8})])
def test_sums_show_whether_the_simulator_had_a_new_cell(others, earlier, create, update):
    study = create(TABLE, "--min", 0, "--max", 9, "--step", 1)
    parts = {"N1": 1, "N2": 1, "N3": 1} | others
    study.import_trials([{"parameters": study.baseline, "value": 3, "parts": parts}])
    update(TABLE + "N4,8\n")
    assert (study.trial(1).earlier_values, study.trial(1).outside) == (earlier, not earlier)


def test_what_a_table_does_not_state_stays_without_its_removed_cells(create, update, name):
    stay = [metric_limit("drops", at_most=1), linear({"N1": 1, "N2": -1}, at_most=3)]
    constraints = [
        *stay,
        linear({"N1": 1, "N2": 1, "N3": 1}, at_most=20),
        linear({"N2": 1, "N3": -1}, at_most=3),
        max_step(2, ["N1", "N3"]),
        max_step(1, ["N3"]),
        metric_limit("coverage", at_least=1, each=["N2", "N3", "park"]),
        {"type": "max_changes", "count": 3, "costs": {"N2": 2, "N3": 3}},
    ]
    Path("rules.json").write_text(json.dumps({"constraints": constraints, "budget": 50}))
    Path("edges.csv").write_text("source,target\nN1,N2\nN2,N3\n")
    ranges = "--min", 0, "--max", 9, "--step", 1
    study = create(TABLE, "rules.json", *ranges, "--adjacency", "edges.csv", "--when", "N2: N1=1,2")
    printed = update("cell,current\nN1,2\nN2,4\nN5,0\n").stdout
    assert "Without neighbours, until --adjacency gives some: 'N5'." in printed
    stated = [{k: v for k, v in each.items() if v} for each in study.refresh().constraints]
    assert stated == [
        {"type": "metric", "metric": "drops", "at_most": 1},
        stay[1],
        linear({"N1": 1, "N2": 1}, at_most=20),
        max_step(2, ["N1"]),
        {"type": "metric", "metric": "coverage", "at_least": 1, "each": ["N2", "park"]},
        {"type": "max_changes", "count": 3, "costs": {"N2": 2}},
    ]
    assert (study.budget, by_name(study)["N2"]["when"]) == (50, {"N1": [1, 2]})
    assert study.raw["graph"]["edges"] == [{"source": "N1", "target": "N2", "weight": 1}]


def test_new_neighbours_and_limits_need_no_cells(exported, command, name):
    Path("edges.csv").write_text("source,target,weight\nBO1_8A,BO2_8A,7\n")
    options = "--adjacency", "edges.csv", "--at-least", "coverage=1", "--budget", 9
    shown = lines(command("update", name, *options))
    assert shown[-5:-2] == [
        "neighbour added BO1_8A to BO2_8A 7",
        "limit set coverage at least 1",
        "budget none 9",
    ]
    assert exported.refresh().raw["table_options"]["lock"] == ["BO2_8A"]
    assert (exported.budget, len(exported.constraints)) == (9, 2)


def test_limits_that_are_given_again_change_nothing(create, update):
    limits = "--max-changes", 2, "--at-least", "coverage=0", "--rule", "N1 * N3 < 50"
    create(TABLE, "--min", 0, "--max", 9, "--step", 1, *limits)
    for again in (limits, limits[:2]):
        assert "is like this already" in update(TABLE, *again).stdout
    refusal = update(TABLE.replace("N3", "N4"), code=1).stderr
    assert "N3" in refusal
    assert "constraints stay, unless a spec FILE" in refusal


def test_a_budget_that_only_holds_the_costs_grows_with_the_network(create, update):
    study = create(EXPORT, *SETTINGS)
    before = study.constraints[0]["count"]
    update(EXPORT + NEW_CELL, "--setting", "Power, cost=4")
    assert (before, study.refresh().constraints[0]["count"]) == (3 + 4 * 3, 4 + 5 * 4)


def test_a_condition_with_a_star_holds_for_each_cell_and_for_new_ones(create, update, command):
    export = "Cell,On,Power\nA,1,40\nB,0,43\n"
    settings = "--setting", "On, min=0, max=1", "--setting", "Power, down=3"
    study = create(export, *settings, "--when", "*.power: *.on=1")
    Path("runs.csv").write_text("Cell,On,Power,capacity\nA,0,off,0\nB,1,41,2\n")
    command("import", study.name, "runs.csv")
    assert study.trial(1).parameters == {"A.on": 0, "B.on": 1, "B.power": 41}
    update(export + "C,1,40\n", "--when", "A.power:")
    whens = {name: each["when"] for name, each in by_name(study).items() if "when" in each}
    assert whens == {"B.power": {"B.on": [1]}, "C.power": {"C.on": [1]}}
    for text in ("A.power", "Z.*: A.on=1", "A.power: Z=1", "A.power: A.on"):
        assert "--when" in update(export, "--when", text, code=2).stderr


def test_a_spec_file_changes_what_it_states(command, client, name):
    def stated(*arguments, code=0, **fields):
        spec = {"name": name, "objectives": {"loss": "minimize"}, "algorithm": "gbo"} | fields
        Path("spec.json").write_text(json.dumps(spec))
        return command(*arguments, "spec.json", code=code)

    stated("create", parameters=[integer("x", 0, 3)], budget=7)
    study = client.study(name)
    study.import_trials([{"parameters": {"x": 3}, "value": 1}])
    wider = [integer("x", 0, 2), integer("y", 0, 3)]
    assert f"`nextbest update {name}`" in stated("create", parameters=wider, code=1).stderr
    assert "--earlier NAME=VALUE" in stated("update", name, parameters=wider, code=1).stderr
    assert "'noisy' cannot change" in stated("update", name, noisy=True, code=1).stderr
    assert "a list of names" in stated("update", name, earlier_unknown=5, code=1).stderr
    assert "parameter:" in stated("update", name, parameter=wider, code=1).stderr
    shown = stated("update", name, parameters=wider, earlier_values={"y": 1})
    assert "narrowed x 0 to 3 by 1 0 to 2 by 1" in lines(shown)
    assert (study.refresh().budget, study.trial(1).earlier_values) == (7, {"y": 1})
    assert study.dataframe().loc[1, ["parameters.y", "outside"]].tolist() == [1, True]
    command("export", name, "--output", "trials.csv")
    assert "Added 0 " in command("import", name, "trials.csv").stdout


def test_a_change_that_came_between_is_not_overwritten(exported, update, monkeypatch):
    def preview_and_be_overtaken(study, **changes):
        answer = preview(study, **changes)
        exported.update(constraints=[])
        return answer

    preview = type(exported).preview_update
    with monkeypatch.context() as patched:
        patched.setattr(type(exported), "preview_update", preview_and_be_overtaken)
        assert "is at 2" in update(EXPORT + NEW_CELL, code=1).stderr
    assert "is at 2" in update(EXPORT + NEW_CELL, "--spec-revision", 1, code=1).stderr
    assert (exported.refresh().constraints, len(exported.groups)) == ([], len(CELLS))


@pytest.mark.parametrize(
    ("text", "options", "code", "reason"),
    [
        (
            EXPORT.replace("BO", "XY").replace(";R1", ";Q1"),
            ["--forget", "lock", "--lock", "XY2_8A"],
            1,
            "right file?",
        ),
        (EXPORT, ["--forget", "BO9"], 2, "remembers no 'BO9'"),
        (EXPORT, ["--earlier", "R9.tilt=1"], 2, "no new parameter"),
        (
            TABLE,
            ["--forget=setting", "--forget=lock", "--min=0", "--max=9", "--step=1"],
            2,
            "--setting",
        ),
    ],
)
def test_a_slip_is_refused_and_changes_nothing(text, options, code, reason, exported, update):
    assert reason in update(text, *options, code=code).stderr
    assert exported.refresh().spec_revision == 1


def test_the_screen_has_a_few_of_each_kind_and_a_file_has_all(create, update):
    def table(live):
        return "cell,current\n" + "".join(f"N{number},{live}\n" for number in range(300))

    create(table(1), "--min", 0, "--max", 9, "--step", 1)
    shown = lines(update(table(2), "--max", 12, "--dry-run"))
    assert {"widened and 295 more", "live value and 295 more"} <= set(shown)
    assert len(shown) < 20
    update(table(2), "--max", 12, "--output", "difference.csv")
    assert len(rows("difference.csv")) == 1 + 600


def test_a_trial_from_before_a_new_cell_is_told_with_its_own_cells(create, update, command):
    study = create(EXPORT, *SETTINGS)
    before = study.ask()
    update(EXPORT + NEW_CELL)
    after = study.ask()
    Path("kpis.csv").write_text("Transmitter,capacity\n" + "".join(f"{c},2\n" for c in CELLS))
    command("tell", study.name, before.number, "--parts", "kpis.csv")
    assert study.trial(before.number).metrics == {"capacity": 8}
    refused = command("tell", study.name, after.number, "--parts", "kpis.csv", code=1)
    assert "no row for 1 cell that the study has: 'BO3_8A'" in refused.stderr


def test_a_run_follows_a_new_export(create, command, name):
    study = create(EXPORT, *SETTINGS)
    lacks_one = "".join(line for line in EXPORT.splitlines(True) if "BO1_8B" not in line)
    Path("next.csv").write_text(lacks_one + NEW_CELL, encoding="utf-8")
    source = """
        import csv, subprocess
        rows = list(csv.DictReader(open(sys.argv[1], encoding="utf-8"), delimiter=";"))
        with open(sys.argv[2], "w") as out:
            print("Transmitter,capacity", file=out)
            for row in (row for row in rows if row["Active"] == "True"):
                print(row["Transmitter"], 20 + float(row["E-Tilt (°)"]), sep=",", file=out)
        if json.load(sys.stdin)["number"] == 2:
            update = ["update", sys.argv[3], "--cells", "next.csv"]
            subprocess.run([sys.executable, "-m", "nextbest_client", *update], check=True)
    """
    tool = program(source, "{input}", "{output}", name)
    command("run", name, "--trials", 4, *tool)
    command("run", name, "--trials", 1, *tool)
    trials = study.trials()
    later = {"BO3_8A", *CELLS} - {"BO1_8B"}
    assert [set(trial.parts) for trial in trials] == [set(CELLS)] * 2 + [later] * 3
    assert all(t.parts["BO3_8A"] == 20 + t.parameters["R3.tilt"] for t in trials[2:])


@pytest.mark.parametrize(
    ("names", "reason"), [("xyz", "has gained 'z', for which"), ("y", "has lost 'x', which")]
)
def test_a_run_stops_when_its_command_no_longer_fits(names, reason, command, client, name):
    study = client.create_study(name, [integer(n, 0, 9) for n in "xy"], {"loss": "minimize"})
    change = {"parameters": [integer(n, 0, 9) for n in names], "earlier_unknown": list(names[2:])}
    source = """
        import subprocess
        update = ["update", sys.argv[1], "change.json"]
        subprocess.run([sys.executable, "-m", "nextbest_client", *update], check=True)
        print(1)
    """
    Path("change.json").write_text(json.dumps(change))
    tool = program(source, name, "{x}", "--y={y}")
    assert reason in command("run", name, "--trials", 3, *tool, code=1).stderr
    assert [trial.status for trial in study.trials()] == ["complete", "expired"]


def test_optimize_is_given_the_parameters_of_the_changed_study(client, name):
    study = client.create_study(name, [integer("x", 0, 9)], {"loss": "minimize"})
    study.import_trials([{"parameters": {"x": 1}}, {"parameters": {"x": 2}}])
    seen = []

    def loss(parameters):
        seen.append(parameters)
        if len(seen) == 1:
            parameters = [integer("x", 0, 9), integer("y", 0, 9)]
            client.study(name).update(parameters=parameters, earlier_values={"y": 4})
        return 1

    study.optimize(loss, 3, progress=False)
    assert (seen[:2], list(seen[2])) == ([{"x": 1}, {"x": 2, "y": 4}], ["x", "y"])


@pytest.mark.parametrize("options", [[], ["--keep-results"]])
def test_results_that_hold_a_removed_cells_share_are_not_best(options, create, update):
    study = create(TABLE, "--min", 0, "--max", 9, "--step", 1)
    study.import_trials([{"parameters": study.baseline, "value": 3}])
    assert "that the table lacks ('N3')" in update(TABLE.replace("N3,6\n", ""), *options).stdout
    assert (study.best() is None, study.ask().origin == "baseline") == (not options, not options)


def test_the_advice_on_a_removed_cell_comes_only_while_it_can_be_followed(create, update):
    study = create(TABLE, "--min", 0, "--max", 9, "--step", 1)
    study.import_trials([{"parameters": study.baseline, "value": 3}])
    table = TABLE.replace("N3", "N4")
    assert "for good: if they still compare, give --keep" in update(table, "--dry-run").stdout
    done = update(table).stdout
    assert "--keep-results" not in done
    assert "--earlier" not in done


def test_earlier_values_are_given_by_a_pattern_after_the_update(create, update):
    study = create(TABLE, "--min", 0, "--max", 9, "--step", 1)
    study.import_trials([{"parameters": study.baseline, "value": 3}])
    update(TABLE + "S1,5\n", "--earlier-unknown", "S*")
    assert study.best() is None
    update(TABLE + "S1,5\n", "--earlier-live", "S*")
    assert study.best().parameters["S1"] == 5


def test_outdated_results_are_not_best_in_a_copy_of_the_study(
    create, update, command, client, name
):
    study = create(TABLE, "--min", 0, "--max", 9, "--step", 1)
    study.import_trials([{"parameters": study.baseline, "value": 3}])
    update(TABLE.replace("N3,6\n", ""))
    study.ask().tell(2)
    study.export("trials.csv")
    copy = client.create_study(f"{name}-copy", study.refresh().parameters, {"capacity": "maximize"})
    assert "outdated, as the system" in command("import", copy.name, "trials.csv").stdout
    assert copy.best().metrics == {"capacity": 2}
