import numpy as np
import pytest

from nextbest.optimize.contract import Outcome, OutcomeConstraint
from tests.optimize.ruled import RuledStudy, integer, problem_of


def gain_and_cost(x):
    """The gain is highest where the cost is, so a limit on the cost always binds."""
    return np.sqrt(x) @ [1, 2, 3], x.sum()


def study_of(columns, *bounds):
    problem = problem_of([integer(0, 9)] * 3, options={"initial_trials": 8})
    return RuledStudy(problem, columns, bounds)


@pytest.mark.parametrize(
    ("bound", "best"),
    [
        (OutcomeConstraint(1, at_most=14.5), (1, 4, 9)),
        (OutcomeConstraint(1, at_least=13.5, at_most=14.5), (1, 4, 9)),
        (OutcomeConstraint(1, at_most=1.5), (0, 0, 1)),
    ],
    ids=["a limit", "a band", "a limit that no early result keeps"],
)
def test_a_bounded_metric_steers_the_search_and_filters_the_best(bound, best):
    study = study_of(2, bound).run(gain_and_cost, 1, batch=8).run(gain_and_cost, 4, batch=2)
    assert np.median(abs(study.values[8:, 1] - bound.at_most)) < 3
    gain, cost = gain_and_cost(np.array(study.recommend()[0].point))
    assert bound.at_least <= cost <= bound.at_most < study.values[:, 1].max()
    assert gain > 0.98 * gain_and_cost(np.array(best))[0]


def test_nothing_is_best_while_every_result_breaks_the_bound():
    assert (
        study_of(2, OutcomeConstraint(1, at_most=-1)).run(gain_and_cost, 2, batch=5).recommend()
        == []
    )


def test_infeasible_results_turn_the_search_away():
    study = study_of(1)
    for _ in range(30):
        study.run(lambda x: gain_and_cost(x)[0], rounds=1)
        if study.points[-1][2] > 5:
            study.outcomes[-1], study.values[-1] = Outcome.INFEASIBLE, np.nan
    assert study.outcomes[8:].count(Outcome.INFEASIBLE) <= 8
    assert np.nanmax(study.values) >= gain_and_cost(np.array([9, 9, 4]))[0]
