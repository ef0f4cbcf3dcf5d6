"""What `run` makes of a simulator's table: cut off, with totals, or against a limit."""

import sys
from pathlib import Path

import pytest

import nextbest_client as nb
from tests.client.support import create_study, statuses

NAMES = ["S1A", "S1B", "S2A", "S2B", "S2C"]
CELLS = [nb.integer(name, 0, 9) for name in NAMES]
WHOLE = "cell,score\nS1A,1.25\nS1B,2.75\nS2A,4.5\nS2B,3.25\nS2C,8.25\n"
PARTS = {"S1A": 1.25, "S1B": 2.75, "S2A": 4.5, "S2B": 3.25, "S2C": 8.25}


@pytest.fixture
def study(client, name):
    return create_study(client, name, CELLS, objectives={"score": "minimize"})


@pytest.fixture
def run(command):
    """Runs a trial for each table."""

    def invoke(study, tables, *options, code=0):
        first = len(study.trials()) + 1
        for number, table in enumerate(tables, first):
            Path(f"{number}.csv").write_text(table, encoding="utf-8")
        words = ["--trials", len(tables), *options, "--", "cp", "{number}.csv", "{output}"]
        return command("run", study.name, *words, code=code)

    return invoke


def test_a_table_that_is_cut_off_fails_its_trial_even_if_it_is_the_first(run, study):
    cut = WHOLE[: WHOLE.index("S2A")]
    run(study, [cut, WHOLE, cut + "S2", WHOLE[:-2]])
    assert statuses(study) == ["failed", "complete", "failed", "failed"]
    assert "'S2A', 'S2B', 'S2C'" in study.trial(1).message
    assert "'S2A', 'S2B', 'S2C'" in study.trial(3).message
    assert "does not end with a line break" in study.trial(4).message
    assert study.best().metrics == {"score": 20}


def test_a_table_needs_no_final_line_break(run, study):
    run(study, [WHOLE[:-1], WHOLE[:-2]])
    assert [trial.metrics["score"] for trial in study.trials()] == [20, 19.95]


def test_cells_that_are_not_tuned_count_and_must_stay(run, study):
    run(study, [WHOLE + "X7,3\nX8,2\n"])
    # One of them now equals the sum of all the others, by chance.
    run(study, [WHOLE + "X7,3\n", WHOLE + "X7,3\nX8,23\n"])
    assert [trial.metrics.get("score") for trial in study.trials()] == [25, None, 46]
    assert "'X8'" in study.trial(2).message


@pytest.mark.parametrize("first", [WHOLE, WHOLE + "X7,3"], ids=["a row", "a number"])
def test_a_later_table_shows_that_the_first_was_cut_off(command, run, study, first):
    whole = WHOLE + "X7,3.5\n"
    assert f"exclude {study.name} 1" in run(study, [first, whole, whole], code=1).stderr
    assert statuses(study) == ["complete"] * 2
    command("exclude", study.name, 1)
    run(study, [whole])
    assert study.best().metrics == {"score": 23.5}


def test_a_switch_among_cells_needs_no_row(run, client, name):
    study = create_study(client, name, [*CELLS, nb.boolean("sleep")])
    run(study, [WHOLE])
    assert study.trial(1).parts == PARTS


def test_nor_does_a_dial_for_the_whole_network(run, client, name):
    dials = [nb.real("hysteresis", 0, 3), nb.integer("timer", 0, 9)]
    study = create_study(client, name, [*CELLS, *dials])
    assert "1 cell that the study has: 'timer'" in run(study, [WHOLE], code=5).stderr
    run(study, [WHOLE], "--skip-row", "timer")
    assert study.trial(2).parts == PARTS


def test_patterns_answer_for_many_rows_but_overrule_no_cell_and_no_total(run, study):
    run(study, [WHOLE + "Site 1,1.9\nSite 2,6.2\nSpread,2.4\n"], "--skip-row", "S*")
    assert study.trial(1).parts == PARTS
    study.trial(1).exclude()
    run(study, [WHOLE + "Mall,3.5\nPort,7.25\nAll,30.75\nZoo,0\n"], "--count-row", "*")
    assert study.trial(2).metrics == {"score": 30.75}


