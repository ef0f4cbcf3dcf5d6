"""The changes that lead from the live configuration to a better one."""

from dataclasses import dataclass, field
from typing import Any

from ._records import Best, read_best
from ._values import JSON


@dataclass(frozen=True)
class Change:
    """One parameter's change.

    Attributes:
        predicted_total: The gain of this change and those before it together.
        step: From 1. Changes that must be made together share one, whose gain is on the last.
    """

    parameter: str
    live: Any
    new: Any
    predicted_gain: float | None
    predicted_total: float | None
    step: int


@dataclass(frozen=True)
class Plan:
    """The changes in the order to apply them, if there are any.

    Attributes:
        simulated: Whether the configuration with all the changes has been evaluated.
        gain: Its measured gain over the baseline, if both have been.
        predicted_gain: What the model expects of all the changes together.
        message: What the reader must know before acting, such as a gain that noise could explain.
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


def read_plan(reply: JSON) -> Plan:
    changes = [
        Change(
            c["parameter"],
            c["live"],
            c["new"],
            c["predicted_gain"],
            c["predicted_total"],
            c.get("step", place),
        )
        for place, c in enumerate(reply["changes"], 1)
    ]
    live = reply["result"]["parameters"] | {change.parameter: change.live for change in changes}
    return Plan(
        objective=reply["objective"],
        changes=changes,
        simulated=reply["simulated"],
        gain=reply["gain"],
        predicted_gain=reply["predicted_gain"],
        baseline=read_best({"parameters": live, **reply["baseline"]}),
        result=read_best(reply["result"], reply["message"]),
        message=reply["message"],
        raw=reply,
    )
