"""The chat model of the settings. Each call is fitted to its window, its reasoning and its speed."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import httpx

from citewell.errors import ModelFailed
from citewell.models.chat import DEFAULT_WINDOW, ChatMessage, ChatModel, Reply, TextListener, ToolSchema
from citewell.models.deltas import ReplyBuilder, message_tokens
from citewell.models.failures import http_status, model_failure, refuses_tools
from citewell.models.litellm_vendors import LiteLLM
from citewell.models.ollama import Ollama
from citewell.models.openai_server import OpenAIServer
from citewell.models.refusals import Refusal, refusal_in, without_refused
from citewell.models.transport import Profile, Transport
from citewell.records import Generation
from citewell.runtime import Resource, Runtime

# OpenAI's advice, and the same for others.
_REASONING_TOKENS = 25_000
_SHORTEST_REPLY = 256
# A tokenizer may count this many times our estimate.
_ESTIMATE_MARGIN = 1.25
_RETRY_PAUSES = (0.5, 1.5)
_LONGEST_PAUSE = 20
# In tokens a second: the speed that deadlines are written for, and that of a 3B model on a processor.
_HOSTED_SPEED, _PROCESSOR_SPEED = 30, 4
_MOST_SLOWNESS = 10
# A processor reads about this many tokens in the time that it writes one.
_READ_PER_WRITTEN = 4


def chat_model_from(runtime: Runtime) -> "ConfiguredChat | None":
    return runtime.get(ConfiguredChat) if runtime.settings.model else None


def _transport(runtime: Runtime) -> Transport:
    name = runtime.settings.model or ""
    if name.startswith(("ollama/", "ollama_chat/")):
        return Ollama(runtime)
    # litellm knows which parameters each of OpenAI's own models refuses.
    is_direct = runtime.settings.model_base_url and re.match(r"openai/(?!gpt-\d|o\d)", name)
    return OpenAIServer(runtime) if is_direct else LiteLLM(runtime)


class _NeedsRoom(Exception):
    """A model that was not known to reason is spending the reply's tokens on it."""


