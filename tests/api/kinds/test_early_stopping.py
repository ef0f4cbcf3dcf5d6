"""Which runs are stopped, in each kind of study, and what they teach."""

import math

import pytest

from tests.support.api import RANDOM, StudyApi, connect, expect
from tests.support.server import Server

LINE = [{"name": "x", "type": "integer", "low": 0, "high": 999}]
STEPS = range(1, 13)
DAY_AND_NIGHT = [{"name": "day"}, {"name": "night"}]


def rising(end, step):
    return end - 3 * math.exp(-step / 2)


def finished(x, end, last=12, sign=1, others=None, **fields):
    """`others` are metrics that never change."""
    told = [{"reward": sign * rising(end, step)} | (others or {}) for step in STEPS[:last]]
    reports = [{"step": step, "metrics": each} for step, each in enumerate(told, 1)]
    result = {"metrics": told[-1]} if last == 12 else {"status": "stopped"}
    return {"parameters": {"x": x}, "reports": reports} | result | fields


def is_stopped(study, end, sign=1, others=None, trial=None, **ask):
    trial = trial or study.ask_one(**ask)
    metrics = ({"reward": sign * rising(end, step)} | (others or {}) for step in STEPS[:7])
    replies = (study.act(trial, "report", step=n, metrics=m) for n, m in enumerate(metrics, 1))
    return any(expect(reply)["should_stop"] for reply in replies)


@pytest.fixture
def taught(create):
    def create_and_teach(rows=None, **fields):
        study = create(LINE, algorithm=RANDOM, **fields)
        study.add(*rows or [finished(x, x) for x in range(4)])
        return study

    return create_and_teach


@pytest.mark.parametrize(("way", "sign"), [("maximize", 1), ("minimize", -1)])
def test_a_poor_run_is_stopped_in_either_direction(taught, way, sign):
    study = taught([finished(x, x, sign=sign) for x in range(4)], objectives={"reward": way})
    assert [is_stopped(study, end, sign) for end in (0.5, 3.5)] == [True, False]


def test_the_verdict_follows_results_as_they_are_told_excluded_and_replaced(create):
    study = create(LINE, algorithm=RANDOM)
    assert not is_stopped(study, -5)
    *_, best = study.add(*(finished(x, end) for x, end in enumerate([0, 1, 2, 9])))
    assert is_stopped(study, 5)
    expect(study.exclude(best))
    assert not is_stopped(study, 5)
    expect(study.exclude(best, False))
    assert is_stopped(study, 5)
    study.tell(best, 3, replace=True)
    assert not is_stopped(study, 5)


def test_a_step_told_again_gets_the_same_verdict_and_a_corrected_one_a_new_one(taught):
    study = taught()
    trial = study.ask_one()
    replies = [expect(study.act(trial, "report", step=3, value=each)) for each in (-50, -50, 50)]
    assert [each["should_stop"] for each in replies] == [True, True, False]


def test_the_baseline_and_the_checks_of_a_plan_run_to_their_end(taught):
    study = taught(baseline={"x": 500})
    assert not is_stopped(study, -5)
    study.add({"parameters": {"x": 600}})
    expect(study.act(study.ask_one(), "release"))
    assert [is_stopped(study, -5), is_stopped(study, -5)] == [False, True]


def test_a_replicate_and_a_second_try_run_to_their_end(taught):
    study = taught(noisy=True)
    study.add(finished(7, -5, last=2), *({"parameters": {"x": x}} for x in (0, 7, 8)))
    assert [is_stopped(study, -5) for _ in range(3)] == [False, False, True]


def test_a_choice_that_has_only_been_stopped_gets_a_whole_run_unless_it_diverges(create):
    def of(model, row):
        return row | {"parameters": row["parameters"] | {"model": model}}

    def are_stopped():
        return [is_stopped(study, -5, fixed={"model": model}) for model in models]

    models = ["small", 1, True]
    choice = {"name": "model", "type": "categorical", "values": models}
    study = create([*LINE, choice], algorithm=RANDOM)
    study.add(*(of("small", finished(x, x)) for x in range(4)))
    assert are_stopped() == [True, True, True]
    study.add(of("small", finished(10, -5, last=3)), of(1, finished(10, -5, last=3)))
    assert are_stopped() == [True, False, True]
    trial = study.ask_one(fixed={"model": 1})
    expect(study.act(trial, "report", step=1, value=0))
    assert expect(study.act(trial, "report", step=2, diverged=True))["should_stop"]
    study.add(of(1, finished(11, 0)))
    assert are_stopped() == [True, True, True]


def test_the_result_to_beat_keeps_the_limits(taught):
    limit = {"type": "metric", "metric": "load", "at_most": 1}
    study = taught([finished(x, x, others={"load": 2}) for x in range(6)], constraints=[limit])
    assert not is_stopped(study, -5)
    study.add(finished(9, 1, others={"load": 0}))
    assert [is_stopped(study, end) for end in (-5, 2)] == [True, False]


def test_with_several_objectives_only_a_run_far_from_the_front_is_stopped(taught):
    rows = [finished(x, x, others={"size": x}) for x in range(6)]
    study = taught(rows, objectives={"reward": "maximize", "size": "minimize"})
    assert is_stopped(study, 0, others={"size": 5})
    assert not is_stopped(study, -5, others={"size": -1})
    assert not is_stopped(study, -5)


def test_each_task_has_its_own_best(taught):
    levels = {"day": 100, "night": 0}
    rows = [finished(x, x + level, task=task) for task, level in levels.items() for x in range(4)]
    study = taught(rows, tasks={"goal": "per_task", "items": DAY_AND_NIGHT})
    assert [is_stopped(study, 5, task=task) for task in levels] == [True, False]


