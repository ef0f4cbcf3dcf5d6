"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from nextbest import errors
from nextbest.errors import FieldError, InvalidError, RefusalError
from nextbest.spec.study import NAME_RULE, STUDY_NAME

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[RefusalError], int] = {
    errors.BadRequestError: 400,
    errors.UnknownCallerError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.WrongMediaTypeError: 415,
    errors.InvalidError: 422,
    errors.BusyError: 429,
    errors.UnavailableError: 503,
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
PLAIN_WORDS = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "model_type": "must be a JSON object",
    "model_attributes_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "union_tag_not_found": "needs a {discriminator}",
    "union_tag_invalid": "{discriminator} must be one of {expected_tags} in this version",
}
LONGEST_FIELD = 2_000


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[FieldError] | None = None


def problem_response(
    status: int,
    code: str,
    detail: str,
    field_errors: list[FieldError] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, code=code, detail=detail, errors=field_errors)
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, status, headers or HEADERS.get(status), MEDIA_TYPE)


def refusal_response(refusal: RefusalError) -> Response:
    field_errors = refusal.errors if isinstance(refusal, InvalidError) else None
    return problem_response(STATUSES[type(refusal)], refusal.code, refusal.detail, field_errors)


def install_handlers(app: FastAPI) -> None:
    @app.exception_handler(RefusalError)
    async def refused(_request: Request, refusal: RefusalError) -> Response:
        return refusal_response(refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own reply echoes the input, which may be huge, or NaN and so not JSON.
        found = error.errors()[: InvalidError.MOST_REPORTED]
        return refusal_response(InvalidError([_field_error(each) for each in found]))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        route = f"{request.method} {errors.brief(request.scope['path'])}"
        detail = f"{error.detail}: {route}. /docs lists the routes."
        return problem_response(error.status_code, code, detail, headers=error.headers)


def _field_error(error: Mapping[str, Any]) -> FieldError:
    context = error.get("ctx", {})
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] in PLAIN_WORDS:
        message = PLAIN_WORDS[error["type"]].format_map(context)
    elif context.get("pattern") == STUDY_NAME:
        message = NAME_RULE
    return FieldError(_field_name(error["loc"])[:LONGEST_FIELD], message)


def _field_name(location: Sequence[str | int]) -> str:
    source, *path = location
    # Pydantic inserts the tag of the union member that it tried, which is no field.
    if path[:1] == ["parameters"]:
        del path[2:3]
    elif path[:1] == ["algorithm"]:
        del path[1:2]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or str(source)
