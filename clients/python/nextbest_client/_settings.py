"""Where the server is and how to reach it, from arguments and the environment."""

import ipaddress
import os
from dataclasses import dataclass, field

import httpx

DEFAULT_URL = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class Settings:
    base_url: httpx.URL
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def resolve(cls, url: str | None, token: str | None) -> "Settings":
        url = url or os.environ.get("NEXTBEST_URL") or DEFAULT_URL
        token = os.environ.get("NEXTBEST_TOKEN", "") if token is None else token
        return cls(_parse_url(url), _authorization(token.strip()))

    @property
    def url(self) -> str:
        """The URL as it may be shown: without a password."""
        return str(self.base_url.copy_with(userinfo=b"")).rstrip("/")

    @property
    def is_this_machine(self) -> bool:
        try:
            address = ipaddress.ip_address(self.base_url.host)
        except ValueError:
            return self.base_url.host.rstrip(".").rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified


def _parse_url(text: str) -> httpx.URL:
    # The text is not quoted back: swapped arguments would put the token here.
    problem = ValueError(f"The server's URL (`url` or NEXTBEST_URL) must look like {DEFAULT_URL}.")
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host:
        raise problem
    return url


def _authorization(token: str) -> dict[str, str]:
    # Checked here because the HTTP layer's own complaint would quote the header.
    if not (token.isascii() and token.isprintable()):
        raise ValueError("The token (`token` or NEXTBEST_TOKEN) must be printable ASCII.")
    return {"Authorization": f"Bearer {token}"} if token else {}
