"""Bounds the memory of replies that their clients have not read yet."""

import asyncio
import time
from collections.abc import Iterable

import structlog
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextbest import limits

log = structlog.get_logger()

HELD_BYTES = 64 * 2**20
PIECE_BYTES = 2**18
STALLED_SECONDS = 30.0
STALLED_SECONDS_WHEN_FULL = 4.0
SHORT_PAGE_BYTES = 2**20


class Outbox:
    def __init__(self) -> None:
        self._held = 0
        self._last_change: dict[asyncio.WriteTransport, tuple[int, float]] = {}

    @property
    def page_bytes(self) -> int:
        """Short pages take little more room, and nobody has to wait for a slow reader."""
        return limits.PAGE_BYTES if self._held < HELD_BYTES else SHORT_PAGE_BYTES

    def around(self, app: ASGIApp) -> ASGIApp:
        """As middleware, it sees every reply."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            await app(scope, receive, lambda message: self._send(message, send))

        return counted

    def drop_stalled(self, transports: Iterable[asyncio.WriteTransport]) -> None:
        """Call it often: it sees progress by comparing with the call before."""
        now, before = time.monotonic(), self._last_change
        patience = STALLED_SECONDS
        if self._held > HELD_BYTES:
            # The fuller, the sooner, since only a page can be cut short.
            patience = STALLED_SECONDS_WHEN_FULL * HELD_BYTES / self._held
        self._last_change = {}
        for transport in transports:
            if unsent := transport.get_write_buffer_size():
                earlier, since = before.get(transport, (0, now))
                since = since if unsent == earlier else now
                self._last_change[transport] = unsent, since
                if now - since > patience:
                    log.warning("dropped a client that stopped reading")
                    transport.abort()

    async def _send(self, message: Message, send: Send) -> None:
        """In pieces, as the transport would take any amount at once, and copy it."""
        body = message.get("body", b"")
        if len(body) <= PIECE_BYTES:
            return await send(message)
        self._held += len(body)
        try:
            for start in range(0, len(body), PIECE_BYTES):
                piece = bytes(body[start : start + PIECE_BYTES])
                await send({**message, "body": piece, "more_body": True})
            await send({**message, "body": b""})
        finally:
            self._held -= len(body)
