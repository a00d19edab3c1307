"""Turn the bytes of a web page or a document into a Page."""

import logging
import threading
from functools import partial
from pkgutil import resolve_name

from citewell import markdown
from citewell.reading.failures import NotRead
from citewell.reading.formats.detect import Format, format_of, is_isolated, is_readable_name
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page
from citewell.text import shorten

__all__ = ["NotRead", "Page", "RawFile", "format_of", "is_isolated", "is_readable_name", "read_document"]

_USUAL_TYPES = {
    "html": "text/html",
    "pdf": "application/pdf",
    "notebook": "application/x-ipynb+json",
    "mail": "message/rfc822",
}
_log = logging.getLogger(__name__)


def read_document(
    body: bytes,
    url: str,
    content_type: str = "",
    *,
    ocr_languages: str = "",
    cancelled: threading.Event | None = None,
) -> Page:
    """Read a body as Markdown. Bad input gives a failed Page, never an error. Safe in any thread.

    `ocr_languages` is the setting of that name. Setting `cancelled` stops a child process that reads it.

    >>> read_document(b"port;ships\\nOslo;3", "ports.csv").text.splitlines()
    ['| port | ships |', '| --- | --- |', '| Oslo | 3 |']
    """
    file = RawFile(body, url, content_type, ocr_languages)
    kind = format_of(body, url, content_type)
    if not is_isolated(kind):
        return read_in_process(file, kind)
    from citewell.reading.formats.isolation import run_isolated

    try:
        reply = run_isolated(partial(_read_as_json, file, kind), cancelled or threading.Event())
    except NotRead as failure:
        return failure.mark_failed(Page(url=url, title=file.name, content_type=file.media_type))
    return Page.model_validate_json(reply)


def _read_as_json(file: RawFile, kind: Format | None) -> bytes:
    return read_in_process(file, kind).model_dump_json().encode()


def read_in_process(file: RawFile, kind: Format | None) -> Page:
    """As `read_document`, with no child process and so with no limit on memory or time."""
    try:
        if not file.body:
            raise NotRead("empty", "It has no content.")
        if kind is None:
            raise file.unsupported()
        # Each format's library is loaded when it is first needed.
        page: Page = resolve_name(kind if ":" in kind else f"{__name__}.{kind}:read")(file)
        if page.scrape_successful and not page.text:
            page = NotRead("empty", " ".join(page.unread) or "It holds no text.").mark_failed(page)
    except NotRead as failure:
        page = failure.page(file.url)
    except ImportError as error:
        page = NotRead("unreadable", f"The reader {kind} cannot be loaded: {error}.").page(file.url)
    except Exception as error:  # Parsers meet damaged files with errors of every kind.
        _log.debug("A %s document could not be parsed", kind, exc_info=True)
        detail = f"It is damaged, or is not what its name or type says ({type(error).__name__})."
        page = NotRead("unreadable", detail).page(file.url)
    return page.replace(
        url=file.url,
        content_type=page.content_type or _USUAL_TYPES.get(kind or "", file.media_type),
        title=shorten(markdown.visible(page.title or file.name), 300),
        author=shorten(page.author or "", 300) or None,
    )
