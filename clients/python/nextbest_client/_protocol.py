"""Requests and replies, and how long to wait for them. Nothing here does any I/O."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import quote

import httpx

from ._errors import ResponseError, error_class
from ._exports import Sink
from ._settings import shown
from ._values import JSON, without_none

STUDIES = "/v1/studies"
PAGE_SIZE = 1_000
# The time for a reply, beyond what the server was asked to wait.
REPLY_SECONDS = 60.0
CONNECT_SECONDS = 3.0
# Short enough for the idle time-outs of common proxies.
LONG_POLL_SECONDS = 25.0
# A gateway could not reach the server, or gave up waiting. 520 to 524 are Cloudflare's.
GATEWAY_STATUSES = frozenset({408, 502, 503, 504, *range(520, 525)})


@dataclass(frozen=True)
class Request:
    """One call, which must be safe to send twice. A reply in CSV goes to `sink`, if any."""

    method: str
    path: str
    body: JSON | None = None
    query: JSON | None = None
    idempotency_key: str | None = None
    timeout: float = REPLY_SECONDS
    max_retry_seconds: float = math.inf
    sink: Sink | None = None

    def waiting_until(self, deadline: float) -> "Request":
        """The request as a long poll."""
        left = seconds_until(deadline)
        wait = min(left, LONG_POLL_SECONDS)
        patient = replace(self, timeout=wait + REPLY_SECONDS, max_retry_seconds=left)
        if self.body is None:
            return replace(patient, query=(self.query or {}) | {"wait": wait})
        return replace(patient, body=self.body | {"wait": wait})

    def build(self, http: httpx.Client | httpx.AsyncClient, content: bytes | None) -> httpx.Request:
        """`content` is the body, encoded."""
        headers = {
            "Content-Type": None if self.body is None else "application/json",
            "Idempotency-Key": self.idempotency_key,
        }
        return http.build_request(
            self.method,
            self.path,
            content=content,
            params=self.query,
            headers=without_none(**headers),
            timeout=httpx.Timeout(self.timeout, connect=CONNECT_SECONDS),
        )


@dataclass(frozen=True)
class Reply:
    status: int
    body: JSON

    @classmethod
    def read(cls, response: httpx.Response) -> "Reply":
        """Parse a response, or raise the error that it reports."""
        status = response.status_code
        body = {} if status == httpx.codes.NO_CONTENT else _json_object(response)
        if body is not None and response.is_success:
            return cls(status, body)
        if body is not None and "code" in body and "detail" in body:
            errors = body.get("errors") or ()
            raise error_class(status)(
                body["detail"], status=status, code=body["code"], errors=errors
            )
        # The page is not quoted: some proxies echo the request, token and all.
        raise (error_class(status) if response.is_error else ResponseError)(
            f"The reply from {shown(response.url)} is not one of Nextbest's. {_cause(response)}",
            status=status,
        )


def is_table(response: httpx.Response) -> bool:
    media_type: str = response.headers.get("Content-Type", "")
    return response.status_code == httpx.codes.OK and media_type.startswith("text/csv")


def study_path(name: str) -> str:
    return f"{STUDIES}/{_segment(name)}"


def view_path(name: str, view: str) -> str:
    """Of what the dashboard reads. An empty `view` is the study's overview."""
    return f"/dashboard/studies/{_segment(name)}/{view}".rstrip("/")


def trial_path(study_path: str, trial: int | str) -> str:
    return f"{study_path}/trials/{_segment(trial)}"


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def seconds_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())


def poll_pauses() -> Iterator[float]:
    """Seconds between looks at something that may take a moment or an hour."""
    seconds = 0.05
    while True:
        yield seconds
        seconds = min(1.5 * seconds, 2.0)


def _segment(name: int | str) -> str:
    text = str(name)
    # No quoting keeps these from leading to another route.
    if text in ("", ".", "..") or "/" in text:
        raise ValueError(f"{name!r} cannot name a study or a trial.")
    return quote(text, safe="")


def _json_object(response: httpx.Response) -> JSON | None:
    try:
        body = response.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _cause(response: httpx.Response) -> str:
    """Of a reply that comes from a proxy or another program."""
    if response.next_request is not None:
        return (
            f"It redirects to {shown(response.next_request.url)}, which is not followed: "
            "use the server's own address."
        )
    match response.status_code:
        case 401:
            return "A proxy in front of the server wants a sign-in of its own."
        case 407:
            return "The proxy wants a password, as in http://USER:PASSWORD@proxy:3128."
        case 413:
            return (
                f"A proxy refused the request's {len(response.request.content):,} bytes as too "
                "many. Raise its limit (in nginx, `client_max_body_size`), or send less at a time."
            )
        case status if status in GATEWAY_STATUSES:
            return "A proxy could not reach the server, or gave up waiting."
        case _:
            return "Check the URL and any proxy."
