"""Webpage Reader: a run's URLs and uploads become pages."""

import asyncio
from collections import Counter
from urllib.parse import unquote

from citewell.dates import DATE_FIELDS
from citewell.domains import DomainFilter
from citewell.events import Progress
from citewell.evidence.ahead import ranking_ahead
from citewell.languages import is_written_in
from citewell.reading.failures import NotRead
from citewell.reading.formats.raw_file import RawFile
from citewell.reading.local import (
    given_urls,
    read_from_folder,
    read_upload,
    with_named_files_searched,
    with_uploads,
)
from citewell.reading.waiting import ReaderOptions, wait_for_enough
from citewell.reading.web import Web
from citewell.records import FilterReport, Page, Run
from citewell.stage import Context, stage
from citewell.text import shorten, terms
from citewell.urls import FOLDER_PREFIX, UPLOAD_PREFIX, is_local

# How many results are opened when no URL Selector has chosen.
TOP_RESULTS = 8
# From these log-odds, a result's title and snippet all but answer the question.
_PROMISING_ODDS = 4.4
# A question with fewer content words may name a topic, which every result matches.
_DETAILED_WORDS = 5
_FILTER_OF = dict.fromkeys(DATE_FIELDS, "outside_dates") | {"search_language_filter": "other_language"}
_ABANDONED = NotRead("not_waited_for", "It had not arrived when the run went on.")


@stage("Webpage Reader", ReaderOptions)
async def read_pages(run: Run, options: ReaderOptions, context: Context) -> Run:
    """Reads web pages, PDFs and attached files as clean text."""
    web = context.runtime.get(Web)
    domains = DomainFilter.effective(run.request, context.settings)
    top = [result.url for result in run.results][:TOP_RESULTS]
    given = set(given_urls(run))
    links = [url for url in given_urls(run) if not url.startswith(UPLOAD_PREFIX)]
    urls = with_uploads(run, run.urls if run.has("urls") else [*links, *top])
    titles = {result.url: result.title for result in run.results}

    async def read(url: str) -> Page:
        page = await _read(url, run, domains, context)
        page = page if url in given or not page.scrape_successful else _filtered(page, run)
        return _titled(page, titles.get(url))

    reads = {url: asyncio.create_task(read(url)) for url in urls}
    spare = {url: task for url, task in reads.items() if url not in given and not is_local(url)}
    try:
        with ranking_ahead(run, spare.values(), context):
            slow = set(filter(web.was_recently_slow, spare))
            await wait_for_enough(spare, slow, _sides(run), _promising(run), options)
        await asyncio.gather(*(task for url, task in reads.items() if url not in spare))
        pages = [
            task.result() if task.done() else _titled(_ABANDONED.page(url), titles.get(url))
            for url, task in reads.items()
        ]
    except BaseException:
        for task in reads.values():
            task.cancel()
        await asyncio.gather(*reads.values(), return_exceptions=True)
        raise
    for url, task in spare.items():
        if not task.done():
            web.abandon(url, task)

    if pages:
        good = [page.url for page in pages if page.scrape_successful]
        context.emit(Progress(f"Read {len(good)} page{'' if len(good) == 1 else 's'}", good))
    run = run.replace(pages=pages, filters=_filter_reports(run, pages)).warn(*_warnings(pages, given))
    return await with_named_files_searched(run, context)


async def _read(url: str, run: Run, domains: DomainFilter, context: Context) -> Page:
    if url.startswith(FOLDER_PREFIX):
        return await read_from_folder(url, context)
    if url.startswith(UPLOAD_PREFIX):
        return await read_upload(url, run, context)
    web = context.runtime.get(Web)
    return await web.read(url, domains, fresh=wants_fresh_pages(run), language=run.language)


def wants_fresh_pages(run: Run) -> bool:
    """A cached page is minutes old at most, which is fresh enough where the planner only guessed a week."""
    guessed = run.plan.recency if run.plan else None
    return bool(run.request.search_recency_filter) or guessed in ("hour", "day")


def _filtered(page: Page, run: Run) -> Page:
    """A page can break a filter that its search result passed."""
    days = [day for day in (page.published_date, page.last_updated) if day]
    if days and not any(map(run.dates.permits, days)):
        detail = f"It is dated {days[0]}, outside the dates asked for."
        return NotRead("outside_dates", detail).mark_failed(page)
    if wanted := run.request.search_language_filter:
        # A page may open with a notice or an abstract in another language than its own.
        samples = (page.text, page.text[len(page.text) // 2 :])
        if all(is_written_in(sample, wanted) is False for sample in samples):
            return NotRead("other_language", "It is not in a language that was asked for.").mark_failed(page)
    return page


def _filter_reports(run: Run, pages: list[Page]) -> dict[str, FilterReport]:
    """The reports on the filters, with what reading the pages has added."""
    reasons: Counter[str | None] = Counter(page.failure_reason for page in pages)
    reports = dict(run.filters)
    for name, report in run.filters.items():
        if name in _FILTER_OF and (removed := reasons[_FILTER_OF[name]]):
            note = f"{report.note} Removed {removed} of {len(pages)} pages after reading them."
            reports[name] = report.replace(applied="here", note=note.strip())
        elif name == "search_domain_filter" and report.applied == "not_applied" and pages:
            note = f"{report.note} No page outside it was read."
            reports[name] = report.replace(applied="here", note=note.strip())
    return reports


def _titled(page: Page, result_title: str | None) -> Page:
    """A page with no title of its own has none or its file's name, and the search result's is better."""
    own = page.title if page.title != RawFile(b"", page.final_url or page.url, "").name else ""
    return page.replace(title=own or result_title or page.title or _name(page.url))


def _sides(run: Run) -> list[set[str]]:
    """For a question in parts, the URLs that each of its searches found, and those that name each part."""
    if not run.intent.parts:
        return []
    results, queries = run.results, dict.fromkeys(query for result in run.results for query in result.queries)
    return [
        *({result.url for result in results if query in result.queries} for query in queries),
        *(
            {one.url for one in results if part.is_named_in(f"{one.title} {one.url}")}
            for part in run.intent.parts
        ),
    ]


def _promising(run: Run) -> set[str]:
    """For a question about one detail, the URLs whose results seem to hold it."""
    asked = run.intent
    if asked.kind != "fact" or asked.parts or len(set(terms(asked.text))) < _DETAILED_WORDS:
        return set()
    return {one.url for one in run.results if (one.log_odds or 0) > _PROMISING_ODDS}


def _name(url: str) -> str:
    return shorten(unquote(url.rpartition("/")[2]) if is_local(url) else url, 200)


def _warnings(pages: list[Page], given: set[str]) -> list[str]:
    failed = [page for page in pages if not page.scrape_successful]
    warnings = [
        f"Could not read {_name(page.url)} ({page.failure_reason}). {page.failure_detail or ''}".rstrip()
        for page in failed
        if page.url in given
    ]
    warnings += [
        f"{_name(page.url)} was read only in part. {' '.join(page.unread)}"
        for page in pages
        if page.unread and page.scrape_successful and (page.url in given or is_local(page.url))
    ]
    if len(failed) == len(pages) > len(warnings):
        counts = Counter(page.failure_reason for page in failed).most_common()
        example = next(page.failure_detail for page in failed if page.failure_reason == counts[0][0])
        summary = ", ".join(f"{count} {reason}" for reason, count in counts)
        warnings.append(f"No page could be read ({summary}). {example or ''}".rstrip())
    return warnings