class ConfiguredChat(ChatModel, Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.name = self.settings.model or ""
        self._transport = _transport(runtime)
        self._profile = Profile()
        self._is_described = self._has_reasoned = False
        self._preparing: asyncio.Task[None] | None = None
        self._refused: deque[Refusal] = deque(maxlen=64)
        self._speeds: deque[float] = deque(maxlen=3)
        self._calls = 0
        self._call_ended = asyncio.Event()

    @property
    def window(self) -> int:
        return self._known_window or DEFAULT_WINDOW

    @property
    def reasons(self) -> bool:
        if self.settings.model_reasons is not None:
            return self.settings.model_reasons
        return self._profile.reasons or self._has_reasoned or bool(self.settings.model_reasoning_effort)

    @property
    def slowness(self) -> float:
        if speed := self.settings.model_tokens_per_second:
            return max(_HOSTED_SPEED / speed, 1)
        speed = min(self._speeds, default=_PROCESSOR_SPEED if self._profile.is_local else _HOSTED_SPEED)
        return min(max(_HOSTED_SPEED / speed, 1), _MOST_SLOWNESS)

    @property
    def has_one_slot(self) -> bool:
        return self._slots == 1

    @property
    def _known_window(self) -> int | None:
        return self.settings.model_window or self._profile.window

    @property
    def _slots(self) -> float:
        return self.settings.model_slots or (1 if self._profile.is_local else float("inf"))

    def prepare_in_background(self) -> asyncio.Task[None]:
        if self._preparing is None or self._preparing.done():
            self._preparing = asyncio.create_task(self._prepare())
        return self._preparing

    async def prepare(self) -> None:
        # Ollama gives up loading when its client leaves.
        await asyncio.shield(self.prepare_in_background())

    async def _prepare(self) -> None:
        try:
            if not self._is_described:
                self._profile = await self._transport.describe()
            await self._transport.load()
        except Exception as error:
            # A server that is not up yet is asked again. The call that follows reports any failure.
            if isinstance(error, httpx.ConnectError) or http_status(error) == 503:
                return
        self._is_described = True

    async def aclose(self) -> None:
        if self._preparing:
            self._preparing.cancel()

    async def free_slot(self) -> None:
        while self._calls >= self._slots:
            self._call_ended.clear()
            await self._call_ended.wait()

    async def reply(
        self,
        messages: Sequence[ChatMessage],
        generation: Generation,
        *,
        tools: Sequence[ToolSchema] = (),
        on_text: TextListener | None = None,
    ) -> Reply:
        self._calls += 1
        try:
            if self._preparing is None:
                await self.prepare()
            return await self._reply_with_retries(messages, generation, tools, on_text)
        finally:
            self._calls -= 1
            self._call_ended.set()

    async def _reply_with_retries(
        self,
        messages: Sequence[ChatMessage],
        generation: Generation,
        tools: Sequence[ToolSchema],
        on_text: TextListener | None,
    ) -> Reply:
        """Retry a refused parameter or a busy server, but only while no text has been sent."""
        self._check_fit(messages)
        suspected: list[Refusal] = []
        pauses = list(_RETRY_PAUSES)
        while True:
            request = without_refused(
                self._request(messages, generation, tools), [*self._refused, *suspected]
            )
            builder = ReplyBuilder(on_text)
            try:
                await self._stream(request, generation.max_tokens, builder)
                reply = builder.reply(messages)
            except _NeedsRoom:
                continue
            except Exception as error:
                may_retry = not builder.text_tokens and not (tools and refuses_tools(self.name, error))
                if may_retry and (refusal := refusal_in(error, request)) and refusal not in suspected:
                    suspected.append(refusal)
                elif may_retry and pauses and (pause := _pause_after(error, pauses.pop(0))) is not None:
                    await asyncio.sleep(pause)
                else:
                    raise model_failure(self.name, error, self.settings) from None
            else:
                self._refused += suspected
                self._record_speed(reply, builder)
                return self._with_warnings(reply, request)

    def _check_fit(self, messages: Sequence[ChatMessage]) -> None:
        """A hosted model refuses a prompt that is too long. A local one may cut it."""
        size = message_tokens(messages)
        if (self._profile.is_local or self.settings.model_window) and size > (self._known_window or size):
            raise ModelFailed(
                f"The prompt has about {size:,} tokens, and the window of {self.name} is {self.window:,}. "
                "Lower evidence_tokens, or give the model more: Ollama takes CITEWELL_MODEL_WINDOW."
            )

    def _request(
        self, messages: Sequence[ChatMessage], generation: Generation, tools: Sequence[ToolSchema]
    ) -> dict[str, Any]:
        effort: str | None = generation.reasoning_effort or self.settings.model_reasoning_effort
        room = _REASONING_TOKENS if self.reasons or effort not in (None, "none") else 0
        if effort == "none":
            effort = self._profile.lowest_effort if self.reasons or self._profile.is_local else None
        request = generation.model_dump() | {
            "messages": list(messages),
            "tools": list(tools) or None,
            "stream_options": {"include_usage": True},
            "reasoning_effort": effort,
        }
        if limit := generation.max_tokens:
            free = max(self.window - int(message_tokens(messages) * _ESTIMATE_MARGIN), _SHORTEST_REPLY)
            most = min(free if self._known_window else max(free, limit), self._profile.longest_reply or 10**9)
            request["max_tokens"] = min(limit + room, most)
        request |= self.settings.model_parameters
        return {name: value for name, value in request.items() if value is not None}

    async def _stream(self, request: dict[str, Any], limit: int | None, builder: ReplyBuilder) -> None:
        allowed = request.get("max_tokens") or request.get("max_completion_tokens") or 0
        may_gain_room = limit and not self.reasons and self.settings.model_reasons is None
        async with aclosing(self._transport.stream(request)) as stream:
            async for delta in stream:
                builder.add(delta)
                is_spent = builder.is_empty and builder.finish_reason == "length"
                self._has_reasoned |= is_spent or builder.reasoning_tokens > 0
                is_running_out = builder.is_empty and builder.reasoning_tokens > allowed / 2
                if may_gain_room and (is_spent or is_running_out):
                    raise _NeedsRoom
                # The room that was added for reasoning is not for text.
                if limit and allowed > limit and builder.text_tokens > limit:
                    builder.finish_reason = "length"
                    return

    def _record_speed(self, reply: Reply, builder: ReplyBuilder) -> None:
        if not (self.settings.model_base_url or self._profile.is_local) or builder.first_at is None:
            return
        now, written = time.monotonic() + 0.001, reply.usage.completion_tokens
        overall = (written + reply.usage.prompt_tokens / _READ_PER_WRITTEN) / (now - builder.started)
        # A cached prompt makes the first figure too high, and a short reply the second.
        self._speeds.append(min(overall, (written + 1) / (now - builder.first_at)) or _PROCESSOR_SPEED)

    def _with_warnings(self, reply: Reply, request: dict[str, Any]) -> Reply:
        sent = {name.replace("max_completion", "max") for name in request} - self._profile.drops
        warnings = reply.warnings
        size, read = message_tokens(request["messages"]), reply.usage.prompt_tokens
        if self._profile.is_local and size > 2000 and read < size / 2:
            warnings += (
                f"The model read only {read:,} of about {size:,} tokens, so it may have missed evidence. "
                "Update its server, give it a larger context, or lower evidence_tokens.",
            )
        ignored = tuple(name for name in Generation.model_fields if name not in sent)
        return replace(reply, ignored=ignored, warnings=warnings)


def _pause_after(error: Exception, usual: float) -> float | None:
    """How long to wait before another try, or None if none would help."""
    message = str(error).lower()
    is_busy = http_status(error) in (429, 502, 503, 529) or "overloaded" in message
    if not is_busy or "insufficient_quota" in message:
        return None
    headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None) or {}
    asked = str(headers.get("retry-after", ""))
    pause = float(asked) if re.fullmatch(r"\d+(?:\.\d+)?", asked) else usual
    return pause if pause <= _LONGEST_PAUSE else None
