import numpy as np
import pytest

from benchmarks.cases.catalogue import problem_of
from benchmarks.methods.discrete import StudySearch, best_on_average
from benchmarks.methods.peers import HILL_CLIMBING, RANDOM_SEARCH
from benchmarks.methods.served_study import ServedStudy
from tests.benchmarks.scripted import slope


def play(search, problem, rounds):
    asked = []
    for _ in range(rounds):
        asked.append(search.ask())
        search.tell(asked[-1], problem.evaluate(asked[-1]))
    return asked


@pytest.mark.parametrize("method", [RANDOM_SEARCH, HILL_CLIMBING], ids=lambda method: method.key)
def test_a_baseline_tries_every_configuration_once(method):
    problem = slope()
    search = method.start(problem, 0, {(1, 1): 2})
    assert len({(1, 1), *play(search, problem, 24)}) == 25
    with pytest.raises(ValueError, match="every configuration has been tried"):
        search.ask()


def test_hill_climbing_changes_one_parameter_of_its_best_configuration():
    problem = problem_of("network-12", 0)
    asked = play(HILL_CLIMBING.start(problem, 0, {}), problem, 30)
    for count in range(1, 30):
        best = max(asked[:count], key=problem.evaluate)
        assert np.count_nonzero(np.subtract(asked[count], best)) == 1


def test_a_recommendation_without_a_model_averages_repeats():
    assert best_on_average([((0,), 9), ((1,), 6), ((0,), 1)]) == (1,)


def test_the_product_is_given_the_graph_and_the_history_but_no_budget(client):
    problem = problem_of("network-12", 0)
    known = (0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1)
    search = StudySearch(ServedStudy, problem, 7, {known: 0.5})
    asked, study = play(search, problem, 2), search.study.study
    trials = study.trials()
    assert (study.seed, study.budget) == (7, None)
    assert len(study.raw["graph"]["edges"]) == problem.graph.number_of_edges()
    assert [[trial.parameters[cell] for cell in problem.parameters] for trial in trials] == [
        [2 + 3 * level for level in levels] for levels in [known, *asked]
    ]
    assert [trial.metrics["value"] for trial in trials] == [0.5, *map(problem.evaluate, asked)]


@pytest.mark.parametrize(("name", "kind"), [("ising", "boolean"), ("pest-control", "categorical")])
def test_results_told_out_of_order_reach_their_own_trials(client, name, kind):
    search = StudySearch(ServedStudy, problem_of(name, 0), 0, {})
    asked = [search.ask() for _ in range(3)]
    for index in (1, 2, 0):
        search.tell(asked[index], index)
    assert [trial.metrics["value"] for trial in search.study.study.trials()] == [0, 1, 2]
    assert search.recommend() == asked[2]
    assert {parameter["type"] for parameter in search.study.study.parameters} == {kind}
