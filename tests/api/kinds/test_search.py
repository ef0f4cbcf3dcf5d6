"""Where the search spends its trials, and what is shown of that."""

import pytest

from tests.support.histories import grid, integers, reals, row


def test_a_converged_search_keeps_out_of_a_value_that_is_always_infeasible(create):
    study = create([{"name": "fast", "type": "boolean"}, *integers("abcdef", 4)], seed=0)
    for _ in range(80):
        trial = study.ask_one()
        numbers = dict(trial["parameters"])
        if numbers.pop("fast"):
            study.tell(trial, status="infeasible")
        else:
            study.tell(trial, -sum((value - 2) ** 2 for value in numbers.values()))
    assert sum(each["status"] == "infeasible" for each in study.trials()[40:]) <= 4
    assert study.best()[0]["metrics"] == {"reward": 0}


@pytest.mark.parametrize(
    "parameters", [integers("ab"), integers("a", 60), reals("ab", 0, 10), reals("a", 0, 10)]
)
def test_the_acquisition_map_of_a_converged_study_peaks_where_the_next_ask_goes(create, parameters):
    def bowl(each):
        return -sum((value - 6.3) ** 2 for value in each.values())

    study = create(parameters, seed=0)
    study.run(26, bowl)
    for _ in range(4):
        surface = study.insights()["surface"]
        axes = dict(zip(surface["parameters"], surface["values"], strict=True))
        (trial,) = study.run(1, bowl)
        nearest = {
            name: min(axes[name], key=lambda shown: abs(shown - value))
            for name, value in trial["parameters"].items()
        }
        assert surface["acquisition"][grid(**axes).index(nearest)] == 1


@pytest.mark.parametrize("fields", [{}, {"noisy": True}, {"algorithm": {"name": "random"}}])
def test_the_best_on_average_names_its_trials(create, fields):
    tasks = {"goal": "average", "items": [{"name": "day", "weight": 3}, {"name": "night"}]}
    study = create(integers("x", 4), tasks=tasks, seed=0, **fields)
    study.add(*(row({"x": x}, 10 - (x - 2) ** 2, task="day") for x in range(5)))
    study.add(*(row({"x": x}, 6 - (x - 2) ** 2, task="night") for x in (0, 1, 3, 4)))
    (partly,) = study.best()
    assert (partly["parameters"], partly["trials"]) == ({"x": 2}, {"day": 3})
    assert partly["metrics"] is None
    study.add(row({"x": 2}, 5.9, task="night"), row({"x": 2}, 6.1, task="night"))
    (whole,) = study.best()
    assert whole["trials"] == {"day": 3, "night": 10}
    assert whole["metrics"] == {"reward": pytest.approx(9)}
