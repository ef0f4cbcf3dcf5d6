"""How a conversation with the server is written down without doing any I/O.

An operation is a generator. It yields a `Request` and is sent the `Reply`; it yields a `Pause` to
wait, and a `Call` for other work that takes time; and it returns its outcome. Whatever a step
raises is thrown into it. A connection, blocking or asynchronous, only has to carry out those steps.
"""

from collections.abc import Awaitable, Callable, Generator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeVar

import httpx

from ._downloads import Sink
from ._errors import ResponseError, error_class
from ._foreign import explain_foreign_reply
from ._values import JSON, encode, without_none

# The time for a reply, beyond what the server was asked to wait.
REPLY_SECONDS = 60.0
CONNECT_SECONDS = 3.0


@dataclass(frozen=True)
class Request:
    """One call, which must be safe to send twice. A reply in CSV goes to `sink`, if any."""

    method: str
    path: str
    body: JSON | None = None
    query: JSON | None = None
    idempotency_key: str | None = None
    timeout: float = REPLY_SECONDS
    max_retry_seconds: float = float("inf")
    sink: Sink | None = None

    def build(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        headers = {
            "Content-Type": None if self.body is None else "application/json",
            "Idempotency-Key": self.idempotency_key,
        }
        return http.build_request(
            self.method,
            self.path,
            content=None if self.body is None else encode(self.body),
            params=self.query,
            headers=without_none(**headers),
            timeout=httpx.Timeout(self.timeout, connect=CONNECT_SECONDS),
        )


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Call:
    """Under asyncio, a coroutine function is awaited and a plain one runs in a thread."""

    function: partial[Any]


@dataclass(frozen=True)
class Reply:
    status: int
    body: JSON

    @classmethod
    def read(cls, response: httpx.Response) -> "Reply":
        """Parse a response, or raise the error that it reports."""
        status = response.status_code
        body = {} if status == httpx.codes.NO_CONTENT else _json_object(response)
        if body is not None and response.is_success:
            return cls(status, body)
        if body is not None and "code" in body and "detail" in body:
            errors = body.get("errors") or ()
            raise error_class(status)(
                body["detail"], status=status, code=body["code"], errors=errors
            )
        raise (error_class(status) if response.is_error else ResponseError)(
            explain_foreign_reply(response), status=status
        )


T = TypeVar("T")
P = ParamSpec("P")
Step = Request | Pause | Call
Operation = Generator[Step, Any, T]


def call(request: Request) -> Operation[JSON]:
    """The operation of a single request."""
    reply: Reply = yield request
    return reply.body


def invoke(
    function: Callable[P, T | Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> Operation[T]:
    """The operation of a single `Call`: of another method, or of something that blocks."""
    outcome: T = yield Call(partial(function, *args, **kwargs))
    return outcome


def within(
    manager: AbstractContextManager[T], body: Callable[[T], Operation[object]]
) -> Operation[None]:
    """A `with` statement, for a context manager that blocks as it opens and completes."""
    with ExitStack() as stack:
        yield from body((yield from invoke(lambda: stack.enter_context(manager))))
        yield from invoke(stack.close)


def _json_object(response: httpx.Response) -> JSON | None:
    try:
        body = response.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
