import math
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from nextbest.optimize.contract import CONTINUOUS_LEVELS
from nextbest.spec.parameters.types import Parameter
from nextbest.spec.study import StudySpec
from tests.support.api import spec


def scale(kind, **fields):
    return TypeAdapter(Parameter).validate_python({"name": "x", "type": kind} | fields).scale


@pytest.mark.parametrize(
    ("kind", "fields", "values"),
    [
        ("ordinal", {"values": [8, "auto", 0.5]}, [8, "auto", 0.5]),
        ("ordinal", {"values": [1, 10, 2.5, -3, 2**64]}, [-3, 1, 2.5, 10, 2**64]),
        ("ordinal", {"values": ["1", "10", "2"]}, ["1", "10", "2"]),
        ("categorical", {"values": [8, 2, 4]}, [8, 2, 4]),
        ("categorical", {"values": [1, True, "1", None]}, [1, True, "1", None]),
        ("boolean", {}, [False, True]),
        ("integer", {"low": -2.0, "high": 6, "step": 3}, [-2, 1, 4]),
        ("integer", {"low": 5, "high": 5}, [5]),
        ("float", {"low": 0, "high": 0.35, "step": 0.1}, [0.0, 0.1, 0.2, 0.3]),
        ("float", {"low": 0.1, "high": 0.7 - 1e-16, "step": 0.3}, [0.1, 0.4, 0.7 - 1e-16]),
        ("float", {"low": 1e-12, "high": 3e-12, "step": 1e-12}, [1e-12, 2e-12, 3e-12]),
    ],
)
def test_values_are_numbered_in_their_order(kind, fields, values):
    built = scale(kind, **fields)
    assert repr([built.value_at(level) for level in range(built.size)]) == repr(values)
    assert [built.level_of(value) for value in values] == list(range(built.size))


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e9, 1e9), st.floats(1e-5, 1e6), st.integers(0, 10**5), st.floats(0, 1))
def test_every_level_of_a_float_maps_to_a_value_in_range_and_back(low, step, steps, where):
    built = scale("float", low=low, high=low + step * steps, step=step)
    level = int(where * (built.size - 1))
    assert low <= built.value_at(level) <= low + step * steps
    assert built.level_of(built.value_at(level)) == level


@pytest.mark.parametrize(
    ("kind", "fields", "value"),
    [
        ("ordinal", {"values": [0, 1]}, True),
        ("ordinal", {"values": [0, 1]}, "1"),
        ("ordinal", {"values": [10**12, 10**400]}, 1e12 + 1),
        ("boolean", {}, 1),
        ("integer", {"low": 0, "high": 6, "step": 2}, 3),
        ("integer", {"low": 0, "high": 6}, 2.5),
        ("integer", {"low": 0, "high": 6}, True),
        ("integer", {"low": 0, "high": 6}, 7),
        ("float", {"low": 0, "high": 1, "step": 0.1}, 0.15),
        ("float", {"low": 0, "high": 1, "step": 0.1}, 10**400),
    ],
    ids=lambda each: str(each)[:40],
)
def test_a_value_off_the_grid_is_never_rounded_onto_it(kind, fields, value):
    with pytest.raises(ValueError, match="is not"):
        scale(kind, **fields).level_of(value)


def test_a_listed_float_matches_despite_rounding():
    assert scale("ordinal", values=[0.1, 0.3]).level_of(0.1 + 0.2) == 1
    assert scale("ordinal", values=[1.5, "off", 1, 0.5]).level_of(sum([0.1] * 10)) == 2


