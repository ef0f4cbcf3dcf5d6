"""The search after a range has been widened."""

import pytest

from benchmarks.methods.local_study import LocalStudy


def axis(name, high):
    return {"name": name, "type": "integer", "low": 0, "high": high}


def evaluate(study, function, count):
    seen = []
    for _ in range(count):
        (asked,) = study.ask()
        study.tell(asked, {"value": function(**asked[0])})
        seen.append(asked[0])
    return seen


def widened(function):
    others = [axis("y", 10), axis("z", 10)]
    study = LocalStudy(parameters=[axis("x", 6), *others], objectives={"v": "maximize"}, seed=0)
    evaluate(study, function, 25)
    study.widen([axis("x", 16), *others])
    return study


def bowl(x, y, z):
    return -((x - 3) ** 2) - (y - 5) ** 2 - (z - 5) ** 2


@pytest.mark.parametrize("y_there", [5, 7])
def test_a_peak_that_nothing_points_to_is_found_on_new_ground(y_there):
    def with_peak(x, y, z):
        return max(bowl(x, y, z), 3 - (x - 12) ** 2 - (y - y_there) ** 2 - (z - 5) ** 2)

    assert {"x": 12, "y": y_there, "z": 5} in evaluate(widened(with_peak), with_peak, 12)


def test_new_ground_that_is_no_better_is_left_again():
    seen = evaluate(widened(bowl), bowl, 18)
    assert all(each["x"] <= 6 for each in seen[13:])


def test_ranges_that_are_widened_together_are_opened_one_by_one_and_share_their_trials():
    study = LocalStudy(parameters=[axis(n, 6) for n in "xyz"], objectives={"v": "maximize"}, seed=0)
    evaluate(study, bowl, 25)
    study.widen([axis(name, 7) for name in "xyz"])
    new = [[name for name in "xyz" if each[name] == 7] for each in evaluate(study, bowl, 16)]
    assert new[:3] == [["x"], ["y"], ["z"]]
    assert not any(new[12:])


def test_new_ground_that_breaks_a_limit_is_not_held():
    limit = {"type": "metric", "metric": "load", "at_most": 6.5}
    others = [axis("y", 10), axis("z", 10)]
    study = LocalStudy(
        parameters=[axis("x", 6), *others],
        objectives={"v": "maximize"},
        constraints=[limit],
        seed=0,
    )
    seen = []
    for number in range(22):
        if number == 16:
            study.widen([axis("x", 7), *others])
        ((point, _),) = asked = study.ask()
        study.tell(asked[0], {"metrics": {"v": bowl(**point), "load": point["x"]}})
        seen.append(point["x"])
    assert (seen[16], seen.count(7)) == (7, 1)
