"""Serves the dashboard's page and its files."""

import mimetypes
import os
import re
from string import Template

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from nextbest.api.inputs import TheCaller, TheService
from nextbest.dashboard.files import ASSETS, PAGE
from nextbest.errors import NotFoundError
from nextbest.studies.scope import reading

ASSET_PREFIX = "/static"
ASSET_PATHS = {f"{ASSET_PREFIX}/{name}" for name in ASSETS}

_PAGE_PATH = re.compile(r"/|/docs|/studies/[^/]+")
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "connect-src 'self'",
    # Plotly styles its elements inline, and draws heat maps and downloads as images.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Kept, but checked each time, so that an upgrade never mixes old files with new ones.
    "Cache-Control": "no-cache",
}

# Windows may have it registered as plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")

router = APIRouter(include_in_schema=False)


def page(scope: Scope, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Its links are relative, so that a proxy can serve it under a path."""
    root = "../" * (scope["path"].count("/") - 1)
    html = Template(PAGE.read_text("utf-8")).substitute(root=root)
    return HTMLResponse(html, status, _HEADERS | (headers or {}))


def wants_page(scope: Scope) -> bool:
    """Whether a browser is opening one."""
    accepted = Headers(scope=scope).get("accept", "")
    return "text/html" in accepted and bool(_PAGE_PATH.fullmatch(scope["path"]))


@router.get("/")
@router.get("/docs")
def show_page(request: Request) -> Response:
    return page(request.scope)


@router.get("/studies/{study}")
def show_study(service: TheService, caller: TheCaller, request: Request, study: str) -> Response:
    caller.require_study(study)
    try:
        with reading(service.database, study):
            return page(request.scope)
    except NotFoundError:
        return page(request.scope, 404)


def assets() -> ASGIApp:
    # Plotly's script shrinks from 5 MB to under 2.
    return GZipMiddleware(_Assets(), compresslevel=4)


class _Assets(StaticFiles):
    """Serves the listed files, and no others."""

    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        file = ASSETS.get(path)
        return (str(file), file.stat()) if file else ("", None)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response
