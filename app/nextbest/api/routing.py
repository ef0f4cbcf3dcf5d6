"""What every route checks before its endpoint runs: the caller's rights, the query, the body."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic_core
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from nextbest import limits
from nextbest.access import Caller
from nextbest.errors import BadRequestError, InvalidError, TooLargeError, WrongMediaTypeError
from nextbest.roles import Role

_JSON_TYPE = re.compile(r"application/([^;\s]+\+)?json\s*(;.*)?", re.IGNORECASE)


class _ReadRequest(Request):
    """A request whose body has been read and parsed already."""

    content: bytes = b""
    document: Any = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.document


OPEN_TO_SIMULATORS = {"x-role": Role.SIMULATOR.value}
"""A route's `openapi_extra`. Without it, a GET needs a viewer and anything else an admin."""


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        query_keys = {field.alias for field in self.dependant.query_params}
        usual_role = Role.VIEWER if self.methods == {"GET"} else Role.ADMIN
        role = Role((self.openapi_extra or {}).get("x-role", usual_role))

        async def check_then_handle(request: Request) -> Response:
            caller: Caller = request.scope["caller"]
            caller.require_role(role)
            if "study" in request.path_params:
                caller.require_study(request.path_params["study"])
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
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise BadRequestError("body_incomplete", "The caller left before its body ended.") from None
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
