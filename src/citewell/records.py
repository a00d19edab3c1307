"""The records that stages pass to each other, and the Run that holds them."""

from collections.abc import Callable
from datetime import date
from typing import Any, Concatenate, Literal, ParamSpec, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from citewell.dates import DateRange
from citewell.text import terms
from citewell.urls import UPLOAD_PREFIX

Recency = Literal["hour", "day", "week", "month", "year"]
SafeSearch = Literal["off", "moderate", "strict"]
SearchMode = Literal["web", "academic", "news", "reddit", "youtube", "images"]
SearchScope = Literal["web", "documents", "both"]
Need = Literal["search", "documents", "last_answer", "nothing"]
Freshness = Literal["any", "recent", "now"]
ClaimStatus = Literal["supported", "uncertain", "unsupported", "unchecked"]
FinishReason = Literal["stop", "length", "content_filter"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]
FailureReason = Literal[
    "invalid_url",
    "blocked_address",
    "blocked_domain",
    "robots_disallowed",
    "connection_failed",
    "timeout",
    "not_waited_for",
    "too_many_redirects",
    "rate_limited",
    "http_error",
    "too_large",
    "unsupported_type",
    "unreadable",
    "challenge",
    "login_wall",
    "consent_wall",
    "error_page",
    "empty",
    "needs_browser",
    "outside_dates",
    "other_language",
]
# The outputs for which "empty" and "its stage has not run" differ.
Product = Literal[
    "outline",
    "results",
    "urls",
    "downloads",
    "pages",
    "passages",
    "sources",
    "chunks",
    "prompt",
    "steps",
    "tool_output",
    "answer",
]
P = ParamSpec("P")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Passage(Record):
    """A piece of a page that may become evidence."""

    url: str
    title: str
    text: str
    token_estimate: int
    heading_path: list[str] = []
    position: int = 0
    # It goes on with the list, steps, table or definition of the passage before.
    continues: bool = False
    # It is from a list of references or links.
    is_reference: bool = False
    # It is no text of the page, but a table's size or a query's result.
    is_computed: bool = False
    # What the writer sees in place of the text, when a whole document would not fit.
    note: str = ""
    # How much of its page it stands for.
    share: float = 0.0
    anchor: str = ""
    published_date: date | None = None
    from_snippet: bool = False
    score: float = 0.0


class Turn(Record):
    role: Literal["user", "assistant"]
    content: str
    # The turn may hold text of an uploaded file, which must not reach a search engine.
    quotes_upload: bool = False
    # An answer that may hold or repeat text of the folder, in a request that may search the web.
    quotes_folder: bool = False
    # What an answer cited.
    cited: list[Passage] = []


class Generation(Record):
    """What the caller asks of the chat model, under OpenAI's names. None leaves it to the node."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: list[str] | None = None
    response_format: dict[str, Any] | None = None
    # `none` stands for the least that the model allows.
    reasoning_effort: Effort | None = None

    @property
    def wants_json(self) -> bool:
        return bool((self.response_format or {}).get("type", "text") != "text")


class Request(Record):
    """A request that Request Parser has validated. None leaves a value to the node's own field."""

    query: str
    more_queries: list[str] = []
    history: list[Turn] = []
    instructions: str = ""
    urls: list[str] = []
    max_results: int | None = None
    search_domain_filter: list[str] = []
    search_recency_filter: Recency | None = None
    search_after_date_filter: date | None = None
    search_before_date_filter: date | None = None
    search_language_filter: list[str] = []
    country: str | None = None
    safe_search: SafeSearch | None = None
    search_mode: SearchMode = "web"
    preferred_domains: list[str] = []
    search_scope: SearchScope = "both"
    # A path under the operator's folder, with no slash at either end.
    subfolder: str = ""
    disable_search: bool = False
    evidence_tokens: int | None = None
    language_preference: str | None = None
    return_related_questions: bool = True
    return_images: bool = False
    max_steps: int | None = None
    repair: bool | None = None
    generation: Generation = Generation()
    tool: str | None = None
    arguments: dict[str, Any] = {}
    sent_as_json: bool = False


class Upload(Record):
    name: str
    # asyncio.run takes the repr of its result, and a file may be large.
    content: bytes = Field(repr=False)
    # How many of the user's messages ago it was attached.
    turns_ago: int = 0


