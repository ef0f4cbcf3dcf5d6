"""What a spec may name, the optimiser has, and the other way round."""

from dataclasses import fields
from typing import get_args

from nextbest.optimize.contract import Options
from nextbest.optimize.strategy import ACQUISITIONS, DESIGNS, KERNELS, SEARCHES, names_in
from nextbest.spec.algorithms import Algorithm

MODELS = get_args(get_args(Algorithm)[0])


def choices(option):
    offered = [model.model_fields[option] for model in MODELS if option in model.model_fields]
    return {name for field in offered for name in get_args(field.annotation)}


def test_every_name_in_a_spec_has_its_row():
    assert choices("name") == {row.algorithm for row in SEARCHES if row.algorithm} | {"random"}
    assert choices("initial_design") == set(names_in(DESIGNS))
    assert choices("kernel") == set(names_in(KERNELS))
    assert choices("search") == set(names_in(SEARCHES))
    assert choices("acquisition") == set(names_in(ACQUISITIONS))


def test_every_option_in_a_spec_reaches_the_optimiser():
    offered = {option for model in MODELS for option in model.model_fields}
    assert offered == {field.name for field in fields(Options)}