def test_on_average_a_run_need_not_lead_and_one_that_has_begun_elsewhere_goes_on(taught):
    rows = [finished(x, x, task="day") for x in range(7)] + [finished(50, 0, task="night")]
    study = taught(rows, tasks={"goal": "average", "items": DAY_AND_NIGHT})
    study.add({"parameters": {"x": 50}, "task": "day"})
    assert [is_stopped(study, end, task="day") for end in (-5, -5, 4)] == [False, True, False]


def test_a_proxys_run_is_judged_by_its_own_curves_unless_the_target_needs_it(taught):
    tasks = {"goal": "target", "target": "night", "items": DAY_AND_NIGHT}
    limit = {"type": "metric", "metric": "load", "at_most": 1}
    rows = [finished(x, x, others={"load": 9}, task="day") for x in range(7)]
    rows.append(finished(50, 100, others={"load": 0}, task="night"))
    study = taught(rows, tasks=tasks, constraints=[limit])

    def on_the_proxy(x, end):
        study.add({"parameters": {"x": x}, "task": "day"})
        return is_stopped(study, end, task="day")

    assert [on_the_proxy(*each) for each in [(50, -5), (51, -5), (52, 4)]] == [False, True, False]
    study.add(finished(60, 200, others={"load": 2}, task="night"))
    assert not on_the_proxy(53, -5)


def test_a_study_without_a_best_says_that_its_runs_were_stopped(taught, http):
    study = taught([finished(x, x, last=3) for x in range(2)])

    def message():
        return expect(http.get(f"/v1/studies/{study.name}/best"))["message"]

    assert "2 of 2 finished trials were stopped early." in message()
    study.add({"parameters": {"x": 9}, "status": "failed"})
    assert "3 of 3 finished trials were stopped early, broke a constraint or failed." in message()


def test_a_stopped_run_teaches_its_end_and_not_its_early_value(create):
    study = create(LINE)
    study.add(*(finished(x, 10 - x / 100) for x in (0, 50, 100, 150)))
    study.add(*(finished(x, 4, last=2) for x in (700, 800, 900)))
    predicted = study.predict({"x": 800})["predicted"]["reward"]
    assert abs(predicted["mean"] - 4) < (4 - rising(4, 2)) / 2
    assert "Stopped runs count" in study.model()
    study.add(finished(500, 99, last=2))
    assert [each["trial"] for each in study.best()] == [1]
    assert [each["trial"] for each in study.insights()["model"]["leave_one_out"]] == [1, 2, 3, 4]
    assert "trial" not in study.model()


def test_middling_runs_are_no_cliff_though_nearly_all_that_were_completed_are_the_best(create):
    def end(x):
        return -(((x - 600) / 300) ** 2)

    study = create(LINE)
    study.add(*(finished(x, end(x)) for x in (220, 890, *range(600, 607))))
    study.add(*(finished(x, end(x), last=8) for x in range(15, 1000, 40)))
    study.ask_one()
    assert "far worse" not in study.model()


def test_stopped_runs_alone_start_the_model(create):
    study = create(LINE, algorithm={"name": "gbo", "initial_trials": 4})
    study.add(*(finished(x, -abs(x - 600) / 100, last=8) for x in range(0, 1000, 170)))
    assert 450 < study.ask_one()["parameters"]["x"] < 750
    assert (study.best(), study.insights()["results"] > 0) == ([], True)


def test_stopped_runs_go_with_a_plan_limits_tasks_and_several_objectives(create):
    study = create(
        LINE,
        objectives={"reward": "maximize", "size": "minimize"},
        constraints=[{"type": "metric", "metric": "load", "at_most": 1}],
        tasks={"goal": "per_task", "items": DAY_AND_NIGHT},
        baseline={"x": 0},
        algorithm={"name": "gbo", "initial_trials": 4},
    )
    for task in ("day", "night"):
        others = {"size": 1, "load": 0}
        study.add(*(finished(x, x / 100, others=others, task=task) for x in (0, 100, 200)))
        study.add(finished(500, 9, last=3, task=task), finished(900, 0, 3, 1, others, task=task))
    assert study.ask_one()["origin"] == "model"
    assert [each["trial"] for each in study.best()] == [3, 8]
    assert study.plan(trial=3, task="day")["result"]["parameters"] == {"x": 200}


def test_the_search_keeps_away_from_stopped_and_diverged_runs(create):
    study = create(LINE, algorithm={"name": "gbo", "initial_trials": 4})
    study.add(*(finished(x, x / 100) for x in (0, 100, 200, 300)))
    study.add(*(finished(x, -3, last=3) for x in (500, 600, 700)))
    diverged = {"status": "stopped", "reports": [{"step": 1, "diverged": True}]}
    study.add(*({"parameters": {"x": x}} | diverged for x in (800, 900, 999)))
    assert 200 < study.ask_one()["parameters"]["x"] < 500


def test_a_server_that_has_restarted_gives_the_same_verdicts(tmp_path, name):
    with Server(tmp_path / "s.db", "--workers", "0") as server, connect(server.url) as http:
        study = StudyApi.create(http, name, LINE)
        study.add(*(finished(x, x) for x in range(4)), {"parameters": {"x": 9}})
        trial = study.ask_one()
        assert is_stopped(study, -5, trial=trial)
        before = study.trial(trial)
        server.stop()
        server.start()
        assert expect(study.act(trial, "report", **before["reports"][-1])) == before
