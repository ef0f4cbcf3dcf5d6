"""Where the server is and who is calling, from arguments and the environment."""

import base64
import ipaddress
import os
from collections.abc import Container, Generator
from dataclasses import dataclass, field

import httpx

from . import _key
from ._values import DEFAULT_URL


@dataclass(frozen=True)
class Settings:
    """Every secret is in `headers`, since URLs end up in messages and in httpx's log."""

    base_url: httpx.URL
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def resolve(cls, url: str | None, token: str | None) -> "Settings":
        parsed = parse_url(url or os.environ.get("NEXTBEST_URL") or DEFAULT_URL, ("http", "https"))
        if parsed is None:
            # The text is not quoted back: swapped arguments would put the token here.
            raise ValueError(
                f"The server's URL (`url` or NEXTBEST_URL) must look like {DEFAULT_URL}, with any "
                "password in it percent-encoded."
            )
        token = os.environ.get("NEXTBEST_TOKEN", "") if token is None else token
        headers = _authorization(parsed, token.strip())
        if keyed := _key.IN_PATH.fullmatch(parsed.path.rstrip("/")):
            headers[_key.HEADER] = keyed[1]
            parsed = parsed.copy_with(path="/")
        return cls(parsed.copy_with(userinfo=b""), headers)

    @property
    def url(self) -> str:
        return shown(self.base_url)

    @property
    def private_url(self) -> str:
        key = self.headers.get(_key.HEADER)
        return f"{self.url}/{key}" if key else self.url


class KeyFinder(httpx.Auth):
    """Answers a server on this machine that asks for its key."""

    def __init__(self) -> None:
        self._key: str | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield _with_key(request, self._key) if self._key else request
        if _asks_for_key(response) and request.url.host in (_key.HOST, "localhost"):
            # There are several if a killed server on the same port has left its own.
            for key in _key.published_keys(request.url.port or 80):
                if not _asks_for_key((yield _with_key(request, key))):
                    self._key = key
                    return


def _asks_for_key(response: httpx.Response) -> bool:
    return bool(response.headers.get("WWW-Authenticate") == _key.HEADER)


def _with_key(request: httpx.Request, key: str) -> httpx.Request:
    # `localhost` is also ::1, where someone else may listen on the same port.
    request.url = request.url.copy_with(host=_key.HOST)
    request.headers[_key.HEADER] = key
    return request


def parse_url(text: str, schemes: Container[str]) -> httpx.URL | None:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        return None
    return url if url.scheme in schemes and url.host else None


def shown(url: httpx.URL) -> str:
    """Without the parts that may hold a secret."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def is_this_machine(url: httpx.URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host)
    except ValueError:
        return url.host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _authorization(url: httpx.URL, token: str) -> dict[str, str]:
    if url.userinfo and token:
        raise ValueError(
            "The server's URL has a user name or password, and there is a token as well (`token` "
            "or NEXTBEST_TOKEN). A request has one Authorization header, which cannot hold both: "
            "take the password out of the URL, and have the proxy pass the token on."
        )
    if url.userinfo:
        pair = base64.b64encode(f"{url.username}:{url.password}".encode())
        return {"Authorization": f"Basic {pair.decode()}"}
    # Checked here because the HTTP layer's own complaint would quote the header.
    if not (token.isascii() and token.isprintable()):
        raise ValueError("The token (`token` or NEXTBEST_TOKEN) must be printable ASCII.")
    return {"Authorization": f"Bearer {token}"} if token else {}
