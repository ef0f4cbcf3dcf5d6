from dataclasses import replace

import numpy as np
import pytest

from nextbest.optimize.contract import Outcome, OutcomeConstraint, Source
from tests.optimize.parted import Ring
from tests.optimize.ruled import RuledStudy, integer, keeps, numbers_at, problem_of, real
from tests.optimize.study import random_points, restarted_on_a_gpu

GRID = [integer(0, 4)] * 6
PEAK = np.array([1, 4, 2, 0, 3, 1])


def bowl(x, peak=PEAK):
    return -float(np.square(x - peak).sum())


def source_of(points, values):
    return Source(points, np.array(values, float)[:, None], np.zeros(len(points), int))


def earlier_of(function=bowl, parameters=GRID, count=40):
    problem = problem_of(parameters)
    points = random_points(problem, count)
    values = [function(np.array(numbers_at(problem, point), float)) for point in points]
    return source_of(points, values)


def study_of(earlier, parameters=GRID, columns=None, bounds=(), options=None, **fields):
    options = {"initial_trials": 2} | (options or {})
    problem = problem_of(parameters, source=earlier, options=options, **fields)
    return RuledStudy(problem, columns, bounds)


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e9, 1e-3), (0, 1e300)])
def test_a_like_study_leads_to_the_optimum_at_once_whatever_the_units(level, unit):
    study = study_of(earlier_of()).run(lambda x: level + unit * bowl(x), 5)
    assert tuple(PEAK) in study.points


def test_a_moved_optimum_and_a_new_parameter_are_learned():
    earlier, peak = earlier_of(), np.array([1, 4, 2, 1, 3, 4])
    earlier.points[:, 5] = -1
    earlier.points[:4, 0] = -1
    assert tuple(peak) in study_of(earlier).run(lambda x: bowl(x, peak), 16).points


def test_a_misleading_study_is_overruled():
    study = study_of(earlier_of(lambda x: bowl(x, PEAK[::-1]))).run(bowl, 7, batch=5)
    assert tuple(PEAK) in study.points


def test_earlier_results_are_never_the_best_and_never_count_as_tried():
    earlier = earlier_of()
    earlier.points[0], earlier.values[0] = PEAK, 0
    study = study_of(earlier, noisy=True).run(bowl, 2)
    assert study.recommend()[0].point in study.points
    assert tuple(PEAK) in study_of(earlier).run(bowl, 4).points


def test_predictions_are_in_the_present_units():
    study = study_of(earlier_of()).run(lambda x: 100 + bowl(x), 4)
    (suggestion,) = study.ask().suggestions
    assert suggestion.predictions[0].mean == pytest.approx(100 + bowl(suggestion.point), abs=1)


@pytest.mark.parametrize("acquisition", ["ei", "thompson"])
def test_continuous_parameters_are_warm_started(acquisition):
    parameters, peak = [real(0, 1)] * 3, np.array([0.2, 0.7, 0.5])
    options = {"name": "bo", "kernel": "matern", "acquisition": acquisition}
    study = study_of(earlier_of(lambda x: bowl(x, peak), parameters), parameters, options=options)
    assert study.run(lambda x: bowl(x, peak + 0.02), 8).values.max() > -0.01


def test_the_baseline_comes_first_and_the_limits_hold():
    limits = {"baseline": (2,) * 6, "max_changes": 2, "bounds": [OutcomeConstraint(1, at_most=3)]}
    earlier = earlier_of()
    earlier = replace(earlier, values=np.hstack([earlier.values, np.nan * earlier.values]))
    study = study_of(earlier, columns=2, **limits).run(lambda x: (bowl(x), x[1]), 5, batch=2)
    assert study.points[0] == (2,) * 6
    assert all(keeps(study.problem, point) for point in study.points)
    assert study.values[study.recommend()[0].row, 0] == bowl(np.array([2, 3, 2, 0, 2, 2]))


@pytest.mark.parametrize("values", [[], [1.0], [1.0] * 9, [0, 1, 2, 3, 4, -1e30]], ids=str)
def test_an_earlier_study_with_little_to_teach_does_not_stop_the_model(values):
    earlier = source_of(earlier_of().points[: len(values)], values)
    assert study_of(earlier).run(bowl, 2).ask(2).suggestions[0].origin == "model"


def test_noisy_results_that_all_tie_leave_the_inherited_parts_in_use():
    ring = Ring(12)
    earlier = ring.study().add_random(30).as_source()
    study = ring.study({"initial_trials": 2}, source=earlier, noisy=True)
    study.play(4, lambda point, parts: (1.0, parts), batch=2)
    assert study.uses_parts
    assert study.recommend()[0].predictions


def test_a_restart_changes_nothing_even_on_a_gpu():
    study = study_of(earlier_of()).run(bowl, 2, batch=2)
    study.outcomes[:3] = Outcome.FAILED, Outcome.PENDING, Outcome.EXCLUDED
    request = study.request(5)
    expected = [each.point for each in study.optimizer.suggest(request).suggestions]
    with restarted_on_a_gpu(study):
        assert [each.point for each in study.optimizer.suggest(request).suggestions] == expected
