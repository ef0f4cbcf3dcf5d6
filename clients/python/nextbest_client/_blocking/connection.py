# Generated from _asyncio/connection.py by generate_blocking.py. Do not edit.
"""Sends requests to one server, and sends them again while it is away or still at work."""

import time
from contextlib import closing

import httpx
from tenacity import Retrying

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
from .._values import JSON, encode, without_none


class Connection:
    def __init__(
        self,
        settings: Settings,
        route: Route,
        retry_seconds: float,
        transport: httpx.BaseTransport | None,
    ) -> None:
        # httpx reads the certificates and imports much of itself when it makes a client.
        self._http = _open(settings, route, transport)
        self._policy = RetryPolicy(route, retry_seconds)

    def send(self, request: Request) -> Reply:
        http = self._http
        # Encoding a large import or graph takes seconds.
        content = None if request.body is None else encode(request.body)
        retrying = Retrying(**self._policy.options(request.max_retry_seconds))
        try:
            response: httpx.Response = retrying(
                _send_once, http, request.build(http, content), request.sink is not None
            )
            if request.sink is None or not is_table(response):
                return Reply.read(response)
            with closing(response):
                for chunk in response.iter_bytes():
                    request.sink(chunk)
            return Reply(response.status_code, {})
        except self._policy.errors as error:
            raise self._policy.unreachable(error) from error

    def call(
        self, method: str, path: str, body: JSON | None = None, query: JSON | None = None
    ) -> JSON:
        reply = self.send(Request(method, path, body, query))
        return reply.body

    def until_ready(self, request: Request, timeout: float | None = None) -> JSON:
        """For an answer that may have to wait for a worker."""
        deadline, pauses = deadline_after(timeout), poll_pauses()
        while (reply := self.send(request.waiting_until(deadline))).status == 202:
            if not seconds_until(deadline):
                raise TimeoutError(
                    reply.body.get("message") or "The server is still working on it."
                )
            time.sleep(next(pauses))
        return reply.body

    def all_pages(self, path: str, **filters: str | None) -> list[JSON]:
        items: list[JSON] = []
        cursor = None
        while True:
            query = without_none(limit=PAGE_SIZE, cursor=cursor, **filters)
            page = self.call("GET", path, query=query)
            items += page["items"]
            if (cursor := page["next"]) is None:
                return items

    def close(self) -> None:
        http = self._http
        http.close()


def _open(settings: Settings, route: Route, transport: httpx.BaseTransport | None) -> httpx.Client:
    return httpx.Client(
        base_url=settings.base_url,
        headers=settings.headers,
        auth=KeyFinder(),
        transport=transport or httpx.HTTPTransport(**route.transport_options()),
    )


def _send_once(http: httpx.Client, request: httpx.Request, stream_table: bool) -> httpx.Response:
    if http.is_closed:
        raise NextbestError("The client has been closed.")
    response = http.send(request, stream=stream_table)
    if not is_table(response):
        with closing(response):
            response.read()
    return response
