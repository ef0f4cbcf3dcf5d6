"""Carries out operations under asyncio. Any number of one loop's tasks may share a connection."""

import asyncio
import inspect
from contextlib import closing
from functools import partial
from typing import Any, cast

import httpx
from tenacity import AsyncRetrying

from ._connection import is_table, require_open
from ._key import KeyFinder
from ._protocol import Call, Operation, Pause, Reply, Request, Step, T
from ._retry import RetryPolicy
from ._route import Route
from ._settings import Settings
from ._threads import finished, in_thread, start_thread


class AsyncConnection:
    def __init__(
        self,
        settings: Settings,
        route: Route,
        retry_seconds: float,
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        # httpx reads the certificates and imports much of itself when it makes a client.
        self._opening = start_thread(partial(_open, settings, route, transport))
        self._policy = RetryPolicy(route, retry_seconds)

    async def run(self, operation: Operation[T]) -> T:
        with closing(operation):
            try:
                step = next(operation)
                while True:
                    try:
                        outcome = await self._perform(step)
                    except GeneratorExit:
                        raise
                    except BaseException as error:
                        step = operation.throw(error)
                    else:
                        step = operation.send(outcome)
            except StopIteration as end:
                return cast(T, end.value)

    async def close(self) -> None:
        await (await self._http()).aclose()

    async def _http(self) -> httpx.AsyncClient:
        await finished(self._opening)
        return self._opening.result()

    async def _perform(self, step: Step) -> Any:
        if isinstance(step, Call):
            is_coroutine = inspect.iscoroutinefunction(step.function)
            return await (step.function() if is_coroutine else in_thread(step.function))
        if isinstance(step, Pause):
            return await asyncio.sleep(step.seconds)
        try:
            return await self._exchange(step)
        except self._policy.errors as error:
            raise self._policy.unreachable(error) from error

    async def _exchange(self, step: Request) -> Reply:
        http = await self._http()
        # Encoding a large import or graph takes seconds.
        request = await in_thread(partial(step.build, http)) if step.body else step.build(http)
        retrying = AsyncRetrying(**self._policy.options(step.max_retry_seconds))
        response: httpx.Response = await retrying(_send, http, request, step.sink is not None)
        if step.sink is None or not is_table(response):
            return Reply.read(response)
        try:
            async for chunk in response.aiter_bytes():
                await in_thread(partial(step.sink, chunk))
        finally:
            await response.aclose()
        return Reply(response.status_code, {})


def _open(
    settings: Settings, route: Route, transport: httpx.AsyncBaseTransport | None
) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        base_url=settings.base_url,
        headers=settings.headers,
        auth=KeyFinder(),
        transport=transport or httpx.AsyncHTTPTransport(**route.transport_options()),
    )


async def _send(
    http: httpx.AsyncClient, request: httpx.Request, stream_table: bool
) -> httpx.Response:
    require_open(http)
    response = await http.send(request, stream=stream_table)
    if not is_table(response):
        try:
            await response.aread()
        finally:
            await response.aclose()
    return response
