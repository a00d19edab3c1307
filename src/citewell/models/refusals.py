"""The parameters that a server refuses, learnt from its errors, as no list knows every model."""

import re
from typing import Any

from citewell.models.failures import http_status

# What each optional parameter may be called in an error.
_NAMES = {
    "reasoning_effort": r"reasoning[_. ]effort|thinking",
    "temperature": "temperature",
    "top_p": "top_p",
    "stop": r"\bstop(?:_sequences)?\b",
    "stream_options": "stream_options",
    # Servers have many words for it, so it goes when nothing else is named.
    "response_format": "",
}
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)", re.IGNORECASE)
# A parameter with its refused value. Another value may do, as one caller's mistake says little of the model.
Refusal = tuple[str, Any]
_WANTS_NEW_NAME: Refusal = ("max_tokens", None)
_WANTS_REASONING: Refusal = ("reasoning_content", None)


def without_refused(request: dict[str, Any], refused: list[Refusal]) -> dict[str, Any]:
    request = dict(request)
    if ("reasoning_effort", "none") in refused and request.get("reasoning_effort") == "none":
        request["reasoning_effort"] = "low"
    if _WANTS_NEW_NAME in refused and "max_tokens" in request:
        request["max_completion_tokens"] = request.pop("max_tokens")
    if _WANTS_REASONING in refused:
        # DeepSeek wants some in every turn of the assistant, also in those that it did not write.
        blank = {"assistant": {"reasoning_content": " "}}
        request["messages"] = [blank.get(turn["role"], {}) | turn for turn in request["messages"]]
    return {name: value for name, value in request.items() if (name, value) not in refused}


def refusal_in(error: Exception, request: dict[str, Any]) -> Refusal | None:
    """The part of a request that an error may be about."""
    message = str(error)
    if http_status(error) not in (400, 422) or _TOO_LONG.search(message):
        return None
    if "max_completion_tokens" in message and "max_tokens" in request:
        return _WANTS_NEW_NAME
    if "reasoning_content" in message:
        return _WANTS_REASONING
    named = (name for name, words in _NAMES.items() if name in request and re.search(words, message, re.I))
    return next(((name, request[name]) for name in named), None)
