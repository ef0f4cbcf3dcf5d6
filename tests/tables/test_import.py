import json

import pytest

from nextbest import limits
from nextbest_client import (
    boolean,
    categorical,
    integer,
    linear,
    metric_limit,
    ordinal,
    permutation,
    real,
)
from nextbest_client.tables import TableError, import_history, read_history
from nextbest_client.tables._history import importing
from nextbest_client.tables._history.repeats import Repeats
from tests.support.commands import nextbest, refused

PARAMETERS = [integer("N1", 0, 12, 3), real("N2", 0.8, 1.0, 0.1), ordinal("0042", [9])]
REWARD = {"reward": "maximize"}
SPEC = {"parameters": PARAMETERS, "objectives": REWARD}
RUNS = """\
N1,N2,0042,reward,load,note
6,0.8,9,0.123456789012345,40,live
3.0,0.9000000001,9,0.5,,=1+1
3,0.9,9,0.5,,
0,1,9,,7,crashed
"""


@pytest.fixture
def study(client, name):
    return client.create_study(name, PARAMETERS, REWARD)


def test_rows_become_results_with_further_metrics_and_notes(saved):
    first, second, _, failed = read_history(saved(RUNS), SPEC).trials
    assert first["metrics"] == {"reward": 0.123456789012345, "load": 40}
    assert second == {
        "parameters": {"N1": 3, "N2": 0.9, "0042": 9},
        "status": "complete",
        "metrics": {"reward": 0.5},
        "metadata": {"note": "=1+1"},
    }
    assert (failed["status"], failed["metadata"]) == ("failed", {"note": "crashed", "load": "7"})


def test_a_column_of_parts_may_name_its_metric(saved):
    parameters = [integer("N1", 0, 9), integer("N1.load", 0, 9)]
    spec = {"parameters": parameters, "objectives": REWARD | {"p.95": "minimize"}}
    header = "N1,N1.load,reward,p.95,load,parts.n1,parts.N1.load,PARTS.n1.P.95,parts.X.load,parts\n"
    rows = '1,1,3,4,5,1,2,4,5,\n2,2,3,4,,1,2,,,\n3,3,3,4,,,,4,,"{""X"": 3}"\n'
    assert [trial["parts"] for trial in read_history(saved(header + rows), spec).trials] == [
        {"N1": {"reward": 1, "p.95": 4}, "N1.load": {"reward": 2}, "X": {"load": 5}},
        {"N1": 1, "N1.load": 2},
        {"N1": {"p.95": 4}, "X": {"reward": 3}},
    ]


def test_a_misspelt_metric_does_not_make_a_part(saved):
    spec = {"parameters": [integer("N2", 0, 9)], "objectives": REWARD}
    table = "N2,reward,coverage,parts.N2,parts.{}\n1,3,4,1,2\n"
    with pytest.raises(TableError, match=r"column 'parts.N2.covrage'.* Did you mean 'coverage'"):
        read_history(saved(table.format("N2.covrage")), spec)
    for part, is_noted in [("N2.indoor", True), ("X.indoor", False)]:
        history = read_history(saved(table.format(part)), spec)
        assert history.trials[0]["parts"] == {"N2": 1, part: 2}
        assert ("no column has a metric 'indoor'" in str(history.summary)) == is_noted


def test_a_data_frame_is_read_back_with_its_parts(study, saved):
    study.ask().tell(3, parts={"N1": 1, "N2": 2})
    [trial] = read_history(saved(study.dataframe().to_csv()), study.raw).trials
    assert (trial["metrics"], trial["parts"]) == ({"reward": 3}, {"N1": 1, "N2": 2})


