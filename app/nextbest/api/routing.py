"""What every route checks before its endpoint runs: the query's keys, and the body."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic_core
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from nextbest import limits
from nextbest.errors import InvalidError, TooLargeError, WrongMediaTypeError

_JSON_TYPE = re.compile(r"application/([^;\s]+\+)?json\s*(;.*)?", re.IGNORECASE)


class _ReadRequest(Request):
    """A request whose body has been read and parsed already."""

    content: bytes = b""
    document: Any = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.document


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        query_keys = {field.alias for field in self.dependant.query_params}

        async def check_then_handle(request: Request) -> Response:
            for key in request.query_params.keys() - query_keys:
                raise InvalidError.at(key, "is not a query parameter of this route")
            read = _ReadRequest(request.scope, request.receive)
            read.content = await _read_json_body(request)
            if read.content:
                read.document = _parse(read.content)
                if self.body_field is None and read.document not in ({}, None):
                    raise InvalidError.at("body", "this route takes no fields")
            return await handle(read)

        return check_then_handle


def strict_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute)


async def _read_json_body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    if body and not _JSON_TYPE.fullmatch(request.headers.get("content-type", "")):
        raise WrongMediaTypeError(
            "not_json", "Send the body as JSON, with the header Content-Type: application/json."
        )
    return bytes(body)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise TooLargeError(
            "body_too_large",
            f"The limit is {limits.BODY_BYTES >> 20} MiB a body. Split an import into several.",
        )


def _parse(body: bytes) -> Any:
    # Parsed, `[[],[],...]` takes twenty times the memory of its text.
    if body.count(b"[") + body.count(b"{") > limits.BODY_CONTAINERS:
        raise TooLargeError(
            "body_too_large", f"The limit is {limits.BODY_CONTAINERS:,} opening brackets a body."
        )
    try:
        # NaN gets through here so that validation can name the field that holds it.
        return pydantic_core.from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise InvalidError.at("body", f"is not valid JSON: {error}", "invalid_json") from None
