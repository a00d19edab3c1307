"""Failures in the form that the clients of Perplexity and OpenAI expect."""

from collections.abc import Iterator
from typing import Any

from citewell.errors import ApiError, BadRequest, BadSetup, Busy, CitewellError, ModelFailed, SearchFailed
from citewell.settings import Settings
from citewell.text import shorten


def body_of(error: ApiError) -> dict[str, Any]:
    return {"error": {"message": str(error), "type": error.kind, "code": error.status}}


def headers_of(error: ApiError) -> dict[str, str]:
    # Clients retry any 5xx up to six times unless told not to, and each try is a whole run.
    retry = {"x-should-retry": str(error.retryable).lower()}
    return retry | {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}.get(error.status, {})


def invalid(message: str) -> ApiError:
    return ApiError(400, "invalid_request_error", message)


def too_large(message: str) -> ApiError:
    return ApiError(413, "request_too_large", message)


def explained(error: Exception, settings: Settings) -> ApiError:
    """What to tell the caller of an exception, which LangFlow may have wrapped several times."""
    chain = list(_chain(error))
    cause = next((link for link in chain if isinstance(link, CitewellError)), None)
    match cause:
        case ApiError():
            return cause
        case BadRequest():
            return invalid(str(cause))
        case BadSetup():
            return ApiError(500, "setup_error", str(cause))
        case Busy():
            return ApiError(429, "rate_limit_error", str(cause), retryable=True)
        case SearchFailed():
            return ApiError(502, "search_failed", str(cause), retryable=True)
        case ModelFailed():
            status = next(filter(None, (getattr(link, "status_code", 0) for link in _chain(cause))), 0)
            return ApiError(502, "model_failed", str(cause), retryable=status in (408, 429) or status >= 500)
    detail = shorten(settings.redact(str(error.__cause__ or error)), 500)
    return ApiError(500, "flow_failed", f"The flow failed: {detail} Run it in the playground to see where.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
