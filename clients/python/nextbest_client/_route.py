"""The way to the server: through which proxy, and trusting which certificates.

httpx would set up every proxy that the environment names, and fail on one that is not even used.
It also takes no ranges of addresses in NO_PROXY.
"""

import ipaddress
import os
import ssl
from dataclasses import dataclass
from typing import Any
from urllib.request import getproxies

import httpx

from ._settings import is_this_machine, parse_url

# Each waiting ask holds a connection, so a cap would queue tells and heartbeats behind asks.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32)
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


@dataclass(frozen=True)
class Route:
    """`variable` is where the proxy was named, and `errors` what it raises past httpx."""

    url: httpx.URL
    proxy: httpx.URL | None = None
    variable: str | None = None
    errors: tuple[type[Exception], ...] = ()

    @classmethod
    def from_environment(cls, url: httpx.URL) -> "Route":
        proxies = getproxies()
        kind = url.scheme if url.scheme in proxies else "all"
        exemptions = proxies.get("no", "").lower().replace(",", " ").split()
        if kind not in proxies or is_this_machine(url) or any(_covers(e, url) for e in exemptions):
            return cls(url)
        variable, address = f"{kind.upper()}_PROXY", proxies[kind]
        proxy = parse_url(address if "://" in address else f"http://{address}", PROXY_SCHEMES)
        if proxy is None:
            raise ValueError(
                f"{variable} must look like http://proxy:3128 or socks5://proxy:1080. "
                f"To do without it, add {url.host} to NO_PROXY."
            )
        if not proxy.scheme.startswith("socks"):
            return cls(url, proxy, variable)
        try:
            from socksio import SOCKSError  # type: ignore[import-not-found, unused-ignore]
        except ImportError:
            raise ValueError(
                f"{variable} names a SOCKS proxy, which needs `pip install socksio`. "
                f"To do without it, add {url.host} to NO_PROXY."
            ) from None
        return cls(url, proxy, variable, (SOCKSError,))

    def transport_options(self) -> dict[str, Any]:
        """For httpx's `HTTPTransport` or `AsyncHTTPTransport`. It may read many certificates."""
        proxy = self.proxy and httpx.Proxy(
            self.proxy, ssl_context=_trust(self.proxy) if self.proxy.scheme == "https" else None
        )
        return {"limits": LIMITS, "proxy": proxy, "verify": _trust(self.url)}


def _covers(exemption: str, url: httpx.URL) -> bool:
    """An entry of NO_PROXY is *, an address, a range, or a domain with or without a port."""
    name = exemption.rpartition("://")[2].rstrip("/")
    try:
        network = ipaddress.ip_network(name.strip("[]"), strict=False)
        return ipaddress.ip_address(url.host) in network
    except ValueError:
        host = f"[{url.host}]" if ":" in url.host else url.host
        port = url.port or (443 if url.scheme == "https" else 80)
        domain = "." + name.lstrip("*.")
        return name == "*" or f".{host}".endswith(domain) or f".{host}:{port}".endswith(domain)


def _trust(url: httpx.URL) -> ssl.SSLContext:
    if url.scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context = httpx.create_ssl_context()
    except OSError as error:
        raise ValueError(
            f"SSL_CERT_FILE must name a readable file of certificates in PEM form ({error})."
        ) from None
    # httpx knows only the public authorities, and a company installs its own in the system.
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context.load_default_certs()
    return context
