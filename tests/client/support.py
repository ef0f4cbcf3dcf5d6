"""Small studies, and a network that misbehaves on request."""

import asyncio
import functools
import socket
import time

import httpx

from nextbest_client import integer


def create_study(client, name, parameters=None, **fields):
    parameters = parameters or [integer("x", 0, 9_999)]
    fields = {"objectives": {"score": "maximize"}, "algorithm": "random", "seed": 0, **fields}
    return client.create_study(name, parameters, **fields)


def score(parameters):
    return parameters["x"] / 8


def statuses(study):
    return [trial.status for trial in study.trials()]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def asynchronous(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


def reserve_dead_port():
    """A socket of ours that refuses connections, since it is bound but does not listen."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


def url_of(holder):
    return f"http://127.0.0.1:{holder.getsockname()[1]}"


class Faults:
    """Reaches the real server, except where a fault is planned for a path's ending."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self._faults = {}

    def plan(self, ending, *faults):
        """Each fault takes one request, and a function that delivers it to the server."""
        self._faults[ending] = list(faults)

    def sent_to(self, ending):
        return [request for request in self.requests if request.url.path.endswith(ending)]

    def _route(self, request, deliver):
        self.requests.append(request)
        for ending, faults in list(self._faults.items()):
            if faults and request.url.path.endswith(ending):
                return faults.pop(0)(request, deliver)
        return deliver(request)


class Network(Faults, httpx.HTTPTransport):
    def handle_request(self, request):
        return self._route(request, super().handle_request)


class AsyncNetwork(Faults, httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request):
        return await self._route(request, super().handle_async_request)


def lose_reply(request, deliver):
    deliver(request).read()
    raise httpx.ReadError("connection reset")


def refuse(request, deliver):
    raise httpx.ConnectError("connection refused")


def answer(status, **content):
    return lambda request, deliver: httpx.Response(status, **content)


def saying(**fields):
    return lambda reply: reply.update(fields)


def falling_back(key, *numbers):
    """An edit that makes fallbacks of these trials in the reply's list."""

    def edit(reply):
        for trial in reply[key]:
            if trial["number"] in numbers:
                trial["origin"] = "fallback"

    return edit
