"""Gives each request an id, and a line in the log."""

import re
import time
import uuid

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextbest.api import website
from nextbest.api.guard import HEALTH_CHECKS
from nextbest.api.problems import problem_response
from nextbest.api.routes import dashboard

log = structlog.get_logger()

_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else uuid.uuid4().hex
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)
        status, started = None, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            if status is not None:
                # Too late for an error reply. The server drops the connection, which says as much.
                raise
            log.exception("request failed")
            detail = f"A fault in Nextbest. Its log has the details, under request {request_id}."
            await problem_response(500, "internal_error", detail)(scope, receive, send_with_id)
        finally:
            # Never the query or a header, where a secret may be.
            (log.debug if _is_routine(scope["path"], status) else log.info)(
                "request",
                method=scope["method"],
                path=scope["path"][:300],
                study=scope.get("path_params", {}).get("study"),
                status=status,
                milliseconds=round(1000 * (time.perf_counter() - started), 1),
            )


def _is_routine(path: str, status: int | None) -> bool:
    """Probes and open pages would drown the rest."""
    is_for_page = path in website.ASSET_PATHS or path.startswith(dashboard.PREFIX)
    return path in HEALTH_CHECKS or (is_for_page and status in (200, 304))
