"""The entry point."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import httpx

from .._local import AsyncLocalTransport, LocalServer, Starting
from .._protocol import STUDIES, study_path
from .._route import Route
from .._settings import Settings
from .._spec import NetworkxGraph, Parameters, Tasks, study_spec
from .._threads import in_thread
from .connection import AsyncConnection
from .study import AsyncStudy


class AsyncClient:
    """A connection to a Nextbest server. Threads, or under asyncio one loop's tasks, may share it.

    Args:
        url: By default NEXTBEST_URL, or else http://127.0.0.1:8000.
        token: A bearer token. By default NEXTBEST_TOKEN, or else none.
        retry_seconds: How long a call keeps trying when the server is down or busy.
            Until the server has answered once, it is two seconds at most.
        transport: Replaces httpx's own, for TLS settings or tests. It is closed with the client.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = 120.0,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._settings = Settings.resolve(url, token)
        address = self._settings.base_url
        route = Route.from_environment(address) if transport is None else Route(address)
        self._connection = AsyncConnection(self._settings, route, retry_seconds, transport)

    @classmethod
    def local(
        cls,
        path: str | os.PathLike[str],
        workers: int | None = None,
        device: str | None = None,
        token: str | None = None,
        port: int = 0,
    ) -> Starting["AsyncClient"]:
        """Start a private server, which stops when the client is closed or this process ends.

        The machine's other users are refused. This user's other clients and commands only need
        `url`; a browser needs `private_url`.

        Args:
            path: The SQLite file that keeps the studies, or a database URL.
            workers: How many processes fit models. By default the server decides.
            device: Where they compute, such as "cpu" or "cuda".
            token: As for `Client`.
            port: Where it listens. 0 takes a free one.
        """

        def start() -> "AsyncClient":
            server = LocalServer(os.fspath(path), workers, device, port)
            try:
                url = f"{server.url}/{server.key}"
                return cls(url, token, transport=AsyncLocalTransport(server))
            except BaseException:
                server.close()
                raise

        return Starting(start)

    @property
    def url(self) -> str:
        """The server's address, which holds no secret."""
        return self._settings.url

    @property
    def private_url(self) -> str:
        """`url` with the key of a `local` server in it, which lets in whoever has it."""
        return self._settings.private_url

    async def create_study(
        self,
        /,
        name: str,
        parameters: Parameters,
        objectives: Mapping[str, str],
        *,
        groups: Iterable[Mapping[str, Any]] | None = None,
        graph: NetworkxGraph | Mapping[str, Any] | None = None,
        algorithm: str | Mapping[str, Any] | None = None,
        seed: int | None = None,
        budget: int | None = None,
        baseline: Mapping[str, Any] | None = None,
        constraints: Iterable[Mapping[str, Any]] | None = None,
        tasks: Tasks | None = None,
        follower: Parameters | Mapping[str, Any] | None = None,
        warm_start: AsyncStudy | str | None = None,
        **fields: Any,
    ) -> AsyncStudy:
        """Create a study, or take up the one of this name if it was created with the same spec.

        Args:
            name: Letters, digits, ".", "_" and "-".
            parameters: As made by `ordinal`, `integer` and the other builders.
            objectives: A metric's name to "maximize" or "minimize".
            groups: As made by `group`: the cells, and any areas that are only watched.
            graph: Which groups or parameters interact: a networkx graph, of which only the nodes
                named like one count, or the HTTP API's dict. By default it follows from the
                groups' positions. In networkx, an edge's `weight` is 1 by default, parallel edges
                add up, and `graph.graph["threshold"]` is the threshold for supernodes.
            algorithm: A name, or a dict of `name` and options.
            seed: Makes the suggestions repeatable.
            budget: The most trials that the study hands out.
            baseline: The live configuration, as a value for each parameter.
            constraints: From `max_changes`, `max_step`, `linear`, `expression` and `metric_limit`.
            tasks: Names, for a best configuration each; or a dict of `goal`, `items`, `target`.
            follower: The follower's parameters, which make the study bilevel.
            warm_start: An earlier study to learn from, or its name.
            fields: Any other field of a spec, such as `lease_seconds`.
        """
        fields.update(name=name, objectives=objectives, seed=seed, budget=budget)
        fields.update(baseline=baseline, constraints=constraints, warm_start=warm_start)
        fields.update(groups=groups, tasks=tasks, follower=follower)
        spec = await in_thread(study_spec, parameters, graph, algorithm, **fields)
        return AsyncStudy(self._connection, await self._connection.call("POST", STUDIES, spec))

    async def check_study(
        self, /, name: str, parameters: Parameters, objectives: Mapping[str, str], **spec: Any
    ) -> None:
        """Raise what `create_study` would for these arguments, and create nothing."""
        body = await in_thread(study_spec, parameters, name=name, objectives=objectives, **spec)
        await self._connection.call("POST", STUDIES, body, {"dry_run": True})

    async def study(self, name: str) -> AsyncStudy:
        """The existing study of this name."""
        return AsyncStudy(self._connection, await self._connection.call("GET", study_path(name)))

    async def studies(self) -> list[AsyncStudy]:
        """Every study on the server."""
        replies = await self._connection.all_pages(STUDIES)
        return [AsyncStudy(self._connection, reply) for reply in replies]

    async def close(self) -> None:
        """Close the connections, and stop the server if it came from `local`."""
        await self._connection.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"
