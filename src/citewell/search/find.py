"""Search Provider: send the run's queries and merge what comes back."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from citewell.domains import DomainFilter
from citewell.errors import SearchFailed
from citewell.events import Progress
from citewell.log import log_failure
from citewell.question.intent import understand
from citewell.records import Result, Run
from citewell.search.deduplicate import fuse, numbered, rank_score
from citewell.search.dispatch import TIMEOUT_SECONDS, Dispatch, Job, ProviderReply, SearchClient
from citewell.search.filters import asked_filters, permitted, report_filters
from citewell.search.providers import PROVIDER_NAMES, chosen_providers
from citewell.search.providers.base import Provider, ProviderFailed, Search
from citewell.search.providers.folder import Folder
from citewell.search.searches import asked_search, queries_of, without_given_urls
from citewell.stage import Context, Options, stage

if TYPE_CHECKING:
    ProviderName = str
else:
    ProviderName = Literal["auto", *PROVIDER_NAMES]

_MOST_IMAGES = 12


class FindOptions(Options):
    shown = ("providers", "combine")

    providers: list[ProviderName] = Field(
        ["auto"], description="Which of the configured providers to ask, in order. `auto` means all of them."
    )
    combine: Literal["fallback", "fusion"] = Field(
        "fallback",
        description="`fallback` asks the next web provider when one fails, lags or finds nothing. "
        "`fusion` asks all of them and merges their rankings.",
    )
    results_per_query: int = Field(10, ge=1, le=50, description="The fewest results to ask for in a query.")
    timeout_seconds: float = Field(
        TIMEOUT_SECONDS, ge=0.1, le=60, description="How long a provider may take over one search."
    )

    @field_validator("providers", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value


@stage("Search Provider", FindOptions)
async def find_results(run: Run, options: FindOptions, context: Context) -> Run:
    """Searches the web and your own documents for the question or the plan's queries."""
    # A node of the user's own may have changed the question or the plan.
    run = understand(run)
    queries = queries_of(run)
    if not queries:
        return run.replace(results=[], filters=report_filters(run, []))
    kinds = chosen_providers(options.providers, run.request.search_scope, context.runtime)
    providers = [context.runtime.get(kind) for kind in kinds]
    domains = DomainFilter.effective(run.request, context.settings)
    planned = run.plan.max_results_per_query if run.plan else 0
    count = max(options.results_per_query, planned, run.request.max_results or 0)
    searches = [asked_search(run, query, count, domains) for query in queries]

    dispatch = Dispatch(run, domains, context.runtime.get(SearchClient), options.timeout_seconds)
    web = dispatch.available([provider for provider in providers if provider.scope == "web"])
    # A focus mode is about a part of the web.
    others = [
        each for each in providers if each.scope != "web" and (run.request.search_mode == "web" or not web)
    ]
    sending = asyncio.create_task(dispatch.send(_jobs(run, searches, web, others, options)))
    try:
        from_folder, folder_problems, gaps = await _search_folder(others, searches, context)
        await sending
    finally:
        sending.cancel()
    replies = [reply for reply in dispatch.replies if not reply.job.for_images] + from_folder
    problems = [context.settings.redact(each) for each in dict.fromkeys(dispatch.problems + folder_problems)]
    for problem in dict.fromkeys(dispatch.problems):
        log_failure(context.settings.redact(problem))
    answered = any(reply.results or reply.provider.scope == "web" for reply in replies)
    if problems and not answered and not (run.intent.documents or run.earlier_evidence):
        raise SearchFailed(" ".join(problems))
    context.emit(Progress("Searched", queries))

    results = fuse(_scored(replies, domains, context), lambda result: result.url)
    pictures = [result for result in _scored(dispatch.replies, domains, context) if result.image_url]
    images = numbered(fuse(pictures, lambda result: result.image_url)[:_MOST_IMAGES])
    if run.request.return_images and not any("images" in each.capabilities.modes for each in providers):
        problems.append("No images were searched for, because none of the providers has an image search.")
    if not (results or problems or run.intent.documents):
        wider = " or wider filters" if asked_filters(run.request) else ""
        problems.append(f"The search found nothing. Try other words{wider}.")
    return run.replace(results=results, images=images, filters=report_filters(run, replies)).warn(
        *problems, *gaps
    )


async def _search_folder(
    providers: list[Provider], searches: list[Search], context: Context
) -> tuple[list[ProviderReply], list[str], list[str]]:
    """The folder's replies, its failure, and what it could not search. The web never cuts it short."""
    folder = next((each for each in providers if isinstance(each, Folder)), None)
    if folder is None:
        return [], [], []
    try:
        found, gaps = await folder.search_all(searches, context.emit)
    except ProviderFailed as failure:
        return [], [f"Search provider folder {failure}"], []
    pairs = zip(searches, found, strict=True)
    return (
        [
            ProviderReply(Job(each, [folder]), folder, folder.capabilities.fit(each), hits)
            for each, hits in pairs
        ],
        [],
        gaps,
    )


def _jobs(
    run: Run, searches: list[Search], web: list[Provider], others: list[Provider], options: FindOptions
) -> list[Job]:
    mode = run.request.search_mode
    if mode in ("news", "images"):
        # No list of sites can stand in for these two indexes.
        web = sorted(web, key=lambda provider: mode not in provider.capabilities.modes)
    teams = [[provider] for provider in web] if options.combine == "fusion" else [web]
    jobs = [Job(search, team) for search in searches for team in teams if team]
    whole = replace(searches[0], text=without_given_urls(run.question, run))
    # Computed facts are metered, and answer the question as a whole or not at all.
    jobs += [Job(whole, [provider]) for provider in others if provider.scope == "facts"]
    with_images = [provider for provider in web if "images" in provider.capabilities.modes]
    if run.request.return_images and mode != "images" and with_images:
        jobs.append(Job(replace(searches[0], mode="images"), with_images, for_images=True))
    return jobs


def _scored(replies: Sequence[ProviderReply], domains: DomainFilter, context: Context) -> list[Result]:
    """Even without Filter Engine, results keep to the operator's lists, and citable snippets to all."""
    operators = DomainFilter.operators(context.settings)
    return [
        result.replace(
            score=rank_score(result.rank),
            queries=[reply.job.search.text],
            snippet_is_evidence=domains.permits(result.url)
            and (reply.provider.scope == "facts" or reply.job.search.mode != "web"),
        )
        for reply in replies
        for result in reply.results
        if permitted(result, operators)
    ]
