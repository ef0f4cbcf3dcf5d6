"""The entry point."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import httpx

from . import _operations
from ._async_connection import AsyncConnection
from ._connection import Connection
from ._local import AsyncLocalTransport, LocalServer, LocalTransport
from ._methods import Awaiting, Blocking, operation
from ._protocol import Operation, invoke
from ._route import Route
from ._settings import Settings
from ._spec import NetworkxGraph, Parameters, Tasks, study_spec
from ._study import AsyncStudy, BaseStudy, Study
from ._threads import finished, start_thread

StudyT = TypeVar("StudyT", bound=BaseStudy[Any, Any])
TransportT = TypeVar("TransportT")
LocalT = TypeVar("LocalT")


class BaseClient(ABC, Generic[StudyT, TransportT, LocalT]):
    """The methods of `Client` and `AsyncClient`."""

    _connection_class: ClassVar[type[Any]]
    _local_transport_class: ClassVar[type[Any]]
    _study_class: type[StudyT]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = 120.0,
        transport: TransportT | None = None,
    ) -> None:
        self._settings = Settings.resolve(url, token)
        address = self._settings.base_url
        route = Route.from_environment(address) if transport is None else Route(address)
        self._connection: Connection | AsyncConnection = self._connection_class(
            self._settings, route, retry_seconds, transport
        )

    @classmethod
    def local(
        cls,
        path: str | os.PathLike[str],
        workers: int | None = None,
        device: str | None = None,
        token: str | None = None,
        port: int = 0,
    ) -> LocalT:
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

        def start() -> tuple[Any, LocalServer]:
            server = LocalServer(os.fspath(path), workers, device, port)
            try:
                url, transport = f"{server.url}/{server.key}", cls._local_transport_class(server)
                return cls(url, token, transport=transport), server
            except BaseException:
                server.close()
                raise

        return cls._launch(start)

    @staticmethod
    @abstractmethod
    def _launch(start: Callable[[], tuple[Any, LocalServer]]) -> LocalT: ...

    @property
    def url(self) -> str:
        """The server's address, which holds no secret."""
        return self._settings.url

    @property
    def private_url(self) -> str:
        """`url` with the key of a `local` server in it, which lets in whoever has it."""
        return self._settings.private_url

    @operation
    def create_study(
        self,
        /,
        name: str,
        parameters: Parameters,
        objectives: Mapping[str, str],
        *,
        graph: NetworkxGraph | Mapping[str, Any] | None = None,
        algorithm: str | Mapping[str, Any] | None = None,
        seed: int | None = None,
        budget: int | None = None,
        baseline: Mapping[str, Any] | None = None,
        constraints: Iterable[Mapping[str, Any]] | None = None,
        tasks: Tasks | None = None,
        follower: Parameters | Mapping[str, Any] | None = None,
        warm_start: StudyT | str | None = None,
        **fields: Any,
    ) -> Operation[StudyT]:
        """Create a study, or take up the one of this name if it was created with the same spec.

        Args:
            name: Letters, digits, ".", "_" and "-".
            parameters: As made by `ordinal`, `integer` and the other builders.
            objectives: A metric's name to "maximize" or "minimize".
            graph: Which parameters interact: a networkx graph, of which only the nodes named
                like a parameter count, or the HTTP API's dict.
            algorithm: A name, or a dict of `name` and options.
            seed: Makes the suggestions repeatable.
            budget: The most trials that the study hands out.
            baseline: The live configuration, as a value for each parameter.
            constraints: As made by `max_changes`, `max_step`, `linear` and `metric_limit`.
            tasks: Names, for a best configuration each; or a dict of `goal` and `items`.
            follower: The follower's parameters, which make the study bilevel.
            warm_start: An earlier study to learn from, or its name.
            fields: Any other field of a spec, such as `lease_seconds`.
        """
        fields.update(name=name, objectives=objectives, seed=seed, budget=budget)
        fields.update(baseline=baseline, constraints=constraints, warm_start=warm_start)
        fields.update(tasks=tasks, follower=follower)
        spec = yield from invoke(partial(study_spec, parameters, graph, algorithm, **fields))
        return self._study_class(self._connection, (yield from _operations.create_study(spec)))

    @operation
    def check_study(self, /, **spec: Any) -> Operation[None]:
        """Raise what `create_study` would for these arguments, and create nothing."""
        yield from _operations.check_study((yield from invoke(partial(study_spec, **spec))))

    @operation
    def study(self, name: str) -> Operation[StudyT]:
        """The existing study of this name."""
        reply = yield from _operations.StudyOperations(name).read()
        return self._study_class(self._connection, reply)

    @operation
    def studies(self) -> Operation[list[StudyT]]:
        """Every study on the server."""
        replies = yield from _operations.list_studies()
        return [self._study_class(self._connection, reply) for reply in replies]

    @operation
    def close(self) -> Operation[None]:
        """Close the connections, and stop the server if it came from `local`."""
        yield from invoke(self._connection.close)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"


class Client(BaseClient[Study, httpx.BaseTransport, "Client"], Blocking):
    """A connection to a Nextbest server. Threads may share it.

    Args:
        url: By default NEXTBEST_URL, or else http://127.0.0.1:8000.
        token: A bearer token. By default NEXTBEST_TOKEN, or else none.
        retry_seconds: How long a call keeps trying when the server is down or busy.
            Until the server has answered once, it is two seconds at most.
        transport: Replaces httpx's own, for TLS settings or tests. It is closed with the client.
    """

    _connection_class = Connection
    _local_transport_class = LocalTransport
    _study_class = Study

    @staticmethod
    def _launch(start: Callable[[], tuple["Client", LocalServer]]) -> "Client":
        return start()[0]

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class LocalAsyncClient:
    """Await it for the client, or use it in `async with`."""

    def __init__(self, start: Callable[[], tuple["AsyncClient", LocalServer]]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, "AsyncClient"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "AsyncClient":
        starting = start_thread(self._start)
        try:
            await finished(starting)
        except asyncio.CancelledError:
            start_thread(lambda: starting.result()[1].close())
            raise
        self._client, _ = starting.result()
        return self._client

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()


class AsyncClient(BaseClient[AsyncStudy, httpx.AsyncBaseTransport, LocalAsyncClient], Awaiting):
    """A `Client` for asyncio, with the same arguments. The tasks of one loop may share it."""

    _connection_class = AsyncConnection
    _local_transport_class = AsyncLocalTransport
    _study_class = AsyncStudy
    _launch = LocalAsyncClient

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