def test_a_row_that_differs_in_a_limited_metrics_part_is_a_correction():
    spec = SPEC | {"constraints": [metric_limit("load", at_most=9)]}
    row = {"parameters": {"N1": 3, "N2": 1, "0042": 9}, "status": "complete"}
    row["metrics"] = {"reward": 1, "load": 2}
    trial = row | {"number": 7, "origin": "imported", "excluded": False}
    trial["parts"] = {"N1": {"reward": 1, "load": 2}}

    def compared(parts):
        return Repeats(spec).among([row | {"parts": {"N1": parts}}], [trial])

    assert compared(1).repeated == compared({"reward": 1, "load": 2}).repeated == {0}
    assert compared({"reward": 1, "load": 3}).corrected == {0: (7, "the load of N1 is 3, not 2")}


def test_a_status_column_decides_what_a_row_is(saved):
    rows = "3,1,OK,2,5\n3,1,infeasible,,\n3,1,queued,,\n3,1,failed,0,\n"
    path = saved("n1,N 2,Status,Score,parts.n1\n" + rows)
    trials = read_history(path, SPEC, columns={"reward": "score"}).trials
    assert [trial.get("status") for trial in trials] == ["complete", "infeasible", None, "failed"]
    assert trials[0]["parts"] == {"N1": 5}


def test_a_live_value_off_the_grid_fits(saved):
    path = saved("N1,N2,reward\n4.5,0.8,1\n")
    (trial,) = read_history(path, SPEC | {"baseline": {"N1": 4.5}}).trials
    assert trial["parameters"]["N1"] == 4.5


def test_every_bad_row_is_named_and_nothing_is_added_unless_they_are_skipped(study, saved):
    path = saved("N1,N2,reward\n15,1,1\n3,1,2\n3,0.85,3\n")
    with pytest.raises(TableError) as caught:
        import_history(study, path)
    assert "row 2, column 'N1': 15 is not in the range from 0 to 12" in str(caught.value)
    assert "row 4, column 'N2': 0.85 is not" in str(caught.value)
    assert study.trials() == []
    assert import_history(study, path, skip_invalid=True).rows == [3]


def test_what_only_the_server_refuses_is_also_named_by_row(study, saved):
    path = saved('N1,N2,reward,standard_errors\n\n3,1,1,\n6,1,2,"{""other"": 1}"\n')
    for dry_run in (True, False):
        with pytest.raises(TableError, match="row 4, column 'standard_errors': 'other' is not"):
            import_history(study, path, dry_run=dry_run)
    assert import_history(study, path, skip_invalid=True).rows == [3]
    assert len(study.trials()) == 1


def test_a_file_is_imported_once_with_its_replicates_however_it_is_saved_again(study, saved):
    assert import_history(study, saved(RUNS)).rows == [2, 3, 4, 5]
    study.trial(1).exclude()
    assert import_history(study, saved(RUNS)).rows == []

    header, *rows = RUNS.replace("0.123456789012345", "0.123456789").splitlines()
    grown = [header.replace("0042", "42"), *reversed(rows), rows[2], "6,0.8,9,0.1235,,"]
    resaved = "\r\n".join(grown).replace(",", ";").replace(".", ",")
    assert import_history(study, saved(resaved, encoding="utf-16")).rows == [6, 7]
    assert len(study.trials()) == 6


def test_a_queued_row_is_not_queued_again_once_it_has_run(study, saved):
    path = saved("N1,N2,status,reward\n12,1,queued,\n")
    import_history(study, path)
    study.ask().tell(1.0)
    assert import_history(study, path).rows == []


