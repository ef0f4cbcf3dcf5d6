"""Decides, before any route is looked up or any body is read, who is calling."""

import ipaddress
import re
from urllib.parse import urlsplit

import structlog
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nextbest import access
from nextbest.access import ANYONE, Caller
from nextbest.api import website
from nextbest.api.problems import HEADERS, refusal_response
from nextbest.errors import BadRequestError, ForbiddenError, RefusalError, UnknownCallerError, brief
from nextbest.roles import Role
from nextbest.store.database import Database

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
HEALTH_CHECKS = ("/healthz", "/readyz")
_FORWARDING_HEADER = re.compile(r"forwarded|x-forwarded-.*|x-real-ip|via")
PROBE = Caller(None, Role.VIEWER, ())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, database: Database, needs_token: bool) -> None:
        self._app = app
        self._database = database
        self._needs_token = needs_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope["caller"] = await self._admit(scope)
            except RefusalError as refusal:
                return await _turn_away(scope, refusal)(scope, receive, send)
            structlog.contextvars.bind_contextvars(caller=scope["caller"].name)
        return await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> Caller:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # A page can send a POST with no body across origins without our consent.
        if origin and scope["method"] not in SAFE_METHODS and origin.partition("://")[2] != host:
            raise ForbiddenError("cross_origin", "A page on another origin may change nothing.")
        # A proxy on this machine makes all its callers look local.
        if any(map(_FORWARDING_HEADER.fullmatch, headers)) and not await self._is_closed():
            raise ForbiddenError(
                "proxy_not_allowed",
                "Until it has an access token, this server answers no request that came through "
                "a proxy. Create one with `nextbest token create`.",
            )
        # A page can point its own name at 127.0.0.1, but it cannot change the Host that it sends.
        if not is_loopback(_name_in(host)) and not await self._is_closed():
            raise BadRequestError(
                "host_not_allowed",
                f"Until it has an access token, this server answers to localhost only, not to "
                f"{brief(host)}. Create one with `nextbest token create`.",
            )
        if scope["path"] in HEALTH_CHECKS or scope["path"] in website.ASSET_PATHS:
            return PROBE
        if not await self._is_closed():
            return ANYONE
        return await self._bearer_of(headers.get("authorization", ""))

    async def _is_closed(self) -> bool:
        """Once true, true for good. Until then, a token may be created at any moment."""
        if not self._needs_token and await run_in_threadpool(access.has_tokens, self._database):
            self._needs_token = True
        return self._needs_token

    async def _bearer_of(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnknownCallerError(
                "token_required",
                "Send an access token as `Authorization: Bearer TOKEN` (in the Python client, set "
                "NEXTBEST_TOKEN). `nextbest token create` makes one.",
            )
        caller = await run_in_threadpool(access.find_caller, self._database, token.strip())
        if caller is None:
            raise UnknownCallerError("token_invalid", "The access token is unknown or revoked.")
        return caller


def _turn_away(scope: Scope, refusal: RefusalError) -> Response:
    # A browser sends no token for an address. The page holds no data, and its script signs in.
    if isinstance(refusal, UnknownCallerError) and website.wants_page(scope):
        return website.page(scope, 401, HEADERS[401])
    return refusal_response(refusal)


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
