"""What the server says, typed. A reply is declared by its class's annotations, and read by them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime
from functools import cache, partial
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from ._values import JSON

TrialStatus = Literal["pending", "complete", "failed", "infeasible", "expired", "queued", "stopped"]
INACTIVE = "(inactive)"
"""Shown in place of a value."""

Record = TypeVar("Record")
Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class Prediction:
    """What the model expects of a metric, and the standard deviation of that."""

    mean: float
    sd: float


def limited_metrics(constraints: Iterable[JSON], in_parts: bool) -> list[str]:
    """Those with limits on each part, or else those with limits on the total."""
    limits = (each for each in constraints if "metric" in each)
    return [each["metric"] for each in limits if bool(each.get("each")) == in_parts]


def values_of(trial: JSON) -> JSON:
    """Its own, and what it had of the parameters that the study has gained since."""
    values: JSON = trial["parameters"] | (trial.get("earlier_values") or {})
    return values


class StudyRecord:
    """The attributes of a study."""

    id: str
    name: str
    parameters: list[dict[str, Any]]
    objectives: dict[str, Literal["maximize", "minimize"]]
    groups: list[dict[str, Any]]
    algorithm: dict[str, Any]
    seed: int
    budget: int | None
    lease_seconds: float | None
    noisy: bool
    baseline: dict[str, Any] | None
    constraints: list[dict[str, Any]]
    tasks: dict[str, Any] | None
    follower: dict[str, Any] | None
    warm_start: str | None
    model: str | None
    spec_revision: int
    state: Literal["open", "closed"]
    counts: dict[TrialStatus, int]
    finished: bool
    created_at: datetime
    raw: JSON

    def _load(self, reply: JSON) -> None:
        vars(self).update(_attributes(StudyRecord, reply))

    @property
    def task_names(self) -> list[str]:
        return [item["name"] for item in self.tasks["items"]] if self.tasks else []

    @property
    def is_per_task(self) -> bool:
        """Whether each task has a best and a plan of its own."""
        return self.tasks is not None and self.tasks["goal"] == "per_task"

    @property
    def is_average(self) -> bool:
        """Whether its best and its plan are for the weighted mean of its tasks."""
        return self.tasks is not None and self.tasks["goal"] == "average"

    @property
    def target(self) -> str | None:
        """The task that counts, if the others only teach."""
        return (self.tasks or {}).get("target")

    @property
    def required_metrics(self) -> list[str]:
        """What every result must hold: the objectives, then the totals that have limits."""
        totals = limited_metrics(self.constraints, in_parts=False)
        return list(dict.fromkeys([*self.objectives, *totals]))

    @property
    def guarded_metrics(self) -> list[str]:
        """Those with limits on each part. A result that lacks their `parts` is never best."""
        return list(dict.fromkeys(limited_metrics(self.constraints, in_parts=True)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.state}>"


class TrialRecord:
    """The attributes of a trial."""

    id: str
    number: int
    parameters: dict[str, Any]
    spec_revision: int
    status: TrialStatus
    origin: str
    predicted: dict[str, Prediction] | None
    metrics: dict[str, float | None]
    standard_errors: dict[str, float]
    parts: dict[str, Any]
    reports: list[dict[str, Any]]
    should_stop: bool
    task: str | None
    follower_start: dict[str, Any] | None
    follower: dict[str, Any] | None
    suggested: dict[str, Any] | None
    replaced: list[dict[str, Any]]
    worker: str | None
    metadata: dict[str, Any]
    message: str | None
    excluded: bool
    earlier_values: dict[str, Any]
    outside: bool
    created_at: datetime
    expires_at: datetime | None
    finished_at: datetime | None
    raw: JSON

    def _load(self, reply: JSON) -> None:
        vars(self).update(_attributes(TrialRecord, reply))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.number} {self.status}>"


TrialT = TypeVar("TrialT", bound=TrialRecord)


class Batch(list[TrialT]):
    """The trials of one ask. `reason` says why they are fewer than asked for, if they are."""

    def __init__(self, trials: list[TrialT], reply: JSON) -> None:
        super().__init__(trials)
        self.reason: str | None = reply["reason"]
        self.message: str | None = reply.get("message")
        self.raw = reply


class Imported(list[TrialT]):
    """The trials of one import. `message` is what the reader must know before acting, if any."""

    def __init__(self, trials: list[TrialT], reply: JSON) -> None:
        super().__init__(trials)
        self.message: str | None = reply.get("message")
        self.raw = reply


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
        super().__init__(read(Best, entry, message=self.message) for entry in reply["best"])


class Predictions(dict[str, Prediction]):
    """By metric. `message` is what the reader must know before acting, if anything."""

    def __init__(self, reply: JSON) -> None:
        super().__init__(
            {name: read(Prediction, each) for name, each in reply["predicted"].items()}
        )
        self.message: str | None = reply.get("message")


@dataclass(frozen=True)
class Limit:
    """A guard on a part, or with no `part` a bound on the metric's total."""

    metric: str
    part: str | None


