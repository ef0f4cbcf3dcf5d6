"""What a change says of the trials so far: the values that its new parameters had there."""

from collections.abc import Mapping

from nextbest.errors import FieldError, InvalidError, brief
from nextbest.spec.changes import StudyChanges
from nextbest.spec.fields import Setting, is_quantity, is_same
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.revisions.past import EarlierValues
from nextbest.studies.definition import Definition


def check_earlier_values(present: Definition, revised: Definition, changes: StudyChanges) -> None:
    """A number may lie outside its range. A label that is not listed is more likely a typo."""
    space, values = revised.space, changes.earlier_values or {}
    for name in changes.earlier_unknown or ():
        space.check_name(name, "earlier_unknown")
        if name in values:
            raise InvalidError.at("earlier_unknown", f"{brief(name)} is in `earlier_values` too")
    always_there = present.space.scales.keys() - present.past.earlier_values
    always_there -= {*present.space.conditions.order, *space.conditions.order}
    # Such as one that has lost its `when`, which earlier trials then lack.
    always_there -= {*present.past.strayed}
    for name, value in values.items():
        field = f"earlier_values.{name}"
        space.check_name(name, field)
        if name in always_there:
            raise InvalidError.at(field, "is not new: each trial has a value of its own for it")
        scale = space.scales[name]
        try:
            scale.checked(value)
        except ValueError as error:
            if not (isinstance(scale, Scale) and scale.numeric and is_quantity(value)):
                raise InvalidError.at(field, str(error)) from None


def refuse_missing(present: Definition, unknown: Mapping[str, int], changes: StudyChanges) -> None:
    """`unknown` has the parameters that some trial lacks, each with the first such trial."""
    excused = {*present.space.scales, *(changes.earlier_unknown or ())}
    errors = [
        FieldError(
            f"earlier_values.{name}",
            "is missing: say what this new parameter was in the trials so far, such as trial "
            f"{number}, or list it in `earlier_unknown`",
        )
        for name, number in unknown.items()
        if name not in excused
    ]
    if errors:
        raise InvalidError(errors)


def extended(known: EarlierValues, values: Mapping[str, Setting], revision: int) -> EarlierValues:
    """They hold for the trials before that revision which have none yet."""
    return known | {name: [*known.get(name, ()), (revision, v)] for name, v in values.items()}


def corrected(known: EarlierValues, values: Mapping[str, Setting]) -> EarlierValues:
    """With these in place of the latest. The very same, if they say nothing new."""
    corrections = {
        name: [*own[:-1], (own[-1][0], value)]
        for name, value in values.items()
        if (own := known.get(name)) and not is_same(own[-1][1], value)
    }
    return known | corrections if corrections else known
