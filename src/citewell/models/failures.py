"""The errors and finish reasons of model servers, turned into messages that name the fix."""

import os
import re
from collections.abc import Iterable, Mapping

import httpx

from citewell.errors import BadSetup, ModelFailed
from citewell.log import log_failure
from citewell.records import FinishReason
from citewell.settings import Settings
from citewell.text import shorten

BROKE_OFF = "It broke off in mid-answer"

_KEY_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_KEY = 8
_REMEDIES = {
    400: "Check CITEWELL_MODEL, and lower evidence_tokens if the prompt is too long for the model.",
    402: "Its account has no credit left: top it up.",
    403: "The key may not use this model. Check CITEWELL_MODEL, and the key's rights.",
    404: "Check CITEWELL_MODEL and CITEWELL_MODEL_BASE_URL.",
    429: "It is over its rate limit or quota: wait, or raise the limit.",
}
# The vendors' names for how a reply ended, in lower case.
_WHOLE = "stop tool_calls function_call end_turn stop_sequence tool_use tool_call eos eos_token complete"
_TOO_LONG = "length max_tokens max_output_tokens model_length model_context_window_exceeded"
_FILTERED = "content_filter content_filtered refusal safety recitation prohibited_content sensitive"
BROKEN = "error abort network_error insufficient_system_resource"


class ServerError(Exception):
    """An HTTP error with the same attributes as those of litellm and the vendors' libraries."""

    def __init__(
        self, message: str, status_code: int | None = None, headers: Mapping[str, str] | None = None
    ):
        super().__init__(message)
        self.status_code, self.headers = status_code, headers or {}


class ToolsRefused(ModelFailed):
    """The server takes no tools for this model."""


def http_status(error: Exception) -> int:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0


def refuses_tools(name: str, error: Exception) -> bool:
    message = str(error).replace(name.rpartition("/")[2], "")
    # OpenRouter answers 404, and llama.cpp 500.
    return http_status(error) in (400, 404, 422, 500, 501) and bool(re.search("tool|function", message, re.I))


def model_failure(name: str, error: Exception, settings: Settings, keys: Iterable[str] = ()) -> ModelFailed:
    if isinstance(error, BadSetup):
        return ModelFailed(str(error))
    status = http_status(error)
    log_failure(f"The model {name} failed: {f'HTTP {status}' if status else type(error).__name__}.")
    if status == 401:
        # Vendors echo part of a refused key, so their text is left out.
        return ModelFailed(
            f"The model {name} refused the key. Check CITEWELL_MODEL_API_KEY, or the wired model's key."
        )
    remedy = _REMEDIES.get(status, "Check that its server is up, and CITEWELL_MODEL_BASE_URL.")
    message = _without_keys(settings.redact(str(error) or type(error).__name__), keys)
    if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
        message = "its server hung up before the reply was complete."
    kind = ToolsRefused if refuses_tools(name, error) else ModelFailed
    failure = kind(f"The model {name} failed: {shorten(message, 300)} {remedy}")
    # A server that refuses a prompt may repeat it.
    failure.may_quote_input = True
    failure.retryable = status in (408, 429) or status >= 500
    return failure


def ending_of(reason: str) -> tuple[FinishReason, tuple[str, ...]]:
    """A vendor's reason for the end of a reply as ours, with its warning. Raises ServerError."""
    word = reason.lower()
    if word in _WHOLE.split():
        return "stop", ()
    if word in _TOO_LONG.split():
        return "length", ("The answer was cut off at max_tokens.",)
    if word in _FILTERED.split():
        return "content_filter", ("The answer is incomplete: the model's content filter stopped it.",)
    if word in BROKEN.split():
        raise ServerError(f"{BROKE_OFF} ({word}).", 503)
    return "length", (f"The answer may be incomplete: the model ended it with {shorten(reason, 40)!r}.",)


def _without_keys(text: str, keys: Iterable[str]) -> str:
    """Client libraries also find keys by themselves, in variables that the settings do not know."""
    exported = (value for name, value in os.environ.items() if _KEY_VARIABLE.search(name))
    for key in (*keys, *exported):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text
