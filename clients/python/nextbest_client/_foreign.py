"""What to say of a reply that comes from a proxy or another program, and not from Nextbest."""

import httpx

from ._settings import shown

# A gateway could not reach the server, or gave up waiting. 520 to 524 are Cloudflare's.
GATEWAY_STATUSES = frozenset({408, 502, 503, 504, *range(520, 525)})


def explain_foreign_reply(response: httpx.Response) -> str:
    # The page is not quoted: some proxies echo the request, token and all.
    return f"The reply from {shown(response.url)} is not one of Nextbest's. {_cause(response)}"


def _cause(response: httpx.Response) -> str:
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
