"""Which features of a study need each other, and which do not go together."""

from collections.abc import Iterator

from nextbest.errors import FieldError, InvalidError
from nextbest.optimize.strategy import ACQUISITIONS, fitting, names_in
from nextbest.spec.algorithms import GpBased
from nextbest.spec.constraints.types import MaxChanges, MaxStep, MetricConstraint
from nextbest.spec.space import Space
from nextbest.spec.study import StudySpec

# Each feature as a message names it.
TASKS, PARETO, PERMUTATION = "`tasks`", "several objectives", "a permutation"
BASELINE = "`baseline`"
RELATIVE = "a `relative` constraint"
MAX_CHANGES, MAX_STEP = "`max_changes`", "`max_step`"
RBFN = "the algorithm `rbfn`"
GOALS = {
    "single": "one objective without `tasks`, or on a `target`",
    "front": PARETO,
    "per_task": "the goal `per_task`",
    "average": "the goal `average`",
}

EXCLUDES = {TASKS: RBFN, PARETO: RBFN}
NEEDS = {
    MAX_CHANGES: BASELINE,
    MAX_STEP: BASELINE,
    RELATIVE: BASELINE,
    RBFN: PERMUTATION,
}


def check_combinations(spec: StudySpec) -> None:
    if errors := list(_faults(spec)):
        raise InvalidError(errors)


def _faults(spec: StudySpec) -> Iterator[FieldError]:
    space, algorithm = Space(spec.parameters), spec.algorithm
    fields = _features(spec, space)
    for feature, other in EXCLUDES.items():
        if feature in fields and other in fields:
            yield FieldError(fields[other], f"{other} with {feature} is not supported")
    for feature, needed in NEEDS.items():
        if feature in fields and needed not in fields:
            yield FieldError(fields[feature], f"{feature} is not supported without {needed}")
    if algorithm.name in ("gbo", "lsbo") and space.is_continuous:
        yield FieldError(
            "algorithm.name",
            f"`{algorithm.name}` with a continuous parameter is not supported; "
            "use `bo`, or give each float a `step`",
        )
    acquisition = _named_acquisition(spec)
    choices = names_in(fitting(ACQUISITIONS, spec.goal, algorithm.name))
    if acquisition and acquisition not in choices:
        yield FieldError(
            "algorithm.acquisition",
            f"`{acquisition}` is not supported with the algorithm `{algorithm.name}` and "
            f"{GOALS[spec.goal]}; use `{'` or `'.join(choices)}`",
        )


def _named_acquisition(spec: StudySpec) -> str | None:
    algorithm = spec.algorithm
    if isinstance(algorithm, GpBased) and "acquisition" in algorithm.model_fields_set:
        return algorithm.acquisition
    return None


def _features(spec: StudySpec, space: Space) -> dict[str, str]:
    """Those that the study has, and the field that brings each."""
    fields = {f"the algorithm `{spec.algorithm.name}`": "algorithm.name"}
    for field in ("tasks", "baseline"):
        if getattr(spec, field) is not None:
            fields[f"`{field}`"] = field
    if len(spec.objectives) > 1:
        fields[PARETO] = "objectives"
    if space.permutations:
        fields[PERMUTATION] = "parameters"
    for index, constraint in enumerate(spec.constraints):
        field = f"constraints[{index}]"
        if isinstance(constraint, MaxChanges | MaxStep):
            fields.setdefault(f"`{constraint.type}`", field)
        elif isinstance(constraint, MetricConstraint) and constraint.relative:
            fields.setdefault(RELATIVE, field)
    return fields
