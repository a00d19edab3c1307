"""The answer when there is no chat model: the best passages, whole, with the answering sentence in bold."""

import asyncio
import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

from citewell.anchors import anchor_label
from citewell.answer.excerpts import Excerpt, excerpts_of, follows
from citewell.answer.phrases import phrases_for
from citewell.evidence.blocks import blocks_of
from citewell.evidence.gap import NO_MATCH
from citewell.evidence.lexical import worded_for
from citewell.markdown import TABLE_RULE, escape, quotation
from citewell.models.relevance import Ranking, relevance
from citewell.records import Chunk, Run
from citewell.stage import Context
from citewell.text import UNSPACED, WordIndex, sentences, shorten, terms
from citewell.urls import is_local, site_of

# After the first quote, a sentence in bold has this share of the question's words.
_BOLD_SHARE = 0.5
_MODEL_SENTENCES = 5
_FEWEST_WORDS = 12
_TITLE_CHARACTERS = 100
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]{{1,40}}")
_BULLET = re.compile(r"^[ \t>]*(?:(?:[-*+]|\d{1,9}[.)]) +)?", re.MULTILINE)
# These survive the escaping of a page's Markdown, and then become ours. The space ends a web address.
_BOLD, _END_BOLD = "\ue000", " \ue001"


async def quoted_answer(run: Run, context: Context, *, max_words: int, ranking: Ranking) -> str:
    """Markdown, or nothing if the sources do not answer."""
    if run.weak_evidence or not run.chunks:
        return ""
    opening, ending = phrases_for(run).quoted, how_to_get_written(run, context)
    quotes = await quotes_of(run, context, max_words - _words(f"{opening} {ending}"), ranking)
    return "\n\n".join(filter(None, [opening, *quotes, ending]))


def how_to_get_written(run: Run, context: Context) -> str:
    """Said once in a conversation, and only to someone who can act on it."""
    says_how = not run.request.history and not context.runtime.is_for_visitors
    return phrases_for(run).how_to_get_written if says_how else ""


async def quotes_of(run: Run, context: Context, words: int, ranking: Ranking) -> list[str]:
    excerpts = await asyncio.to_thread(_excerpts, run, words)
    quotes: list[str] = []
    marked: set[str] = set()
    for chunks, heading in zip(excerpts, _headings(excerpts), strict=True):
        best, answering = max(chunks, key=lambda chunk: chunk.score), ""
        # Words cannot tell which row of a query's result answers, and a page has one answer.
        if not best.is_computed and best.url not in marked:
            # The model reads only the first quote, for the sake of time.
            judge: Ranking = "lexical" if quotes else ranking
            answering = await _answering(_text_of([best]), run, context, judge, _BOLD_SHARE if quotes else 0)
        marked.add(best.url)
        quotes.append(_shown(chunks, heading, answering, run))
    return quotes


def _excerpts(run: Run, words: int) -> list[Excerpt]:
    order = {(passage.url, passage.text): place for place, passage in enumerate(run.passages)}
    chunks = sorted(run.chunks, key=lambda chunk: order.get((chunk.url, chunk.text), len(order)))
    if not run.intent.whole:
        chunks[0] = _cut_to(chunks[0], words - _frame_words([chunks[:1]], run))
    sizes = {chunk.chunk_id: _size(chunk) for chunk in chunks}

    def fits(excerpts: list[Excerpt]) -> bool:
        return (
            _frame_words(excerpts, run) + sum(sizes[one.chunk_id] for own in excerpts for one in own) <= words
        )

    return excerpts_of(chunks, run, fits)


def _words(text: str) -> int:
    return len(_WORD.findall(text))


def _size(chunk: Chunk) -> int:
    """Its words as shown, with the marks that open its lines."""
    return _words(quotation(chunk.text)) + 1


def _cut_to(chunk: Chunk, words: int) -> Chunk:
    ends = [word.end() for word in _WORD.finditer(chunk.text)]
    excess = _size(chunk) - max(words, _FEWEST_WORDS)
    return (
        chunk if excess <= 0 else chunk.replace(text=f"{chunk.text[: ends[max(len(ends) - excess, 1) - 1]]}…")
    )


