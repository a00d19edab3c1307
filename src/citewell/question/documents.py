"""Which of the given files and links a message is about, and whether they alone should answer it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import unquote

from citewell.models.relevance import relevance
from citewell.question import vocabulary as known
from citewell.question.moves import move_of
from citewell.question.standalone import is_follow_up
from citewell.question.wording import names, search_text, subject, words
from citewell.reading.local import named_in_folder, read_from_folder, read_upload, uploads_of
from citewell.records import Run
from citewell.stage import Context
from citewell.text import WordIndex, terms
from citewell.urls import FOLDER_PREFIX, find_urls

_PIECE_CHARACTERS = 600
_INDEXED_CHARACTERS = 1_000_000
_SHORTLIST = 6
_POINTING = known.DETERMINER | known.OTHER | {"the", "my", "our"}
_LOOKING = frozenset(["search", "look", "check", "find", "verify", "research", "compare", "搜索"])


@dataclass(frozen=True)
class Documents:
    urls: list[str] = field(default_factory=list)
    # No search is made beside them.
    alone: bool = False


async def documents_meant(run: Run, context: Context) -> Documents:
    """The uploads, links and named files of the folder that the run's message is about."""
    ages = {url: upload.turns_ago for url, upload in zip(uploads_of(run), run.uploads, strict=True)}
    asked = [*(turn.content for turn in run.request.history if turn.role == "user"), run.request.query]
    # A flow that only lists results would have none for a file that counts as given.
    if {"Webpage Reader", "Answer LLM"} <= context.flow.keys():
        uploaded = {_name(url).casefold() for url in ages}
        for age, message in enumerate(reversed(asked)):
            named = await named_in_folder(message, run.request, context)
            ages |= {url: age for url in named if url not in ages and _name(url).casefold() not in uploaded}
    meant = await _meant(asked, run.request.urls, ages, run, context)
    request = run.request
    wants_search = request.more_queries or request.search_scope != "both" or _asks_for_the_web(request.query)
    # "Summarise this" has nothing to search for, whatever else was asked.
    return Documents(meant.urls, meant.alone and not (wants_search and subject(run.question)))


async def _meant(
    asked: Sequence[str], links: list[str], ages: Mapping[str, int], run: Run, context: Context
) -> Documents:
    """The documents that the last of `asked` is about. `ages` is how many turns earlier each file came."""
    message, new = asked[-1], [url for url, age in ages.items() if age == 0]
    earlier = [url for url, age in ages.items() if age > 0]
    said, text = words(message), search_text(message)
    compares = known.COMPARISON.intersection(said)
    named = [url for url in earlier if _name(url).casefold() in message.casefold()]
    points = _points_at(said, known.FILE) or bool(named)
    # The message brings documents. Earlier ones join if it names them, or compares one new one with nothing.
    if new or links:
        points_back = _points_at(said, known.FILE | known.TEXT | {"one"}, by=known.OTHER)
        beside = points_back or (len(new + links) == 1 and compares and not names(text))
        linked = [url for turn in asked[:-1] for url in find_urls(turn)]
        urls = list(dict.fromkeys([*(named or ([*earlier, *linked] if beside else [])), *new, *links]))
        if not new:
            return Documents(urls, alone=not subject(message))
        # A name that the files lack must be looked up, unless the question is what they say of it.
        elsewhere = compares or not (points or is_follow_up(message))
        return Documents(urls, not (elsewhere and await _lack_a_name(urls, text, run, context)))
    # It points to earlier files: "the document", "the first file".
    if earlier and points:
        latest = [url for url in earlier if ages[url] == min(ages[url] for url in earlier)]
        several = compares or known.OTHER.intersection(said) or subject(message)
        first = earlier[:1] if "first" in said and not compares else []
        return Documents(named or first or (earlier if several else latest), alone=True)
    # A follow-up is about what the message before it was about.
    if move_of(message) != "ask" or is_follow_up(message):
        if len(asked) == 1:
            return Documents(earlier, alone=bool(earlier))
        before = {url: age - 1 for url, age in ages.items() if age > 0}
        meant = await _meant(asked[:-1], find_urls(asked[-2]), before, run, context)
        if meant.urls and compares:
            alone = meant.alone and not await _lack_a_name(earlier, text, run, context)
            return Documents(list(dict.fromkeys([*earlier, *meant.urls])), alone)
        return meant
    return await _by_content(text, earlier, run, context) if earlier else Documents()


