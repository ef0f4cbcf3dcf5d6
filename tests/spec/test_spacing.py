import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextbest.spec.study import StudySpec
from tests.support.api import spec


def coordinates(values=None, live=None, **fields):
    parameter = {"name": "x"} | (fields or {"type": "ordinal", "values": values})
    baseline = None if live is None else {"x": live}
    study = StudySpec.model_validate(spec("s", [parameter], baseline=baseline))
    return study.make_space().axes[0].coordinates


@pytest.mark.parametrize(
    "values",
    [
        [7],
        [1000, 1],
        [0.3, 0.1, 0.2, 0.4],
        [1, 16, 2, 32, 4, 8],
        [-100, -10, -1],
        [-100, -10, -1, 0, 1, 10, 100],
        [0, 5, 10, 20, 40],
        [0, 1e-5, 1e-4, 1e-3],
        [-1, 1, 2, 4, 8],
        [-1e308, 0, 1e308],
        [1, 50, "all"],
    ],
)
def test_tidy_lists_are_evenly_spaced(values):
    assert coordinates(values) is None


@pytest.mark.parametrize(
    ("values", "gaps"),
    [
        ([512, 16, 64, 32], [1, 1, 3]),
        ([1, 10, 100, 2, 20], np.log([2, 5, 2, 5])),
        ([0, 1, 100, 1000, 10_000], [1, 2, 1, 1]),
        ([-3, -2, -1, 0, 1, 4], [1, 1, 1, 1, 3]),
        ([-5, 0, 2], [5, 2]),
        ([0.5, 0.9, 0.99, 0.999], np.log([9, 11, 111 / 11])),
        ([*range(1, 9), 10**6], [1] * 7 + [3]),
        ([10, 10 + 1e-12, 11, 12], [1, 3, 3]),
        ([2**64, 2**65, 2**67], [1, 2]),
    ],
)
def test_other_numbers_lie_as_on_their_most_even_scale(values, gaps):
    assert np.diff(coordinates(values)) == pytest.approx(np.divide(gaps, sum(gaps)))


def test_a_live_value_takes_its_place_on_the_scale_of_the_others():
    assert coordinates([2, 4, 6], live=3) == pytest.approx([0, 0.25, 0.5, 1])
    assert coordinates([1, 4, 16], live=8) == pytest.approx([0, 0.5, 0.75, 1])
    assert coordinates([1, 100], live=10) is None
    steps = {"type": "integer", "low": 0, "high": 8, "step": 4}
    assert coordinates(live=6, **steps) == pytest.approx([0, 0.5, 0.75, 1])
    assert coordinates(live=12, **steps) is None
    assert coordinates(live=6, **steps | {"high": 2**50}) is None


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.floats(0, 1) | st.integers()


@settings(derandomize=True, deadline=None)
@given(st.lists(NUMBERS, min_size=3, max_size=12, unique=True))
def test_no_gap_is_lost_among_the_others(values):
    check_gaps(values)


@pytest.mark.parametrize(
    "values",
    [
        [1, 10**400, 10**401, 10**402],
        [1e300, math.nextafter(1e300, 2e300), 2e300],
        [n**5 for n in range(-5000, 5000)],
    ],
    ids=["beyond floats", "neighbouring floats", "longest"],
)
def test_no_gap_is_lost_in_extreme_lists(values):
    check_gaps(values)


def check_gaps(values):
    places = coordinates(values) or np.linspace(0, 1, len(values))
    assert (len(places), places[0], places[-1]) == (len(values), 0, 1)
    assert np.diff(places).min() > np.diff(places).max() / 9.001
