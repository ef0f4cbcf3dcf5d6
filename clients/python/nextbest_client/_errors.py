"""What can go wrong.

NextbestError
  ResponseError            the server answered with an error
    InvalidRequestError    400, 413, 415, 422
    AccessError            401, 403
    NotFoundError          404
    ConflictError          409
    ServerError            429, 5xx
  UnreachableError         no answer, even after retries
  AskFailedError           the server could not compute a suggestion
  AskTimeoutError          no trial came within the caller's timeout
  EvaluationError          the first evaluations of `optimize` all failed
  CannotEvaluateError      an evaluation stopped `optimize` without failing its trial
  UnsafePlanError          `check_plan` ended with stages that are not shown to be safe
  LocalServerError         the server of `Client.local` did not start, or has died
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class UntoldResult:
    """A result that the server has not acknowledged. `study.tell(trial, result)` sends it again."""

    trial: int | str
    result: Any

    def __str__(self) -> str:
        return f"The result of trial {self.trial} was not acknowledged: {self.result!r}"


class NextbestError(Exception):
    """The root of the tree.

    Attributes:
        detail: What went wrong, in the server's words if it gave any.
        status: The HTTP status of an error reply.
        code: The server's stable name for the error.
        errors: The `field` and `message` of each thing that the server refused.
        untold: The results that this error kept from being stored.
    """

    def __init__(
        self,
        detail: str,
        *,
        status: int | None = None,
        code: str | None = None,
        errors: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.code = code
        self.errors = list(errors)
        self.untold: list[UntoldResult] = []

    def __str__(self) -> str:
        lines = [self.detail if self.status is None else f"{self.detail} (HTTP {self.status})"]
        reasons = (f"{error.get('field')}: {error.get('message')}" for error in self.errors)
        lines += [f"  {reason}" for reason in reasons if reason not in self.detail]
        # If nobody catches the error, its traceback is the last copy of these.
        lines += map(str, self.untold)
        return "\n".join(lines)


class StoppedEarly(Exception):  # noqa: N818
    """Ends an evaluation of `optimize`, whose trial is then `stopped`. It is no failure."""


class ResponseError(NextbestError):
    """The server answered with an error."""


class InvalidRequestError(ResponseError):
    """The request is wrong as it stands; `errors` says where."""


class AccessError(ResponseError):
    """The token is missing, unknown or not allowed to do this."""


class NotFoundError(ResponseError):
    """There is no such study or trial."""


class ConflictError(ResponseError):
    """The request contradicts what the server has stored."""


class ServerError(ResponseError):
    """The server broke, or stayed unavailable for as long as the client retried."""


class UnreachableError(NextbestError):
    """The server gave no answer for as long as the client retried."""


class AskFailedError(NextbestError):
    """The server took the ask but could not compute a suggestion."""


class AskTimeoutError(NextbestError):
    """No trial came in time. Asking again takes up the same ask."""


class EvaluationError(NextbestError):
    """The first evaluations of `optimize` all failed; `__cause__` is the last one's exception."""

    def __init__(self, detail: str, *, advice: str = "") -> None:
        super().__init__(detail)
        self.advice = advice

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self.advice}".rstrip()


class CannotEvaluateError(NextbestError):
    """Raised by an evaluation, when the configuration is not at fault, to release it and stop."""


class UnsafePlanError(NextbestError):
    """`check_plan` found no plan whose every stage is simulated and safe."""


class LocalServerError(NextbestError):
    """The private server of `Client.local` did not start, or has died."""


def error_class(status: int) -> type[ResponseError]:
    match status:
        case 400 | 413 | 415 | 422:
            return InvalidRequestError
        case 401 | 403:
            return AccessError
        case 404:
            return NotFoundError
        case 409:
            return ConflictError
        case _:
            return ServerError if status == 429 or status >= 500 else ResponseError