def test_a_new_word_in_a_later_table_is_asked_about(run, client, name):
    words = ["north", "south", "east"]
    study = create_study(client, name, [nb.integer(word, 0, 9) for word in words])
    table = "cell,score\nnorth,1.25\nsouth,2.75\neast,4.5\n"
    result = run(study, [table, table + "Network,3.1\n"], code=1)
    assert "'Network' may be a cell" in result.stderr
    assert statuses(study) == ["complete", "expired"]


def test_a_total_under_any_name_is_left_out(run, study):
    last = ["Overall,20", "Total (5 cells),20", "Avg,4", "合计,20"]
    run(study, [WHOLE + row + "\n" for row in last])
    assert [(t.metrics, t.parts) for t in study.trials()] == [({"score": 20}, PARTS)] * 4


@pytest.mark.parametrize(("option", "score"), [("--skip-row", 20), ("--count-row", 25.5)])
def test_a_row_that_may_be_a_weighted_mean_waits_for_the_users_word(run, study, option, score):
    table = WHOLE + "Network,5.5\n"
    assert "'Network' may be a cell" in run(study, [table], code=1).stderr
    run(study, [table], option, "Network")
    assert [trial.metrics.get("score") for trial in study.trials()] == [None, score]
    assert statuses(study) == ["expired", "complete"]


@pytest.mark.parametrize("limit", [{"at_least": 0.95}, {"at_most": 1}])
def test_an_absolute_limit_needs_the_users_word_on_sum_or_mean(run, client, name, limit):
    study = create_study(client, name, CELLS, constraints=[nb.metric_limit("cover", **limit)])
    table = "cell,score,cover\n" + "".join(f"{cell},1,0.30\n" for cell in NAMES)
    assert "--sum cover or --mean cover" in run(study, [table], code=1).stderr
    assert "no metric 'covre'" in run(study, [table], "--mean", "covre", code=2).stderr
    run(study, [table], "--mean", "cover")
    assert (study.best() is None) == ("at_least" in limit)
    run(study, [table], "--sum", "cover")
    assert [trial.metrics.get("cover") for trial in study.trials()] == [None, 0.3, 1.5]


def test_a_relative_limit_needs_no_word_and_the_parts_of_a_mean_add_up_to_it(run, client, name):
    limit = nb.metric_limit("score", at_least=0.9, relative=True)
    study = create_study(client, name, CELLS, baseline=dict.fromkeys(NAMES, 0), constraints=[limit])
    run(study, [WHOLE])
    run(study, [WHOLE], "--mean", "score")
    assert [trial.metrics["score"] for trial in study.trials()] == [20, 4]
    assert sum(study.trial(2).parts.values()) == pytest.approx(4)


def test_a_table_that_is_told_by_hand_is_judged_in_the_same_way(command, client, name):
    study = create_study(client, name, CELLS, constraints=[nb.metric_limit("score", at_most=5)])
    study.ask_batch(2)

    def tell(number, table, *options, code=0):
        Path("kpis.csv").write_text(table)
        return command("tell", name, number, "--parts", "kpis.csv", *options, code=code).stderr

    assert "--sum score or --mean score" in tell(1, WHOLE, code=1)
    assert "'S2C'" in tell(1, WHOLE[: WHOLE.index("S2C")], "--mean", "score", code=1)
    assert tell(1, WHOLE + "Network,5.5\n", "--mean", "score", "--skip-row", "Network") == ""
    assert f"exclude {name} 1" in tell(2, WHOLE + "X7,10\n", "--mean", "score")
    assert [trial.metrics["score"] for trial in study.trials()] == [4, 5]


def test_parts_that_match_no_parameter_stop_the_run_with_the_result_stored(command, run, study):
    misnamed = WHOLE.replace("S", "cell-S")
    result = run(study, [misnamed] * 3, code=1)
    assert "The parts are 'cell-S1A'" in result.stderr
    assert "the parameters are 'S1A'" in result.stderr
    assert "5 parts" not in result.output
    assert [trial.metrics for trial in study.trials()] == [{"score": 20}]
    run(study, [misnamed], "--no-parts")
    run(study, [WHOLE])
    assert [trial.parts for trial in study.trials()[1:]] == [{}, PARTS]

    source = """print('{"value": 1, "parts": {"s1a": 1}}')"""
    stopped = command("run", study.name, "--trials", 2, "--", sys.executable, "-c", source, code=1)
    assert "trial 4 stored" in stopped.stderr
