"""The Python client of Nextbest."""

from ._client import Client
from ._errors import (
    AccessError,
    AskFailedError,
    AskTimeoutError,
    ConflictError,
    EvaluationError,
    InvalidRequestError,
    LocalServerError,
    NextbestError,
    NotFoundError,
    ResponseError,
    ServerError,
    UnreachableError,
    UntoldResult,
)
from ._parameters import boolean, categorical, integer, ordinal, permutation, real
from ._records import Best, Prediction
from ._study import Study
from ._trial import Trial

__all__ = [
    "AccessError",
    "AskFailedError",
    "AskTimeoutError",
    "Best",
    "Client",
    "ConflictError",
    "EvaluationError",
    "InvalidRequestError",
    "LocalServerError",
    "NextbestError",
    "NotFoundError",
    "Prediction",
    "ResponseError",
    "ServerError",
    "Study",
    "Trial",
    "UnreachableError",
    "UntoldResult",
    "boolean",
    "categorical",
    "integer",
    "ordinal",
    "permutation",
    "real",
]
