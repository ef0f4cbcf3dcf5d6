import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import speed
from benchmarks.cache import Cache
from benchmarks.methods.base import Method
from benchmarks.methods.peers import HILL_CLIMBING, RANDOM_SEARCH
from benchmarks.methods.product import product
from benchmarks.problems import NETWORK_12, Family, Problem
from benchmarks.regret import RegretCase, measure_regret
from benchmarks.speed import SpeedCase, measure_speed
from nextbest_client import Client


def slope(long_search=8, evaluate=sum):
    """Two parameters of five levels: by default worth 4 on average, and 8 at best."""
    problem = Problem(dict.fromkeys("ab", range(5)), evaluate, lambda: long_search)
    return Family("slope", "Slope", lambda seed: problem)


def scripted(*asks, version=None, starts=None):
    def start(problem, seed, results):
        if starts is not None:
            starts.append(seed)
        return SimpleNamespace(ask=iter(asks).__next__, tell=lambda value: None)

    return Method("scripted", "Scripted", start, version and (lambda: version))


def regrets_of(methods, family, folder, evaluations):
    case = RegretCase(family, range(1), (evaluations,), peers=())
    regrets = measure_regret(case, methods, Cache(folder), lambda: None)
    return [regrets[method][0].tolist() for method in methods]


def play(search, problem, rounds):
    asked = []
    for _ in range(rounds):
        asked.append(search.ask())
        search.tell(problem.evaluate(asked[-1]))
    return asked


def test_regret_runs_from_one_at_the_random_mean_to_zero_at_the_best_known(tmp_path):
    method = scripted((2, 2), (3, 3), (0, 0), (4, 4))
    [regret] = regrets_of([method], slope(), tmp_path, 4)
    assert regret == pytest.approx([1, 0.5, 0.5, 0], rel=0.05)


def test_a_method_that_beats_the_long_search_raises_the_bar_for_all(tmp_path):
    methods = [scripted((3, 3)), scripted((4, 4))]
    level_with_the_search, better = regrets_of(methods, slope(long_search=6), tmp_path, 1)
    assert level_with_the_search == pytest.approx([0.5], rel=0.05)
    assert better == [0]


@pytest.mark.parametrize(
    ("first_version", "second_version", "second_family", "runs"),
    [
        pytest.param("1", "1", slope(), 1, id="unchanged"),
        pytest.param("1", "2", slope(), 2, id="new peer version"),
        pytest.param("1", "1", slope(evaluate=math.prod), 2, id="changed problem"),
        pytest.param(None, None, slope(), 2, id="no version"),
    ],
)
def test_a_run_is_reused_only_for_the_same_version_and_problem(
    tmp_path, first_version, second_version, second_family, runs
):
    starts = []
    for version, family in [(first_version, slope()), (second_version, second_family)]:
        regrets_of([scripted((1, 2), version=version, starts=starts)], family, tmp_path, 1)
    assert len(starts) == runs


def test_a_kept_run_gives_the_same_regret_as_a_fresh_one(tmp_path):
    fresh = regrets_of([HILL_CLIMBING], slope(), tmp_path, 10)
    never_started = replace(HILL_CLIMBING, start=None)
    assert regrets_of([never_started], slope(), tmp_path, 10) == fresh


@pytest.mark.parametrize("method", [RANDOM_SEARCH, HILL_CLIMBING], ids=lambda method: method.key)
def test_a_baseline_tries_every_configuration_once(method):
    problem = slope().build(0)
    search = method.start(problem, 0, {(1, 1): 2})
    assert len({(1, 1), *play(search, problem, 24)}) == 25
    with pytest.raises(ValueError, match="every configuration has been tried"):
        search.ask()


def test_hill_climbing_changes_one_parameter_of_its_best_configuration():
    problem = NETWORK_12.build(0)
    asked = play(HILL_CLIMBING.start(problem, 0, {}), problem, 30)
    for count in range(1, 30):
        best = max(asked[:count], key=problem.evaluate)
        assert np.count_nonzero(np.subtract(asked[count], best)) == 1


def test_a_timed_round_is_the_ask_and_the_tell_without_the_evaluation(monkeypatch):
    clock, histories = [], []
    monkeypatch.setattr(speed, "time", SimpleNamespace(perf_counter=lambda: sum(clock)))

    def start(problem, seed, results):
        histories.append(list(results))
        return SimpleNamespace(ask=lambda: clock.append(1), tell=lambda value: clock.append(2))

    problem = Problem(dict.fromkeys("abc", range(5)), lambda levels: clock.append(100), float)
    method = Method("clocked", "Clocked", start)
    case = SpeedCase(Family("slow", "Slow", lambda seed: problem), 50, method)
    for _ in range(2):
        assert measure_speed(case, method, 4, lambda: None) == [3, 3, 3, 3]
    assert len(histories[1]) == 50
    assert histories[1] == histories[3]


def test_the_product_is_given_the_graph_and_the_history_but_no_budget(server, monkeypatch):
    problem = NETWORK_12.build(0)
    known = (0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1)
    studies = []
    with Client(server.url) as client:
        create_study = client.create_study

        def create_and_note(*args, **kwargs):
            studies.append(create_study(*args, **kwargs))
            return studies[-1]

        monkeypatch.setattr(client, "create_study", create_and_note)
        asked = play(product(client).start(problem, 7, {known: 0.5}), problem, 2)
        [study] = studies
        trials = study.trials()

    assert (study.seed, study.budget) == (7, None)
    assert len(study.raw["graph"]["edges"]) == problem.graph.number_of_edges()
    assert [[trial.parameters[cell] for cell in problem.parameters] for trial in trials] == [
        [2 + 3 * level for level in levels] for levels in [known, *asked]
    ]
    assert [trial.metrics["value"] for trial in trials] == [0.5, *map(problem.evaluate, asked)]
