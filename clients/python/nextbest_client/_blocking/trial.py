# Generated from _asyncio/trial.py by generate_blocking.py. Do not edit.
"""The handle of a trial."""

import time
from typing import TYPE_CHECKING, Any, SupportsFloat

from .._errors import (
    ConflictError,
    EvaluationError,
    ServerError,
    UnreachableError,
)
from .._protocol import (
    Request,
    trial_path,
)
from .._replies import (
    TrialRecord,
)
from .._reports import REPORT_SECONDS, SILENT_SECONDS, is_left_out, report_body
from .._results import (
    Result,
    reported_failure,
    tell_body,
)
from .._values import JSON, without_none

if TYPE_CHECKING:
    from .study import Study


class Trial(TrialRecord):
    """One configuration to evaluate, and later its result.

    The attributes are as of the last call: each method updates them and returns the handle.
    Calls go by `id`, so a late one cannot land in a newer study of the same name.
    """

    def __init__(self, study: "Study", reply: JSON) -> None:
        self._study, self._is_in_run, self._silent_until = study, False, 0.0
        self._load(reply)

    def tell(self, /, result: Result | None = None, **fields: Any) -> "Trial":
        """Report the result: a number, a dict of metrics, or a whole tell as the HTTP API has it.

        `fields` are the other fields of a tell: `parts` (parameter name to its share of the first
        objective, or to its shares by metric), `follower` (a dict of `parameters` and `value`),
        `standard_errors`, `parameters` (what was really run, where it differs), `replace` (an
        admin's correction), `message` and `metadata`. A metric that was not measured is None.
        If the result cannot be stored, the exception holds it in `untold`.
        """
        self._load(self._study._tell(self.id, result, fields))
        return self

    def fail(self, /, message: str | None = None, **fields: Any) -> "Trial":
        """Report that the evaluation broke. Of a very long message, the end is kept."""
        return self.tell(status="failed", message=message, **fields)

    def mark_infeasible(self, /, message: str | None = None, **fields: Any) -> "Trial":
        """Report that the configuration is not allowed."""
        return self.tell(status="infeasible", message=message, **fields)

    def report(self, /, step: SupportsFloat, value: Result | None = None, **fields: Any) -> "Trial":
        """Send the result so far, as a number or a dict of metrics, and learn `should_stop`.

        `step` is the work done, such as epochs. NaN or infinity says that the run has diverged.
        It renews the lease. Past 500 reports, ever fewer are sent, to stay within the limit.
        """
        body = report_body(step, value, fields, self._study.objectives)
        is_wanted = not is_left_out(body, self.reports)
        if not self._is_in_run:
            return self._call("POST", "/report", body) if is_wanted else self.heartbeat()
        if is_wanted and time.monotonic() >= self._silent_until:
            path = f"{trial_path(self._study._path, self.id)}/report"
            request = Request("POST", path, body, max_retry_seconds=REPORT_SECONDS)
            try:
                self._load((self._study._connection.send(request)).body)
            except (ConflictError, ServerError, UnreachableError):
                # The evaluation is worth more than a point of its curve, and is still taken.
                self._silent_until = time.monotonic() + SILENT_SECONDS
        return self

    def stop(self, /, message: str | None = None, **fields: Any) -> "Trial":
        """Tell that the run was ended early. Its reports teach the model, and it is never best."""
        return self.tell(status="stopped", message=message, **fields)

    def heartbeat(self) -> "Trial":
        """Renew the lease."""
        return self._call("POST", "/heartbeat", {})

    def release(self) -> "Trial":
        """Give the trial back unevaluated, at no cost. Its configuration will be offered again."""
        return self._call("POST", "/release", {})

    def exclude(self, excluded: bool = True) -> "Trial":
        """Hide a wrong result from the model and from `best`; `exclude(False)` undoes that."""
        return self._call("PATCH", body={"excluded": excluded})

    def refresh(self) -> "Trial":
        """Read the trial again."""
        return self._call("GET")

    def _call(self, method: str, action: str = "", body: JSON | None = None) -> "Trial":
        path = trial_path(self._study._path, self.id) + action
        self._load(self._study._connection.call(method, path, body))
        return self


class StageTrial(Trial):
    """A queued trial that `check_plan` runs without an ask, so no budget or queue holds it back."""

    def tell(self, /, result: Result | None = None, **fields: Any) -> "Trial":
        # A failed stage is never offered again, and the fault is more likely the function's.
        if result is not None and (failure := reported_failure(result)):
            raise EvaluationError(f"Trial {self.number} failed, and stays queued: {failure}")
        self.refresh()
        if self.status == "queued":
            return super().tell(result, **fields)
        # Another worker has asked for it meanwhile, and will tell its own result.
        row = without_none(task=self.task) | tell_body(result, fields)
        row["parameters"] = self.parameters | dict(row.get("parameters", {}))
        (own,) = self._study.import_trials([row])
        self._load(own.raw)
        return self

    def report(self, /, step: SupportsFloat, value: Result | None = None, **fields: Any) -> "Trial":
        """It runs to its end, whatever it reports."""
        return self

    def heartbeat(self) -> "Trial":
        """It has no lease."""
        return self

    def release(self) -> "Trial":
        """It stays queued; or with the worker that has asked for it."""
        return self
