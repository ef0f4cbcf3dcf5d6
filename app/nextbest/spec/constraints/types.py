"""The constraint types."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    model_validator,
)

from nextbest import limits
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Model,
    Name,
    at_most,
    bounded,
    empty_if_null,
    one_error,
    shown_if_given,
)
from nextbest.spec.parameters.ranges import as_written

UNBOUNDED = -math.inf, math.inf

_Cost = Annotated[int | float, *bounded(ge=0, le=10**9)]


class MaxChanges(Model):
    """No suggestion differs from the baseline in more than `count` parameters."""

    type: Literal["max_changes"]
    count: _Cost
    costs: Annotated[dict[Name, _Cost], *at_most(limits.PARAMETERS, "parameters")] | None = (
        shown_if_given()
    )
    """What it costs to change a parameter; 1 for any that is left out. `count` is then a budget."""

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.costs is None and isinstance(self.count, float):
            raise ValueError(f"count ({self.count}) must be a whole number, unless it has `costs`")
        return self


class MaxStep(Model):
    """No suggestion lies further from the baseline than `amount`, in a parameter's own units."""

    type: Literal["max_step"]
    amount: float = Field(ge=0)
    parameters: (
        Annotated[
            list[Name],
            Field(min_length=1, fail_fast=True),
            *at_most(limits.PARAMETERS, "parameters"),
        ]
        | None
    ) = None
    """Null: every numeric parameter."""


class _Bounded(Model):
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("needs `at_most`, `at_least` or both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError(
                f"at_least ({self.at_least}) must not be above at_most ({self.at_most})"
            )
        return self

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.at_least, self.at_most
        return -math.inf if low is None else low, math.inf if high is None else high


Coefficients = Annotated[
    dict[Name, float], Field(min_length=1), *at_most(limits.PARAMETERS, "parameters")
]


class LinearConstraint(_Bounded):
    """Bounds, for every suggestion, on the sum of each coefficient times its parameter."""

    type: Literal["linear"]
    coefficients: Coefficients


class ExpressionConstraint(Model):
    """A rule that every suggestion keeps, in Python's syntax. It is parsed, and never executed."""

    type: Literal["expression"]
    expression: str = Field(min_length=1, max_length=limits.EXPRESSION_CHARACTERS)
    """As in `x * y <= 1024 and (padded == 0 or solver != 'lu')`."""
    names: Annotated[dict[Name, Name], *at_most(limits.EXPRESSION_TERMS, "names")] | None = (
        shown_if_given()
    )
    """Short names, for parameters whose own are no identifiers: `{"a": "S1A.tilt"}`."""


_Each = Annotated[
    StrictBool | Annotated[list[Name], Field(min_length=1, fail_fast=True)],
    one_error("must be true, or a list of one or more names of parts"),
    *at_most(limits.PARTS, "parts")[1:],
    AfterValidator(lambda each: each or None),
]


class MetricConstraint(_Bounded):
    """Bounds on a told metric. They steer the search, and a result outside them is never best."""

    type: Literal["metric"]
    metric: Name
    relative: bool = False
    """The bounds follow the baseline's result: 0.99 is 1% of its size below it, and 1.2 is 20%
    above it, whatever its sign."""
    each: _Each | None = shown_if_given()
    """Parts, or true for all that have been told. The bounds then hold for each of them, and not
    for the total. With `relative`, they follow the baseline's same part."""


def mirrored(factor: float) -> float:
    """As far on the other side of 1, in decimal arithmetic."""
    return float(2 - as_written(factor))


def relative_to(live: float, factor: float) -> float:
    """The margin is a share of the live value's size: 0.99 of -100 is -101."""
    if math.isinf(factor):
        return factor
    return live * (factor if live >= 0 else mirrored(factor))


Constraint = Annotated[
    MaxChanges | MaxStep | LinearConstraint | ExpressionConstraint | MetricConstraint,
    Field(discriminator="type"),
]


_Kind = TypeVar("_Kind", bound=Model)


def by_field(constraints: Sequence[Constraint], kind: type[_Kind]) -> dict[str, _Kind]:
    """Those of one type, each under the name that errors give it."""
    return {f"constraints[{n}]": c for n, c in enumerate(constraints) if isinstance(c, kind)}


def _check_totals(constraints: list[Constraint]) -> list[Constraint]:
    terms = sum(len(c.coefficients) for c in constraints if isinstance(c, LinearConstraint))
    if terms > limits.COEFFICIENTS:
        raise ValueError(f"the limit is {limits.COEFFICIENTS:,} coefficients in all")
    texts = (c.expression for c in constraints if isinstance(c, ExpressionConstraint))
    if sum(map(len, texts)) > (most := limits.ALL_EXPRESSION_CHARACTERS):
        raise ValueError(f"the limit is {most:,} characters in all expressions")
    if (
        sum(isinstance(c, MaxChanges) and bool(c.costs) for c in constraints)
        > limits.CHANGE_BUDGETS
    ):
        raise ValueError(f"the limit is {limits.CHANGE_BUDGETS} constraints with `costs`")
    lists = (c.each for c in constraints if isinstance(c, MetricConstraint))
    guarded = (len(each) if isinstance(each, list) else limits.PARTS for each in lists if each)
    if sum(guarded) > limits.GUARDS:
        raise ValueError(
            f"the limit is {limits.GUARDS:,} parts in all, and `each`: true counts as "
            f"{limits.PARTS:,}"
        )
    metrics = {c.metric for c in constraints if isinstance(c, MetricConstraint)}
    if len(metrics) > limits.CONSTRAINED_METRICS:
        raise ValueError(f"the limit is {limits.CONSTRAINED_METRICS} constrained metrics")
    return constraints


_ConstraintList = Annotated[
    list[Constraint],
    UNTIL_ENOUGH_ERRORS,
    *at_most(limits.CONSTRAINTS, "constraints"),
    AfterValidator(_check_totals),
]
Constraints = Annotated[_ConstraintList, empty_if_null(_ConstraintList)]
