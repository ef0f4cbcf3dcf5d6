"""Studies at the limits of the API get answers from the model, out of caches of bounded size."""

import numpy as np
import pytest

from nextbest.optimize import batch
from nextbest.optimize.contract import Axis, Edges, History, Request
from nextbest.optimize.search.genetic import GeneticSearch
from tests.optimize.study import Study, ordinals, origins

MEGABYTE = 2**20


@pytest.mark.parametrize(
    "options", [{}, {"name": "lsbo", "kernel": "rbf", "diameter": 99}], ids=str
)
def test_5000_axes_and_200000_edges(options):
    rng = np.random.default_rng(0)
    graph = Edges(*rng.integers(5000, size=(2, 200_000)), rng.random(200_000))
    study = Study(ordinals(5000), graph, **options).add_random(12)
    assert set(origins(study.ask(2))) == {"model"}
    assert study.optimizer.nbytes < 16 * MEGABYTE


@pytest.mark.parametrize("options", [{}, {"name": "lsbo"}, {"kernel": "matern"}], ids=str)
def test_the_longest_axes_of_both_kinds(options):
    axes = [Axis(2**53, True)] * 3 + [Axis(10_000, False)] * 3
    study = Study(axes, **options).add_random(14, lambda point: float(point[0]))
    assert set(origins(study.ask(2))) == {"model"}
    assert study.optimizer.nbytes < MEGABYTE


def test_100000_trials_of_57_axes():
    rng, n = np.random.default_rng(0), 100_000
    points = rng.integers(11, size=(n, 57), dtype=np.int8)
    outcomes = (np.arange(n) % 100 == 0).astype(np.int8)  # One in a hundred is pending.
    history = History(
        points, outcomes, points.sum(1, dtype=float, keepdims=True), np.zeros(n, bool)
    )
    optimizer = Study(ordinals(57, size=11)).optimizer
    (suggestion,) = optimizer.suggest(Request(history, 1, 0, None)).suggestions
    assert suggestion.origin == "model"
    assert sum(suggestion.point) > history.values.max()
    assert MEGABYTE < optimizer.nbytes < 32 * MEGABYTE


@pytest.mark.parametrize(("work", "most"), [(batch.WORK_PER_BATCH, 3), (20_000, 2)])
def test_a_batch_of_32_shares_a_few_searches_and_fewer_if_they_are_costly(work, most, monkeypatch):
    searches, search = [], GeneticSearch.__call__
    monkeypatch.setattr(GeneticSearch, "__call__", lambda *a: searches.append(a) or search(*a))
    monkeypatch.setattr(batch, "WORK_PER_BATCH", work)
    assert set(origins(Study(ordinals(8)).add_random(20).ask(32))) == {"model"}
    assert len(searches) <= most


def test_a_batch_of_256():
    assert set(origins(Study(ordinals(4)).add_random(20).ask(256))) == {"model"}
