"""What a spec may name, the optimiser has, and the other way round."""

from dataclasses import fields
from typing import get_args

from nextbest.optimize.contract import Options
from nextbest.spec.algorithms import Algorithm
from nextbest.spec.study import TASK_ACQUISITIONS

MODELS = get_args(get_args(Algorithm)[0])


def choices(option):
    offered = [model.model_fields[option] for model in MODELS if option in model.model_fields]
    return {name for field in offered for name in get_args(field.annotation)}


def test_every_name_in_a_spec_has_its_row():
    assert choices("name") == set(algorithms.ALGORITHMS)
    assert choices("initial_design") == set(algorithms.DESIGNS)
    assert choices("kernel") == set(algorithms.KERNELS)
    assert choices("search") == set(algorithms.BO_SEARCHES)
    assert choices("acquisition") == set(algorithms.BO_ACQUISITIONS).union(
        *TASK_ACQUISITIONS.values()
    )


def test_every_option_in_a_spec_reaches_the_optimiser():
    offered = {option for model in MODELS for option in model.model_fields}
    assert offered == {field.name for field in fields(Options)}
