"""Ollama's own API, the only one on which it takes a context size and can be told not to cut a prompt."""

import json
import os
import re
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import httpx

from citewell.models.chat import DEFAULT_WINDOW, ChatMessage
from citewell.models.deltas import Delta
from citewell.models.failures import ServerError
from citewell.models.transport import LOAD_SECONDS, HttpTransport, Profile
from citewell.runtime import Runtime
from citewell.settings import dotenv

DEFAULT_URL = "http://127.0.0.1:11434"
# Ollama unloads a model after five idle minutes.
_SURELY_LOADED_SECONDS = 240
_OPTIONS = {"max_tokens": "num_predict", "temperature": "temperature", "top_p": "top_p", "stop": "stop"}


class Ollama(HttpTransport):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        variables = dotenv() | dict(os.environ)
        url = self.settings.model_base_url or variables.get("OLLAMA_API_BASE") or DEFAULT_URL
        self._url = re.sub(r"(?:/v1|/api|/api/chat)?/*$", "", url)
        self.key = self.key or variables.get("OLLAMA_API_KEY")
        self._model = self.name.partition("/")[2]
        # Always the same, since another size makes Ollama load the model again.
        self._window = self.settings.model_window or DEFAULT_WINDOW
        self._thinks = self._takes_levels = False
        self._used_at = float("-inf")

    async def describe(self) -> Profile:
        info = await self._lookup(f"{self._url}/api/show", {"model": self._model})
        facts = info.get("model_info") or {}
        family = facts.get("general.architecture")
        trained = facts.get(f"{family}.context_length") or DEFAULT_WINDOW
        chosen = re.search(r"^num_ctx +(\d+)", info.get("parameters") or "", re.MULTILINE)
        is_local = not (info.get("remote_host") or self._url == "https://ollama.com")
        fitting = int(chosen[1]) if chosen else DEFAULT_WINDOW if is_local else trained
        self._window = self.settings.model_window or min(fitting, trained)
        self._thinks = "thinking" in (info.get("capabilities") or [])
        # gpt-oss cannot stop thinking, and ignores true and false.
        self._takes_levels = family == "gptoss"
        return Profile(
            window=self._window,
            reasons=self._thinks,
            lowest_effort="low" if self._takes_levels else "none",
            is_local=is_local,
        )

    async def load(self) -> None:
        if time.monotonic() - self._used_at > _SURELY_LOADED_SECONDS:
            body = self._body({}) | {"stream": False}
            with suppress(httpx.ReadTimeout):
                await self._lookup(f"{self._url}/api/generate", body, LOAD_SECONDS)
            self._used_at = time.monotonic()

    async def stream(self, request: dict[str, Any]) -> AsyncGenerator[Delta]:
        body = self._body(request) | {"messages": _messages(request["messages"]), "stream": True}
        async with self._send(f"{self._url}/api/chat", body) as response:
            rest = b""
            # Not by httpx's lines, which also end at the line separators of Unicode.
            async for piece in response.aiter_bytes():
                *lines, rest = (rest + piece).split(b"\n")
                self._used_at = time.monotonic()
                for line in filter(bytes.strip, lines):
                    yield _delta(json.loads(line))
            if rest.strip():
                yield _delta(json.loads(rest))

    def _body(self, request: dict[str, Any]) -> dict[str, Any]:
        options = {theirs: request[ours] for ours, theirs in _OPTIONS.items() if ours in request}
        body = {"model": self._model, "truncate": False, "shift": False}
        if tools := request.get("tools"):
            body["tools"] = tools
        if (form := request.get("response_format")) and form["type"] != "text":
            body["format"] = form.get("json_schema", {}).get("schema") or "json"
        if (effort := request.get("reasoning_effort")) and (self._thinks or effort == "none"):
            levels = {"none": "low", "minimal": "low", "xhigh": "high"}
            body["think"] = levels.get(effort, effort) if self._takes_levels else effort != "none"
        # Loading needs the operator's options too, as some of them decide how the model is loaded.
        own = {name: value for name, value in self.settings.model_parameters.items() if name not in _OPTIONS}
        return body | own | {"options": options | own.get("options", {}) | {"num_ctx": self._window}}


def _messages(messages: list[ChatMessage]) -> list[ChatMessage]:
    names, converted = {}, []
    for message in messages:
        turn = {"role": message["role"], "content": message["content"] or ""}
        for call in message.get("tool_calls", []):
            names[call["id"]] = call["function"]["name"]
            function = call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
            turn.setdefault("tool_calls", []).append({"function": function})
        if thinking := message.get("reasoning_content"):
            turn["thinking"] = thinking
        if name := names.get(message.get("tool_call_id")):
            turn["tool_name"] = name
        converted.append(turn)
    return converted


def _delta(line: dict[str, Any]) -> Delta:
    if line.get("error"):
        raise ServerError(str(line["error"]))
    message = line.get("message") or {}
    functions = [call["function"] for call in message.get("tool_calls") or []]
    said = {
        "content": message.get("content"),
        "reasoning_content": message.get("thinking"),
        "tool_calls": [
            {"function": {"name": function["name"], "arguments": json.dumps(function.get("arguments"))}}
            for function in functions
        ],
    }
    reason = (line.get("done_reason") or "stop") if line.get("done") else None
    usage = {"prompt_tokens": line.get("prompt_eval_count"), "completion_tokens": line.get("eval_count")}
    return {"choices": [{"delta": said, "finish_reason": reason}], "usage": usage}
