"""The documents that are not on the web: a run's uploads and the operator's folder. No other file is read."""

from hashlib import sha256
from urllib.parse import quote

from citewell.cache import SharedCache
from citewell.errors import BadSetup
from citewell.reading.failures import NotRead, too_large
from citewell.reading.library.library import Library
from citewell.reading.library.listing import may_name_files, named_files
from citewell.reading.parsing import parse
from citewell.reading.web import Web
from citewell.records import Download, Page, Request, Run
from citewell.runtime import Resource, Runtime
from citewell.stage import Context
from citewell.urls import FOLDER_PREFIX, UPLOAD_PREFIX

_CACHED_CHARACTERS = 20_000_000
_CACHED_SECONDS = 900
# Of a shorter file, the ranking model reads every passage anyway.
_SEARCHED_FROM_CHARACTERS = 6000


def uploads_of(run: Run) -> dict[str, Download]:
    """Each upload under a URL of its own. The second file called a.pdf is `upload:///2/a.pdf`."""
    found: dict[str, Download] = {}
    for number, upload in enumerate(run.uploads, 1):
        name = quote(upload.name, safe="", errors="replace")
        url = UPLOAD_PREFIX + (f"{number}/{name}" if UPLOAD_PREFIX + name in found else name)
        found[url] = Download(url=url, final_url=url, content_type="", body=upload.content)
    return found


def given_urls(run: Run) -> list[str]:
    """The files and links that this turn is about. One from an earlier turn counts if the intent says so."""
    if run.intent.needs in ("last_answer", "nothing"):
        return []
    new = [url for url, upload in zip(uploads_of(run), run.uploads, strict=True) if not upload.turns_ago]
    return list(dict.fromkeys([*run.intent.documents, *new, *run.request.urls]))


def with_uploads(run: Run, urls: list[str]) -> list[str]:
    """The URLs without repeats, after those of this turn's uploads that they do not name."""
    files = [url for url in given_urls(run) if url in uploads_of(run) and url not in urls]
    return list(dict.fromkeys([*files, *urls]))


def upload_at(url: str, run: Run, context: Context) -> Download:
    """The run's upload with this URL. Raises NotRead if there is none, or it is too large."""
    upload, limit = uploads_of(run).get(url), context.runtime.get(Web).limits.body_bytes
    if upload is None:
        raise NotRead("invalid_url", "No file of this name came with the request.")
    if len(upload.body) > limit:
        raise too_large(limit)
    return upload


class ParsedUploads(Resource):
    """A conversation brings its files to every turn."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pages: SharedCache[Page] = SharedCache(
            _CACHED_CHARACTERS,
            _CACHED_SECONDS,
            size=lambda page: len(page.text) + 1000,
            keep=lambda page: page.scrape_successful,
        )


async def read_upload(url: str, run: Run, context: Context) -> Page:
    try:
        upload = upload_at(url, run, context)
        key = url, sha256(upload.body).digest()
        languages = context.settings.ocr_languages
        return await context.runtime.get(ParsedUploads).pages.get(key, lambda: parse(upload, languages))
    except NotRead as failure:
        return failure.page(url)


async def named_in_folder(message: str, request: Request, context: Context) -> list[str]:
    """The URLs of the folder's files that a message names, if the request may search the folder."""
    settings = context.settings
    is_searched = request.search_scope != "web" and not request.disable_search
    if not (
        settings.folder and "folder" in settings.provider_names and is_searched and may_name_files(message)
    ):
        return []
    library = context.runtime.get(Library)
    try:
        await library.refresh(context.emit)
        return await library.query(named_files, message, request.subfolder)
    except BadSetup:  # The search meets it too, and reports it.
        return []


async def with_named_files_searched(run: Run, context: Context) -> Run:
    """Add a result for each long, named file of the folder, with the passages that match by meaning."""
    long = {page.url for page in run.pages if len(page.text) > _SEARCHED_FROM_CHARACTERS}
    named = [url for url in run.intent.documents if url.startswith(FOLDER_PREFIX) and url in long]
    if not (named and context.settings.folder) or run.intent.whole:
        return run
    library = context.runtime.get(Library)
    try:
        embedder, _ = await library.embedder()
        found = [one for url in named for one in await library.search(run.intent.text, url, 1, embedder)]
    except BadSetup:  # The files are read without the index.
        found = []
    results = [*found, *(one for one in run.results if one.url not in named)]
    return run.replace(results=[one.replace(rank=rank) for rank, one in enumerate(results, 1)])


async def read_from_folder(url: str, context: Context) -> Page:
    if context.settings.folder is None:
        why = "No folder is shared." if context.runtime.is_for_visitors else "CITEWELL_FOLDER is not set."
        return NotRead("invalid_url", why).page(url)
    return await context.runtime.get(Library).read(url)