class Plan(Record):
    """The searches to run. Its lists and recency are guesses: the request's own outrank them."""

    queries: list[str]
    domain_allowlist: list[str] = []
    domain_denylist: list[str] = []
    recency: Recency | None = None
    max_results_per_query: int = 10
    # The sides of a comparison or the parts of a question, each of which needs pages and evidence.
    parts: list[str] = []


class Part(Record):
    """A side of a comparison, or one question of several."""

    label: str
    # How to word it for a ranker, best first. Never empty.
    queries: list[str]

    def is_named_in(self, text: str) -> bool:
        """A name must be there in full. A longer phrase needs only half of its words."""
        words = set(terms(self.label))
        needed = len(words) if len(self.label.split()) <= 3 else max(len(words) // 2, 1)
        return len(words.intersection(terms(text))) >= needed


class Intent(Record):
    """The one reading of the question. Later stages go by this, and never by the question's wording."""

    # The question without the conversation, its URLs and its length, as a ranker should read it.
    text: str
    # `text`, and then every other wording that was planned.
    queries: list[str]
    parts: list[Part] = []
    # What answers it: a search, the given documents alone, the last answer's evidence, or nothing at all.
    needs: Need = "search"
    # `recent` prefers newer pages. `now` is about these days, so an old page is about something else.
    freshness: Freshness = "any"
    # The years that it names, with those within a range such as "from 2010 to 2018".
    years: list[int] = []
    # `fact` where a line should answer it. Evidence Ranker makes it `open` if no passage settles it.
    kind: Literal["fact", "open"] = "open"
    # The URLs of the files and links that this turn is about, as their pages have them.
    documents: list[str] = []
    # Set where it asks about those documents as wholes, and not about something in them.
    whole: Literal["summary", "comparison"] | None = None


class FilterReport(Record):
    value: Any
    applied: Literal["provider", "here", "not_applied"]
    note: str = ""


class Result(Record):
    rank: int
    title: str
    url: str
    snippet: str = ""
    provider: str
    published_date: date | None = None
    last_updated: date | None = None
    score: float = 0.0
    score_parts: dict[str, float] = {}
    # The local cross-encoder's log-odds that the title and snippet answer the query.
    log_odds: float | None = None
    queries: list[str] = []
    image_url: str | None = None
    # True where the snippet may stand in for a page that cannot be read: computed facts and focus modes.
    snippet_is_evidence: bool = False
    # How well the folder's index matched the page's passages, from 0 to 1, by their positions.
    matches: dict[int, float] = {}


class Download(Record):
    """A fetched body that no one has turned into text yet."""

    url: str
    final_url: str
    content_type: str
    body: bytes = Field(repr=False)


class Anchor(Record):
    """From `offset` in a page's text on, `suffix` added to its URL links to that place: `#page=3`."""

    offset: int
    suffix: str


class Page(Record):
    url: str
    final_url: str | None = None
    title: str = ""
    content_type: str = ""
    text: str = Field("", repr=False)
    scrape_successful: bool = True
    failure_reason: FailureReason | None = None
    failure_detail: str | None = None
    author: str | None = None
    description: str | None = None
    site_name: str | None = None
    published_date: date | None = None
    last_updated: date | None = None
    anchors: list[Anchor] = []
    # A sentence for each part of a document that gave no text, and the share of its pages that those are.
    unread: list[str] = []
    share_unread: float = 0.0


class Chunk(Passage):
    """A passage that the answer may cite."""

    source_id: int
    chunk_id: str


class Source(Record):
    source_id: int
    title: str
    url: str
    published_date: date | None = None
    from_snippet: bool = False
    # How much of the document's text reached the writer, directly or through notes: 0 to 1.
    share_read: float | None = None


class Claim(Record):
    text: str
    chunk_ids: list[str]
    status: ClaimStatus
    score: float | None = None
    # For any status but `supported`, one sentence on what the source says or lacks.
    reason: str = ""
    quote: str = ""
    # The chunk that holds the quote, and the ids that the writer gave before any were corrected.
    quote_chunk_id: str | None = None
    cited_chunk_ids: list[str] = []
    # Numbers, dates and names of the claim that its source lacks.
    not_in_source: list[str] = []
    # Where the claim, with its markers, lies in the answer.
    start: int = 0
    end: int = 0


class Repair(Record):
    """A claim that was unsupported, and what took its place: nothing, if it was removed."""

    before: str
    after: str


class Usage(Record):
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
        )


class AgentStep(Record):
    step: int
    tool: str
    arguments: dict[str, Any]
    summary: str = ""
    error: str | None = None
    duration_ms: int = 0
    urls: list[str] = []


