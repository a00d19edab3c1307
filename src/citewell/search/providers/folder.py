"""The operator's own documents, searched through their index."""

import asyncio
from collections.abc import Sequence

from citewell.errors import BadRequest, BadSetup
from citewell.events import Listener
from citewell.reading.library.library import IndexLost, Library
from citewell.reading.library.listing import asks_for_listing, listing_of
from citewell.reading.library.status import has_files, has_text, unread_files, unread_warning
from citewell.records import Result
from citewell.search.providers.base import Provider, ProviderFailed, Search
from citewell.text import shorten


class Folder(Provider):
    name = "folder"
    setting = "folder"
    scope = "documents"

    async def fetch(self, search: Search) -> list[Result]:
        found, _ = await self.search_all([search], lambda event: None)
        return found[0]

    async def search_all(
        self, searches: Sequence[Search], emit: Listener
    ) -> tuple[list[list[Result]], list[str]]:
        """The results of each search, and warnings about what could not be searched."""
        try:
            try:
                return await self._search_all(searches, emit)
            except IndexLost:
                return await self._search_all(searches, emit)
        except BadSetup as error:
            raise ProviderFailed("refused", f"failed. {error}") from None

    async def _search_all(
        self, searches: Sequence[Search], emit: Listener
    ) -> tuple[list[list[Result]], list[str]]:
        library, first = self.runtime.get(Library), searches[0]
        unfinished = await library.refresh(emit)
        unread = unread_warning(await library.query(unread_files, first.subfolder), first.text)
        if not unfinished and not await library.query(has_text, first.subfolder):
            if first.subfolder and not await library.query(has_files, first.subfolder):
                raise BadRequest(
                    f"subfolder cannot be {shorten(first.subfolder, 60)!r}: the folder has no files there. "
                    "Check its spelling and its capitals."
                )
            advice = unread or "Point CITEWELL_FOLDER at a folder of documents."
            raise ProviderFailed("refused", f"holds no document that can be read. {advice}")

        if asks_for_listing(first.text, first.subfolder):
            page = await library.query(listing_of, first.subfolder)
            snippet = shorten(page.text, 300)
            listing = Result(rank=1, title=page.title, url=page.url, snippet=snippet, provider=self.name)
            return [[listing] for _ in searches], unfinished

        embedder, unembedded = await library.embedder()
        found = await asyncio.gather(
            *(library.search(search.text, search.subfolder, search.count, embedder) for search in searches)
        )
        library.keep_up()
        return found, [*(unfinished or unembedded), *filter(None, [unread])]
