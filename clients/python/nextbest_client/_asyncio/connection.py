"""Sends requests to one server, and sends them again while it is away or still at work."""

import asyncio
from contextlib import aclosing

import httpx
from tenacity import AsyncRetrying

from .._errors import NextbestError
from .._protocol import (
    PAGE_SIZE,
    Reply,
    Request,
    deadline_after,
    is_table,
    poll_pauses,
    seconds_until,
)
from .._retry import RetryPolicy
from .._route import Route
from .._settings import KeyFinder, Settings
from .._threads import in_thread, result_of, start_thread
from .._values import JSON, encode, without_none


class AsyncConnection:
    def __init__(
        self,
        settings: Settings,
        route: Route,
        retry_seconds: float,
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        # httpx reads the certificates and imports much of itself when it makes a client.
        self._http = start_thread(_open, settings, route, transport)
        self._policy = RetryPolicy(route, retry_seconds)

    async def send(self, request: Request) -> Reply:
        http = await result_of(self._http)
        # Encoding a large import or graph takes seconds.
        content = None if request.body is None else await in_thread(encode, request.body)
        retrying = AsyncRetrying(**self._policy.options(request.max_retry_seconds))
        try:
            response: httpx.Response = await retrying(
                _send_once, http, request.build(http, content), request.sink is not None
            )
            if request.sink is None or not is_table(response):
                return Reply.read(response)
            async with aclosing(response):
                async for chunk in response.aiter_bytes():
                    await in_thread(request.sink, chunk)
            return Reply(response.status_code, {})
        except self._policy.errors as error:
            raise self._policy.unreachable(error) from error

    async def call(
        self, method: str, path: str, body: JSON | None = None, query: JSON | None = None
    ) -> JSON:
        reply = await self.send(Request(method, path, body, query))
        return reply.body

    async def until_ready(self, request: Request, timeout: float | None = None) -> JSON:
        """For an answer that may have to wait for a worker."""
        deadline, pauses = deadline_after(timeout), poll_pauses()
        while (reply := await self.send(request.waiting_until(deadline))).status == 202:
            if not seconds_until(deadline):
                raise TimeoutError(
                    reply.body.get("message") or "The server is still working on it."
                )
            await asyncio.sleep(next(pauses))
        return reply.body

    async def all_pages(self, path: str, **filters: str | None) -> list[JSON]:
        items: list[JSON] = []
        cursor = None
        while True:
            query = without_none(limit=PAGE_SIZE, cursor=cursor, **filters)
            page = await self.call("GET", path, query=query)
            items += page["items"]
            if (cursor := page["next"]) is None:
                return items

    async def close(self) -> None:
        http = await result_of(self._http)
        await http.aclose()


def _open(
    settings: Settings, route: Route, transport: httpx.AsyncBaseTransport | None
) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        base_url=settings.base_url,
        headers=settings.headers,
        auth=KeyFinder(),
        transport=transport or httpx.AsyncHTTPTransport(**route.transport_options()),
    )


async def _send_once(
    http: httpx.AsyncClient, request: httpx.Request, stream_table: bool
) -> httpx.Response:
    if http.is_closed:
        raise NextbestError("The client has been closed.")
    response = await http.send(request, stream=stream_table)
    if not is_table(response):
        async with aclosing(response):
            await response.aread()
    return response
