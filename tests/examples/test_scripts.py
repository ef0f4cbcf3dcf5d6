import re
import runpy
import sys
from ast import literal_eval

import numpy as np
import pytest

from examples import model_choice, schedule
from nextbest.problems.radio import AreaNetwork, GuardedProblem
from nextbest.problems.scenarios import SCENARIO_WEIGHTS
from nextbest_client import Client
from tests.support.pages import ROOT, commands, snippets

SCHEDULE, POWER_MAPS = commands(*snippets("examples/README.md", "sh"))


@pytest.fixture
def run(server, monkeypatch, capsys):
    """Runs a script as a program on the shared server, and returns what it printed."""
    monkeypatch.setenv("NEXTBEST_URL", server.url)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        try:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        except SystemExit as ending:
            if ending.code:
                raise
        return capsys.readouterr().out

    return run


def numbers(pattern, text):
    return np.array(re.findall(pattern, text), float)


def test_the_best_schedule_has_every_job_and_takes_as_long_as_is_said(run):
    *_, length, best = run(*SCHEDULE[1:], "--trials=10").splitlines()
    heat, jobs = re.fullmatch(r"At (\d+) °C: (.+)", best).groups()
    assert sorted(jobs.split(", ")) == sorted(schedule.JOBS)
    assert f" {schedule.day_length(jobs.split(', '), int(heat)):.0f} minutes" in length


def test_the_readmes_command_for_power_maps_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rx_dbm = np.random.default_rng(0).normal(-108, 8, (1, 2, 5, 5))
    np.savez("maps.npz", rx_dbm=rx_dbm, tilts_deg=[3, 6], valid=np.ones((5, 5), bool))
    assert run(*POWER_MAPS[1:], "--seeds=2").endswith("2 of 2 seeds\n")


def test_a_few_results_with_parts_beat_the_live_tilts_clearly(run):
    printed = run("examples/whole_network.py", "--cells=45", "--trials=24")
    live, best = numbers(r"reward (\S+)", printed)
    assert best > live + 0.04


def test_safe_changes_gain_capacity_within_every_limit(run):
    printed = run("examples/safe_changes.py", "--trials=14")
    before, after = numbers(r"capacity (\S+), coverage (\S+)", printed)
    steps = np.diff(numbers(r"from (\d+) to (\d+)", printed))
    assert (after >= before).all()
    assert 1 <= len(steps) <= 4
    assert abs(steps).max() == 3
    assert steps.sum() <= 0


def test_each_night_of_the_guarded_plan_is_safe_and_has_the_capacity_that_is_said(run):
    _, *nights = run("examples/guarded_areas.py", "--cells=12", "--trials=26").split("Night ")
    problem, changed = GuardedProblem(AreaNetwork.drawn(0, 12, bands=2)), {}
    for night in nights:
        changed |= {name: float(new) for name, new in re.findall(r"(\S+): from .* to (.+)", night)}
        assert f"capacity {problem.kpis(changed).capacity.sum():.4f}" in night
        assert problem.kept_coverage(changed).min() >= 0.98
    assert problem.gain(changed) > 0.01


def test_the_warm_start_ends_ahead_of_the_cold_one(run):
    _, cold, warm = numbers(r"reward (\S+)", run("examples/next_month.py"))
    assert warm > cold


def test_along_the_trade_off_capacity_rises_as_coverage_falls(run):
    front = numbers(r"(0\.\d+) +(0\.\d+)", run("examples/trade_off.py", "--trials=14"))
    assert len(front) > 1
    assert (np.diff(front, axis=0) * [-1, 1] >= 0).all()


def test_every_scenario_gets_tilts_of_its_own(run):
    printed = run("examples/traffic_scenarios.py", "--trials=14")
    lines = [line.split() for line in printed.splitlines()]
    assert [line[0] for line in lines] == list(SCENARIO_WEIGHTS)
    assert {line[13] for line in lines} == {"reward"}


def test_the_controller_is_tuned_over_mixed_parameters(run):
    printed = run("examples/controller.py", "--trials=14")
    assert numbers(r"a lag of ([\d.]+)", printed)[0] < 1.5
    assert re.search(r"period_ms: \d+\n  windup: [a-z]+", printed)


def test_the_choice_of_models_goes_on_in_the_widened_range(run, server):
    _, widened, last = run("examples/model_choice.py", "--trials=16").splitlines()
    said, best = re.fullmatch(r"Trial \d+ has an error of (\S+): (.+)", last).groups()
    assert float(said) == pytest.approx(model_choice.error(literal_eval(best)), abs=1e-4)
    assert float(said) < 0.05
    with Client(server.url) as client:
        study = client.study(re.search(r"digits-\w+", widened)[0])
        trials = study.trials(status="complete")
    assert [trial.spec_revision for trial in trials] == [1] * 8 + [2] * 8
    assert {trial.parameters["model"] for trial in trials} == set(model_choice.MODELS)
    assert {each["name"]: each.get("low") for each in study.parameters}["gamma"] == 1e-5


def test_the_tolls_fill_the_town_to_its_limit(run):
    printed = run("examples/tolls.py", "--trials=20")
    # With 4 in the town, every way costs 28, and the best split of the other 6 is 10/3 to 8/3.
    assert numbers(r"a revenue of ([\d.]+)", printed)[0] == pytest.approx(248 / 3, abs=0.5)
    assert re.search(r"Calls: 2\d of the leader, \d+ of the follower", printed)


def test_the_tenant_answers_through_a_study_of_its_own(run):
    printed = run("examples/tenant.py", "--trials=3", "--follower-trials=5")
    assert re.search(r"tenant buys north \d+, east \d+, south \d+", printed)
