"""The body of each route, and the call of a flow that it makes."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from citewell.api.errors import invalid
from citewell.api.flow_call import FlowCall
from citewell.api.names import EFFORT_STEPS, EFFORTS, SOURCES_SUFFIX, bare
from citewell.pipelines import AGENT, MAIN, SEARCH, SEARCH_WITH_CONTENT
from citewell.question.fields import Fields
from citewell.text import shorten

ContextSize = Literal["low", "medium", "high"]
Tokens = Annotated[int, Field(ge=1, le=1_000_000)]
Name = Annotated[str, Field(max_length=255)]

# Low is Perplexity's default, so it leaves the budget to the node.
_EVIDENCE_TOKENS = {"medium": 2500, "high": 6000}
_PAGE_TOKENS = {"low": 256, "medium": 1024, "high": 4096}
_LEAST_EVIDENCE, _MOST_EVIDENCE = 100, 100_000
_USUAL_RESULTS = 10

_FILTERS = (
    "max_results", "search_domain_filter", "search_recency_filter", "search_after_date_filter",
    "search_before_date_filter", "search_language_filter", "country", "safe_search", "search_mode",
    "preferred_domains", "search_scope", "subfolder",
)  # fmt: skip
_WRITING = (
    "disable_search", "evidence_tokens", "language_preference", "return_images", "max_tokens",
    "temperature", "top_p", "stop", "response_format", "max_steps", "instructions",
    "repair", "reasoning_effort",
)  # fmt: skip


def _with_flow_fields(schema: dict[str, Any], part: type["Body"]) -> None:
    known = Fields.model_json_schema()["properties"]
    schema["properties"] |= {name: known[name] for name in part.flow_fields}


class Body(BaseModel):
    """Null counts as absent. Undeclared fields are kept, to go on to the flow or to be reported."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_with_flow_fields)

    # The fields of a flow's own request to show in the OpenAPI document.
    flow_fields: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, sent: Any) -> Any:
        return {name: v for name, v in sent.items() if v is not None} if isinstance(sent, dict) else sent

    @property
    def rest(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def _evidence(tokens: int) -> int:
    return min(max(tokens, _LEAST_EVIDENCE), _MOST_EVIDENCE)


class SearchBody(Body):
    flow_fields = _FILTERS

    query: str | list[str] = Field(description="One query, or up to 5.", examples=["What is LangFlow?"])
    max_tokens: Tokens | None = Field(None, description="Opens the pages. The most text in all snippets.")
    max_tokens_per_page: Tokens | None = Field(None, description="Opens the pages. The most text in one.")
    search_context_size: ContextSize | None = Field(None, description="256, 1,024 or 4,096 tokens a page.")
    display_server_time: bool = False
    model: Name | None = Field(None, description="A saved flow to run in place of the usual one.")

    @property
    def page_tokens(self) -> int | None:
        """The most text in one snippet, or None where no page is to be opened."""
        return self.max_tokens_per_page or _PAGE_TOKENS.get(self.search_context_size or "") or self.max_tokens

    def flow_call(self) -> FlowCall:
        flow = SEARCH_WITH_CONTENT if self.page_tokens else SEARCH
        call = FlowCall(self.model, flow.endpoint, self.rest | {"query": self.query}, needs_answer=False)
        if self.page_tokens:
            count = Fields.read({"max_results": call.fields.get("max_results")}).max_results
            most = self.page_tokens * (count or _USUAL_RESULTS)
            call.set_default(evidence_tokens=_evidence(min(most, self.max_tokens or most)))
        return call


class SearchOptions(Body):
    search_context_size: ContextSize | None = None
    user_location: dict[str, Any] = Field({}, description="Only `country` is used.")

    def apply(self, call: FlowCall, name: str) -> None:
        place = dict(self.user_location)
        place.pop("type", None)
        # OpenAI's chat nests it once more.
        if isinstance(place.get("approximate"), dict):
            place |= place.pop("approximate")
        tokens = _EVIDENCE_TOKENS.get(self.search_context_size or "")
        call.set_default(country=place.pop("country", None), evidence_tokens=tokens)
        call.note_unused(f"{name}.user_location", place)
        call.note_unused(name, self.rest)


class AnswerBody(Body):
    flow_fields: ClassVar[tuple[str, ...]] = _FILTERS + _WRITING

    model: Name | None = Field(
        None, description="A Perplexity model or effort, or the endpoint name of a saved flow."
    )
    stream: bool = False
    return_related_questions: bool = False

    def _flow_call(self, default_flow: str) -> FlowCall:
        fields = self.rest | {"return_related_questions": self.return_related_questions}
        call = FlowCall(self.model, default_flow, fields)
        call.set_default(max_steps=EFFORT_STEPS.get(bare(self.model or "")))
        return call


class CompatibleBody(AnswerBody):
    append_sources: bool = Field(
        False, description=f"End the text with its sources. So does a model name with `{SOURCES_SUFFIX}`."
    )
    stream_options: dict[str, Any] = Field({}, description="Needless: a stream always ends with its usage.")

    @property
    def wants_source_list(self) -> bool:
        return self.append_sources or (self.model or "").endswith(SOURCES_SUFFIX)


class ChatBody(CompatibleBody):
    messages: list[dict[str, Any]] = Field(
        min_length=1, examples=[[{"role": "user", "content": "What is LangFlow?"}]]
    )
    stream_mode: Literal["full", "concise"] = Field("full", description="concise sends only the deltas.")
    web_search_options: SearchOptions = SearchOptions()
    num_search_results: int | None = Field(None, ge=1, le=50)
    max_completion_tokens: Tokens | None = None

    def flow_call(self) -> FlowCall:
        call = self._flow_call(MAIN.endpoint)
        call.fields["messages"] = self.messages
        call.set_default(max_results=self.num_search_results, max_tokens=self.max_completion_tokens)
        self.web_search_options.apply(call, "web_search_options")
        return call


class Tool(SearchOptions):
    type: str = Field(examples=["web_search", "fetch_url", "image_search"])
    filters: dict[str, Any] = {}
    max_tokens: Tokens | None = Field(None, description="The most page text that the model sees.")

    def use(self, call: FlowCall) -> None:
        if self.type.startswith("web_search"):
            filters = dict(self.filters)
            # OpenAI's name for it.
            call.set_default(search_domain_filter=filters.pop("allowed_domains", None))
            call.fields |= {name: value for name, value in filters.items() if value not in (None, [])}
            call.set_default(evidence_tokens=self.max_tokens and _evidence(self.max_tokens))
            self.apply(call, self.type)
        elif self.type in ("fetch_url", "image_search"):
            call.set_default(return_images=self.type == "image_search" or None)
            call.note_unused(self.type, self.model_dump(exclude_unset=True, exclude={"type"}))
        else:
            call.warnings.append(f"Ignored a tool of type {shorten(self.type, 40)}: it is never called.")


Input = Annotated[str | list[dict[str, Any]], Field(examples=["What is LangFlow?"])]


def _messages(sent: str | list[dict[str, Any]], call: FlowCall) -> list[dict[str, Any]]:
    """A program may send an earlier response's whole output back, searches included."""
    if isinstance(sent, str):
        return [{"role": "user", "content": sent}]
    messages = [item for item in sent if item.get("type", "message") == "message"]
    if len(messages) < len(sent):
        call.warnings.append("Ignored the input items that are not messages.")
    return messages


class ResponsesBody(CompatibleBody):
    input: Input
    effort: Name | None = Field(None, examples=list(EFFORTS))
    preset: Name | None = Field(None, description="The earlier name of `effort`.")
    tools: list[Tool] = Field([], max_length=128)
    max_output_tokens: Tokens | None = None
    reasoning: dict[str, Any] = Field({}, description="Only `effort` is used.")
    text: dict[str, Any] = Field({}, description="`text.format` is OpenAI's form of `response_format`.")
    background: bool = Field(False, description="Reply at once, and store the run, which is then polled.")
    store: bool = Field(False, description="Store the response, so that it can be retrieved and followed up.")
    previous_response_id: Name | None = Field(None, description="A stored response that this one follows up.")

    @property
    def is_stored(self) -> bool:
        return self.store or self.background

    def flow_call(self) -> FlowCall:
        effort = bare(self.effort or self.preset or "medium")
        if effort not in EFFORTS:
            raise invalid(f"effort cannot be {shorten(effort, 60)!r}: use fast, low, medium, high or xhigh.")
        call = self._flow_call(EFFORTS[effort])
        if call.fields.get("conversation"):
            raise invalid(
                "conversation is not supported. Set store, and send previous_response_id next time."
            )
        call.fields["messages"] = _messages(self.input, call)
        call.set_default(max_tokens=self.max_output_tokens, max_steps=EFFORT_STEPS.get(effort))
        reasoning = dict(self.reasoning)
        call.set_default(reasoning_effort=reasoning.pop("effort", None))
        call.note_unused("reasoning", reasoning)
        self._apply_text(call)
        for tool in self.tools:
            tool.use(call)
        if {tool.type for tool in self.tools} == {"fetch_url"}:
            call.set_default(disable_search=True)
        return call

    def _apply_text(self, call: FlowCall) -> None:
        text = dict(self.text)
        if isinstance(text.get("format"), dict):
            schema = dict(text.pop("format"))
            call.set_default(response_format={"type": schema.pop("type", None), "json_schema": schema})
        call.note_unused("text", text)


class AgentRunBody(AnswerBody):
    flow_fields = (*AnswerBody.flow_fields, "query", "messages", "urls")

    input: Input | None = Field(None, description="May stand for `query` or `messages`.")

    def flow_call(self) -> FlowCall:
        call = self._flow_call(AGENT.endpoint)
        if self.input:
            call.set_default(messages=_messages(self.input, call))
        return call