@dataclass(frozen=True)
class Change:
    """One parameter's change.

    Attributes:
        predicted_total: The gain of this change and those before it together.
        step: From 1. Changes that must be made together share one, whose gain is on the last.
        stage: From 1, if stages were asked for.
        protects: With stages, what is expected to break without it, in its stage or a later one.
        turn: With a period, the shortest way from `live` to `new`: 20 from 350 to 10.
        becomes: Set if it only follows a parent in the same step, and costs nothing. `live` or
            `new` is then None, for the value that it lacks.
    """

    parameter: str
    live: Any
    new: Any
    predicted_gain: float | None
    predicted_total: float | None
    step: int
    stage: int | None = None
    protects: list[Limit] = field(default_factory=list)
    turn: float | None = None
    becomes: Literal["active", "inactive"] | None = None


def own_changes(changes: Iterable[Change]) -> list[Change]:
    """Those that count: to become active or inactive is no change of its own."""
    return [change for change in changes if change.becomes is None]


def shown_values(change: Change) -> tuple[Any, Any]:
    """`live` and `new` for a reader, to whom null could be a value."""
    live = INACTIVE if change.becomes == "active" else change.live
    return live, INACTIVE if change.becomes == "inactive" else change.new


@dataclass(frozen=True)
class Stage:
    """The whole configuration after one stage of a plan.

    Attributes:
        metrics: None until it is simulated; for an average, on every task.
        cost: Of this stage's changes alone.
        trials: In place of `trial` for an average: its trial on each task that has one.
    """

    stage: int
    parameters: dict[str, Any]
    trial: int | None
    metrics: dict[str, float] | None
    predicted: dict[str, Prediction] | None
    cost: float
    task: str | None = None
    trials: dict[str, int] | None = None


@dataclass(frozen=True)
class PlannedPart:
    """A part's amount of a metric, before and after a plan.

    Attributes:
        planned: None unless the plan has been simulated.
        task: For an average, the task on which the part fares worst.
    """

    part: str
    metric: str
    live: float | None
    planned: float | None
    predicted: Prediction | None
    at_least: float | None
    at_most: float | None
    task: str | None = None


@dataclass(frozen=True)
class Plan:
    """The changes in the order to apply them, if there are any.

    Attributes:
        simulated: Whether the configuration with all the changes has been evaluated.
        gain: Its measured gain over the baseline, if both have been.
        predicted_gain: What the model expects of all the changes together.
        message: What the reader must know before acting, such as a gain that noise could explain.
        stages: Empty unless they were asked for. To roll back, undo them in reverse.
        parts: With guards, each guarded part, the worst first; then those of the first objective.
    """

    objective: str
    changes: list[Change]
    simulated: bool
    gain: float | None
    predicted_gain: float | None
    baseline: Best
    result: Best
    message: str | None
    raw: JSON = field(repr=False)
    stages: list[Stage] = field(default_factory=list)
    parts: list[PlannedPart] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Effect:
    """`mean` says by how much the metric lies above its average at each of `values`.

    `importance` is a share of the variance. A permutation has that alone. A conditional parameter
    has its `when`, and is judged where it is active.
    """

    parameter: str
    importance: float
    values: list[Any]
    mean: list[float]
    sd: list[float]
    when: dict[str, list[Any]] | None = None


@dataclass(frozen=True)
class Interaction:
    """`strength` is a share of the variance, and `graph_weight` what the graph said of the pair."""

    source: str
    target: str
    strength: float
    graph_weight: float | None


@dataclass(frozen=True)
class LeftOut:
    """A trial's result, and what the other results predict for it."""

    trial: int
    result: float
    mean: float
    sd: float


