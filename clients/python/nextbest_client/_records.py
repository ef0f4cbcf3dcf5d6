"""What the server says about studies and trials, typed. The handles add the verbs."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ._values import JSON

TrialStatus = Literal["pending", "complete", "failed", "infeasible", "expired", "queued"]


@dataclass(frozen=True)
class Prediction:
    """What the model expects of a metric, and the standard deviation of that."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Best:
    """A best configuration.

    Attributes:
        metrics: The means of its replicates, or None if it is only predicted.
        trials: In place of `trial` for the best on average: its trial on each task that has one.
        message: What the reader must know before acting, if anything.
    """

    parameters: dict[str, Any]
    trial: int | None
    metrics: dict[str, float] | None
    predicted: dict[str, Prediction] | None
    task: str | None = None
    follower: dict[str, Any] | None = None
    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    trials: dict[str, int] | None = None
    message: str | None = None


class BestList(list[Best]):
    """Every best. `message` is what the reader must know before acting, or why there is none."""

    def __init__(self, reply: JSON) -> None:
        self.message: str | None = reply.get("message")
        self.raw = reply
        super().__init__(read_best(entry, self.message) for entry in reply["best"])


class Predictions(dict[str, Prediction]):
    """By metric. `message` is what the reader must know before acting, if anything."""

    def __init__(self, by_metric: dict[str, Prediction], message: str | None) -> None:
        super().__init__(by_metric)
        self.message = message


def read_best(entry: JSON, message: str | None = None) -> Best:
    return Best(
        parameters=entry["parameters"],
        trial=entry["trial"],
        metrics=entry["metrics"],
        predicted=read_predictions(entry["predicted"]),
        task=entry.get("task"),
        follower=entry.get("follower"),
        raw=entry,
        trials=entry.get("trials"),
        message=message,
    )


class StudyRecord:
    def _load(self, reply: JSON) -> None:
        self.raw: dict[str, Any] = reply
        self.id: str = reply["id"]
        self.name: str = reply["name"]
        self.parameters: list[dict[str, Any]] = reply["parameters"]
        self.objectives: dict[str, Literal["maximize", "minimize"]] = reply["objectives"]
        self.algorithm: dict[str, Any] = reply["algorithm"]
        self.seed: int = reply["seed"]
        self.budget: int | None = reply["budget"]
        self.lease_seconds: float | None = reply["lease_seconds"]
        self.noisy: bool = reply["noisy"]
        self.baseline: dict[str, Any] | None = reply.get("baseline")
        self.constraints: list[dict[str, Any]] = reply.get("constraints") or []
        self.tasks: dict[str, Any] | None = reply.get("tasks")
        self.follower: dict[str, Any] | None = reply.get("follower")
        self.warm_start: str | None = reply.get("warm_start")
        self.model: str | None = reply.get("model")
        self.state: Literal["open", "closed"] = reply["state"]
        self.counts: dict[TrialStatus, int] = reply["counts"]
        self.created_at: datetime = _time(reply["created_at"])

    @property
    def task_names(self) -> list[str]:
        return [item["name"] for item in self.tasks["items"]] if self.tasks else []

    @property
    def required_metrics(self) -> list[str]:
        """What every result must hold: the objectives, then the metrics that have limits."""
        limited = (each["metric"] for each in self.constraints if each["type"] == "metric")
        return list(dict.fromkeys([*self.objectives, *limited]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.state}>"


class TrialRecord:
    def _load(self, reply: JSON) -> None:
        self.raw: dict[str, Any] = reply
        self.id: str = reply["id"]
        self.number: int = reply["number"]
        self.parameters: dict[str, Any] = reply["parameters"]
        self.status: TrialStatus = reply["status"]
        self.origin: str = reply["origin"]
        self.predicted: dict[str, Prediction] | None = read_predictions(reply["predicted"])
        self.metrics: dict[str, float] = reply["metrics"] or {}
        self.standard_errors: dict[str, float] = reply["standard_errors"] or {}
        self.parts: dict[str, float] = reply.get("parts") or {}
        self.task: str | None = reply.get("task")
        self.follower_start: dict[str, Any] | None = reply.get("follower_start")
        self.follower: dict[str, Any] | None = reply.get("follower")
        self.worker: str | None = reply["worker"]
        self.metadata: dict[str, Any] = reply["metadata"] or {}
        self.message: str | None = reply["message"]
        self.excluded: bool = reply["excluded"]
        self.created_at: datetime = _time(reply["created_at"])
        self.expires_at: datetime | None = reply["expires_at"] and _time(reply["expires_at"])
        self.finished_at: datetime | None = reply["finished_at"] and _time(reply["finished_at"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.number} {self.status}>"


def read_predictions(reply: JSON | None) -> dict[str, Prediction] | None:
    if reply is None:
        return None
    return {metric: Prediction(entry["mean"], entry["sd"]) for metric, entry in reply.items()}


def _time(text: str) -> datetime:
    # Python 3.10 does not read the Z.
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