async def _by_content(question: str, files: list[str], run: Run, context: Context) -> Documents:
    """The earlier files whose text matches the question. With a partial match, the web is searched too."""
    if run.request.disable_search:
        return Documents(files, alone=True)
    if await _lack_a_name(files, question, run, context):
        return Documents()
    texts, size = await _texts(files, run, context), _PIECE_CHARACTERS
    # They overlap, so that every sentence is whole in one.
    pieces = [
        (url, text[at : at + size])
        for url, text in texts.items()
        for at in range(0, min(len(text), _INDEXED_CHARACTERS // len(texts)), size // 2)
    ]
    index = await asyncio.to_thread(WordIndex, [text for _, text in pieces])
    scores, wanted = index.scores(question), set(terms(" ".join(subject(question))))
    best = nlargest(_SHORTLIST, filter(scores.__getitem__, range(len(pieces))), key=scores.__getitem__)
    share = max((len(wanted & index.counts[place].keys()) for place in best), default=0) / (len(wanted) or 1)
    judged = await relevance(question, [pieces[place][1] for place in best], "local", context)
    plainly = share > 0.6 or max(judged.scores or [0]) > 0
    urls = [url for url in files if any(pieces[place][0] == url for place in best)]
    return Documents(urls, plainly) if plainly or share >= 0.5 else Documents()


async def _texts(urls: list[str], run: Run, context: Context) -> dict[str, str]:
    pages = await asyncio.gather(
        *(read_upload(url, run, context) for url in urls if url in uploads_of(run)),
        *(read_from_folder(url, context) for url in urls if url.startswith(FOLDER_PREFIX)),
    )
    return {page.url: f"{_name(page.url)} {page.text}" for page in pages if page.scrape_successful}


async def _lack_a_name(files: list[str], question: str, run: Run, context: Context) -> bool:
    """Whether the question has a name that no file holds. False if no file could be read."""
    wanted = subject(" ".join(names(question)).casefold())
    if not wanted or run.request.disable_search:
        return False
    text = " ".join((await _texts(files, run, context)).values()).casefold()
    return bool(text) and any(word not in text for word in wanted)


def _points_at(said: list[str], nouns: frozenset[str], by: frozenset[str] = _POINTING) -> bool:
    return any(word in nouns and by.intersection(said[max(at - 2, 0) : at]) for at, word in enumerate(said))


def _asks_for_the_web(message: str) -> bool:
    said = words(message)
    names_it = _points_at(said, known.WEB - {"online"}, by=frozenset(["on", "from", "use"])) or "网上" in said
    return names_it or bool(known.WEB.intersection(said) and _LOOKING.intersection(said))


def whole_of(question: str, urls: Sequence[str]) -> Literal["summary", "comparison"] | None:
    """Whether a question is about the documents as wholes, and not about something in them."""
    said = words(question)
    called = {"old", "new", "older", "newer", *terms(" ".join(map(_name, urls)))}
    is_bare = all(called.issuperset(terms(word)) or word[-1].isdigit() for word in subject(question))
    if len(urls) > 1 and is_bare and known.COMPARISON.intersection(said):
        return "comparison"
    narrowed = {"section", "chapter", "clause", "about", "on", "regarding"}.intersection(said)
    summarises = known.SUMMARY.intersection(said) and not narrowed
    return "summary" if urls and (summarises or not subject(question)) else None


def _name(url: str) -> str:
    return PurePosixPath(unquote(url)).name
