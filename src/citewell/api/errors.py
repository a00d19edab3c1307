"""Failures in the form that the clients of Perplexity and OpenAI expect."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from citewell.errors import ApiError, BadRequest, BadSetup, Busy, CitewellError, ModelFailed, SearchFailed
from citewell.settings import Settings
from citewell.text import shorten

_STATUSES: dict[type[CitewellError], tuple[int, str]] = {
    BadRequest: (400, "invalid_request_error"),
    Busy: (429, "rate_limit_error"),
    BadSetup: (500, "setup_error"),
    SearchFailed: (502, "search_failed"),
    ModelFailed: (502, "model_failed"),
}


class ErrorDetail(BaseModel):
    message: str
    type: str
    code: int


class ErrorBody(BaseModel):
    error: ErrorDetail


def body_of(error: ApiError) -> dict[str, Any]:
    return {"error": {"message": str(error), "type": error.kind, "code": error.status}}


def headers_of(error: ApiError) -> dict[str, str]:
    # Clients retry any 5xx up to six times unless told not to, and each try is a whole run.
    retry = {"x-should-retry": str(error.retryable).lower()}
    return retry | {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}.get(error.status, {})


def invalid(message: str) -> ApiError:
    return ApiError(*_STATUSES[BadRequest], message)


def too_large(message: str) -> ApiError:
    return ApiError(413, "request_too_large", message)


def explained(error: Exception, settings: Settings) -> ApiError:
    """The error for the caller. LangFlow may have wrapped its cause several times."""
    for cause in _chain(error):
        if isinstance(cause, ApiError):
            return cause
        for kind, (status, name) in _STATUSES.items():
            if isinstance(cause, kind):
                return ApiError(status, name, str(cause), retryable=cause.retryable)
    detail = shorten(settings.redact(str(error.__cause__ or error)), 500)
    return ApiError(500, "flow_failed", f"The flow failed: {detail} Run it in the playground to see where.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
