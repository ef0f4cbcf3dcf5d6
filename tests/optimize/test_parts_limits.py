"""With several metrics and tasks, the models of parts keep to their caps."""

from dataclasses import replace

import pytest

from nextbest.optimize.acquisition.additive import AdditiveThompson
from nextbest.optimize.contract import Outcome
from nextbest.optimize.models.additive import records, train
from nextbest.optimize.models.additive.tables import Tables
from tests.optimize.featured import study_with
from tests.optimize.study import models_of


@pytest.mark.parametrize(
    ("room", "kinds"),
    [(3, ["parts"] * 3), (2, ["parts", "parts", "process"]), (1, ["process"] * 3)],
)
def test_the_objectives_get_the_room_for_tables_first_and_together(monkeypatch, room, kinds):
    study = study_with("parts", "front", "bound", "average")
    entries = sum(total.mean.pairs.numel() for total in models_of(study).metrics[0].model.totals)
    monkeypatch.setattr(train, "MAX_TABLE_ENTRIES", room * entries)
    assert models_of(study).kinds == kinds


def test_a_task_with_few_results_keeps_them_where_not_all_are_modelled(monkeypatch):
    study = study_with("parts", "average", count=90)
    for row in range(8, 90, 3):
        study.outcomes[row] = Outcome.EXCLUDED
    monkeypatch.setattr(records, "MAX_ROWS", 16)
    models = models_of(study)
    assert models.kinds == ["parts"]
    assert {2, 5} < set(models.metrics[0].rows)
    assert len(models.metrics[0].rows) < 40


def test_a_batch_counts_every_weighting_and_price_towards_its_work(monkeypatch):
    study, searches, maximize = study_with("parts", "front", "bound"), [], AdditiveThompson.maximize
    monkeypatch.setattr(
        AdditiveThompson, "maximize", lambda *given: searches.append(1) or maximize(*given)
    )
    monkeypatch.setattr("nextbest.optimize.batch.WORK_PER_BATCH", 2**23)
    answer = study.optimizer.suggest(replace(study.request(), count=24))
    assert {each.origin for each in answer.suggestions} == {"model"}
    assert len({each.point for each in answer.suggestions}) == 24
    assert 1 < len(searches) <= 4


def test_a_point_goes_through_the_tables_of_its_own_task_alone(monkeypatch):
    additive, counts, values = (
        models_of(study_with("parts", "average")).metrics[0].model,
        [],
        Tables.values,
    )
    points = additive.points
    expected = additive.task_means(points[:, :-1]).gather(1, points[:, -1:])[:, 0]
    monkeypatch.setattr(
        Tables, "values", lambda tables, some: counts.append(len(some)) or values(tables, some)
    )
    means = additive.joint(points.view(-1, 3, points.shape[1]))[0]
    assert means.flatten().tolist() == pytest.approx(expected.tolist())
    assert counts == [len(points) // 3] * 3
