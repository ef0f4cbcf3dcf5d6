import sys

import pytest

from nextbest_client.commands.evaluation.placeholders import CommandTemplate

VALUES = {
    "tilt": -2.5,
    "Città 1/2": "a b; $(c)",
    "on": True,
    "mode": None,
    "order": [2, 1],
    "a}b": 1,
    "a": "{tilt}",
    "x.y[0]:z": 7,
}


def filled(argument):
    return CommandTemplate([sys.executable, argument], VALUES).fill(VALUES)[1]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("--tilt={tilt}", "--tilt=-2.5"),
        ("{Città 1/2}", "a b; $(c)"),
        ("{on},{mode},{order}", "true,null,[2,1]"),
        ("{a}b} {a} {x.y[0]:z}", "1 {tilt} 7"),
        ("{{tilt}} {{typo}}", "{tilt} {typo}"),
        ("{{{tilt}}}", "{-2.5}"),
        ('{"a": {"tilt": {tilt}}}', '{"a": {"tilt": -2.5}}'),
        ('{{"tilt": {tilt}}}', '{"tilt": -2.5}'),
        ("{} {print $1} }", "{} {print $1} }"),
        ("", ""),
    ],
)
def test_names_are_filled_in_once_and_other_braces_stay(argument, expected):
    assert filled(argument) == expected


@pytest.mark.parametrize("argument", ["{tlit}", "{TILT}", "{ tilt }", "{tilt:.2f}", "--t={tilt"])
def test_a_slip_is_refused_with_the_nearest_name(argument):
    with pytest.raises(ValueError, match=r"Did you mean \{tilt\}"):
        filled(argument)


def test_an_unknown_name_is_refused_even_if_nothing_is_near():
    with pytest.raises(ValueError, match=r"\{frequency\}, which is no placeholder"):
        filled("{frequency}")