class Section(Record):
    """A section of a report, and what its research has found."""

    title: str
    queries: list[str] = []
    # It sets side by side what all the sections found.
    as_table: bool = False
    # Its evidence, best first.
    chunk_ids: list[str] = []
    # The findings, by the id of the chunk that says each.
    notes: dict[str, str] = {}
    # The chunks of its last search, on which notes are taken while the report is written.
    unnoted: list[str] = []
    # The questions that no source answered, and cited sentences on where sources disagree.
    missing: list[str] = []
    disagreements: list[str] = []


class Outline(Record):
    """The plan of a report. With no sections, the request gets an ordinary answer."""

    title: str
    words: int
    sections: list[Section]
    # What the research left of the report's budget for the writing.
    tokens_left: int = 0
    # The searches kept for sections that are not outlined yet.
    searches_reserved: int = 0


class Outputs(Record):
    """What the stages make of a request."""

    # The request's query as it stands without the conversation, and the language to answer in.
    question: str = ""
    language: str = "en"
    today: date = Field(default_factory=date.today)
    uploads: list[Upload] = []
    intent: Intent = Field(
        default_factory=lambda run: Intent(text=run["question"], queries=[run["question"]])
    )

    plan: Plan | None = None
    outline: Outline | None = None
    results: list[Result] = []
    filters: dict[str, FilterReport] = {}
    images: list[Result] = []
    urls: list[str] = []
    downloads: list[Download] = []
    pages: list[Page] = []
    passages: list[Passage] = []
    weak_evidence: bool = False
    sources: list[Source] = []
    chunks: list[Chunk] = []

    prompt: list[dict[str, str]] = []
    steps: list[AgentStep] = []
    tool_output: str = ""
    answer: str = ""
    answer_is_quoted: bool = False
    answer_was_streamed: bool = False
    finish_reason: FinishReason = "stop"
    evidence_gap: bool = False
    related_questions: list[str] = []
    claims: list[Claim] = []
    repairs: list[Repair] = []
    invalid_citations: list[str] = []
    detected_chunk_citations: list[str] = []
    detected_urls: list[str] = []
    citation_warnings: list[str] = []
    formatted_answer: str | None = None

    usage: Usage = Usage()
    warnings: list[str] = []
    timings_ms: dict[str, int] = {}


def _with_arguments_of(
    record: Callable[P, Record],
) -> Callable[[Callable[..., "Run"]], Callable[Concatenate["Run", P], "Run"]]:
    """Lets a type checker hold a method's keywords to a record's fields."""
    return lambda method: method


class Run(Outputs):
    """A request and all that the stages have made of it."""

    request: Request

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None}

    @_with_arguments_of(Outputs)
    def replace(self, **changes: Any) -> "Run":  # type: ignore[override]
        """A copy with other outputs. A wrong name or type fails here, and in the type checker."""
        checked = Outputs.model_validate(changes, extra="forbid")
        return self.model_copy(update={name: getattr(checked, name) for name in changes})

    @property
    def dates(self) -> DateRange:
        """The span that the request's filters allow."""
        request = self.request
        after, before = request.search_after_date_filter, request.search_before_date_filter
        return DateRange.of(self.today, request.search_recency_filter, after, before)

    @property
    def earlier_evidence(self) -> list[Passage]:
        """What earlier answers cited and this turn may use, the latest first."""
        intent, answers = self.intent, [turn.cited for turn in reversed(self.request.history) if turn.cited]
        if intent.needs in ("last_answer", "nothing"):
            return answers[0] if answers and intent.needs == "last_answer" else []
        asked = set(terms(" ".join(intent.queries)))
        return [
            passage
            for passage in {(each.url, each.text): each for cited in answers for each in cited}.values()
            if passage.url in intent.documents
            or (
                intent.needs == "search"
                and not passage.url.startswith(UPLOAD_PREFIX)
                and asked.intersection(terms(f"{passage.title} {passage.text}"))
            )
        ]

    @property
    def involves_uploads(self) -> bool:
        """Whether a file has been attached in this conversation, so that its turns may be private."""
        return bool(self.uploads) or any(turn.quotes_upload for turn in self.request.history)

    def with_request(self, request: Request) -> "Run":
        return self.model_copy(update={"request": request})

    def has(self, product: Product) -> bool:
        """Whether a stage has made this output, even if it is empty."""
        return product in self.model_fields_set

    def warn(self, *warnings: str) -> "Run":
        return self.replace(warnings=list(dict.fromkeys([*self.warnings, *warnings])))