def test_a_long_file_goes_in_several_requests_and_is_taken_up_where_it_stopped(
    study, saved, monkeypatch
):
    monkeypatch.setattr(importing, "MAX_ROWS_PER_REQUEST", 4)
    rows = ["N1,N2,reward,worker", *(f"3,1,{run // 2}," for run in range(10))]
    too_long = [*rows[:7], rows[7] + "w" * 300, *rows[8:]]
    with pytest.raises(TableError, match=r"row 8, column 'worker'.*rows up to 5 are in"):
        import_history(study, saved("\n".join(too_long)))
    assert import_history(study, saved("\n".join(rows))).rows == list(range(6, 12))
    assert [trial.metrics["reward"] for trial in study.trials()] == [run // 2 for run in range(10)]


def kept_fields(study):
    lost = ("id", "number", "origin", "created_at", "finished_at")
    trials = [trial.raw for trial in study.trials()]
    # As text, in which 1 is not true.
    return [
        json.dumps({k: v for k, v in t.items() if k not in lost}, sort_keys=True) for t in trials
    ]


def assert_round_trip(client, name, path, rows, **spec):
    first, second = (client.create_study(name + end, **spec) for end in ("-a", "-b"))
    first.import_trials(rows)
    first.export(path)
    assert import_history(first, path).rows == []
    import_history(second, path)
    assert kept_fields(second) == kept_fields(first)


def test_an_export_imports_again_without_loss(client, name, tmp_path):
    awkward = [1, True, "1", None, "", " a", "a", "=A1", "'b", "null", '"a"', -2.5, "007", 2**60]
    parameters = [categorical("status", awkward), boolean("=on"), ordinal("reward", ["lo", "hi"])]
    rows = [
        {
            "parameters": {"status": value, "=on": True, "reward": "hi"},
            "metrics": {"reward": -1e-300 * index, "-load": 1.234, "id": index},
        }
        for index, value in enumerate(awkward)
    ]
    rows[0] |= {"standard_errors": {"reward": 0.1}, "parts": {"=on": 2.5}, "excluded": True}
    rows[1] |= {"worker": "@rack", "message": ' two, "odd"\r\nlines €', "metadata": {"a": [None]}}
    waiting = {"parameters": rows[0]["parameters"] | {"=on": False}}
    rows += [waiting, {"parameters": rows[1]["parameters"], "status": "failed", "message": "=1"}]
    path = tmp_path / "export.csv"
    assert_round_trip(client, name, path, rows, parameters=parameters, objectives=REWARD)


@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        ({"tasks": ["007", "=day"]}, {"task": "=day"}),
        (
            {"follower": [real("y", 0, 1)]},
            {"follower": {"parameters": {"y": 0.1}, "value": 2.0}},
        ),
    ],
    ids=["tasks", "bilevel"],
)
def test_an_export_keeps_tasks_followers_and_orders(client, name, tmp_path, spec, fields):
    parameters, values = [real("x", 0, 1)], {"x": 1 / 3}
    if "tasks" in spec:
        parameters.append(permutation("order", ["a", "b", "1"]))
        values["order"] = ["1", "a", "b"]
    rows = [{"parameters": values, "value": 1.0, **fields}]
    path = tmp_path / "export.csv"
    assert_round_trip(client, name, path, rows, parameters=parameters, objectives=REWARD, **spec)


def test_an_exports_unfinished_trials_are_queued_once(client, study, tmp_path):
    study.import_trials([{"parameters": {"N1": 3, "N2": 1}}])
    study.ask().release()
    study.ask()
    study.export(tmp_path / "export.csv")
    copy = client.create_study(study.name + "-copy", PARAMETERS, REWARD)
    import_history(copy, tmp_path / "export.csv")
    assert [trial.status for trial in copy.trials()] == ["queued"]
    assert import_history(study, tmp_path / "export.csv").rows == []


def test_the_command_reports_and_a_dry_run_adds_nothing(server, study, saved):
    command = ["import", study.name, saved(RUNS), "--url", server.url]
    assert "4 trials (3 complete, 1 failed)" in nextbest(*command, "--dry-run")
    assert json.loads(nextbest(*command, "--json"))["imported"] == 4
    assert "Left out 4 rows (2, 3, 4, 5): in the study already" in nextbest(*command)
    saved(RUNS.replace("reward", "score"))
    assert "row 1: there is no column 'reward'" in refused(*command)
    assert "Added 0" in nextbest(*command, "--column", "reward=score")


