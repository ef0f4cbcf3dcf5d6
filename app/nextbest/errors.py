"""What can go wrong with a request. `api.problems` turns each of these into a response."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST_FIELD = 200

_short = reprlib.Repr()
_short.maxstring = 80
_short.maxlist = 10
brief = _short.repr
"""A caller's value, cut to a length that suits a message."""


@dataclass(frozen=True)
class FieldError:
    field: str
    message: str

    def __post_init__(self) -> None:
        # A field's name is made of the caller's own keys, which may be megabytes long.
        if len(self.field) > _LONGEST_FIELD:
            object.__setattr__(self, "field", self.field[:_LONGEST_FIELD] + "...")


class RefusalError(Exception):
    """`code` is stable, for programs; `detail` tells a person what to change."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class InvalidError(RefusalError):
    MAX_REPORTED = 100

    def __init__(self, errors: Sequence[FieldError], code: str = "invalid_request") -> None:
        detail = "; ".join(f"{error.field}: {error.message}" for error in errors[:3])
        super().__init__(code, detail + ("; and more, see `errors`" if errors[3:] else ""))
        self.errors = list(errors[: self.MAX_REPORTED])

    @classmethod
    def at(cls, field: str, message: str, code: str = "invalid_request") -> "InvalidError":
        return cls([FieldError(field, message)], code)


class BadRequestError(RefusalError):
    pass


class UnknownCallerError(RefusalError):
    pass


class ForbiddenError(RefusalError):
    pass


class NotFoundError(RefusalError):
    pass


class ConflictError(RefusalError):
    pass


class TooLargeError(RefusalError):
    pass


class WrongMediaTypeError(RefusalError):
    pass


class BusyError(RefusalError):
    pass


class UnavailableError(RefusalError):
    """Nothing is wrong with the request: it can be sent again."""


class GivenUpError(RefusalError):
    """Sending the request again at once would fail in the same way."""


class SetupError(Exception):
    """A command cannot run as configured. The message is for whoever typed it."""
