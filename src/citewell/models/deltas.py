"""The pieces of one streamed reply in OpenAI's format, put together."""

import time
from collections.abc import Sequence
from typing import Any

from citewell.models.chat import ChatMessage, Reply, TextListener, ToolCall
from citewell.models.failures import BROKE_OFF, ServerError, ending_of
from citewell.models.reply_text import ReplyText, printable
from citewell.records import Usage
from citewell.text import estimate_tokens, token_weight

Delta = dict[str, Any]


def message_tokens(messages: Sequence[ChatMessage]) -> int:
    return sum(estimate_tokens(f"{turn['content']}{turn.get('tool_calls', '')}") for turn in messages)


def estimated_usage(messages: Sequence[ChatMessage], reply: str) -> Usage:
    return Usage(prompt_tokens=message_tokens(messages), completion_tokens=estimate_tokens(reply))


class ReplyBuilder:
    def __init__(self, on_text: TextListener | None) -> None:
        self.text_tokens = 0.0
        self.finish_reason = ""
        self.started = time.monotonic()
        self.first_at: float | None = None
        self._on_text = on_text
        self._visible = ReplyText()
        self._text: list[str] = []
        self._calls: dict[int, ToolCall] = {}
        self._reasoning: dict[str, Any] = {}
        self._thought = 0
        self._usage: dict[str, Any] = {}

    @property
    def reasoning_tokens(self) -> int:
        counted = (self._usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        return counted or (self._thought + self._visible.thought) // 4

    @property
    def is_empty(self) -> bool:
        return not (self.text_tokens or self._calls)

    def add(self, delta: Delta) -> None:
        self._usage |= {name: count for name, count in (delta.get("usage") or {}).items() if count}
        for choice in delta.get("choices") or []:
            message = choice.get("delta") or {}
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            has_thought = self._add_reasoning(message)
            for piece in message.get("tool_calls") or []:
                self._add_to_call(piece)
            # An empty piece is no sign of work.
            if message.get("content") or has_thought or message.get("tool_calls"):
                self.first_at = self.first_at or time.monotonic()
                self._show(self._visible.feed(message.get("content") or ""))

    def reply(self, messages: Sequence[ChatMessage]) -> Reply:
        """Raises ServerError."""
        if not self.finish_reason:
            raise ServerError(f"{BROKE_OFF}.")
        finish_reason, warnings = ending_of(self.finish_reason)
        if held := self._visible.finish():
            self._show(held)
        usage = Usage(
            prompt_tokens=self._usage.get("prompt_tokens") or message_tokens(messages),
            completion_tokens=self._usage.get("completion_tokens")
            or round(self.text_tokens) + self.reasoning_tokens,
        )
        calls = [ToolCall(c.id, c.name, printable(c.arguments), c.extra) for c in self._calls.values()]
        return Reply("".join(self._text), calls, usage, finish_reason, self._reasoning, warnings=warnings)

    def _show(self, text: str) -> None:
        self._text.append(text)
        self.text_tokens += token_weight(text)
        if self._on_text:
            self._on_text(text)

    def _add_reasoning(self, message: Delta) -> bool:
        kept = self._reasoning
        if text := message.get("reasoning_content"):
            kept["reasoning_content"] = kept.get("reasoning_content", "") + printable(text)
        # Claude's blocks and OpenRouter's come as pieces of text, and a signature ends each.
        for name, key in (("thinking_blocks", "thinking"), ("reasoning_details", "text")):
            for piece in message.get(name) or []:
                blocks = kept.setdefault(name, [])
                if blocks and blocks[-1].get("type") == piece.get("type") and _is_open(blocks[-1], key):
                    so_far, more = blocks.pop()[key], piece.get(key) or ""
                    # litellm repeats the whole text beside the signature.
                    is_repeat = piece.get("signature") and more == so_far
                    piece = piece | {key: so_far if is_repeat else so_far + more}
                blocks.append(piece)
        thought = text or message.get("reasoning") or ""
        self._thought += len(thought)
        return bool(thought or message.get("thinking_blocks") or message.get("reasoning_details"))

    def _add_to_call(self, piece: Delta) -> None:
        index, function = piece.get("index", len(self._calls)), piece.get("function") or {}
        call = self._calls.get(index, ToolCall(f"call_{index}", "", ""))
        self._calls[index] = ToolCall(
            piece.get("id") or call.id,
            function.get("name") or call.name,
            call.arguments + (function.get("arguments") or ""),
            {"extra_content": piece["extra_content"]} if piece.get("extra_content") else call.extra,
        )


def _is_open(block: Delta, key: str) -> bool:
    return isinstance(block.get(key), str) and not block.get("signature")
