"""The folder's index as runs use it: updated on demand, with a warning for what it lacks."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from citewell.errors import BadSetup
from citewell.events import Listener, Progress
from citewell.languages import UNKNOWN, detect_language
from citewell.models.embedder import Embedder
from citewell.models.local import LocalModels
from citewell.reading.failures import NotRead
from citewell.reading.folder import FolderFiles, path_of
from citewell.reading.library.database import Database, is_damaged
from citewell.reading.library.listing import listing_of
from citewell.reading.library.ranking import CANDIDATES, by_words, results_of
from citewell.reading.library.status import count_files, count_waiting
from citewell.reading.library.update import stored_page, update
from citewell.reading.library.vectors import Vector, Vectors, is_nearly_done, make_vectors, missing_vectors
from citewell.reading.library.watch import Watch
from citewell.reading.parsing import in_thread
from citewell.records import Page, Result
from citewell.runtime import Resource, Runtime

P = ParamSpec("P")
T = TypeVar("T")

# Up to this size, a look at every file takes some milliseconds, so each question has one.
WATCHED_FROM_FILES = 2000
# Network drives report no changes, so a watched folder is also looked through this often while it is in use.
_RESCAN_SECONDS = 60
# How long a server's questions wait for one update, before they are answered from what has been read.
PATIENCE_SECONDS = 10
# The vectors of so few sections, about a second's work, are waited for.
_FEW_SECTIONS = 100
_FEW_SECTIONS_SECONDS = 5
_REPORT_SECONDS = 2


class IndexLost(BadSetup):
    """The index was damaged and has been thrown away. The next use builds it again."""


class Library(Resource):
    """It belongs to the operator. A stage may use it only where `context.settings.folder` is set."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._vectors = Vectors()
        # How long questions wait for one update.
        self.patience = float("inf")
        self._stop = threading.Event()
        self._updating: asyncio.Task[None] | None = None
        self._embedding: asyncio.Task[None] | None = None
        # When the running update began, and when the last finished one did.
        self._began_at = self._current_at = float("-inf")
        self._updater = ThreadPoolExecutor(1, "citewell-index")
        self._watcher = ThreadPoolExecutor(1, "citewell-watch")

    @cached_property
    def files(self) -> FolderFiles:
        if self.settings.folder is None:
            raise BadSetup("There is no folder to search. Set CITEWELL_FOLDER.")
        return FolderFiles(self.settings.folder, self.settings.home, self.settings.ocr_languages)

    @cached_property
    def database(self) -> Database:
        return Database(self.settings.home, self.files.root)

    def serve(self) -> None:
        """Start indexing for a server, whose questions do not wait long for it."""
        self.patience = PATIENCE_SECONDS
        self.keep_up()

    def keep_up(self, at_once: int = 1) -> asyncio.Task[None]:
        """In the background, look through the folder if that is due, and make the missing vectors."""
        if not self._embedding or self._embedding.done():
            self._embedding = _in_background(self._embed(at_once))
        return self._embedding

    async def refresh(self, emit: Listener = lambda event: None) -> list[str]:
        """Take in the folder's changes. Returns a warning if a server could not wait for that."""
        changed_at = await self._last_change()
        while self._current_at < changed_at or await self.query(count_waiting) > 0:
            updating = self._start_update()
            left = self._began_at + self.patience - time.monotonic()
            if (await asyncio.wait([updating], timeout=max(min(left, _REPORT_SECONDS), 0)))[0]:
                updating.result()
                continue
            total = await self.query(count_files)
            done = f"{total - await self.query(count_waiting):,} of {total:,} files"
            if left <= _REPORT_SECONDS:
                return [
                    f"The folder is still being indexed ({done}), so the search may have missed something."
                ]
            emit(Progress("Indexing the folder", [done]))
        return []

    async def embedder(self) -> tuple[Embedder | None, list[str]]:
        """The model to search by meaning with, and a warning if that search is not yet complete."""
        models = self.runtime.get(LocalModels)
        if (embedder := await models.embedder()) is None:
            return None, list(filter(None, [models.why_missing("embedding")]))
        missing = await self.query(missing_vectors, embedder.name)
        if missing and await self.query(is_nearly_done, embedder.name, _FEW_SECTIONS):
            await asyncio.wait([self.keep_up()], timeout=_FEW_SECTIONS_SECONDS)
            missing = await self.query(missing_vectors, embedder.name)
        warning = (
            f"{missing:,} sections of the folder were searched by their words alone, as their vectors are "
            "not yet made. `citewell index` makes them and waits."
        )
        return embedder, [warning] if missing else []

    async def search(self, query: str, within: str, count: int, embedder: Embedder | None) -> list[Result]:
        """The best files of the index as it stands. `within` is a subfolder's path or one file's URL."""
        meaning: dict[int, float] = {}
        words = asyncio.ensure_future(self.query(by_words, query, within))
        # An English model's vector of other words is noise.
        if embedder and (embedder.multilingual or detect_language(query) in ("en", UNKNOWN)):
            vector: Vector = await embedder.embed(query, urgent=True)
            near = await self.query(self._vectors.nearest, embedder.name, vector, within, CANDIDATES)
            meaning = {section: cosine for section, cosine in near.items() if cosine > embedder.least_cosine}
        return await self.query(results_of, query, await words, meaning, within, count)

    async def read(self, url: str) -> Page:
        """A file's page, or the list of files for a URL that ends with a slash."""
        if url.endswith("/"):
            await self.refresh()
            return await self.query(listing_of, path_of(url).strip("/"))
        with suppress(NotRead, BadSetup):  # Reading the file itself will do, or tell why not.
            if self.database.exists() and (page := await self.query(stored_page, self.files, url)):
                return page
        return await in_thread(partial(self.files.read, url))

    async def query(
        self, ask: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a function with a connection to the index, off the event loop."""

        def connected() -> T:
            with self.database.open() as db:
                return ask(db, *args, **kwargs)

        return await asyncio.to_thread(self._guarded, connected)

    async def aclose(self) -> None:
        self._stop.set()
        for task in filter(None, [self._embedding, self._updating]):
            task.cancel()
        self._updater.shutdown(wait=False)
        if "_watch" in vars(self):
            self._watcher.submit(self._watch.close)
        self._watcher.shutdown(wait=False)

    @cached_property
    def _watch(self) -> Watch:
        return Watch(self.files)

    async def _last_change(self) -> float:
        if await self.query(count_files) < WATCHED_FROM_FILES:
            return time.monotonic()
        return await asyncio.get_running_loop().run_in_executor(self._watcher, self._watch.last_change)

    def _start_update(self) -> asyncio.Task[None]:
        if not self._updating or self._updating.done():
            self._began_at = time.monotonic()
            self._updating = _in_background(self._update())
        return self._updating

    async def _update(self) -> None:
        await asyncio.get_running_loop().run_in_executor(
            self._updater, self._guarded, lambda: update(self.files, self.database, self._stop)
        )
        self._current_at = self._began_at

    async def _embed(self, at_once: int) -> None:
        if time.monotonic() - self._current_at > _RESCAN_SECONDS:
            await self._last_change()  # A watch that starts after the update would call for another.
            await asyncio.shield(self._start_update())
        embedder = await self.runtime.get(LocalModels).embedder()
        if embedder and await self.query(missing_vectors, embedder.name) > 0:
            await make_vectors(self.database, embedder, at_once)

    def _guarded(self, work: Callable[[], T]) -> T:
        if not self.files.root.is_dir():
            raise BadSetup("There is no folder to search. Set CITEWELL_FOLDER to one that exists.")
        try:
            return work()
        except (sqlite3.Error, OSError) as error:
            if isinstance(error, sqlite3.Error) and is_damaged(error):
                self.database.discard()
                raise IndexLost(
                    "The folder's index was damaged, and will be built again. Try again."
                ) from None
            cause = getattr(error, "strerror", None) or error
            raise BadSetup(
                f"The folder cannot be indexed: {cause}. Check that CITEWELL_FOLDER can be read, and that "
                "CITEWELL_HOME can be written and has room."
            ) from None


def _in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    # Mark a failure as retrieved: the next caller that needs the work tries it again.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
