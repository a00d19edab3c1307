"""Section Researcher: all sections are searched and read at once, and again where their notes show a gap."""

import asyncio
from collections.abc import Awaitable

from pydantic import Field

from citewell.agent.calls import Call
from citewell.agent.toolbox import Toolbox, ToolOptions, ToolResult
from citewell.errors import ModelFailed
from citewell.events import Progress
from citewell.evidence.source_map import map_sources
from citewell.models.chat import ChatMessage, ChatModel
from citewell.models.relevance import Ranking
from citewell.records import Outline, Plan, Run
from citewell.research.evidence import merged
from citewell.research.notes import gaps_in, notes_cost, notes_prompt, take_notes, with_notes
from citewell.retrieval import CHOOSE, FIND, OPEN
from citewell.stage import Context, Options, stage
from citewell.tasks import task_group
from citewell.urls import UPLOAD_PREFIX

_SECONDS = 120
# What a section's searches may bring together. A report of one or two sections gets more for each.
_SECTION_TOKENS = 3000
_REPORT_TOKENS = 8000


class ResearchOptions(Options):
    shown = ("max_seconds", "max_searches")

    max_seconds: float = Field(
        _SECONDS,
        ge=0.1,
        le=3600,
        description="The most time before the writing starts. A slow model gets more.",
    )
    max_searches: int = Field(24, ge=1, le=200, description="The most searches for one report.")
    max_total_tokens: int = Field(
        120_000, ge=4000, le=2_000_000, description="The most tokens to read and write for notes and report."
    )
    rounds: int = Field(2, ge=1, le=5, description="Rounds of searches. Those after the first fill gaps.")
    max_pages: int = Field(5, ge=1, le=10, description="The pages that one search reads.")
    ranking: Ranking = Field("local", description="What judges results and passages.")


@stage("Section Researcher", ResearchOptions, needs="outline", wires=("chat_model", "embeddings"))
async def research_sections(run: Run, options: ResearchOptions, context: Context) -> Run:
    """Searches and reads for all of the outline's sections at once, and takes notes that point to chunks."""
    if not ((outline := run.outline) and outline.sections):
        for step in (*FIND, *OPEN, *CHOOSE, map_sources):
            run = await step(run, context)
        return run
    model = context.chat_model
    seconds = await model.time_limit(options.max_seconds, _SECONDS) if model else options.max_seconds
    research = _Research(run, outline, options, context)
    try:
        async with asyncio.timeout(seconds):
            await research.gather()
    except TimeoutError:
        research.limits.append(f"{round(seconds, 1):g} seconds")
    return research.result()