@pytest.mark.parametrize(
    ("corrected", "difference", "best"),
    [
        ("6,1,9,7,", "drops is 7, not 1", 1),
        ("6,1,0.9,1,", "reward is 0.9, not 9", 1),
        ("6,1,,,infeasible", "it is infeasible, not complete", 1),
        ("6,1,9,0.5,", "drops is 0.5, not 1", 3),
    ],
)
def test_a_corrected_row_is_named_and_taken_once_the_old_trial_is_excluded(
    server, client, name, saved, corrected, difference, best
):
    study = client.create_study(
        name, PARAMETERS, REWARD, constraints=[metric_limit("drops", at_most=2)]
    )
    table = "N1,N2,reward,drops,status\n3,1,5,1,\n{}\n"
    command = ["import", name, saved(table.format("6,1,9,1,")), "--url", server.url]
    nextbest(*command)
    saved(table.format(corrected))
    printed = nextbest(*command)
    assert f"Row 3 differs from trial 2, which still counts: {difference}." in printed
    assert "Added 0" in printed
    study.trial(2).exclude()
    assert ["Added 1" in nextbest(*command) for _ in range(2)] == [True, False]
    assert study.best().trial == best


def test_a_row_whose_configuration_was_corrected_names_the_old_trial(study, saved):
    import_history(study, saved("N1,N2,reward\n3,1,5\n6,1,9\n"))
    history = import_history(study, saved("N1,N2,reward\n3,1,5\n9,1,9\n"))
    assert history.rows == [3]
    assert history.messages[0].startswith("Row 3 has the result of trial 2, but N1 is 9, not 6.")
    grown = "N1,N2,reward\n3,1,5\n6,1,9\n9,1,9\n0,1,5\n"
    assert import_history(study, saved(grown)).messages == []


def test_another_files_result_for_a_configuration_is_a_replicate(study, saved):
    import_history(study, saved("N1,N2,reward\n3,1,5\n"))
    history = import_history(study, saved("N1,N2,reward\n3,1,5.5\n"))
    assert history.rows == [2]
    assert history.messages[0].startswith("Trial 2 (row 2) repeated what already had a result")


def test_rounded_shares_count_and_rows_that_break_their_rule_are_named(server, client, name, saved):
    shares = [real(each, 0, 100) for each in "abc"]
    whole = linear(dict.fromkeys("abc", 1), at_least=100, at_most=100)
    study = client.create_study(name, shares, REWARD, constraints=[whole])
    path = saved("Mixes\na,b,c,reward\n60,40,0,1\n16.67,16.67,66.67,2\n50,40,0,3\n9,9,9,4\n")
    for options in (["--dry-run"], []):
        printed = nextbest("import", name, path, "--url", server.url, *options)
        assert "Trials 3 (row 5) and 4 (row 6) can never be best" in printed
    assert study.best().trial == 2


def test_any_column_of_numbers_may_show_the_decimal_mark(saved):
    (trial,) = read_history(saved("N1;N2;reward;load\n3;1;98.246;1.23456\n"), SPEC).trials
    assert trial["metrics"] == {"reward": 98.246, "load": 1.23456}


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_file_that_would_overfill_the_study_adds_nothing(
    server, study, saved, monkeypatch, options
):
    assert importing.MAX_TRIALS_PER_STUDY == limits.TRIALS_PER_STUDY
    monkeypatch.setattr(importing, "MAX_TRIALS_PER_STUDY", 3)
    command = ["import", study.name, saved(RUNS), "--url", server.url, *options]
    assert "the limit is 3 trials a study. It has 0, and 4 are new" in refused(*command)
    assert study.trials() == []


def test_the_header_of_a_wide_table_is_found_below_a_title_that_names_some_columns(saved):
    names = [f"S{number}" for number in range(30)]
    parameters = [{"name": name, "type": "integer", "low": 0, "high": 9} for name in names]
    text = f"S1,S2,gain\n{','.join(names).lower()},gain\n{'4,' * 30}7\n"
    spec = {"parameters": parameters, "objectives": {"gain": "maximize"}}
    (trial,) = read_history(saved(text), spec).trials
    assert (trial["parameters"], trial["metrics"]) == (dict.fromkeys(names, 4), {"gain": 7})
