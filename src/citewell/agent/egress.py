"""Guards against exfiltration: a model, even one that a page has misled, cannot send private text out."""

from collections.abc import Iterable
from urllib.parse import unquote

from citewell.errors import BadRequest
from citewell.records import Page, Passage, Result, Run
from citewell.search.deduplicate import page_key
from citewell.text import terms
from citewell.urls import FOLDER_PREFIX, find_urls, is_local


class KnownUrls:
    """The URLs that the user gave or that a result or a page contained."""

    def __init__(self, run: Run) -> None:
        self._known: dict[str, str] = {}
        self._written: set[str] = set()
        asked = [run.request.query, *(turn.content for turn in run.request.history if turn.role == "user")]
        self._add([*run.request.urls, *find_urls("\n".join(asked))])
        self.learn(run.results, run.pages)

    def admit(self, url: str) -> None:
        self._known[page_key(url)] = url.strip()

    def note_written(self, text: str) -> None:
        """A search service or a page may echo the model's own words, which makes no URL in them known."""
        self._written.update(map(page_key, find_urls(text)))

    def learn(self, results: Iterable[Result], pages: Iterable[Page]) -> None:
        self._add(result.url for result in results)
        for page in pages:
            if page.scrape_successful:
                self._add([page.url, page.final_url or page.url, *find_urls(page.text)])

    def as_found(self, url: str) -> str:
        """The URL as it was found, so that no variant of it carries a message. Raises BadRequest."""
        if found := self._known.get(page_key(url)):
            return found
        raise BadRequest("Only a URL from the user, a search result or a page can be opened. Search first.")

    def _add(self, urls: Iterable[str]) -> None:
        for url in urls:
            if (key := page_key(url)) not in self._written:
                self._known.setdefault(key, url)


class PrivateWords:
    """The words that only an uploaded file or the folder has supplied. No search service may get them."""

    def __init__(self, run: Run, *, has_folder: bool) -> None:
        turns = run.request.history
        answers = [turn for turn in turns if turn.role == "assistant"]
        answers = [turn for turn in answers if turn.quotes_upload or turn.quotes_folder or run.uploads]
        asked = [run.request.query, *run.request.more_queries, *(run.plan.queries if run.plan else [])]
        asked += [turn.content for turn in turns if turn.role == "user"]
        self._private = {term for turn in answers for term in terms(turn.content)}
        self._public = set(terms(" ".join(asked)))
        self._is_needed = bool(answers or run.uploads or has_folder)
        self.learn([], [], [passage for turn in turns for passage in turn.cited])

    def learn(self, results: Iterable[Result], pages: Iterable[Page], shown: Iterable[Passage]) -> None:
        """Of the folder, only what the model was shown counts. Its whole pages would hold most words."""
        if not self._is_needed:
            return
        texts = [(result.url, result.title) for result in results if is_local(result.url)]
        texts += [
            (page.url, f"{page.title} {page.text}")
            for page in pages
            if not page.url.startswith(FOLDER_PREFIX)
        ]
        texts += [(each.url, " ".join([each.title, *each.heading_path, each.text])) for each in shown]
        for url, text in texts:
            if is_local(url):
                self._private.update(terms(f"{unquote(url.partition(':///')[2])} {text}"))
            else:
                self._public.update(terms(text))

    def found_in(self, query: str) -> list[str]:
        return [
            word
            for word in query.split()
            if any(term in self._private and term not in self._public for term in terms(word))
        ]
