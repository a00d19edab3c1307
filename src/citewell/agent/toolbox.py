"""`web_search` and `open_url`: the stages of the other flows, with output that a model can cite."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from citewell.agent.calls import Call, OpenUrl, WebSearch
from citewell.agent.egress import KnownUrls, PrivateWords
from citewell.answer.prompt import render_evidence
from citewell.domains import DomainFilter, DomainRule
from citewell.errors import BadRequest, SearchFailed
from citewell.evidence.source_map import map_sources
from citewell.models.relevance import Ranking
from citewell.question.intent import understand
from citewell.question.wording import as_query
from citewell.reading.local import given_urls
from citewell.reading.read import read_pages
from citewell.records import Chunk, Page, Plan, Recency, Request, Result, Run, SearchScope
from citewell.retrieval import CHOOSE, FIND, Stages, side_run, with_findings
from citewell.search.deduplicate import page_key
from citewell.search.filters import asked_filters
from citewell.search.providers import enabled_providers
from citewell.search.providers.folder import Folder
from citewell.search.select import select_urls
from citewell.stage import Context, Options
from citewell.text import shorten
from citewell.urls import UPLOAD_PREFIX, URL_IN_TEXT

_OTHER_RESULTS = 6
# The wait for new pages, when some of those wanted are in hand, and when half are.
_SECONDS_FOR_MORE, _SECONDS_FOR_SPARES = 3, 0.8
_LISTED_URL_CHARACTERS = 300
# A title could otherwise pose as a chunk's label.
_NO_MARKUP = str.maketrans("[]<>", "()()")


class ToolOptions(Options):
    shown = ("max_pages", "tokens_per_call")

    max_pages: int = Field(4, ge=1, le=10, description="The pages that one search reads.")
    tokens_per_call: int = Field(700, ge=100, le=20_000, description="The most page text from one tool call.")
    ranking: Ranking = Field("local", description="What judges results and passages.")


@dataclass(frozen=True)
class ToolResult:
    """What came of a call: the text for the model, and the chunks in it, best first."""

    text: str
    summary: str = ""
    chunks: list[Chunk] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    error: str | None = None

    @classmethod
    def failed(cls, error: str) -> "ToolResult":
        return cls(f"Error: {error}", error=error)


class Toolbox:
    """The tools of one run. What they find gathers in `run`, and keeps its ids across calls.

    `open_url` opens only what the user gave or a result or a page contained.
    """

    def __init__(self, run: Run, context: Context, options: ToolOptions | None = None) -> None:
        # Later stages then find these made, even if no call adds to them.
        self.run = run.replace(results=run.results, pages=run.pages, sources=run.sources, chunks=run.chunks)
        self._options = options or ToolOptions()
        # A call is reported as one step, so the progress of the stages within it is not.
        self._context = Context(context.runtime, embeddings=context.embeddings)
        self._known = KnownUrls(run)
        self._private = PrivateWords(run, has_folder=bool(context.settings.folder))
        self._search_failures: list[SearchFailed] = []
        self._recording = asyncio.Lock()

    def search_warnings(self) -> list[str]:
        """What went wrong with the searches. Raises SearchFailed if that left nothing to answer from."""
        if self._search_failures and not self.run.chunks and not self.run.results:
            raise self._search_failures[-1]
        return list(map(str, self._search_failures))

    def admit(self, url: str) -> None:
        """Take this URL as one that the user gave."""
        self._known.admit(url)

    async def web_search(
        self, query: str, recency: Recency | None = None, domains: Sequence[str] = ()
    ) -> str:
        arguments = {"query": query, "recency": recency, "domains": domains}
        return (await self.attempt(Call("web_search", arguments))).text

    async def open_url(self, url: str, question: str = "") -> str:
        return (await self.attempt(Call("open_url", {"url": url, "question": question}))).text

    async def attempt(self, call: Call) -> ToolResult:
        """Make a call, and give its failure as text that a model can act on."""
        try:
            return await self.make(call.checked())
        except SearchFailed as error:
            self._search_failures.append(error)
            return ToolResult.failed(str(error))
        except BadRequest as error:
            return ToolResult.failed(str(error))

    async def make(self, arguments: WebSearch | OpenUrl) -> ToolResult:
        """Make a call. Raises BadRequest, BadSetup or SearchFailed."""
        return await (self._search(arguments) if isinstance(arguments, WebSearch) else self._open(arguments))

    async def read_uploads(self, question: str = "") -> ToolResult:
        """Give the passages of the run's files that bear on a question, by default the run's."""
        work = self._work(question or self.run.question).replace(uploads=self.run.uploads, urls=[])
        files = [url for url in given_urls(self.run) if url.startswith(UPLOAD_PREFIX)]
        return await self._read_only(work.replace(intent=work.intent.replace(documents=files)))

    async def _search(self, asked: WebSearch) -> ToolResult:
        if self.run.request.disable_search:
            raise BadRequest("Search is off for this request. Leave out disable_search to use web_search.")
        if self.run.intent.needs == "documents":
            raise BadRequest("The question is about the given documents, and does not ask for a search.")
        scope, notice = self._scope_for(" ".join([asked.query, *asked.domains]))
        self._known.note_written(asked.query)
        work = self._work(asked.query, search_scope=scope, **_narrowed(self.run.request, asked))
        work = await self._through(
            (*FIND, select_urls), work.replace(plan=Plan(queries=[as_query(asked.query)]))
        )
        work = _without_own_filters(work, self.run.request)
        work, chunks = await self._gather(work)

        results, cited = work.results, {chunk.url for chunk in chunks}
        others = [result for result in results if result.url not in cited]
        text = "\n\n".join(filter(None, [self.render(chunks), _listing(others)])) or "No results."
        text = f"{text}\n\n{notice}".strip()
        summary = f"{len(results)} results, {len(chunks)} passages from {len(cited)} pages"
        return ToolResult(text, summary, chunks, [result.url for result in results])

    def _scope_for(self, query: str) -> tuple[SearchScope, str]:
        """A query with private words goes to the folder alone, with a notice. Raises BadRequest."""
        scope, private = self.run.request.search_scope, " ".join(self._private.found_in(query))
        if not private or scope == "documents":
            return scope, ""
        providers = enabled_providers(self._context.settings)
        if scope == "web" or Folder not in providers:
            raise BadRequest(f"The words of the user's files stay private. Search without: {private}")
        notice = f"Only the user's documents were searched. To search the web, leave out: {private}"
        return "documents", notice if len(providers) > 1 else ""

    async def _open(self, asked: OpenUrl) -> ToolResult:
        self._known.note_written(asked.question)
        url = self._known.as_found(asked.url)
        # Where the user's question is only the URL, the page's opening serves.
        question = asked.question or URL_IN_TEXT.sub("", self.run.question).strip() or url
        # The reader exempts the request's own URLs from its dates, which must bind a URL that was only found.
        exempt = url in self.run.request.urls or not self.run.dates
        return await self._read_only(self._work(question, urls=[url] if exempt else []).replace(urls=[url]))

    async def _read_only(self, work: Run) -> ToolResult:
        work, chunks = await self._gather(work)
        pages = work.pages
        urls = [page.url for page in pages]
        failures = "\n".join(_failure(page) for page in pages if not page.scrape_successful)
        if not chunks:
            problem = failures or "The page holds no passage on that."
            return ToolResult(f"Error: {problem}", urls=urls, error=problem)
        summary = f"{len(chunks)} passages from {shorten(chunks[0].title or chunks[0].url, 80)}"
        return ToolResult(f"{self.render(chunks)}\n\n{failures}".strip(), summary, chunks, urls)

    def render(self, chunks: Sequence[Chunk]) -> str:
        in_page_order = sorted(chunks, key=lambda chunk: chunk.position)
        return render_evidence(self.run.sources, in_page_order)

    def _work(self, question: str, **request: Any) -> Run:
        tokens = min(self.run.request.evidence_tokens or 1 << 30, self._options.tokens_per_call)
        return side_run(self.run, question, evidence_tokens=tokens, **request)

    async def _through(self, stages: Stages, work: Run) -> Run:
        shared = self._options.model_dump(include={"ranking", "max_pages"})
        for stage in stages:
            own = {name: value for name, value in shared.items() if name in stage.options.model_fields}
            work = await stage(work, self._context, **own)
        return work

    async def _gather(self, work: Run) -> tuple[Run, list[Chunk]]:
        """Read the pages not yet read, and add the best passages of all the call's pages to the run."""
        read = {page_key(page.url): page for page in self.run.pages if page.scrape_successful}
        wanted = work.urls
        again = [read[page_key(url)] for url in wanted if page_key(url) in read]
        fresh = [url for url in wanted if page_key(url) not in read]
        if fresh or work.uploads:
            # With pages in hand, one that never answers is not worth the reader's whole deadline.
            seconds = _SECONDS_FOR_SPARES if len(again) >= len(fresh) else _SECONDS_FOR_MORE
            wait = {"deadline_seconds": seconds} if again and not work.uploads else {}
            work = await read_pages(work.replace(urls=fresh), self._context, **wait)
        new_pages = work.pages
        work = await self._through(CHOOSE, understand(work).replace(pages=[*again, *new_pages]))
        async with self._recording:
            await asyncio.to_thread(self._private.learn, work.results, new_pages, work.passages)
            self._known.learn(work.results, new_pages)
            run = with_findings(self.run, work).replace(
                passages=work.passages, filters=self.run.filters | work.filters
            )
            self.run = await map_sources(run.warn(*work.warnings), self._context)
        by_text = {chunk.text: chunk for chunk in self.run.chunks}
        return work, [by_text[passage.text] for passage in work.passages if passage.text in by_text]


