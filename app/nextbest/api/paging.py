"""Pages of a list, written out item by item so that large items never pile up in memory."""

import json
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from fastapi import Response
from pydantic import BaseModel

from nextbest import limits

Item = TypeVar("Item", bound=BaseModel)


def page_of(
    items: Generator[Item, None, None],
    limit: int,
    cursor_after: Callable[[Item], str],
    page_bytes: int = limits.PAGE_BYTES,
) -> Response:
    """A `Page` of the first items. One more is read, to know whether there is a next page."""
    body, cursor = bytearray(b'{"items":['), None
    with closing(items):
        for count, item in enumerate(items):
            if count == limit or len(body) > page_bytes:
                break
            body += b"," * bool(count) + item.model_dump_json().encode()
            cursor = cursor_after(item)
        else:
            cursor = None
    body += b'],"next":%b}' % json.dumps(cursor).encode()
    return Response(memoryview(body), media_type="application/json")