class _Research:
    """The state of one report's research. It is an object so that what was found survives a timeout."""

    def __init__(self, run: Run, outline: Outline, options: ResearchOptions, context: Context) -> None:
        self.run, self.outline, self.options, self.context = run, outline, options, context
        self.sections = list(outline.sections)
        searches = max(sum(len(section.queries) for section in self.sections), 1)
        tokens = max(_SECTION_TOKENS * len(self.sections), _REPORT_TOKENS) // searches
        own = options.model_dump(include={"max_pages", "ranking"})
        self.toolbox = Toolbox(run, context, ToolOptions(tokens_per_call=min(tokens, _REPORT_TOKENS), **own))
        self.searched: list[str] = []
        self.usage = run.usage
        self.limits: list[str] = []
        self.failures: list[str] = []
        self.done: set[int] = set()
        self.tasks: asyncio.TaskGroup
        # Half of the tokens are kept for the writing.
        self.tokens_left = options.max_total_tokens // 2 - run.usage.total_tokens

    async def gather(self) -> None:
        # Where searches are few, each section gets its first before any gets its second.
        allowed = self._within_limit(merged([section.queries for section in self.sections]))
        async with task_group() as self.tasks:
            for place, section in enumerate(self.sections):
                queries = [query for query in section.queries if query in allowed]
                self.tasks.create_task(self._research(place, queries))

    async def _research(self, place: int, queries: list[str]) -> None:
        model = self.context.chat_model
        found = await self._find(place, queries, self.sections[place].queries[:1])
        for rounds_left in reversed(range(self.options.rounds)):
            if self.sections[place].notes and not rounds_left:
                # Only the report's closing part needs these notes, so Report Writer takes them as it writes.
                self.sections[place] = self.sections[place].replace(unnoted=found)
                break
            if not (found and model and (prompt := self._prompt(place, found, model.window))):
                break
            found = await self._take_notes(place, model, prompt, may_search=bool(rounds_left))
        self.done.add(place)
        ticked = [f"{'✓' if at in self.done else '…'} {each.title}" for at, each in enumerate(self.sections)]
        self.context.emit(Progress(f"Researched {len(self.done)} of {len(ticked)} sections", ticked))

    def _within_limit(self, queries: list[str]) -> list[str]:
        if self.run.intent.needs != "search" or self.run.request.disable_search:
            return []
        left = self.options.max_searches - len(self.searched) - self.outline.searches_reserved
        allowed = queries[: max(left, 0)]
        if len(allowed) < len(queries):
            self.limits.append(f"{self.options.max_searches} searches")
        self.searched += allowed
        return allowed

    async def _find(self, place: int, queries: list[str], asked_of_documents: list[str]) -> list[str]:
        """The ids of the chunks that are new to the section. They join it as they come, in case time ends."""
        known, found = self.sections[place].chunk_ids, []

        async def keep(result: Awaitable[ToolResult]) -> None:
            found.append([chunk.chunk_id for chunk in (await result).chunks if chunk.chunk_id not in known])
            self.sections[place] = self.sections[place].replace(chunk_ids=known + merged(found))

        documents = self.run.intent.documents
        links = [url for url in documents if not url.startswith(UPLOAD_PREFIX)]
        calls = [Call("web_search", {"query": query}) for query in queries]
        calls += [
            Call("open_url", {"url": url, "question": each}) for url in links for each in asked_of_documents
        ]
        files = map(self.toolbox.read_uploads, asked_of_documents if len(links) < len(documents) else [])
        async with task_group() as group:
            for result in [*map(self.toolbox.attempt, calls), *files]:
                group.create_task(keep(result))
        return merged(found)

    def _prompt(self, place: int, chunk_ids: list[str], window: int) -> list[ChatMessage]:
        """The prompt for notes on these chunks, which is paid for here. Empty if the tokens are spent."""
        prompt = notes_prompt(self.toolbox.run, self.sections[place], chunk_ids, window)
        if notes_cost(prompt) > self.tokens_left:
            self.limits.append(f"{self.options.max_total_tokens:,} tokens")
            return []
        self.tokens_left -= notes_cost(prompt)
        return prompt

    async def _take_notes(
        self, place: int, model: ChatModel, prompt: list[ChatMessage], *, may_search: bool
    ) -> list[str]:
        """The ids of the chunks found for the gaps, which are searched for while the model still writes."""
        written, searches = "", list[asyncio.Task[list[str]]]()

        def search_for(gaps: list[str]) -> None:
            asked = [gap for gap in gaps if gap not in self.searched]
            if may_search and asked and not searches:
                searches.append(self.tasks.create_task(self._find(place, self._within_limit(asked), asked)))

        def on_text(text: str) -> None:
            nonlocal written
            written += text
            search_for(gaps_in(written))

        try:
            reply = await take_notes(model, prompt, on_text)
        except ModelFailed as failure:
            self.failures.append(f"Some sections have no notes, and were not searched again. {failure}")
        else:
            self.usage += reply.usage
            self.sections[place] = with_notes(self.sections[place], reply.text)
            search_for(self.sections[place].missing)
        return await searches[0] if searches else []

    def result(self) -> Run:
        run = self.toolbox.run.warn(*self.toolbox.search_warnings())
        left = self.options.max_total_tokens - self.usage.total_tokens
        # Where the model found nothing and named a gap, the chunks are about something else.
        sections = [
            each.replace(chunk_ids=[]) if each.missing and not each.notes else each for each in self.sections
        ]
        outline = self.outline.replace(sections=sections, tokens_left=left)
        plan = (run.plan or Plan(queries=[])).replace(queries=self.searched)
        limits = [
            f"The research stopped at its limit of {limit}. The report rests on what it had found."
            for limit in self.limits
        ]
        return run.replace(outline=outline, plan=plan, usage=self.usage, passages=[*run.chunks]).warn(
            *self.failures[:1], *limits
        )
