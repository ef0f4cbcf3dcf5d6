"""What the service answers with."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from nextbest.errors import FieldError
from nextbest.spec.fields import shown_if_given
from nextbest.spec.study import StudySpec, StudyState

TrialStatus = Literal["pending", "complete", "failed", "infeasible", "expired", "queued", "stopped"]
Origin = Literal["baseline", "initial", "model", "retry", "imported", "fallback"]
Reason = Literal["closed", "pending", "budget", "exhausted", "no_feasible_point"]

Item = TypeVar("Item")

_ABSENT: Any = object()


def _where_it_applies() -> Any:
    """A field that is in the reply only if it is given."""
    return Field(default_factory=lambda: _ABSENT, exclude_if=lambda value: value is _ABSENT)


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None
    """The `cursor` of the next page, or null on the last. Large items make short pages."""


class Study(StudySpec):
    id: str
    """Unique for ever, unlike the name."""
    spec_revision: int
    """From 1. Each change of the spec raises it."""
    state: StudyState
    counts: dict[TrialStatus, int]
    finished: bool
    """No ask can give a trial, and none is pending."""
    model: str | None
    """What is modelled, and what has been told but is not used. Null before the first fit."""
    created_at: datetime


class Estimate(Reply):
    mean: float
    sd: float


class FollowerResult(Reply):
    parameters: dict[str, Any]
    value: float | None


# A trial may have a thousand, and models take several times as long to make.
@dataclass(slots=True)
class Reported:
    step: int | float
    value: float | None
    metrics: dict[str, float]
    diverged: bool


class ReplacedResult(Reply):
    status: TrialStatus
    metrics: dict[str, float | None] | None
    standard_errors: dict[str, float] | None
    parts: dict[str, float | dict[str, float]] | None
    message: str | None
    excluded: bool
    finished_at: datetime
    follower: FollowerResult | None = _where_it_applies()
    parameters: dict[str, Any] = _where_it_applies()
    """If the correction changed them."""


class Trial(Reply):
    number: int
    id: str
    """Unique for ever, and accepted wherever the number is."""
    parameters: dict[str, Any]
    spec_revision: int
    """The revision of the spec that its `parameters` belong to."""
    status: TrialStatus
    origin: Origin
    predicted: dict[str, Estimate] | None
    """What the model expected when it chose this configuration."""
    metrics: dict[str, float | None] | None
    """Null for one that was not measured."""
    standard_errors: dict[str, float] | None
    parts: dict[str, float | dict[str, float]] | None
    """As they were told."""
    reports: list[Reported]
    """By step. `value` is that of the objective, if there is only one."""
    should_stop: bool
    """Whether, at its latest report, the run was not worth going on with."""
    worker: str | None
    metadata: dict[str, Any]
    message: str | None
    excluded: bool
    created_at: datetime
    expires_at: datetime | None
    finished_at: datetime | None
    earlier_values: dict[str, Any] = _where_it_applies()
    """What the parameters were in it that the study has gained since."""
    outside: bool = _where_it_applies()
    """True if the spec has changed, and no longer allows it. It is then never `best`."""
    task: str = _where_it_applies()
    follower_start: dict[str, Any] | None = _where_it_applies()
    """The follower's answer to the nearest earlier configuration, or null while none is known."""
    follower: FollowerResult | None = _where_it_applies()
    suggested: dict[str, Any] = _where_it_applies()
    """The whole configuration that it had before a tell gave other `parameters`."""
    replaced: list[ReplacedResult] = _where_it_applies()
    """The results that corrections have replaced, oldest first."""


class Told(Reply):
    trials: list[Trial]
    """In the order of the results."""


class Ask(Reply):
    id: str
    status: Literal["running", "done", "failed"]
    trials: list[Trial]
    reason: Reason | None
    """Why there are fewer trials than asked for. Only `pending` means "ask again"."""
    message: str | None


class Imported(Reply):
    trials: list[Trial]
    skipped: list[FieldError]
    message: str | None = None
    """What the reader must know before acting, such as the rows that can never be best."""


class Performance(Reply):
    trial: int | None
    """Null if the configuration has no result, or is for the average of tasks."""
    metrics: dict[str, float] | None
    """The means of its replicates. On average: their weighted means, once each task has one."""
    predicted: dict[str, Estimate] | None
    task: str = _where_it_applies()
    trials: dict[str, int] = _where_it_applies()
    """On average: its trial on each task that has one."""


class Candidate(Performance):
    parameters: dict[str, Any]


class BestEntry(Candidate):
    follower: FollowerResult | None = _where_it_applies()


class Best(Reply):
    best: list[BestEntry]
    """One entry or the Pareto set; with `per_task`, those of each task in turn. Perhaps none."""
    message: str | None = None
    """What the reader must know before acting."""


class Limit(Reply):
    metric: str
    part: str | None
    """Null for a bound on the total."""


class Change(Reply):
    step: int
    """From 1. Changes that must be made together share one."""
    parameter: str
    live: Any
    new: Any
    becomes: Literal["active", "inactive"] | None = shown_if_given()
    """Set if it only follows a parent in the same step, and costs nothing. `live` or `new` is then
    null, for the value that it lacks."""
    turn: float | None = shown_if_given()
    """With a `period`, the shortest way from `live` to `new`: 20 from 350 to 10, and -20 back."""
    predicted_gain: float | None
    """Once the earlier changes are made. In the objective's units, and positive is better.
    That of a step is on its last change."""
    predicted_total: float | None
    """Of this change and the earlier ones."""
    stage: int = _where_it_applies()
    """From 1, in a plan with `stages`."""
    protects: list[Limit] = _where_it_applies()
    """In a plan with `stages`: what is expected to break without this change, after its own stage
    or a later one."""


class Stage(Candidate):
    """The whole configuration after a stage. Its `metrics` are null until that is simulated."""

    stage: int
    cost: float
    """Of this stage's changes alone, by the study's `costs`."""


class PlannedPart(Reply):
    part: str
    metric: str
    live: float | None
    planned: float | None
    """In the plan's result, or null if it has none."""
    predicted: Estimate | None
    at_least: float | None
    at_most: float | None
    task: str = _where_it_applies()
    """On average: the task on which the part fares worst."""


class Repeats(Reply):
    trials: list[int]
    """The baseline's, and the one that seems to beat it. On average, of each on every task."""
    times: int
    """How often to run the configuration of each again."""


class ChangePlan(Reply):
    objective: str
    changes: list[Change]
    """In the order in which to make them. Empty when nothing is known to beat the baseline."""
    simulated: bool
    """Whether the configuration after all the changes has a result; on average, on every task."""
    gain: float | None
    """By how much that result beats the baseline's, if both are known."""
    predicted_gain: float | None
    baseline: Performance
    result: Candidate
    stages: list[Stage] = _where_it_applies()
    """If they were asked for. The last ends at `result`. To roll back, undo them in reverse."""
    parts: list[PlannedPart] = _where_it_applies()
    """With guards: each guarded part, the nearest to its limit or furthest past it first. Then
    those of the first objective that have no limits, the worst first."""
    repeats: Repeats = _where_it_applies()
    """The runs that would settle whether a gain is noise."""
    message: str | None = None
    """What the reader must know before acting, such as that noise could explain the gain."""


class Running(Reply):
    status: Literal["running"] = "running"
    message: str | None
