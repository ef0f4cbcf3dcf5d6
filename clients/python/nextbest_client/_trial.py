"""The handle of a trial."""

from typing import Any

from ._connection import Connection
from ._operations import StudyOperations
from ._protocol import Operation
from ._records import TrialRecord
from ._results import Result
from ._values import JSON


class Trial(TrialRecord):
    """One configuration to evaluate, and later its result.

    The attributes are as of the last call: each method updates them and returns the handle.
    Calls go by `id`, so a late one cannot land in a newer study of the same name.
    """

    def __init__(self, connection: Connection, operations: StudyOperations, reply: JSON) -> None:
        self._connection = connection
        self._operations = operations
        self._load(reply)

    def tell(self, result: Result | None = None, **fields: Any) -> "Trial":
        """Report the result: a number, a dict of metrics, or a whole tell as the HTTP API has it.

        `fields` are the other fields of a tell: `parts` (parameter name to its share of the
        objective), `follower` (a dict of `parameters` and `value`), `standard_errors`, `message`
        and `metadata`.
        If the result cannot be stored, the exception holds it in `untold`.
        """
        return self._apply(self._operations.tell(self.id, result, fields))

    def fail(self, message: str | None = None, **fields: Any) -> "Trial":
        """Report that the evaluation broke. Of a very long message, the end is kept."""
        return self.tell(status="failed", message=message, **fields)

    def mark_infeasible(self, message: str | None = None, **fields: Any) -> "Trial":
        """Report that the configuration is not allowed."""
        return self.tell(status="infeasible", message=message, **fields)

    def heartbeat(self) -> "Trial":
        """Renew the lease."""
        return self._apply(self._operations.heartbeat(self.id))

    def release(self) -> "Trial":
        """Give the trial back unevaluated, at no cost. Its configuration will be offered again."""
        return self._apply(self._operations.release(self.id))

    def exclude(self, excluded: bool = True) -> "Trial":
        """Hide a wrong result from the model and from `best`; `exclude(False)` undoes that."""
        return self._apply(self._operations.exclude(self.id, excluded))

    def refresh(self) -> "Trial":
        """Read the trial again."""
        return self._apply(self._operations.read_trial(self.id))

    def _apply(self, operation: Operation[JSON]) -> "Trial":
        self._load(self._connection.run(operation))
        return self


class Batch(list[Trial]):
    """The trials of one ask. `reason` says why they are fewer than asked for, if they are."""

    def __init__(self, trials: list[Trial], reply: JSON) -> None:
        super().__init__(trials)
        self.reason: str | None = reply["reason"]
        self.raw = reply
