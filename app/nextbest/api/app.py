"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from nextbest.api import problems, website
from nextbest.api.guard import HEALTH_CHECKS, Guard
from nextbest.api.inputs import Service
from nextbest.api.locations import RelativeLocations
from nextbest.api.request_log import RequestLog
from nextbest.api.routes import asks, dashboard, health, reports, studies, trials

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
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(RelativeLocations)
    app.add_middleware(Guard, database=service.database, needs_token=service.needs_token)
    app.add_middleware(RequestLog)
    app.add_middleware(service.outbox.around)
    problems.install_handlers(app)
    for routes in (studies, reports, asks, trials, dashboard, website, health):
        app.include_router(routes.router)
    app.include_router(trials.batch_router)
    app.mount(website.ASSET_PREFIX, website.assets())
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what FastAPI cannot see: the guard's tokens, and the media type of problems."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                # Optional, because a server that has never had a token asks for none.
                operation["security"] = [] if path in HEALTH_CHECKS else [{"token": []}, {}]
                for statuses in ("4XX", "5XX"):
                    response = operation["responses"][statuses]
                    (content,) = response["content"].values()
                    response["content"] = {problems.MEDIA_TYPE: content}
        return document
