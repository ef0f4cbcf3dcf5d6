from itertools import permutations

import numpy as np
import pytest

from nextbest.problems.orderings import hamming_cone, makespan, swap_cone, tour
from nextbest.problems.qaplib import QaplibError, read_qaplib


@pytest.mark.parametrize(
    ("cone", "counts"), [(hamming_cone, [1, 0, 6, 8, 9]), (swap_cone, [1, 6, 11, 6])]
)
def test_a_cone_has_the_known_number_of_orders_at_each_distance(cone, counts):
    costs = [int(cone(0, 4).cost(np.array(order))) for order in permutations(range(4))]
    assert np.bincount(costs).tolist() == counts


def test_a_tour_is_as_long_from_any_city_and_either_way_round():
    cities, order = tour(0), np.arange(30)
    assert cities.cost(np.roll(order, 7)[::-1]) == pytest.approx(cities.cost(order))
    assert cities.cost(order * 7 % 30) != pytest.approx(cities.cost(order))


def test_a_job_waits_for_its_machine_and_for_its_own_last_task():
    minutes = np.array([[3, 2, 4], [1, 6, 1], [5, 1, 2]])
    assert makespan(minutes) == 14
    assert makespan(minutes[::-1]) == 18


def test_a_qaplib_file_may_break_its_lines_anywhere(tmp_path):
    path = tmp_path / "small.dat"
    path.write_text(" 3\r\n\r\n0 1 2 0 0\n3 0 0 0\n\n0 10 20 30 0 40 50 60 0")
    problem = read_qaplib(path)
    assert problem.size == 3
    assert problem.cost(np.array([2, 0, 1])) == 1 * 50 + 2 * 60 + 3 * 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read .*No such file"),
        (b"", "must start with its size"),
        (b"1.5 1 1", "must start with its size"),
        (b"2 1 2 3", "8 numbers in all must follow, but 3 do"),
        (b"1 1 one", "'one' where a number should be"),
        (b"1 1 nan", "'nan' where a number should be"),
        (b"\x1f\x8b\x08", "not a text file"),
    ],
)
def test_a_bad_qaplib_file_is_explained(content, message, tmp_path):
    path = tmp_path / "bad.dat"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(QaplibError, match=message):
        read_qaplib(path)
