"""What to say of a reply that comes from a proxy or another program, and not from Nextbest."""

import httpx


def explain_foreign_reply(response: httpx.Response) -> str:
    # The page is not quoted: some proxies echo the request, token and all.
    return f"The reply from {_shown(response.url)} is not one of Nextbest's. {_cause(response)}"


def _cause(response: httpx.Response) -> str:
    if response.next_request is not None:
        return (
            f"It redirects to {_shown(response.next_request.url)}, which is not followed: "
            "use the server's own address."
        )
    if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        return (
            f"A proxy refused the request's {len(response.request.content):,} bytes as too many. "
            "Raise its limit (in nginx, `client_max_body_size`), or send less at a time."
        )
    return "Check the URL and any proxy."


def _shown(url: httpx.URL) -> httpx.URL:
    return url.copy_with(userinfo=b"", query=None, fragment=None)
