import itertools

import pytest

from benchmarks.methods.discrete import trace_of
from benchmarks.rows import Run
from benchmarks.sections.evaluations import regrets
from tests.benchmarks.scripted import scripted, slope

GRID = list(itertools.product(range(5), repeat=2))


def count(log, call):
    return sum(entry[0] == call for entry in log)


def test_regret_runs_from_one_at_the_random_mean_to_zero_at_the_best_known():
    trace = trace_of(scripted((2, 2), (3, 3), (0, 0), (4, 4)), slope(), 0, 4)
    assert regrets(Run(trace, 0, 4, [8, 4], {0: [trace]})).tolist() == [1, 0.5, 0.5, 0]


def test_a_method_that_beats_the_long_search_raises_the_bar_for_all():
    traces = [[(1, 6)], [(1, 8)]]
    assert [regrets(Run(each, 0, 1, [6, 4], {0: traces}))[0] for each in traces] == [0.5, 0]


@pytest.mark.parametrize(("proven", "asks"), [(True, 2), (False, 3)])
def test_only_a_proven_optimum_ends_a_run_early(proven, asks):
    log = []
    trace = trace_of(scripted((1, 1), (4, 4), (0, 0), log=log), slope(best_is_proven=proven), 0, 3)
    assert trace == [(1, 2), (2, 8)]
    assert count(log, "ask") == asks


def test_all_methods_share_a_random_start_that_counts_as_evaluations():
    logs = [], []
    for log in logs:
        trace_of(scripted(*GRID, log=log), slope(), 3, 7, random_start=5)
    assert logs[0][0] == logs[1][0]
    assert len(logs[0][0][1]) == 5
    assert count(logs[0], "ask") == 2


def test_under_noise_a_run_is_scored_by_the_true_value_of_its_recommendation():
    log = []
    start = scripted(*GRID[::-1], log=log, recommends=(1, 2))
    assert trace_of(start, slope(noise_sd=1.0), 0, 25) == [(10, 3), (20, 3), (25, 3)]
    assert all(entry[2] != sum(entry[1]) for entry in log if entry[0] == "tell")


def test_simulators_stay_busy_and_finish_out_of_order_but_repeatably():
    first, again, other = [], [], []
    for seed, log in [(0, first), (0, again), (1, other)]:
        trace_of(scripted(*GRID, log=log), slope(), seed, 25, simulators=8)
    calls = [entry[0] for entry in first[1:]]
    assert calls == ["ask"] * 8 + ["tell", "ask"] * 17 + ["tell"] * 8
    told = [entry[1] for entry in first if entry[0] == "tell"]
    assert told != sorted(told) == GRID
    assert first == again != other
