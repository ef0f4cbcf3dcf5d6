"""A change to a running study: what a caller sends, and what a dry run answers."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from nextbest import limits
from nextbest.spec.constraints.types import Constraints
from nextbest.spec.fields import Configuration, Lease, Model, Name, at_most, show_no_default, whole
from nextbest.spec.groups import Groups
from nextbest.spec.layout import Layout, TableOptions
from nextbest.spec.parameters.types import Parameters, check_configuration_size
from nextbest.spec.replies import Reply
from nextbest.spec.study import Budget, Graph, StudySpec, StudyState

OF_THE_ROW = {"budget", "lease_seconds", "state"}
OF_THE_SPEC = (
    "parameters",
    "groups",
    "graph",
    "constraints",
    "baseline",
    "layout",
    "table_options",
)

_Values = Annotated[Configuration, AfterValidator(check_configuration_size)]


class StudyChanges(Model):
    """A field that is left out stays as it is. One that is given is replaced whole, and null
    removes it."""

    budget: Budget | None = None
    lease_seconds: Lease | None = None
    state: StudyState = Field(default="open", json_schema_extra=show_no_default)
    """A closed study hands out nothing, and still takes results."""
    parameters: Parameters = Field(default_factory=list)
    groups: Groups = Field(default_factory=list)
    graph: Graph | None = None
    constraints: Constraints = Field(default_factory=list)
    baseline: _Values | None = None
    layout: Layout | None = None
    table_options: TableOptions | None = None
    earlier_values: _Values | None = None
    """What each new parameter was in the trials so far. Required if it would have been active."""
    earlier_unknown: (
        Annotated[list[Name], Field(fail_fast=True), *at_most(limits.PARAMETERS, "parameters")]
        | None
    ) = None
    """New parameters of which nobody knows that. Those trials are then outside the space."""
    earlier_outdated: bool = False
    """The system has changed, so the trials so far no longer compare. They are outside for good."""
    spec_revision: Annotated[int, *whole(0, limits.EXACT_INTEGER)] | None = None
    """The revision that the change is meant for. If it is not the present one, that is a 409."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_cannot_change(cls, body: Any) -> Any:
        for name in body if isinstance(body, dict) else ():
            if name in StudySpec.model_fields and name not in cls.model_fields:
                why = "cannot change; leave it out, or make a new study with this as `warm_start`"
                error = PydanticCustomError("unchangeable", why)
                details = InitErrorDetails(type=error, loc=(name,), input=None)
                raise ValidationError.from_exception_data(cls.__name__, [details])
        return body


class Difference(Reply):
    name: str
    before: Any
    """Null if it is added."""
    after: Any
    """Null if it is removed."""


class SpecChange(Reply):
    """What a change would do."""

    spec_revision: int
    """The present one. Send it with the change, to be sure that this is what happens."""
    changed: list[str]
    """The fields that would differ."""
    parameters: list[Difference]
    baseline: list[Difference]
    trials: int
    """All that the study has."""
    trials_outside: int
    """Those that the change would put outside the space, or against a parameter constraint."""
    trials_back: int
    """Those that it would bring back inside."""
    queued_dropped: int
    """The queued trials and retries among `trials_outside`, which would not be handed out."""
