"""When to stop waiting for pages, so that one slow site never holds up the answer."""

import asyncio
import math
from collections.abc import Collection, Mapping, Sequence

from pydantic import Field

from citewell.records import Page
from citewell.stage import Options

# With no more URLs than this, none is spare.
FEW_URLS = 3
USUAL_SHARE = 0.5
# Cached or nearby pages can be enough at once. The others still get the time that a fetch takes.
USUAL_FETCH_SECONDS = 0.45


class ReaderOptions(Options):
    shown = ("enough_share", "deadline_seconds")

    enough_share: float = Field(
        USUAL_SHARE,
        ge=0.1,
        le=1,
        description="Go on once this share of the pages is read. Pages that fail are left out of the count.",
    )
    best_pages: int = Field(
        1, ge=0, le=100, description="How many of the best-ranked pages get the extra wait."
    )
    extra_wait_seconds: float = Field(
        0.2, ge=0, le=30, description="How long to wait for the best-ranked pages once enough others are in."
    )
    patience_seconds: float = Field(
        1.5, ge=0, le=60, description="Go on with too few pages when no new one has come for this long."
    )
    deadline_seconds: float = Field(
        8,
        ge=0.1,
        le=60,
        description="The longest wait for search results' pages. Files and URLs that the user gave are "
        "always waited for.",
    )


async def wait_for_enough(
    reads: Mapping[str, asyncio.Task[Page]],
    recently_slow: Collection[str],
    sides: Sequence[Collection[str]],
    promising: Collection[str],
    options: ReaderOptions,
) -> None:
    """Return when it no longer pays to wait. `reads` go best first.

    Each of the `sides` of a comparison wants one of its URLs. Two `promising` pages are enough by themselves,
    unless the options ask for more than the usual share.
    """
    clock = asyncio.get_running_loop().time
    started = clock()
    arrivals: dict[str, float] = {}
    enough_at = None
    while pending := [url for url, read in reads.items() if not read.done()]:
        now = clock() - started
        for url, read in reads.items():
            if read.done() and read.result().scrape_successful:
                arrivals.setdefault(url, now)
        if len(arrivals.keys() & promising) >= 2 and options.enough_share <= USUAL_SHARE:
            return
        alive = [url for url in reads if url in arrivals or url in pending]
        expected = [url for url in alive if url not in recently_slow] or alive
        awaited = {url for url in expected if url not in arrivals}
        share = options.enough_share if len(reads) > FEW_URLS else 1
        side_is_missing = any(arrivals.keys().isdisjoint(side) and awaited & set(side) for side in sides)

        stop = options.deadline_seconds
        if len(arrivals) >= math.ceil(share * len(expected)) and not side_is_missing:
            enough_at = enough_at or max(now, USUAL_FETCH_SECONDS)
            if not awaited:
                return
            best_is_out = awaited & set(expected[: options.best_pages])
            stop = min(stop, enough_at + (options.extra_wait_seconds if best_is_out else 0))
        elif arrivals:
            stop = min(stop, max(arrivals.values()) + options.patience_seconds)
        if now >= stop:
            return
        waiting = [reads[url] for url in pending]
        await asyncio.wait(waiting, timeout=stop - now, return_when=asyncio.FIRST_COMPLETED)
