"""`citewell read`."""

import asyncio
import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

from citewell.cli.terminal import plain, print_json, status
from citewell.domains import DomainFilter
from citewell.reading.failures import Limits, NotRead, too_large
from citewell.reading.parsing import parse
from citewell.records import Download, Page
from citewell.runtime import Runtime
from citewell.tasks import map_in_order
from citewell.urls import FOLDER_PREFIX, UPLOAD_PREFIX

_AT_ONCE = 8


def read(places: Sequence[str], *, as_json: bool) -> bool:
    """Print each page in the order given, and say whether any could be read."""

    async def read_all() -> bool:
        any_read = False
        async with Runtime() as runtime:
            async for page in map_in_order(partial(_read, runtime), places, _AT_ONCE):
                any_read |= page.scrape_successful
                _print(page, as_json=as_json)
        return any_read

    # Parsing makes many small objects and few cycles. Looking for those would take a tenth of the time.
    gc.freeze()
    gc.set_threshold(50_000)
    return asyncio.run(read_all())


async def _read(runtime: Runtime, place: str) -> Page:
    if place.startswith(FOLDER_PREFIX):
        from citewell.reading.library.library import Library

        return await runtime.get(Library).read(place)
    if "://" in place:
        from citewell.reading.web import Web  # Slow to import, and files do without.

        return await runtime.get(Web).read(place, DomainFilter.operators(runtime.settings))
    try:
        file = _open_file(place)
    except NotRead as failure:
        return failure.page(place)
    return (await parse(file, runtime.settings.ocr_languages)).replace(final_url=None)


def _open_file(place: str) -> Download:
    try:
        with Path(place).open("rb") as file:
            body = file.read(Limits.body_bytes + 1)
    except OSError as error:
        detail = f"{error.strerror}. Give the path of a file, or a URL that starts with https://."
        raise NotRead("invalid_url", detail) from None
    if len(body) > Limits.body_bytes:
        raise too_large(Limits.body_bytes)
    name = UPLOAD_PREFIX + quote(Path(place).name, errors="replace")
    return Download(url=place, final_url=name, content_type="", body=body)


def _print(page: Page, *, as_json: bool) -> None:
    if as_json:
        print_json(page.model_dump(mode="json"))
    elif page.scrape_successful:
        status.print(plain(f"{page.title} ({page.url})"))
        print(plain(page.text), end="\n\n", flush=True)
        for sentence in page.unread:
            status.print(plain(sentence))
    else:
        status.print(plain(f"{page.url} was not read ({page.failure_reason}). {page.failure_detail or ''}"))
