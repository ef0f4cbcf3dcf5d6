"""What the service answers with."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from nextbest.errors import FieldError
from nextbest.spec.study import StudySpec, StudyState

TrialStatus = Literal["pending", "complete", "failed", "infeasible", "expired", "queued"]
Origin = Literal["baseline", "initial", "model", "retry", "imported", "fallback"]
Reason = Literal["closed", "pending", "budget", "exhausted"]

Item = TypeVar("Item")


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None
    """The `cursor` of the next page, or null on the last. Large items make short pages."""


class Study(StudySpec):
    id: str
    """Unique for ever, unlike the name."""
    state: StudyState
    counts: dict[TrialStatus, int]
    created_at: datetime


class Estimate(Reply):
    mean: float
    sd: float


class Trial(Reply):
    number: int
    id: str
    """Unique for ever, and accepted wherever the number is."""
    parameters: dict[str, Any]
    status: TrialStatus
    origin: Origin
    predicted: dict[str, Estimate] | None
    """What the model expected when it chose this configuration."""
    metrics: dict[str, float] | None
    standard_errors: dict[str, float] | None
    worker: str | None
    metadata: dict[str, Any]
    message: str | None
    excluded: bool
    created_at: datetime
    expires_at: datetime | None
    finished_at: datetime | None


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


class BestEntry(Reply):
    parameters: dict[str, Any]
    trial: int
    metrics: dict[str, float]
    predicted: dict[str, Estimate] | None = None


class Best(Reply):
    best: list[BestEntry]
    """One entry, or none while no trial has a result."""


class Running(Reply):
    status: Literal["running"] = "running"
    message: str | None
