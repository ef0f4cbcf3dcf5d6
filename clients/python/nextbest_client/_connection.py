"""Carries out operations with blocking I/O. Any number of threads may share a connection."""

import time
from contextlib import closing
from typing import Any, cast

import httpx
from tenacity import Retrying

from ._errors import NextbestError
from ._key import KeyFinder
from ._protocol import Call, Operation, Pause, Reply, Step, T
from ._retry import RetryPolicy
from ._route import Route
from ._settings import Settings


class Connection:
    def __init__(
        self,
        settings: Settings,
        route: Route,
        retry_seconds: float,
        transport: httpx.BaseTransport | None,
    ) -> None:
        self._http = httpx.Client(
            base_url=settings.base_url,
            headers=settings.headers,
            auth=KeyFinder(),
            transport=transport or httpx.HTTPTransport(**route.transport_options()),
        )
        self._policy = RetryPolicy(route, retry_seconds)

    def run(self, operation: Operation[T]) -> T:
        with closing(operation):
            try:
                step = next(operation)
                while True:
                    try:
                        outcome = self._perform(step)
                    except BaseException as error:
                        step = operation.throw(error)
                    else:
                        step = operation.send(outcome)
            except StopIteration as end:
                return cast(T, end.value)
            except RuntimeError as error:
                # A generator disguises the StopIteration of a caller's callback.
                if error.args == ("generator raised StopIteration",) and error.__cause__:
                    raise error.__cause__ from None
                raise

    def close(self) -> None:
        self._http.close()

    def _perform(self, step: Step) -> Any:
        if isinstance(step, Call):
            return step.function()
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        retrying = Retrying(**self._policy.options(step.max_retry_seconds))
        try:
            response = retrying(self._send, step.build(self._http), step.sink is not None)
            if step.sink is not None and is_table(response):
                with closing(response):
                    for chunk in response.iter_bytes():
                        step.sink(chunk)
                return Reply(response.status_code, {})
        except self._policy.errors as error:
            raise self._policy.unreachable(error) from error
        return Reply.read(response)

    def _send(self, request: httpx.Request, stream_table: bool) -> httpx.Response:
        require_open(self._http)
        response = self._http.send(request, stream=stream_table)
        if not is_table(response):
            with closing(response):
                response.read()
        return response


def require_open(http: httpx.Client | httpx.AsyncClient) -> None:
    if http.is_closed:
        raise NextbestError("The client has been closed.")


def is_table(response: httpx.Response) -> bool:
    media_type: str = response.headers.get("Content-Type", "")
    return response.status_code == httpx.codes.OK and media_type.startswith("text/csv")
