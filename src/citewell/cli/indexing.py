"""`citewell index`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from citewell.cli.terminal import plain, status
from citewell.models.local import LocalModels
from citewell.reading.library.library import IndexLost, Library
from citewell.reading.library.status import count_files, count_sections, count_waiting, unread_files
from citewell.reading.library.update import forget_problems
from citewell.reading.library.vectors import missing_vectors
from citewell.runtime import Runtime

_LOG_SECONDS = 10
# More than there are inference threads, so that none of them waits.
_AT_ONCE = 16


def index(*, rebuild: bool) -> None:
    async def run() -> None:
        async with Runtime() as runtime:
            if rebuild:
                runtime.get(Library).database.discard()
            try:
                await _index(runtime)
            except IndexLost:
                await _index(runtime)

    asyncio.run(run())


async def _index(runtime: Runtime) -> None:
    library, models = runtime.get(Library), runtime.get(LocalModels)

    async def files_read() -> tuple[int, int]:
        return await library.query(count_waiting), await library.query(count_files)

    # What stood in their way, such as a missing Tesseract, may be mended by now.
    await library.query(forget_problems)
    await _with_progress("Reading files", library.refresh(), files_read)
    unread = await library.query(unread_files)
    files, sections = await library.query(count_files), await library.query(count_sections)
    print(f"Files: {files:,}. Sections to search by words: {sections:,}.", flush=True)
    for is_document, heading in ((False, "Passed over"), (True, "Could not be read in full")):
        if listed := [file for file in unread if file.is_document == is_document]:
            print(f"\n{heading}: {len(listed):,}")
            print("\n".join(plain(f"  {file}") for file in listed), flush=True)

    await asyncio.to_thread(models.load, True, ("embedding",))
    if embedder := await models.embedder():
        total = await library.query(missing_vectors, embedder.name)

        async def vectors_made() -> tuple[int, int]:
            return await library.query(missing_vectors, embedder.name), total

        await _with_progress("Making vectors", library.keep_up(_AT_ONCE), vectors_made)
        print("\nThe index is up to date, by words and by meaning.")
    else:
        why = models.why_missing("embedding") or "The settings turn the search by meaning off."
        print(f"\nThe index is up to date, by words only. {why}")


async def _with_progress(
    title: str, work: Awaitable[Any], left_of: Callable[[], Awaitable[tuple[int, int]]]
) -> None:
    """A bar in a terminal, and a line now and then in a log."""
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    task, logged_at = asyncio.ensure_future(work), float("-inf")
    with Progress(*columns, console=status, transient=True, disable=not status.is_terminal) as bars:
        bar = bars.add_task(title, total=None)
        while not (await asyncio.wait([task], timeout=0.5))[0]:
            left, total = await left_of()
            bars.update(bar, completed=total - left, total=total)
            if not status.is_terminal and time.monotonic() - logged_at > _LOG_SECONDS:
                status.print(f"{title}: {total - left:,} of {total:,}")
                logged_at = time.monotonic()
    task.result()
