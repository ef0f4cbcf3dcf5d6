"""The Python client of Nextbest."""

from ._client import AsyncClient, Client
from ._constraints import linear, max_changes, max_step, metric_limit
from ._errors import (
    AccessError,
    AskFailedError,
    AskTimeoutError,
    CannotEvaluateError,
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
from ._insights import Insights
from ._parameters import boolean, categorical, integer, ordinal, permutation, real
from ._plan import Change, Plan
from ._records import Best, BestList, Prediction, Predictions
from ._study import AsyncStudy, Study
from ._trial import AsyncTrial, Batch, Imported, Trial

__all__ = [
    "AccessError",
    "AskFailedError",
    "AskTimeoutError",
    "AsyncClient",
    "AsyncStudy",
    "AsyncTrial",
    "Batch",
    "Best",
    "BestList",
    "CannotEvaluateError",
    "Change",
    "Client",
    "ConflictError",
    "EvaluationError",
    "Imported",
    "Insights",
    "InvalidRequestError",
    "LocalServerError",
    "NextbestError",
    "NotFoundError",
    "Plan",
    "Prediction",
    "Predictions",
    "ResponseError",
    "ServerError",
    "Study",
    "Trial",
    "UnreachableError",
    "UntoldResult",
    "boolean",
    "categorical",
    "integer",
    "linear",
    "max_changes",
    "max_step",
    "metric_limit",
    "ordinal",
    "permutation",
    "real",
]
