"""What a caller sends about trials: asks, tells, imports and corrections."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from nextbest import limits
from nextbest.errors import InvalidError, brief
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Label,
    Lease,
    Metadata,
    Model,
    Name,
    Scalar,
    Unsupported,
    at_most,
    whole,
)

DEFAULT_WAIT_SECONDS = 30.0

FinalStatus = Literal["complete", "failed", "infeasible"]
Metrics = Annotated[dict[Name, float], *at_most(limits.METRICS, "metrics")]
StandardErrors = Annotated[dict[Name, NonNegativeFloat], *at_most(limits.METRICS, "metrics")]


class AskRequest(Model):
    count: Annotated[int, *whole(1, limits.TRIALS_PER_ASK)] = 1
    wait: float = Field(default=DEFAULT_WAIT_SECONDS, ge=0, le=limits.WAIT_SECONDS)
    """Seconds to wait for the trials before answering 202."""
    worker: Label | None = None
    """A label for the trials, to filter them by. It is not an identity."""
    lease_seconds: Lease | None = None
    """Overrides the study's lease for these trials."""
    metadata: Metadata | None = None
    task: Unsupported = None


@dataclass(frozen=True)
class Result:
    """What decides whether two tells are the same."""

    status: FinalStatus
    metrics: dict[str, float] | None
    standard_errors: dict[str, float] | None = None


class Tell(Model):
    value: float | None = None
    """The objective's value."""
    metrics: Metrics | None = None
    """Metric name to number. Without `value`, it must hold the objective."""
    standard_errors: StandardErrors | None = None
    """Metric name to the standard error of its number. The model uses the objective's."""
    status: FinalStatus | None = None
    """`failed` (the run broke) or `infeasible` (not allowed), in place of a result."""
    message: str | None = Field(default=None, max_length=limits.MESSAGE_CHARACTERS)
    metadata: Metadata | None = None
    """Merged, key by key, into the trial's."""
    parts: Unsupported = None
    follower: Unsupported = None

    def result(self, objective: str) -> Result | None:
        """None when this says nothing about how the trial went."""
        has_numbers = self.value is not None or self.metrics is not None or self.standard_errors
        if self.status in ("failed", "infeasible"):
            if has_numbers:
                raise InvalidError.at(
                    "status", f"{self.status} takes the place of a result; drop one or the other"
                )
            return Result(self.status, None)
        if not has_numbers and self.status is None:
            return None
        metrics = dict(self.metrics or {})
        if self.value is not None and metrics.setdefault(objective, self.value) != self.value:
            raise InvalidError.at("value", f"differs from {brief(objective)} in `metrics`")
        if objective not in metrics:
            raise InvalidError.at("metrics", f"lacks the objective, {brief(objective)}")
        for name in self.standard_errors or ():
            if name not in metrics:
                raise InvalidError.at("standard_errors", f"{brief(name)} is not a told metric")
        return Result("complete", metrics, self.standard_errors or None)


class ImportRow(Tell):
    """With no result and no status, the configuration is queued for the next ask."""

    parameters: Annotated[dict[Name, Scalar], *at_most(limits.PARAMETERS, "parameters")]
    task: Unsupported = None


class ImportRequest(Model):
    trials: Annotated[
        list[ImportRow],
        Field(min_length=1),
        UNTIL_ENOUGH_ERRORS,
        *at_most(limits.TRIALS_PER_IMPORT, "trials in an import"),
    ]
    skip_invalid: bool = False
    """Leave out the rows that don't fit the study, and list them in `skipped`."""


class TrialChanges(Model):
    excluded: bool
    """True takes a finished trial out of the model and of `best`; false puts it back."""
