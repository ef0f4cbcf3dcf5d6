"""The parser and the evaluator, against Python's own evaluation."""

import pickle
import random

import numpy as np
import pytest

from nextbest.errors import InvalidError
from nextbest.spec.parameters.ranges import Continuum
from nextbest.spec.study import StudySpec
from nextbest.studies.definition import Definition
from nextbest.worker.problem import problem_of
from tests.optimize.ruled import region_of
from tests.support.expressions import choice, holds, integers, numbered, reals, rules

PARAMETERS = [
    *integers("x", -7, 9),
    *integers("y", 0, 3),
    *integers("n", -(2**52), 2**52 - 1),
    *integers("k", 5, 5),
    *reals("f", -1.5, 2.5, step=0.1),
    *reals("g", 0, 1000, step=0.001),
    {"name": "o", "type": "ordinal", "values": [0.5, 2, 1e300, -3]},
    {"name": "a", "type": "ordinal", "values": [350, 0, 10], "period": 360},
    {"name": "b", "type": "boolean"},
    *choice("s", "lu", "qr", ""),
    *choice("m", None, "lu", "True", True, 0, 2.5, 2**53 + 1, 10**30),
]
NUMBERS = [*"xxyynkfgoabm", "0", "1", "2", "3", "-4", "0.5", "True", "1e308", "2**53", "10**30"]
LABELS = ["s", "m", "None", "'lu'"]
ORDER = {"name": "order", "type": "permutation", "items": [1, 2, 3]}


def define(constraints, parameters=PARAMETERS, **fields):
    spec = {"name": "ruled", "parameters": parameters, "objectives": {"v": "maximize"}, "seed": 0}
    spec = StudySpec.model_validate(spec | fields | {"constraints": constraints})
    return Definition.of(spec.filled(warm=False))


def fault_of(text, parameters, **values):
    definition = define(rules(text), parameters)
    return definition.validator.fault_of(definition.space.settings_of(values))


def written(rng, depth, kind="truth"):
    def part(kind="number"):
        return written(rng, depth - 1, kind)

    if depth <= 0 or (kind != "truth" and rng.random() < 0.25):
        return rng.choice(LABELS if kind == "any" and rng.random() < 0.4 else NUMBERS)
    orders = ["<", "<=", ">", ">=", "==", "!="]
    truths = [
        lambda: f"{part()} {rng.choice(orders)} {part()}",
        lambda: f"{part()} {rng.choice(orders)} {part()} {rng.choice(orders)} {part()}",
        lambda: f"{part('any')} {rng.choice(['==', '!='])} {part('any')}",
        lambda: (
            f"{part('any')} {rng.choice(['in', 'not in'])} "
            f"[{', '.join(part('any') for _ in range(rng.randrange(4)))}]"
        ),
        lambda: f"{part('truth')} {rng.choice(['and', 'or'])} {part(rng.choice(['truth', 'any']))}",
        lambda: f"not {part(rng.choice(['truth', 'any']))}",
    ]
    numbers = [
        *[lambda: f"{part()} {rng.choice(['+', '-', '*', '/', '//', '%', '**'])} {part()}"] * 8,
        lambda: f"{rng.choice(['-', '+', 'abs'])}({part()})",
        lambda: f"{rng.choice(['min', 'max'])}({part()}, {part()}, {part()})",
        lambda: f"{part()} {rng.choice(['and', 'or'])} {part('any')}",
        lambda: part("truth"),
    ]
    return f"({rng.choice(truths if kind == 'truth' else numbers)()})"


def test_values_levels_and_ranges_are_judged_as_python_would():
    rng, draws, mixed = random.Random(0), np.random.default_rng(0), 0
    for _ in range(750):
        try:
            definition = define(rules(text := written(rng, rng.randint(1, 4))))
        except InvalidError:
            continue
        space, region = definition.space, region_of(problem_of(definition))
        points = region.space.sample(40, draws)
        settings = [space.settings_at(region.space.to_point(point)) for point in points]
        expected = [holds(text, space.configuration_of(each)) for each in settings]
        assert region.allows(points).tolist() == expected, text
        verdicts = [definition.validator.fault_of(each) is None for each in settings[:3]]
        assert verdicts == expected[:3], text
        # No range around a point that keeps the rule is ruled out.
        levels = points.numpy()[expected]
        down, up = draws.choice([0, 0, 0, 1, 3, 2**53], (2, *levels.shape))
        box = (levels - down).clip(0), (levels + up).clip(max=region.space.sizes - 1)
        assert region.clauses.may_hold(*box).all(), text
        mixed += 0 < sum(expected) < len(expected)
    assert mixed > 200


