"""Reading a file from async code, on threads that no other stage shares."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

from citewell.reading.formats import format_of, is_isolated, read_document
from citewell.records import Download, Page

_QUICK_BYTES = 2**21
# Parsing holds the GIL, so more threads would only cost time in switching between them.
_QUICK = ThreadPoolExecutor(1, "citewell-parse")
# Kept apart, a queue of long PDFs or tables holds up no web page.
_SLOW = ThreadPoolExecutor(32, "citewell-document")


async def parse(download: Download, ocr_languages: str = "") -> Page:
    """The download's page, or a failed one."""
    file = download.body, download.final_url, download.content_type
    page = await in_thread(
        lambda cancelled: read_document(*file, ocr_languages=ocr_languages, cancelled=cancelled),
        _SLOW if len(download.body) > _QUICK_BYTES or is_isolated(format_of(*file)) else _QUICK,
    )
    return page.replace(url=download.url, final_url=download.final_url)


async def in_thread(read: Callable[[threading.Event], Page], threads: Executor = _SLOW) -> Page:
    """Cancelling this sets the event that `read` is given, which ends its child process."""
    cancelled = threading.Event()
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, read, cancelled)
    finally:
        cancelled.set()
