"""An API request in the form that a flow takes, whichever route it came by."""

import json
from dataclasses import dataclass, field
from typing import Any

from citewell.api.attachments import Attachments
from citewell.api.errors import invalid, too_large
from citewell.api.housekeeping import Housekeeping
from citewell.question.fields import Fields, unknown_fields
from citewell.question.parse import MAX_INPUT_CHARACTERS, request_from
from citewell.records import Request, Upload

# Values that ask for what happens anyway.
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "store": (False,),
    "logprobs": (False,),
    "top_k": (0,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "enable_search_classifier": (False,),
    "search_type": ("web", "auto"),
    "tool_choice": ("auto",),
    "service_tier": ("auto", "default"),
}
_UPDATE_FILTERS = {
    "last_updated_after_filter": "search_after_date_filter",
    "last_updated_before_filter": "search_before_date_filter",
}


@dataclass
class FlowCall:
    """`fields` start as the caller sent them, and `validate` makes them a flow's JSON request."""

    model: str | None
    default_flow: str
    fields: dict[str, Any]
    needs_answer: bool = True
    warnings: list[str] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)
    request: Request = field(init=False)
    text: str = field(init=False)
    # With their files, which `validate` takes out.
    sent_messages: Any = field(init=False)
    housekeeping: Housekeeping | None = None

    @property
    def name(self) -> str:
        """The model that the reply names."""
        return self.model or self.default_flow

    def set_default(self, **values: Any) -> None:
        """Set the fields that the caller has not set under their own names."""
        self.fields = {name: value for name, value in values.items() if value is not None} | self.fields

    def note_unused(self, parent: str, unused: dict[str, Any]) -> None:
        """Keep the unused keys of a nested object, to be named among the ignored fields."""
        self.fields |= {f"{parent}.{name}": value for name, value in unused.items() if _is_set(name, value)}

    def validate(self, *, is_streamed: bool = False) -> None:
        """Raises ApiError or BadRequest, so that bad input never starts a flow."""
        self.sent_messages = self.fields.get("messages")
        if is_streamed:
            if self.fields.get("repair"):
                self.warnings.append(
                    "repair was not applied, since a stream cannot take back what it has sent."
                )
            self.fields["repair"] = False
        if self.needs_answer and (task := Housekeeping.asked_by(self.model, self.fields)):
            self.housekeeping = task
            return
        self._take_attachments()
        self._translate_filters()
        asked = {name: value for name, value in self.fields.items() if _is_set(name, value)}
        self.fields = {name: value for name, value in asked.items() if name in Fields.model_fields}
        self.warnings += unknown_fields(asked)
        if "response_format" in self.fields:
            self.fields["response_format"] = _checked_format(self.fields["response_format"])
        # LangFlow reads a backslash before "n" as a line break, even an escaped one.
        written = json.dumps(self.fields, ensure_ascii=False).replace("\\\\", "\\u005c")
        self.text = written.encode(errors="replace").decode()
        if len(self.text) > MAX_INPUT_CHARACTERS:
            raise too_large(f"The text is over {MAX_INPUT_CHARACTERS:,} characters. Send fewer messages.")
        self.request = request_from(self.fields)

    def _take_attachments(self) -> None:
        if isinstance(messages := self.fields.get("messages"), list):
            attached = Attachments()
            self.fields["messages"] = attached.take_from(messages)
            self.uploads += attached.uploads
            self.warnings += attached.warnings
            if attached.urls:
                self.fields["urls"] = Fields.read({"urls": self.fields.get("urls")}).urls + attached.urls

    def _translate_filters(self) -> None:
        fields = self.fields
        for theirs, ours in _UPDATE_FILTERS.items():
            if fields.get(theirs) and not fields.get(ours):
                fields[ours] = fields.pop(theirs)
                self.warnings.append(f"{theirs} was applied as {ours}.")
        if fields.get("search_mode") == "sec":
            del fields["search_mode"]
            entries = Fields.read({"search_domain_filter": fields.get("search_domain_filter")})
            fields["search_domain_filter"] = ["sec.gov", *entries.search_domain_filter]
            self.warnings.append("search_mode sec was applied as a web search of sec.gov.")


def _is_set(name: str, value: Any) -> bool:
    return value not in (None, "", [], {}, *_DEFAULTS.get(name, ()))


def _checked_format(asked: Any) -> dict[str, Any]:
    match asked:
        case {"type": "text" | "json_object" as kind}:
            return {"type": kind}
        case {"type": "json_schema", "json_schema": {"schema": dict()} as schema}:
            # Perplexity takes a schema with no name, and OpenAI does not.
            return {"type": "json_schema", "json_schema": {"name": "answer", **schema}}
    raise invalid(
        'response_format must be {"type": "json_schema", "json_schema": {"schema": {...}}}, '
        "or have the type text or json_object."
    )
