"""Keeps the server of `Client.local` to those who hold its key. Tokens apply as well."""

import os
import secrets

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from nextbest.api.problems import problem_response
from nextbest_client import _key

REFUSAL = (
    "This server belongs to the program that called `Client.local`. Python clients and `nextbest` "
    "commands find its key if they run on this machine as the same user, with the same folder for "
    "temporary files. For a browser or anything else, use that program's `client.private_url`."
)


def private_if_keyed(app: ASGIApp, port: int) -> ASGIApp:
    key = os.environ.get(_key.VARIABLE)
    return _Private(app, key, port) if key else app


class _Private:
    """Outside the request log, which must not see a key in a path."""

    def __init__(self, app: ASGIApp, key: str, port: int) -> None:
        self._app, self._key, self._port = app, key, port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            with _key.published(self._key, self._port):
                return await self._app(scope, receive, send)
        given = Headers(scope=scope).get(_key.HEADER, "")
        if prefix := _key.IN_PATH.match(scope["raw_path"].decode("latin-1")):
            given, end = prefix[1], prefix.end()
            scope = {**scope, "path": scope["path"][end:], "raw_path": scope["raw_path"][end:]}
        answer = self._app
        if not secrets.compare_digest(given.encode(), self._key.encode()):
            challenge = {"WWW-Authenticate": _key.HEADER}
            answer = problem_response(401, "key_required", REFUSAL, headers=challenge)
        elif not scope["path"]:
            # The page's links are relative.
            answer = RedirectResponse(f"{self._key}/")
        return await answer(scope, receive, send)
