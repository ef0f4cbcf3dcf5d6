import itertools
import math

import pytest

from benchmarks.regret import outcomes
from benchmarks.runner import Runner
from benchmarks.runs import Run, Setup, play
from tests.benchmarks.scripted import scripted

GRID = list(itertools.product(range(5), repeat=2))


def regrets_of(archive, methods, evaluations):
    runs = [Run(Setup("slope", evaluations), method, 0) for method in methods]
    Runner(archive, jobs=1).complete(runs)
    return [outcome.regret[0].tolist() for outcome in outcomes(archive, runs)]


def count(log, call):
    return sum(entry[0] == call for entry in log)


def test_regret_runs_from_one_at_the_random_mean_to_zero_at_the_best_known(archive, slope):
    slope()
    [regret] = regrets_of(archive, [scripted((2, 2), (3, 3), (0, 0), (4, 4))], 4)
    assert regret == pytest.approx([1, 0.5, 0.5, 0], rel=0.05)


def test_a_method_that_beats_the_long_search_raises_the_bar_for_all(archive, slope):
    slope(best=6)
    methods = [scripted((3, 3), key="level"), scripted((4, 4), key="better")]
    level_with_the_search, better = regrets_of(archive, methods, 1)
    assert level_with_the_search == pytest.approx([0.5], rel=0.05)
    assert better == [0]


@pytest.mark.parametrize(("proven", "asks"), [(True, 2), (False, 3)])
def test_only_a_proven_optimum_ends_a_run_early(slope, proven, asks):
    slope(best_is_proven=proven)
    log = []
    trace = play(Run(Setup("slope", 3), scripted((1, 1), (4, 4), (0, 0), log=log), 0))
    assert trace == [(1, 2), (2, 8)]
    assert count(log, "ask") == asks


def test_all_methods_share_a_random_start_that_counts_as_evaluations(slope):
    slope()
    logs = [], []
    for log in logs:
        play(Run(Setup("slope", 7, random_start=5), scripted(*GRID, log=log), 3))
    assert logs[0][0] == logs[1][0]
    assert len(logs[0][0][1]) == 5
    assert count(logs[0], "ask") == 2


def test_under_noise_a_run_is_scored_by_the_true_value_of_its_recommendation(slope):
    slope(noise_sd=1.0)
    log = []
    method = scripted(*GRID[::-1], log=log, recommends=(1, 2))
    assert play(Run(Setup("slope", 25), method, 0)) == [(10, 3), (20, 3), (25, 3)]
    assert all(entry[2] != sum(entry[1]) for entry in log if entry[0] == "tell")


def test_simulators_stay_busy_and_finish_out_of_order_but_repeatably(slope):
    slope()
    first, again, other = [], [], []
    for seed, log in [(0, first), (0, again), (1, other)]:
        play(Run(Setup("slope", 25), scripted(*GRID, log=log, simulators=8), seed))
    calls = [entry[0] for entry in first[1:]]
    assert calls == ["ask"] * 8 + ["tell", "ask"] * 17 + ["tell"] * 8
    told = [entry[1] for entry in first if entry[0] == "tell"]
    assert told != sorted(told) == GRID
    assert first == again != other


@pytest.mark.parametrize(
    ("problem", "method", "evaluations", "starts"),
    [
        pytest.param({}, {}, 3, 0, id="unchanged"),
        pytest.param({}, {}, 2, 0, id="shorter"),
        pytest.param({}, {}, 4, 1, id="longer"),
        pytest.param({}, {"version": "2"}, 3, 1, id="new version"),
        pytest.param({"evaluate": math.prod}, {}, 3, 1, id="changed problem"),
    ],
)
def test_a_kept_run_serves_only_where_it_still_holds(
    archive, slope, problem, method, evaluations, starts
):
    slope()
    regrets_of(archive, [scripted(*GRID)], 3)
    slope(**problem)
    log = []
    [regret] = regrets_of(archive, [scripted(*GRID, log=log, **method)], evaluations)
    assert count(log, "start") == starts
    assert len(regret) == evaluations


@pytest.mark.parametrize(("simulators", "starts"), [(1, 1), (2, 2)])
def test_only_a_sequential_run_is_a_prefix_of_a_longer_one(archive, slope, simulators, starts):
    slope()
    log = []
    for evaluations in (5, 3):
        regrets_of(archive, [scripted(*GRID, log=log, simulators=simulators)], evaluations)
    assert count(log, "start") == starts


def test_runs_that_differ_only_in_length_are_played_once(archive, slope):
    slope()
    log = []
    method = scripted(*GRID, log=log)
    Runner(archive, jobs=1).complete(Run(Setup("slope", length), method, 0) for length in (3, 5, 4))
    assert (count(log, "start"), count(log, "ask")) == (1, 5)


def test_a_pass_that_fails_keeps_its_finished_runs_and_names_the_failed_one(archive, slope):
    slope()
    good = Run(Setup("slope", 2), scripted(*GRID, key="good", is_peer=False), 0)
    bad = Run(Setup("slope", 2), scripted((0, 0), ("?", 0), key="bad", is_peer=False), 1)
    runner = Runner(archive, jobs=1)
    with pytest.raises(TypeError, match=r"Bad on .*seed 1"):
        runner.complete([good, bad])
    assert runner.missing([good, bad]) == [bad]


def test_only_peers_on_reporting_seeds_go_to_the_committed_folder(archive, slope):
    slope()
    peer, ours = scripted(*GRID, key="peer"), scripted(*GRID, key="ours", is_peer=False)
    runs = [Run(Setup("slope", 1), *pair) for pair in [(peer, 0), (peer, 1000), (ours, 0)]]
    Runner(archive, jobs=2).complete(runs)
    [committed] = archive.committed.rglob("*.json")
    assert committed.name == "peer.json"
    assert '"1000"' not in committed.read_text()
    assert {path.name for path in archive.scratch.rglob("*.json")} == {"peer.json", "ours.json"}