def test_of_listed_numbers_that_are_nearly_equal_the_nearest_matches():
    assert scale("ordinal", values=[1.0, 1 + 1e-10]).level_of(1 + 9e-11) == 1


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("ordinal", {"values": [3, 3.0]}, "twice"),
        ("ordinal", {"values": [None]}, "numbers or strings"),
        ("categorical", {"values": [[1]]}, "string, number"),
        ("categorical", {"values": [float("nan")]}, "finite"),
        ("integer", {"low": 2, "high": 1}, "above high"),
        ("float", {"low": 0, "high": 1e300, "step": 1e-300}, "larger step"),
        ("float", {"low": 0, "high": 1, "log": True}, "above 0"),
        ("float", {"low": 1, "high": 8, "log": True, "step": 1}, "not supported"),
        ("permutation", {"items": ["a", "b", "a"]}, "twice"),
        ("permutation", {"items": list(range(1_001))}, "1,000 items"),
        ("float", {"low": 1e16, "high": 1e16 + 8, "step": 1}, "too small"),
    ],
)
def test_a_parameter_that_makes_no_sense_is_refused(kind, fields, words):
    with pytest.raises(ValidationError, match=words):
        scale(kind, **fields)


ANY_FLOAT = st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, deadline=None)
@given(ANY_FLOAT, ANY_FLOAT | st.integers(1, 5_000), st.booleans(), st.floats(0, 1))
def test_levels_of_a_continuous_range_rise_from_end_to_end_and_map_back(one, other, log, where):
    if isinstance(other, int):
        other = min(one + other * math.ulp(one), sys.float_info.max)
    low, high = sorted([one, other])
    built = scale("float", low=low, high=high, log=log and low > 0)
    level = int(where * (built.size - 1))
    assert (built.value_at(0), built.value_at(built.size - 1)) == (low, high)
    assert built.level_of(built.value_at(level)) == level
    assert level == 0 or built.value_at(level - 1) < built.value_at(level)


def test_a_log_range_is_even_in_ratios():
    built = scale("float", low=1e-6, high=100, log=True)
    assert built.size == CONTINUOUS_LEVELS
    assert built.value_at(built.size // 2) == pytest.approx(0.01)


def test_only_the_live_float_itself_has_its_level():
    built = scale("float", low=0, high=1).with_live(0.3)
    level = built.level_of(0.3)
    assert built.value_at(level) == 0.3
    assert built.level_of(0.1 + 0.2) == level + 1


@pytest.mark.parametrize(
    ("kind", "fields", "live", "values"),
    [
        ("ordinal", {"values": [2, 4, 6]}, 4.0, [2, 4, 6]),
        ("ordinal", {"values": [2, 4, 6]}, 5, [2, 4, 5, 6]),
        ("ordinal", {"values": [2, 4]}, 1.5, [1.5, 2, 4]),
        ("ordinal", {"values": [6, 4, 2]}, 5, [2, 4, 5, 6]),
        ("ordinal", {"values": [6, 4]}, 7, [4, 6, 7]),
        ("ordinal", {"values": [8]}, 9, [8, 9]),
        ("ordinal", {"values": ["low", "high"]}, "off", ["low", "high", "off"]),
        ("categorical", {"values": [1, "a"]}, True, [1, "a", True]),
        ("integer", {"low": 0, "high": 4, "step": 2}, 3.0, [0, 2, 3, 4]),
        ("integer", {"low": 0, "high": 1}, -5, [-5, 0, 1]),
        ("float", {"low": 0.8, "high": 1, "step": 0.1}, 1.25, [0.8, 0.9, 1.0, 1.25]),
    ],
)
def test_a_live_value_off_the_grid_is_a_level_in_its_place(kind, fields, live, values):
    built = scale(kind, **fields).with_live(live)
    assert repr([built.value_at(level) for level in range(built.size)]) == repr(values)
    assert [built.level_of(value) for value in values] == list(range(built.size))


def test_specs_are_compared_by_meaning():
    edges = [{"source": "x", "target": "y"}, {"source": "y", "target": "x"}]

    def built(values, edges):
        parameters = [{"name": n, "type": "categorical", "values": values} for n in "xy"]
        return StudySpec.model_validate(spec("s", parameters, graph={"edges": edges}))

    assert built([1, 2], edges).differences_from(built([1.0, 2], edges[::-1])) == []
    assert built([1, 2], edges).differences_from(built([True, 2], edges[:1])) == [
        "parameters (['x', 'y'])",
        "graph",
    ]
