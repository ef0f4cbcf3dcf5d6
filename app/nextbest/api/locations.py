"""Makes every `Location` relative, since a proxy may serve us under any scheme, host and path."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RelativeLocations:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_relative(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    headers["location"] = _relative(location, scope["raw_path"])
            await send(message)

        await self._app(scope, receive, send_relative)


def _relative(location: str, asked: bytes) -> str:
    """By way of the root, so that it also works when it is joined to the server's own URL."""
    to_root = "/".join([".."] * (asked.count(b"/") - 1)) or "."
    return to_root + urlsplit(location)._replace(scheme="", netloc="").geturl()
