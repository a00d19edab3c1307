"""The interface that stages use for a chat model, whichever library serves it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from citewell.errors import ModelFailed
from citewell.log import log_failure
from citewell.models.reply_text import without_reasoning
from citewell.records import FinishReason, Generation, Run, Usage

# A message or a tool in OpenAI's format.
ChatMessage = dict[str, Any]
ToolSchema = dict[str, Any]
# It gets each piece of a reply's text, and an empty one when the model works on without writing.
TextListener = Callable[[str], None]

# For a model that does not tell, and the size that Ollama is given.
DEFAULT_WINDOW = 16_384


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # As the model wrote them, which may not be valid JSON.
    arguments: str
    # What the vendor wants back with the call, such as Gemini's signature.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    finish_reason: FinishReason = "stop"
    # The fields in which the model's API wants its reasoning back, when this turn is in a later prompt.
    reasoning: dict[str, Any] = field(default_factory=dict)
    # The fields of Generation that this model was not given.
    ignored: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def cut_short(self) -> bool:
        return self.finish_reason != "stop"

    def noted_in(self, run: Run) -> Run:
        """The run with this reply's finish reason and warnings, for a reply that is the answer."""
        if ignored := [name for name in self.ignored if getattr(run.request.generation, name) is not None]:
            run = run.warn(f"Ignored {', '.join(ignored)}, which this model does not take from a request.")
        return run.replace(finish_reason=self.finish_reason).warn(*self.warnings)


class ChatModel(ABC):
    name: str

    @property
    def window(self) -> int:
        """The tokens that the prompt and the reply may take together."""
        return DEFAULT_WINDOW

    @property
    def slowness(self) -> float:
        """How many times longer than a hosted model it takes. Deadlines are multiplied by this."""
        return 1

    @property
    def has_one_slot(self) -> bool:
        """Whether a side call waits for the answer to end."""
        return False

    async def prepare(self) -> None:
        """Learn about the model and have it loaded. Await it before a deadline starts. It never fails."""
        return

    async def free_slot(self) -> None:
        """Wait until a call would compete with no other."""
        return

    @abstractmethod
    async def reply(
        self,
        messages: Sequence[ChatMessage],
        generation: Generation,
        *,
        tools: Sequence[ToolSchema] = (),
        on_text: TextListener | None = None,
    ) -> Reply:
        """Stream one reply through `on_text` and return all of it. Raises ModelFailed."""

    async def side_call(
        self,
        messages: Sequence[ChatMessage],
        *,
        max_tokens: int,
        seconds: float,
        schema: dict[str, Any] | None = None,
        on_text: TextListener | None = None,
    ) -> Reply:
        """Ask for what is not the answer, such as a plan, with as little reasoning as the model allows.

        `seconds` is the time that a hosted model gets. A JSON `schema` binds the model only where its server
        takes one, so the prompt must ask for the same and the caller must check. Raises ModelFailed.
        """
        form = schema and {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        generation = Generation(
            max_tokens=max_tokens, temperature=0, response_format=form, reasoning_effort="none"
        )
        await self.prepare()
        await self.free_slot()
        seconds *= self.slowness
        try:
            async with asyncio.timeout(seconds):
                reply = await self.reply(messages, generation, on_text=on_text)
        except TimeoutError:
            log_failure(cause := f"The model {self.name} took over {round(seconds, 1):g} s.")
            raise ModelFailed(cause) from None
        return replace(reply, text=without_reasoning(reply.text))

    async def time_limit(self, seconds: float, default: float) -> float:
        """A node's time limit for this model, once it is loaded. One set below its default stays as it is."""
        await self.prepare()
        return max(seconds, default * self.slowness) if seconds >= default else seconds


def object_schema(**fields: Any) -> dict[str, Any]:
    """The JSON schema of an object with exactly these fields, as servers that enforce one want it."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
