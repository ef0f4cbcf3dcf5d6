"""The entry point."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import httpx

from . import _operations
from ._connection import Connection
from ._local import LocalServer
from ._settings import Settings
from ._spec import NetworkxGraph, Parameters, Tasks, study_spec
from ._study import Study


class Client:
    """A connection to a Nextbest server. Threads may share it.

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
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._settings = Settings.resolve(url, token)
        self._connection = Connection(self._settings, retry_seconds, transport)

    @classmethod
    def local(
        cls,
        path: str | os.PathLike[str],
        workers: int | None = None,
        device: str | None = None,
        token: str | None = None,
    ) -> "Client":
        """Start a private server, which stops when the client is closed or this process ends.

        Args:
            path: The SQLite file that keeps the studies, or a database URL.
            workers: How many processes fit models. By default the server decides.
            device: Where they compute, such as "cpu" or "cuda".
            token: As for `Client`.
        """
        server = LocalServer(os.fspath(path), workers, device)
        try:
            return cls(server.url, token, transport=server)
        except BaseException:
            server.close()
            raise

    @property
    def url(self) -> str:
        return self._settings.url

    def create_study(
        self,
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
        warm_start: Study | str | None = None,
        **fields: Any,
    ) -> Study:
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
        spec = study_spec(parameters, graph, algorithm, **fields)
        return Study(self._connection, self._connection.run(_operations.create_study(spec)))

    def study(self, name: str) -> Study:
        """The existing study of this name."""
        reply = self._connection.run(_operations.StudyOperations(name).read())
        return Study(self._connection, reply)

    def studies(self) -> list[Study]:
        """Every study on the server."""
        replies = self._connection.run(_operations.list_studies())
        return [Study(self._connection, reply) for reply in replies]

    def close(self) -> None:
        """Close the connections, and stop the server if it came from `local`."""
        self._connection.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client {self.url}>"