def _text_of(chunks: Excerpt) -> str:
    rest = (one.text if follows(one, before) else f"…\n\n{one.text}" for before, one in pairwise(chunks))
    text = re.sub("[\ue000\ue001]", "", "\n\n".join([chunks[0].text, *rest]))
    opening, _, body = text.partition("\n\n")
    # The title stands above the quote already.
    return body if body and opening.lstrip("# ") == chunks[0].title else text


def _shown(chunks: Excerpt, heading: str, answering: str, run: Run) -> str:
    before, after = _omissions(chunks, run)
    quote = quotation(f"{before}\n\n{_with_bold(_text_of(chunks), answering)}\n\n{after}")
    quote = quote.replace(_BOLD, "**").replace(_END_BOLD, "**")
    return "\n\n".join(filter(None, [heading, quote, _attribution(chunks)]))


def _omissions(chunks: Excerpt, run: Run) -> tuple[str, str]:
    """The ellipses before and after a quote that holds only a part of a list or of the steps."""
    goes_on = any(one.continues and follows(one, chunks[-1]) for one in run.chunks)
    return "…" if chunks[0].continues else "", "…" if goes_on else ""


def _frame_words(excerpts: list[Excerpt], run: Run) -> int:
    """The words around the quoted text."""
    ellipses = sum(len("".join(_omissions(own, run))) for own in excerpts)
    ellipses += sum(not follows(one, before) for own in excerpts for before, one in pairwise(own))
    return _words(" ".join([*_headings(excerpts), *map(_attribution, excerpts), *["> … >"] * ellipses]))


def _headings(excerpts: list[Excerpt]) -> Iterator[str]:
    """The page's title and date, unless the quote before has them, and the heading or term."""
    url = None
    for chunk, *_ in excerpts:
        section = [words for words in chunk.heading_path[-1:] if words not in chunk.title + chunk.text]
        title = shorten(chunk.title, _TITLE_CHARACTERS) if chunk.url != url else ""
        where = escape(" › ".join(filter(None, [title, *section])))
        yield f"{where} ({chunk.published_date})" if chunk.published_date and chunk.url != url else where
        url = chunk.url


def _attribution(chunks: Excerpt) -> str:
    url, place = chunks[0].url, anchor_label(chunks[0].anchor)
    source = unquote(url.rpartition("/")[2]) if is_local(url) else site_of(url)
    markers = "".join(f"[{chunk.chunk_id}]" for chunk in chunks)
    return f"— {escape(', '.join(filter(None, [source, place])))} {markers}"


async def _answering(text: str, run: Run, context: Context, ranking: Ranking, least_share: float) -> str:
    """The sentence, item or row that answers best, if one stands out."""
    found = [one for one in dict.fromkeys(_statements(text)) if not one.endswith(("?", "？", ":", "："))]
    if not found or run.intent.whole:
        return ""
    query = worded_for(found, run.intent.queries)
    matches = dict(zip(found, WordIndex(found, length_penalty=0.3).scores(query), strict=True))
    best = sorted(found, key=lambda one: -matches[one])[:_MODEL_SENTENCES]
    odds = (await relevance(query, best, ranking, context)).scores
    if odds and max(odds) > NO_MATCH:
        return max(zip(odds, best, strict=True))[1]
    asked = set(terms(query))
    return best[0] if len(asked.intersection(terms(best[0]))) >= max(len(asked) * least_share, 1) else ""


def _statements(text: str) -> Iterator[str]:
    for block in blocks_of(text):
        if block.kind == "table":
            rows = block.text.splitlines()
            yield from rows[2:] if len(rows) > 1 and TABLE_RULE.match(rows[1]) else rows
        elif block.kind in ("prose", "list") and "```" not in block.text:
            items = block.text.splitlines() if block.kind == "list" else [block.text]
            yield from (one for item in items for one in sentences(_BULLET.sub("", item, count=1)))


def _with_bold(text: str, statement: str) -> str:
    def bold(found: re.Match[str]) -> str:
        return found[0] if found[0].count("`") % 2 else f"{_BOLD}{found[0]}{_END_BOLD}"

    # Each cell of a row. A closing mark after a full stop would not end the bold in Chinese.
    statement = statement.rstrip("。！？")
    return text.replace(statement, re.sub(r"[^|\s](?:[^|]*[^|\s\\])?", bold, statement), 1)
