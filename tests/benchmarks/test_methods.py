import numpy as np
import pytest

from benchmarks.methods.base import best_on_average
from benchmarks.methods.peers import HILL_CLIMBING, RANDOM_SEARCH
from benchmarks.methods.product import Usage, product, source_hash
from benchmarks.runs import build_problem


def play(search, problem, rounds):
    asked = []
    for _ in range(rounds):
        asked.append(search.ask())
        search.tell(asked[-1], problem.evaluate(asked[-1]))
    return asked


@pytest.fixture
def studies(client, monkeypatch):
    """Every study that `client` creates."""
    created, create_study = [], client.create_study

    def create_and_note(*args, **kwargs):
        created.append(create_study(*args, **kwargs))
        return created[-1]

    monkeypatch.setattr(client, "create_study", create_and_note)
    return created


@pytest.mark.parametrize("method", [RANDOM_SEARCH, HILL_CLIMBING], ids=lambda method: method.key)
def test_a_baseline_tries_every_configuration_once(slope, method):
    problem = slope()
    search = method.start(problem, 0, {(1, 1): 2})
    assert len({(1, 1), *play(search, problem, 24)}) == 25
    with pytest.raises(ValueError, match="every configuration has been tried"):
        search.ask()


def test_hill_climbing_changes_one_parameter_of_its_best_configuration():
    problem = build_problem("network-12", 0)
    asked = play(HILL_CLIMBING.start(problem, 0, {}), problem, 30)
    for count in range(1, 30):
        best = max(asked[:count], key=problem.evaluate)
        assert np.count_nonzero(np.subtract(asked[count], best)) == 1


def test_a_recommendation_without_a_model_averages_repeats():
    assert best_on_average([((0,), 9), ((1,), 6), ((0,), 1)]) == (1,)


def test_the_product_is_given_the_graph_and_the_history_but_no_budget(client, studies):
    problem = build_problem("network-12", 0)
    known = (0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1)
    asked = play(product(lambda: client, Usage()).start(problem, 7, {known: 0.5}), problem, 2)
    [study] = studies
    trials = study.trials()
    assert (study.seed, study.budget) == (7, None)
    assert len(study.raw["graph"]["edges"]) == problem.graph.number_of_edges()
    assert [[trial.parameters[cell] for cell in problem.parameters] for trial in trials] == [
        [2 + 3 * level for level in levels] for levels in [known, *asked]
    ]
    assert [trial.metrics["value"] for trial in trials] == [0.5, *map(problem.evaluate, asked)]


def test_a_usage_can_withhold_the_graph_and_override_the_algorithm(client, studies):
    method = product(lambda: client, Usage(gives_graph=False, algorithm={"name": "random"}))
    method.start(build_problem("network-12", 0), 0, {})
    assert (studies[0].raw.get("graph"), studies[0].algorithm["name"]) == (None, "random")
    assert method.key != product(lambda: client, Usage()).key


@pytest.mark.parametrize(("name", "kind"), [("ising", "boolean"), ("pest-control", "categorical")])
def test_results_told_out_of_order_reach_their_own_trials(client, studies, name, kind):
    search = product(lambda: client, Usage()).start(build_problem(name, 0), 0, {})
    asked = [search.ask() for _ in range(3)]
    for index in (1, 2, 0):
        search.tell(asked[index], index)
    assert [trial.metrics["value"] for trial in studies[0].trials()] == [0, 1, 2]
    assert search.recommend() == asked[2]
    assert {parameter["type"] for parameter in studies[0].parameters} == {kind}


def test_the_hash_of_the_source_follows_the_code_and_nothing_else(tmp_path):
    (tmp_path / "search").mkdir()
    (tmp_path / "search" / "climb.py").write_text("STEPS = 1")
    before = source_hash(tmp_path)
    (tmp_path / "climb.pyc").write_text("compiled")
    assert source_hash(tmp_path) == before
    (tmp_path / "search" / "climb.py").write_text("STEPS = 2")
    assert source_hash(tmp_path) != before
