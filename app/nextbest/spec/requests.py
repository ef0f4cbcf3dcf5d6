"""What a caller sends about trials: asks, tells, imports and corrections."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat

from nextbest import limits
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Configuration,
    Label,
    Lease,
    Metadata,
    Model,
    Name,
    at_most,
    bounded,
    by_value,
    one_error,
    whole,
)

DEFAULT_WAIT_SECONDS = 30.0

FinalStatus = Literal["complete", "failed", "infeasible", "stopped"]
Metrics = Annotated[dict[Name, float | None], *at_most(limits.METRICS, "metrics")]
StandardErrors = Annotated[dict[Name, NonNegativeFloat], *at_most(limits.METRICS, "metrics")]


def _check_part_metrics(parts: Any) -> Any:
    if isinstance(parts, dict):
        count = sum(len(part) for part in parts.values() if type(part) is dict)
        if count > limits.PART_METRICS:
            raise ValueError(
                f"the limit is {limits.PART_METRICS:,} metrics in all parts, and this has {count:,}"
            )
    return parts


Part = Annotated[
    float | dict[Name, float],
    one_error("must be a finite number, or an object of metrics and finite numbers"),
]
Parts = Annotated[
    dict[Name, Part], *at_most(limits.PARTS, "parts"), BeforeValidator(_check_part_metrics)
]


class AskRequest(Model):
    count: Annotated[int, *whole(1, limits.TRIALS_PER_ASK)] = 1
    wait: float = Field(default=DEFAULT_WAIT_SECONDS, ge=0, le=limits.WAIT_SECONDS)
    """Seconds to wait for the trials before answering 202."""
    worker: Label | None = None
    """A label for the trials, to filter them by. It is not an identity."""
    lease_seconds: Lease | None = None
    """Overrides the study's lease for these trials."""
    metadata: Metadata | None = None
    task: Name | None = None
    """In a study with tasks, that of every trial. Left out, the service chooses."""
    fixed: Configuration | None = None
    """Values that every trial of this ask has. The other parameters are chosen to suit."""


class FollowerAnswer(Model):
    parameters: Configuration
    value: float | None = None
    """The follower's own objective."""


class ToldResult(Model):
    value: float | None = None
    """The objective's value, when the study has one objective."""
    metrics: Metrics | None = None
    """Metric name to number. With `value`, it covers every objective and constrained metric.
    Null says that one was not measured."""
    standard_errors: StandardErrors | None = None
    """Metric name to the standard error of its number."""
    parts: Parts | None = None
    """A group's or a parameter's name to what arises there: an amount of the first objective, or
    amounts by metric. Other names and metrics are only stored, unless a constraint names them."""
    follower: FollowerAnswer | None = None
    """In a bilevel study, how the follower answered this configuration."""
    status: FinalStatus | None = None
    """`failed` (the run broke), `infeasible` (not allowed) or `stopped` (it was ended early), in
    place of a result."""
    message: str | None = Field(default=None, max_length=limits.MESSAGE_CHARACTERS)
    metadata: Metadata | None = None
    """Merged, key by key, into the trial's."""


class Report(Model):
    """A running trial's result so far."""

    step: Annotated[int | float, *bounded(ge=0, le=limits.EXACT_INTEGER)]
    """How much work it has taken, such as epochs or seconds, in one unit for the whole study."""
    value: float | None = None
    """The objective's value, when the study has one objective."""
    metrics: (
        Annotated[dict[Name, float | None], *at_most(limits.REPORT_METRICS, "metrics")] | None
    ) = None
    """Metric name to number. With `value`, it has at least one objective."""
    diverged: bool = False
    """In place of those: an objective has become NaN or infinite."""


Curve = Annotated[list[Report], UNTIL_ENOUGH_ERRORS, *at_most(limits.REPORTS_PER_TRIAL, "reports")]


class Tell(ToldResult):
    parameters: Configuration | None = None
    """What was really run, where it differs. The trial takes these values."""
    replace: bool = False
    """An admin's correction. The trial keeps the earlier result in `replaced`."""


class NumberedTell(Tell):
    trial: Annotated[
        int | Label, one_error("must be a trial's number or id"), BeforeValidator(by_value)
    ]


class Tells(Model):
    results: Annotated[
        list[NumberedTell],
        Field(min_length=1),
        UNTIL_ENOUGH_ERRORS,
        *at_most(limits.RESULTS_PER_TELL, "results in a tell"),
    ]


class ImportRow(ToldResult):
    """With no result and no status, the configuration is queued for the next ask."""

    parameters: Configuration
    task: Name | None = None
    """Required in a study with tasks."""
    excluded: bool = False
    """Keeps the record of a finished trial out of the model and of `best`."""
    worker: Label | None = None
    reports: Curve | None = None
    """What a finished run reported on its way."""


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
