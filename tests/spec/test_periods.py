"""Parameters that go round."""

import math
import random
from fractions import Fraction

import pytest

from nextbest.errors import InvalidError
from nextbest.spec.constraints.validator import Validator
from nextbest.spec.parameters.periods import turn
from nextbest.spec.study import StudySpec

ARC = {"type": "ordinal", "values": [10, 350, 0, 20, 340]}
DEGREES = {"type": "integer", "low": 0, "high": 360}
TENTHS = {"type": "float", "low": -180, "high": 180, "step": 0.1}
ANY = {"type": "float", "low": 0, "high": 360}


def spec_of(parameter, live=None, step=None):
    return StudySpec(
        name="s",
        parameters=[{"name": "az", "period": 360} | parameter],
        objectives={"y": "maximize"},
        baseline=None if live is None else {"az": live},
        constraints=[] if step is None else [{"type": "max_step", "amount": step}],
    )


def scale_of(parameter, live=None):
    return spec_of(parameter, live).make_space().scales["az"]


def values_of(scale):
    return list(map(scale.value_at, range(scale.size)))


@pytest.mark.parametrize(
    ("start", "end", "wanted"),
    [(350, 10, 20), (10, 350, -20), (0, 180, 180), (180, 0, 180), (-10, 350, 0), (359.9, 0.2, 0.3)],
)
def test_a_turn_goes_the_shorter_way(start, end, wanted):
    assert turn(start, end, 360) == wanted


def test_an_arc_across_north_is_a_plain_line():
    scale = scale_of(ARC)
    assert values_of(scale) == [340, 350, 0, 10, 20]
    assert (scale.axis.coordinates, scale.axis.period) == (None, None)


def test_angles_are_never_taken_for_ratios():
    axis = scale_of({"type": "ordinal", "values": [10, 20, 40, 80]}).axis
    assert axis.coordinates == pytest.approx([0, 1 / 7, 3 / 7, 1])


@pytest.mark.parametrize(
    ("parameter", "size", "is_closed"),
    [
        (DEGREES, 360, True),
        (DEGREES | {"high": 359}, 360, True),
        (DEGREES | {"high": 270}, 271, False),
        (TENTHS, 3600, True),
        ({"type": "ordinal", "values": [360, 90, 180, 270, 0, -90]}, 4, True),
    ],
)
def test_a_circle_has_each_of_its_points_once(parameter, size, is_closed):
    scale = scale_of(parameter)
    assert len({value % 360 for value in values_of(scale)}) == scale.size == size
    assert scale.axis.period == pytest.approx(size if is_closed else 360)
    assert scale.axis.is_closed == is_closed


def test_radians_close_up_despite_their_rounding():
    scale = scale_of(ANY | {"high": math.tau, "step": math.tau / 12, "period": math.tau})
    assert scale.size == 12
    assert scale.level_of(math.tau) == 0
    assert scale.level_of(-math.pi / 6) == 11


@pytest.mark.parametrize(
    ("parameter", "told", "kept"),
    [
        (ARC, -10, 350),
        (ARC, 720.0, 0),
        (DEGREES, 360, 0),
        (DEGREES, -1, 359),
        (TENTHS, 180, -180.0),
        (TENTHS, 350.1, -9.9),
        (ANY, 360, 0.0),
        (ANY, -9.9, 350.1),
        (ANY, -1e-12, 0.0),
        (ANY, 359.99999999, 359.99999999),
        (ANY | {"low": 340, "high": 380}, 20, 380.0),
    ],
)
def test_a_value_a_period_away_is_the_same_value(parameter, told, kept):
    scale = scale_of(parameter)
    assert repr(scale.checked(told)) == repr(kept)
    assert scale.level_of(told) == scale.finder(100)(kept)


def test_both_ends_of_a_continuous_circle_lead_back_to_their_levels():
    scale = scale_of(ANY)
    for level in (0, 1, scale.size - 2, scale.size - 1):
        assert scale.level_of(scale.value_at(level)) == level
    assert scale.value_at(scale.size - 1) < 360


def test_a_value_off_the_arc_is_refused_as_it_was_given():
    with pytest.raises(InvalidError, match="-30 is not one of"):
        spec_of(ARC).make_space().settings_of({"az": -30})


def test_a_live_value_off_the_grid_takes_its_place_on_the_arc():
    assert values_of(scale_of(ARC, -5)) == [340, 350, 355, 0, 10, 20]
    assert values_of(scale_of(DEGREES | {"high": 20, "step": 10}, 350)) == [350, 0, 10, 20]
    assert scale_of(DEGREES, 359.5).axis.is_closed


@pytest.mark.parametrize(
    ("parameter", "theirs", "ours"),
    [(ARC, 358, 0), (ARC, -14, 350), (ARC, 170, 20), (DEGREES | {"high": 90}, 300, 0)],
)
def test_a_warm_start_takes_the_nearest_value_either_way_round(parameter, theirs, ours):
    scale = scale_of(parameter)
    assert scale.value_at(scale.level_like(theirs)) == ours


@pytest.mark.parametrize("seed", range(60))
def test_max_step_allows_just_what_lies_so_near_either_way_round(seed):
    rng = random.Random(seed)
    low = rng.choice([0, -180, 300])
    span = {"low": low, "high": low + rng.choice([40, 300, 360])}
    parameter = rng.choice(
        [
            {"type": "ordinal", "values": rng.sample(range(low, low + 361, 10), 12)},
            {"type": "integer", "step": 10} | span,
            {"type": "float", "step": 2.5} | span,
        ]
    )
    live, step = rng.choice([0, 5, 170, 350, 351, -10, 300]), rng.choice([0, 10, 70, 179, 180])
    spec = spec_of(parameter, live, step)
    space = spec.make_space()
    validator, values = Validator(space, spec.constraints), values_of(space.scales["az"])
    turns = [Fraction(value - live) % 360 for value in values]
    wanted = [level for level, up in enumerate(turns) if min(up, 360 - up) <= step]
    assert [n for n, value in enumerate(values) if not validator.fault_of([value])] == wanted
    assert list(validator.in_levels().levels.get(0, range(len(values)))) == wanted
