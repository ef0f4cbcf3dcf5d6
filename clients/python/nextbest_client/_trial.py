"""The handle of a trial."""

from typing import Any, TypeVar

from ._async_connection import AsyncConnection
from ._connection import Connection
from ._methods import Awaiting, Blocking, fluent
from ._operations import StudyOperations
from ._protocol import Operation, invoke
from ._records import TrialRecord
from ._results import Result
from ._values import JSON


class BaseTrial(TrialRecord):
    """The methods of `Trial` and `AsyncTrial`."""

    def __init__(
        self, connection: Connection | AsyncConnection, operations: StudyOperations, reply: JSON
    ) -> None:
        self._connection = connection
        self._operations = operations
        self._load(reply)

    @fluent
    def tell(self, /, result: Result | None = None, **fields: Any) -> Operation[None]:
        """Report the result: a number, a dict of metrics, or a whole tell as the HTTP API has it.

        `fields` are the other fields of a tell: `parts` (parameter name to its share of the
        objective), `follower` (a dict of `parameters` and `value`), `standard_errors`, `message`
        and `metadata`.
        If the result cannot be stored, the exception holds it in `untold`.
        """
        return self._apply(self._operations.tell(self.id, result, fields))

    @fluent
    def fail(self, /, message: str | None = None, **fields: Any) -> Operation[None]:
        """Report that the evaluation broke. Of a very long message, the end is kept."""
        yield from invoke(self.tell, status="failed", message=message, **fields)

    @fluent
    def mark_infeasible(self, /, message: str | None = None, **fields: Any) -> Operation[None]:
        """Report that the configuration is not allowed."""
        yield from invoke(self.tell, status="infeasible", message=message, **fields)

    @fluent
    def heartbeat(self) -> Operation[None]:
        """Renew the lease."""
        return self._apply(self._operations.heartbeat(self.id))

    @fluent
    def release(self) -> Operation[None]:
        """Give the trial back unevaluated, at no cost. Its configuration will be offered again."""
        return self._apply(self._operations.release(self.id))

    @fluent
    def exclude(self, excluded: bool = True) -> Operation[None]:
        """Hide a wrong result from the model and from `best`; `exclude(False)` undoes that."""
        return self._apply(self._operations.exclude(self.id, excluded))

    @fluent
    def refresh(self) -> Operation[None]:
        """Read the trial again."""
        return self._apply(self._operations.read_trial(self.id))

    def _apply(self, operation: Operation[JSON]) -> Operation[None]:
        self._load((yield from operation))


class Trial(BaseTrial, Blocking):
    """One configuration to evaluate, and later its result.

    The attributes are as of the last call: each method updates them and returns the handle.
    Calls go by `id`, so a late one cannot land in a newer study of the same name.
    """


class AsyncTrial(BaseTrial, Awaiting):
    """A `Trial` whose methods are coroutines."""


TrialT = TypeVar("TrialT", bound=BaseTrial)


class Batch(list[TrialT]):
    """The trials of one ask. `reason` says why they are fewer than asked for, if they are."""

    def __init__(self, trials: list[TrialT], reply: JSON) -> None:
        super().__init__(trials)
        self.reason: str | None = reply["reason"]
        self.raw = reply


class Imported(list[TrialT]):
    """The trials of one import. `message` is what the reader must know before acting, if any."""

    def __init__(self, trials: list[TrialT], reply: JSON) -> None:
        super().__init__(trials)
        self.message: str | None = reply.get("message")
        self.raw = reply