def _narrowed(request: Request, asked: WebSearch) -> dict[str, Any]:
    """A call's own filters can narrow the request's, but never widen them."""
    entries = request.search_domain_filter
    if asked.domains:
        try:
            sites = [str(DomainRule.parse(entry)) for entry in asked.domains]
        except ValueError as error:
            raise BadRequest(f"arguments.domains of web_search: {error}.") from None
        domains = DomainFilter.asked_in(request)
        within = [site for site in sites if domains.permits(f"https://{site}")]
        if not within:
            raise BadRequest("arguments.domains of web_search: search_domain_filter allows none of them.")
        entries = [*within, *(f"-{rule}" for rule in domains.denied)]
    return {
        "search_domain_filter": entries,
        "search_recency_filter": request.search_recency_filter or asked.recency,
    }


def _without_own_filters(work: Run, request: Request) -> Run:
    """What a call chose is neither reported as the user's filter, nor theirs to widen."""
    users = asked_filters(request)
    filters = {
        name: report.replace(value=users[name]) for name, report in work.filters.items() if name in users
    }
    is_narrower = asked_filters(work.request) != users
    warnings = [
        text for text in work.warnings if not (is_narrower and not work.results and "filters" in text)
    ]
    return work.replace(filters=filters, warnings=warnings)


def _listing(results: Sequence[Result]) -> str:
    short = [result for result in results if len(result.url) <= _LISTED_URL_CHARACTERS][:_OTHER_RESULTS]
    lines = [f"- {shorten(result.title.translate(_NO_MARKUP), 90)}: {result.url}" for result in short]
    return "\n".join(["Other results (open one before citing it):", *lines]) if lines else ""


def _failure(page: Page) -> str:
    detail = f": {shorten(page.failure_detail, 200)}" if page.failure_detail else "."
    return f"Could not read {shorten(page.url, 200)} ({page.failure_reason}){detail}"
