"""When a request is sent again, and when the client gives up."""

import math
import random
import ssl
import time
from typing import Any

import httpx
from tenacity import RetryCallState, retry_if_exception, retry_if_result

from ._errors import UnreachableError
from ._protocol import GATEWAY_STATUSES
from ._route import Route
from ._settings import shown

TRANSIENT_ERRORS = (
    httpx.NetworkError,
    httpx.TimeoutException,
    httpx.RemoteProtocolError,
    httpx.ProxyError,
)
TRANSIENT_STATUSES = GATEWAY_STATUSES | {429}
# A server that has never answered is more likely absent than restarting.
FIRST_CONTACT_SECONDS = 2.0
MAX_BACKOFF_SECONDS = 3.0

# The global generator is the caller's: its sequence must not shift, and its seed may be shared by
# every client of a cluster, which would undo the jitter.
_jitter = random.SystemRandom()


class RetryPolicy:
    """The rules for one server, as options for tenacity's `Retrying` or `AsyncRetrying`."""

    def __init__(self, route: Route, seconds: float) -> None:
        self.errors: tuple[type[Exception], ...] = (httpx.RequestError, *route.errors)
        self._route = route
        self._seconds = seconds
        self._reached = False

    def options(self, max_seconds: float) -> dict[str, Any]:
        """For one request. The last response is returned, transient or not."""
        first_failure = math.inf

        def out_of_patience(state: RetryCallState) -> bool:
            # Counted from the failure, since a long poll may have waited well before it.
            nonlocal first_failure
            now = time.monotonic()
            first_failure = min(first_failure, now)
            patience = min(self._seconds, max_seconds)
            if not self._reached:
                patience = min(patience, FIRST_CONTACT_SECONDS)
            return now - first_failure + state.upcoming_sleep > patience

        return {
            "retry": retry_if_exception(self._may_pass) | retry_if_result(self._is_transient),
            "wait": _backoff,
            "stop": out_of_patience,
            "retry_error_callback": lambda state: state.outcome.result(),
        }

    def unreachable(self, cause: Exception) -> UnreachableError:
        """The explanation of one of `errors`."""
        route, tls = self._route, _tls_error(cause)
        where, why = shown(route.url), f"{type(cause).__name__}: {cause}"
        if route.proxy:
            where += f" through the proxy {shown(route.proxy)} of {route.variable}"
        if isinstance(tls, ssl.SSLCertVerificationError):
            return UnreachableError(
                f"The certificate at {where} is not trusted ({tls.verify_message}). If it comes "
                "from an authority of your own, set SSL_CERT_FILE to that one's PEM file."
            )
        if self._reached:
            return UnreachableError(f"The server at {where} has stopped answering ({why}).")
        if route.proxy:
            advice = f"Check the proxy, or add {route.url.host} to NO_PROXY."
        elif tls:
            advice = "The TLS handshake failed. With no TLS proxy in front, the URL starts http://."
        else:
            advice = (
                "Start one with `nextbest serve`, point NEXTBEST_URL at a running one, or use "
                'Client.local("studies.db").'
            )
        return UnreachableError(f"No server answers at {where} ({why}). {advice}")

    def _may_pass(self, error: BaseException) -> bool:
        is_distrusted = isinstance(_tls_error(error), ssl.SSLCertVerificationError)
        return isinstance(error, TRANSIENT_ERRORS + self._route.errors) and not is_distrusted

    def _is_transient(self, response: httpx.Response) -> bool:
        transient = response.status_code in TRANSIENT_STATUSES
        # A gateway's error page does not show that there is a server behind it.
        if not transient or "problem+json" in response.headers.get("Content-Type", ""):
            self._reached = True
        return transient


def _tls_error(error: BaseException) -> ssl.SSLError | None:
    """httpx has no class for these. Its error's cause is httpcore's, which holds the original."""
    held = error.__cause__.args if error.__cause__ else ()
    return next((each for each in held if isinstance(each, ssl.SSLError)), None)


def _backoff(state: RetryCallState) -> float:
    ceiling = min(0.05 * 2.0 ** min(state.attempt_number, 10), MAX_BACKOFF_SECONDS)
    seconds = _jitter.uniform(ceiling / 2, ceiling)
    if state.outcome is not None and not state.outcome.failed:
        retry_after = state.outcome.result().headers.get("Retry-After", "")
        if retry_after.isdecimal():
            seconds += int(retry_after)
    return seconds