@dataclass(frozen=True)
class ModelQuality:
    """How far to trust the model.

    Attributes:
        coverage: The share of the results within two `sd` of their predictions.
        known: By its own estimate, the share that it has learnt of the variance over all
            configurations.
        warning: Set when it explains so little that the effects and interactions may mislead.
        trust: The server's one judgement of the model.
    """

    leave_one_out: list[LeftOut] = field(repr=False)
    r_squared: float
    coverage: float
    known: float
    warning: str | None
    trust: Literal["high", "medium", "low"]


@dataclass(frozen=True)
class Stopping:
    """`expected_improvement` is the largest of any configuration, in the units of `objective`."""

    advice: Literal["continue", "stop"]
    expected_improvement: float
    objective: str
    reason: str


@dataclass(frozen=True)
class Surface:
    """The last three lists cover every combination of `values`, the last parameter fastest."""

    parameters: list[str]
    values: list[list[Any]]
    mean: list[float]
    sd: list[float]
    acquisition: list[float]


@dataclass(frozen=True)
class Insights:
    """Until three trials are complete, there are no effects, no `model` and no `stopping`.

    Attributes:
        objective: The metric that they are about.
        effects: The most important first.
        interactions: The strongest, and the graph's heaviest edges.
        surface: For a study of one or two parameters.
        supernodes: The groups of parameters that the graph ties together.
    """

    objective: str
    results: int
    effects: list[Effect]
    interactions: list[Interaction]
    model: ModelQuality | None
    stopping: Stopping | None
    surface: Surface | None = field(repr=False)
    supernodes: list[list[str]]
    raw: JSON = field(repr=False)


@dataclass(frozen=True)
class Difference:
    """`before` is None for what is added, and `after` for what is removed."""

    name: str
    before: Any
    after: Any


@dataclass(frozen=True)
class SpecChange:
    """What an update would do to the spec, and to the trials."""

    spec_revision: int
    changed: list[str]
    parameters: list[Difference]
    baseline: list[Difference]
    trials: int
    trials_outside: int
    trials_back: int
    queued_dropped: int
    raw: JSON = field(repr=False)


def read(kind: type[Record], reply: JSON, **others: Any) -> Record:
    """The dataclass that a reply stands for. `others` are attributes that come from elsewhere."""
    return kind(**_attributes(kind, reply) | others)


def read_plan(reply: JSON) -> Plan:
    """The reply leaves out the live configuration, which follows from the result's."""
    result = read(Best, reply["result"], message=reply.get("message"))
    changes = [read(Change, {"step": n} | each) for n, each in enumerate(reply["changes"], 1)]
    live = result.parameters | {change.parameter: change.live for change in changes}
    for change in changes:
        if change.becomes == "active":
            del live[change.parameter]
    baseline = read(Best, {"parameters": live, **reply["baseline"]})
    return read(Plan, reply, changes=changes, baseline=baseline, result=result)


def _attributes(kind: type, reply: JSON) -> JSON:
    """A field that is left out does not apply, and one that is not declared is only in `raw`."""
    attributes = {}
    for name, convert in _readers(kind):
        value = reply if name == "raw" else reply.get(name)
        attributes[name] = convert(value) if convert else value
    return attributes


@cache
def _readers(kind: type) -> list[tuple[str, Reader | None]]:
    return [(name, _reader(hint)) for name, hint in kind.__annotations__.items()]


def _reader(hint: Any) -> Reader | None:
    """What makes this type of a JSON value, if anything has to."""
    container, arguments = get_origin(hint), get_args(hint)
    if NoneType in arguments:
        inner = _reader(arguments[0])
        return inner and (lambda value: None if value is None else inner(value))
    if container in (list, dict) and not is_dataclass(arguments[-1]):
        return lambda value: value or container()  # The server's null, where None does not fit.
    if container is list:
        return lambda items: [read(arguments[-1], item) for item in items or ()]
    if container is dict:
        return lambda items: {name: read(arguments[-1], item) for name, item in items.items()}
    if hint is bool:
        return bool
    if hint is datetime:
        # Python 3.10 does not read the Z.
        return lambda text: datetime.fromisoformat(text.replace("Z", "+00:00"))
    return partial(read, hint) if isinstance(hint, type) and is_dataclass(hint) else None
