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
    items: Generator[Item, None, None], limit: int, cursor_after: Callable[[Item], str]
) -> Response:
    """A `Page` of the first items. One more is read, to know whether there is a next page."""
    written: list[bytes] = []
    size, cursor = 0, None
    with closing(items):
        for item in items:
            if len(written) == limit or size > limits.PAGE_BYTES:
                break
            written.append(item.model_dump_json().encode())
            size += len(written[-1])
            cursor = cursor_after(item)
        else:
            cursor = None
    body = b'{"items":[%b],"next":%b}' % (b",".join(written), json.dumps(cursor).encode())
    return Response(body, media_type="application/json")