def test_garbled_text_is_read_or_refused():
    rng, refused = random.Random(1), 0
    noise = [
        *"()[],.'\"\\#\n\0=:@~{} é\N{MICRO SIGN}",
        "lambda",
        " if ",
        " is ",
        "9" * 400,
        "1j",
        "f'",
    ]
    for _ in range(600):
        text = list(written(rng, 2))
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(text))
            text[place : place + rng.randrange(2)] = [rng.choice(noise)]
        try:
            definition = define(rules("".join(text)))
        except InvalidError as error:
            refused += error.errors[0].field == "constraints[0].expression"
        else:
            definition.validator.fault_of(definition.space.settings_at([0] * len(PARAMETERS)))
    assert 300 < refused < 500


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x + z > 1", "names 'z', which is no parameter"),
        ("s == lu", "text needs quotes"),
        ("b == true", "True, False and None"),
        ("s in ['lu', 'svd']", "'s' is never 'svd'; its values are ['lu', 'qr', '']"),
        ("b == 'True'", "'b' is never 'True'"),
        ("s != 1", "'s' is never 1"),
        ("s + 1 > 2", "'s' is no number"),
        ("'a' * 99999999 == s", "\"'a'\" is no number"),
        ("s < 'qr'", "'s' is no number"),
        ("order == 1", "a permutation"),
        ("x < 9**9**9", "'9**9**9' overflows"),
        ("x < 1e999", "too large"),
        ("x < (-8) ** 0.5", "no real number"),
        ("(" * 300 + "x" + ")" * 300, "levels of nesting"),
        ("-" * 9000 + "x", "levels of nesting"),
        ("abs(" * 40 + "x" + ")" * 40, "levels of nesting"),
        ("x+" * 4000 + "x", "2,000 terms"),
        ("x+" * 2100 + "x", "2,000 terms"),
        ("x > 1\0", "NUL"),
        ("x = 1", "not Python's syntax"),
        ("x > 1 && y > 1", "not Python's syntax"),
        ("S1A.tilt > 1", "`names`"),
        ("x in y", "ends with a list"),
        *((text, "is not allowed") for text in ["len(s)", "min(x)", "s[0]", "x is None", "x ^ 2"]),
        *((text, "is not allowed") for text in ["[x]", "(z := 1)", "max(*x, y)", "f'{x}'", "1j"]),
    ],
    ids=lambda each: ascii(each[:20]),
)
def test_a_refusal_names_its_cause(text, words):
    with pytest.raises(InvalidError) as raised:
        define(rules("x > 0", text), [*PARAMETERS, ORDER])
    (error,) = raised.value.errors
    assert (error.field, words in error.message) == ("constraints[1].expression", True), error


def test_rules_that_are_alike_count_once_and_others_add_up():
    names = numbered(1000)
    alike = rules(*(f"{name} * x0 + 1 < {n}" for n, name in enumerate(names)))
    assert len(define(alike, integers(names, 0, 9)).validator.in_levels().expressions.forms) == 2
    with pytest.raises(InvalidError, match="2,000 terms in all"):
        define(rules(*("x+" * count + "y" for count in range(100))))


@pytest.mark.parametrize(
    ("text", "values", "is_kept"),
    [
        ("x == 0 or y / x > 1", (0, 5), True),
        ("y / x > 1 or x == 0", (0, 5), False),
        ("not y / x > 1", (0, 5), False),
        ("x // y == -4 and x % y == 1", (-7, 2), True),
        ("x ** y % 10 == 3", (3, 101), True),
        ("x ** y + 1 > x ** y", (10, 40), True),
        ("x ** y ** y > 0", (9, 9), False),
        ("x ** (1 / y) != 5", (-8, 3), False),
        ("  x < y\n  and y < 9\n", (1, 2), True),
    ],
)
def test_pythons_corners(text, values, is_kept):
    fault = fault_of(text, integers("xy", -200, 200), **dict(zip("xy", values, strict=True)))
    assert (fault is None) == is_kept


def test_names_are_as_the_spec_writes_them():
    names = ["S1A.tilt", "lambda", "min", "\N{MICRO SIGN}"]
    short = {"names": {"a": "S1A.tilt", "b": "lambda"}}
    rule = rules(f"a < b < min(min, 8) < {names[3]}")[0]
    validator = define([rule | short], integers(names, 0, 9)).validator
    assert validator.fault_of([1, 2, 3, 4]) is None
    assert "is false" in validator.fault_of([2, 1, 3, 4])
    for wrong, words in [({"a": "S1B"}, "no parameter"), ({"S1A.tilt": "min"}, "no identifier")]:
        with pytest.raises(InvalidError, match=rf"constraints\[0\].names: .*{words}"):
            define([rule | {"names": wrong}], integers(names, 0, 9))


def test_only_an_equality_of_continuous_numbers_has_a_tolerance():
    shares = reals("ab", 0, 1)
    for text in ("a + b == 0.3", "a + b - 0.3 == 0", "a * a / b in [7, 0.05]"):
        assert fault_of(text, shares, a=0.1, b=0.2) is None
        assert fault_of(text, shares, a=0.1 + 1e-8, b=0.2)
    assert fault_of("a + b != 0.3", shares, a=0.1, b=0.2)
    assert fault_of("a + b <= 0.3", shares, a=0.1, b=0.2)
    assert fault_of("a + b == 0.3", reals("ab", 0, 1, step=0.1), a=0.1, b=0.2)
    assert fault_of("a == 0", reals("a", -1, 1), a=2**-39), "the level next to 0"
    assert fault_of("b / a == 3", shares, a=1e-13, b=0.2)


@pytest.mark.parametrize("line", [(-3, 7, False), (1e-9, 10, True), (0.1, 0.7, False, 0.3)])
def test_many_continuous_levels_have_the_very_numbers_of_each(line):
    line = Continuum(*line)
    levels = [0, line.size - 1, line.level_of(0.3)]
    levels += np.random.default_rng(0).integers(line.size, size=2000).tolist()
    assert line.numbers_at(np.array(levels)).tolist() == list(map(line.value_at, levels))


def test_the_rules_travel_to_a_worker_and_know_a_told_number_on_their_border():
    definition = define(rules("a < b", "a + b <= 0.9"), reals("ab", -1, 2))
    region = region_of(pickle.loads(pickle.dumps(problem_of(definition))))
    told = [(n / 100, 0.9 - n / 100) for n in range(0, 90, 5)]
    told = [(a, round(b, 2)) for a, b in told]
    kept = region.allows_rows(np.array([*map(definition.space.levels_of, told)]))
    assert kept.tolist() == [a < b and a + b <= 0.9 for a, b in told]


@pytest.mark.parametrize("text", ["x * y - 12", "(5 - x)"])
def test_a_difference_that_is_compared_with_nothing_is_refused(text):
    with pytest.raises(InvalidError, match="compare it"):
        define(rules(text))
