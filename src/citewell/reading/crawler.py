"""The reader in five visible steps, over the code that Webpage Reader runs."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from citewell.domains import DomainFilter
from citewell.errors import BadRequest
from citewell.reading.failures import NotRead
from citewell.reading.formats import format_of, is_isolated
from citewell.reading.local import read_from_folder, upload_at, with_uploads
from citewell.reading.parsing import parse
from citewell.reading.web import Web
from citewell.records import Download, Page, Run
from citewell.stage import Context, Options, stage
from citewell.urls import FOLDER_PREFIX, UPLOAD_PREFIX, find_urls, is_local

MAX_URLS = 100
_ADDRESS = re.compile(r"\w:/|\w\.[a-z]{2}")

T = TypeVar("T")


@stage("URL Guard", Options)
async def guard_urls(run: Run, options: Options, context: Context) -> Run:
    """Lets through only public web addresses that the domain filters permit."""
    web, domains = context.runtime.get(Web), DomainFilter.effective(run.request, context.settings)

    async def check(url: str) -> None:
        if not is_local(url):
            await web.check(url, domains)

    urls = _urls_to_open(run)
    refused = list(filter(None, await _each(urls, check)))
    passed = [url for url in urls if all(page.url != url for page in refused)]
    return _with_pages(run, refused).replace(urls=passed)


@stage("HTTP Fetcher", Options)
async def fetch_urls(run: Run, options: Options, context: Context) -> Run:
    """Downloads each URL politely, checking every redirect."""
    web, domains = context.runtime.get(Web), DomainFilter.effective(run.request, context.settings)

    async def fetch(url: str) -> Download | Page:
        if url.startswith(FOLDER_PREFIX):
            return await read_from_folder(url, context)
        if url.startswith(UPLOAD_PREFIX):
            return upload_at(url, run, context)
        return await web.download(url, domains)

    outcomes: list[Download | Page] = await _each(with_uploads(run, _urls_to_open(run)), fetch)
    downloads = [outcome for outcome in outcomes if isinstance(outcome, Download)]
    pages = [outcome for outcome in outcomes if isinstance(outcome, Page)]
    pages += await asyncio.to_thread(lambda: [_placeholder(download) for download in downloads])
    return _with_pages(run, pages).replace(downloads=downloads)


@stage("HTML Cleaner", Options, needs="downloads")
async def clean_html(run: Run, options: Options, context: Context) -> Run:
    """Turns HTML and text downloads into clean Markdown."""
    return await _parse_downloads(run, "HTML Cleaner", context)


@stage("PDF Extractor", Options, needs="downloads")
async def extract_pdf(run: Run, options: Options, context: Context) -> Run:
    """Turns PDFs, office files, mail and pictures into text."""
    return await _parse_downloads(run, "PDF Extractor", context)


@stage("Browser Fallback", Options, needs="downloads")
async def render_in_browser(run: Run, options: Options, context: Context) -> Run:
    """Opens the pages that need JavaScript in a guarded browser."""
    web, domains = context.runtime.get(Web), DomainFilter.effective(run.request, context.settings)
    urls = {page.url for page in run.pages if _needs_browser(page)}
    shells = {download.url: download for download in run.downloads if download.url in urls}
    pages = await _each(shells, lambda url: web.render(shells[url], domains))
    return _without_downloads(_with_pages(run, pages), urls)


def _typed_urls(run: Run) -> list[str]:
    """All that the user offered as a URL, in order, so that `ftp://x` gets a reason too."""
    request = run.request
    words = request.query.split()
    if not request.urls and not run.uploads:
        return with_uploads(run, words)
    others = [word for word in words if "://" in word and not find_urls(word)]
    if not others:
        return with_uploads(run, request.urls)
    written = [url for word in words for url in find_urls(word) or [word] if url in request.urls + others]
    return with_uploads(run, written + request.urls)


def _urls_to_open(run: Run) -> list[str]:
    urls = _typed_urls(run) if not run.has("urls") else run.urls
    if len(urls) > MAX_URLS:
        raise BadRequest(f"The input holds {len(urls)} URLs or words. Give at most {MAX_URLS} URLs.")
    if not run.has("urls") and not run.uploads and not any(map(_ADDRESS.search, urls)):
        raise BadRequest("The input holds no URL. This flow reads URLs and files: ask questions in another.")
    return urls


async def _each(urls: Iterable[str], step: Callable[[str], Awaitable[T]]) -> list[T | Page]:
    """Run a step for all URLs at once. One that fails gives a failed page."""

    async def attempt(url: str) -> T | Page:
        try:
            return await step(url)
        except NotRead as failure:
            return failure.page(url)

    return await asyncio.gather(*map(attempt, urls))


def _node_for(download: Download) -> str:
    # HTML Cleaner takes the unknown types too, and gives them their failure reason.
    kind = format_of(download.body, download.final_url, download.content_type)
    return "PDF Extractor" if is_isolated(kind) else "HTML Cleaner"


def _placeholder(download: Download) -> Page:
    """Stands for a download until a node reads it, so that it cannot vanish if that node was removed."""
    failure = NotRead("unsupported_type", f"Downloaded, but not read yet: that takes {_node_for(download)}.")
    page = Page(url=download.url, final_url=download.final_url, content_type=download.content_type)
    return failure.mark_failed(page)


async def _parse_downloads(run: Run, node: str, context: Context) -> Run:
    mine = await asyncio.to_thread(lambda: [one for one in run.downloads if _node_for(one) == node])
    pages = await asyncio.gather(*(parse(download, context.settings.ocr_languages) for download in mine))
    return _without_downloads(
        _with_pages(run, pages), {page.url for page in pages if not _needs_browser(page)}
    )


def _needs_browser(page: Page) -> bool:
    return page.failure_reason == "needs_browser" and not is_local(page.url)


def _without_downloads(run: Run, urls: set[str]) -> Run:
    return run.replace(downloads=[download for download in run.downloads if download.url not in urls])


def _with_pages(run: Run, pages: list[Page]) -> Run:
    """Add or replace pages, keeping the order in which their URLs were given."""
    by_url = {page.url: page for page in [*run.pages, *pages]}
    order = dict.fromkeys([*_typed_urls(run), *run.urls, *by_url])
    return run.replace(pages=[by_url[url] for url in order if url in by_url])
