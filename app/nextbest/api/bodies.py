"""From the bytes of a request to a valid model, in bounded time and memory."""

import asyncio
import codecs
import re
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
import pydantic_core
from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from nextbest import limits
from nextbest.api.wording import explain
from nextbest.errors import BadRequestError, InvalidError, TooLargeError, WrongMediaTypeError

LARGE_BYTES = 2**20
EMPTY_BYTES = 2**10
SILENCE_SECONDS = 60

_JSON_TYPE = re.compile(r"application/([^;\s]+\+)?json\s*(;.*)?", re.IGNORECASE)
_NEITHER_QUOTE_NOR_OPENING = bytes(set(range(256)) - set(b'"[{'))


async def receive(
    request: Request, takes_fields: bool, wait_for_room: Callable[[], Awaitable[object]]
) -> bytes:
    """Calls `wait_for_room` before it holds more than `LARGE_BYTES`."""
    _check_size(int(request.headers.get("content-length", 0)), takes_fields)
    body, chunks = bytearray(), request.stream()
    try:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                chunk = await anext(chunks, None)
            if chunk is None:
                break
            if len(body) <= LARGE_BYTES < len(body) + len(chunk):
                await wait_for_room()
            body += chunk
            _check_size(len(body), takes_fields)
    except (ClientDisconnect, TimeoutError):
        raise BadRequestError("body_incomplete", "The body stopped before its end.") from None
    if body and not _JSON_TYPE.fullmatch(request.headers.get("content-type", "")):
        raise WrongMediaTypeError(
            "not_json", "Send the body as JSON, with the header Content-Type: application/json."
        )
    if body and request.headers.get("content-encoding", "identity").lower() != "identity":
        raise WrongMediaTypeError("not_json", "Send the body uncompressed: no Content-Encoding.")
    # Windows tools start a UTF-8 file with this mark, and RFC 8259 lets a parser skip it.
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def validate(body: bytes, model: type[BaseModel] | None) -> BaseModel | None:
    """`model` is None for a route that takes no fields."""
    if model is None:
        if _parse(body) not in ({}, None):
            raise InvalidError.at("body", "this route takes no fields")
        return None
    try:
        return model.model_validate(_parse(body))
    except ValidationError as error:
        found = explain(error.errors(include_input=False))
    # Raised out here, so that the refusal does not keep the parsed body alive as its context.
    raise InvalidError(found)


def _check_size(size: int, takes_fields: bool) -> None:
    # Health checks need no token, so anyone could have us hold their bodies.
    if not takes_fields and size > EMPTY_BYTES:
        raise InvalidError.at("body", "this route takes no fields")
    if size > limits.BODY_BYTES:
        raise TooLargeError(
            "body_too_large",
            f"The limit is {limits.BODY_BYTES >> 20} MiB a body. Split an import into several.",
        )


def _parse(body: bytes) -> Any:
    # Parsed, `[[],[],...]` takes twenty times the memory of its text.
    if len(body) > limits.BODY_CONTAINERS and _count_containers(body) > limits.BODY_CONTAINERS:
        raise TooLargeError(
            "body_too_large",
            f"The limit is {limits.BODY_CONTAINERS:,} arrays and objects a body. "
            "Split an import into several.",
        )
    try:
        # NaN gets through here so that validation can name the field that holds it.
        return pydantic_core.from_json(body, allow_inf_nan=True)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            message = (
                f"is nested too deeply; the limit is {limits.METADATA_DEPTH} levels in metadata"
            )
            raise InvalidError.at("body", message) from None
        raise InvalidError.at("body", f"is not valid JSON: {error}", "invalid_json") from None


def _count_containers(body: bytes) -> int:
    """The opening brackets outside strings: those after an even number of unescaped quotes."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NEITHER_QUOTE_NOR_OPENING), np.uint8)
    is_quote = marks == ord('"')
    return int(np.count_nonzero(~(is_quote | np.logical_xor.accumulate(is_quote))))
