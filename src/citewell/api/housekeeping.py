"""A chat front end's own requests, as for a title. They hold the conversation, so are never searched."""

import re
from collections.abc import Mapping
from typing import Any

from citewell.api.errors import invalid
from citewell.api.names import NO_SEARCH, bare
from citewell.events import Listener, SourcesFixed, Token
from citewell.models.configured import chat_model_from
from citewell.question.conversation import read_messages
from citewell.question.fields import Fields
from citewell.records import Request, Run
from citewell.runtime import Runtime

_LONGEST_REPLY = 2000
_SECONDS = 120
_TITLE_WORDS = 5
# Neither front end marks these calls, so they are known by their default prompts.
_WANTS_JSON = re.compile(
    # Open WebUI: title, tags, follow-ups, search queries, image prompt and autocomplete; tools; memory.
    r"\A### Task:.*</chat_history>"
    r"|\AAvailable Tools: .*\"tool_calls\""
    r"|\AReview the completed conversation turn and decide",
    re.DOTALL,
)
_WANTS_TITLE = re.compile(
    # LibreChat, in its three ways of asking.
    r"\A.{0,200}(?:5-word-or-less title for the conversation|A concise title in the detected language"
    r"|generate a concise title \(max \d+ characters\))",
    re.DOTALL,
)
_WANTS_PROSE = re.compile(
    # Open WebUI: an answer from its own documents, a summary, an emoji, and several models' answers merged.
    r"\A### Task:.*(?:</context>|### Messages Being Compacted:)"
    r"|\AYour task is to reflect the speaker's likely facial expression"
    r"|\AYou have been provided with a set of responses from various models",
    re.DOTALL,
)


class Housekeeping:
    """A call that goes to the chat model as it is, with no flow."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        turns, instructions = read_messages(fields["messages"], "messages")
        self._max_tokens = Fields.read({"max_tokens": fields.get("max_tokens")}).max_tokens
        self._last = turns[-1].content if turns else ""
        self._texts = [self._last, *instructions]
        self._prompt = [
            *({"role": "system", "content": text} for text in instructions),
            *({"role": turn.role, "content": turn.content} for turn in turns),
        ]

    @classmethod
    def asked_by(cls, model: str | None, fields: Mapping[str, Any]) -> "Housekeeping | None":
        if not isinstance(fields.get("messages"), list):
            return None
        task = cls(fields)
        is_known = task._wants_json or task._matches(_WANTS_TITLE) or task._matches(_WANTS_PROSE)
        return task if is_known or bare(model or "") == NO_SEARCH else None

    async def run(self, runtime: Runtime, emit: Listener) -> Run:
        run = Run(request=Request(query=""), sources=[], chunks=[])
        if model := chat_model_from(runtime):
            emit(SourcesFixed(run))
            reply = await model.side_call(
                self._prompt,
                max_tokens=self._max_tokens or _LONGEST_REPLY,
                seconds=_SECONDS,
                on_text=lambda text: emit(Token(text)) if text else None,
            )
            run = reply.noted_in(run).replace(answer=reply.text, usage=reply.usage)
        else:
            run = run.replace(answer=self._without_a_model())
        return run.warn("Nothing was searched or checked: this is the reply to a front end's own task.")

    @property
    def _wants_json(self) -> bool:
        # Open WebUI's earlier prompts end so, and so do most that its users write.
        return self._matches(_WANTS_JSON) or self._last.endswith("</chat_history>")

    def _matches(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self._texts))

    def _without_a_model(self) -> str:
        if self._matches(_WANTS_TITLE):
            asked = self._last.partition("User: ")[2].partition("\n")[0]
            return " ".join(asked.split()[:_TITLE_WORDS]) or "New chat"
        if self._wants_json:
            # Open WebUI then takes the first message as the title, and shows no tags or follow-ups.
            return "{}"
        raise invalid(
            "This task of the front end is not searched, so it needs a chat model. Run citewell setup."
        )
