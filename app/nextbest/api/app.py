"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from nextbest.api import problems
from nextbest.api.guard import BrowserGuard
from nextbest.api.inputs import Service
from nextbest.api.routes import asks, health, studies, trials

DESCRIPTION = """Create a study, **ask** which configuration to try, run it, **tell** the result,
and read the **best**. The examples run as they stand, in that order."""


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with service.waiters.listening_to(service.database):
            yield

    refusal = {"model": problems.Problem, "description": "`detail` says what to change."}
    app = _App(
        title="Nextbest",
        version=version("nextbest"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(BrowserGuard)
    problems.install_handlers(app)
    for routes in (studies, asks, trials, health):
        app.include_router(routes.router)
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI files every response model under the route's own media type."""
        document = super().openapi()
        for operations in document["paths"].values():
            for operation in operations.values():
                for statuses in ("4XX", "5XX"):
                    response = operation["responses"][statuses]
                    (content,) = response["content"].values()
                    response["content"] = {problems.MEDIA_TYPE: content}
        return document
