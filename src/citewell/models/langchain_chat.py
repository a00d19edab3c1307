"""A LangChain chat model, which is what LangFlow's model nodes give."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import SecretStr

from citewell.errors import ModelFailed
from citewell.models.chat import (
    DEFAULT_WINDOW,
    ChatMessage,
    ChatModel,
    Reply,
    TextListener,
    ToolCall,
    ToolSchema,
)
from citewell.models.deltas import message_tokens
from citewell.models.failures import ending_of, model_failure
from citewell.models.reply_text import ReplyText
from citewell.records import Generation, Usage
from citewell.settings import Settings
from citewell.text import estimate_tokens

# Where OpenAI and Google, Anthropic, Bedrock and Ollama say how a reply ended.
_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_OLLAMAS_OWN_WINDOW = 4096


class LangChainChat(ChatModel):
    """The length and temperature stay those of the model's node, since vendors name them differently."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self.name = str(getattr(model, "model_name", None) or getattr(model, "model", type(model).__name__))
        # LangFlow's model nodes switch streaming off unless they stream to the playground themselves.
        is_off = getattr(model, "streaming", None) is False
        self._model = model.model_copy(update={"streaming": True}) if is_off else model
        self._settings = settings

    @property
    def window(self) -> int:
        if hasattr(self._model, "num_ctx"):
            return int(self._model.num_ctx or _OLLAMAS_OWN_WINDOW)
        return int((getattr(self._model, "profile", None) or {}).get("max_input_tokens") or DEFAULT_WINDOW)

    async def reply(
        self,
        messages: Sequence[ChatMessage],
        generation: Generation,
        *,
        tools: Sequence[ToolSchema] = (),
        on_text: TextListener | None = None,
    ) -> Reply:
        whole, reason, visible, text = None, "stop", ReplyText(), []
        try:
            model = self._model.bind_tools(list(tools)) if tools else self._model
            async for chunk in model.astream(list(messages), stop=generation.stop):
                whole = chunk if whole is None else whole + chunk
                reason = next(filter(None, map(chunk.response_metadata.get, _REASON_KEYS)), reason)
                text.append(visible.feed(str(chunk.text)))
                if on_text and (chunk.content or chunk.additional_kwargs):
                    on_text(text[-1])
            finish_reason, warnings = ending_of(str(reason))
        except Exception as error:
            keys = [
                key.get_secret_value() for key in vars(self._model).values() if isinstance(key, SecretStr)
            ]
            raise model_failure(self.name, error, self._settings, keys) from None
        if whole is None:
            raise ModelFailed(f"The model {self.name} sent nothing. Check its server's log.")
        calls = [ToolCall(call["id"], call["name"], json.dumps(call["args"])) for call in whole.tool_calls]
        calls += [ToolCall(call["id"], call["name"], call["args"] or "") for call in whole.invalid_tool_calls]
        used = whole.usage_metadata or {}
        usage = Usage(
            prompt_tokens=used.get("input_tokens") or message_tokens(messages),
            completion_tokens=used.get("output_tokens") or estimate_tokens("".join(text)),
        )
        ignored = ("max_tokens", "temperature", "top_p", "reasoning_effort")
        return Reply("".join(text), calls, usage, finish_reason, ignored=ignored, warnings=warnings)
