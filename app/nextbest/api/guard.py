"""Keeps web pages away from a server that trusts whoever can reach it."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from nextbest.api.problems import refusal_response
from nextbest.errors import BadRequestError, ForbiddenError, RefusalError, brief

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class BrowserGuard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(scope) if scope["type"] == "http" else None
        await (refusal_response(refusal) if refusal else self._app)(scope, receive, send)


def _refusal(scope: Scope) -> RefusalError | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # A page can point its own name at 127.0.0.1, but it cannot change the Host that it sends.
    if not is_loopback(_name_in(host)):
        return BadRequestError(
            "host_not_allowed", f"This server answers to localhost only, not to {brief(host)}."
        )
    # A POST with no body needs no permission from us to be sent across origins.
    origin = headers.get("origin")
    if origin and scope["method"] not in SAFE_METHODS and origin.partition("://")[2] != host:
        return ForbiddenError("cross_origin", "A page on another origin may change nothing.")
    return None


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
