"""Chunk Builder: pages become passages."""

import asyncio

from pydantic import Field

from citewell.dates import split_leading_date
from citewell.evidence.budget import fair_share
from citewell.evidence.cut import Split, cut
from citewell.evidence.documents.tables import abridged
from citewell.evidence.lexical import matches_of
from citewell.evidence.sections import sections_of
from citewell.records import Intent, Page, Passage, Run
from citewell.stage import Context, Options, stage
from citewell.text import WordIndex, estimate_tokens, shorten
from citewell.urls import is_local

# Past this many passages, long pages keep their opening and what best matches the question.
MOST_PASSAGES = 1200
_OPENING_SHARE = 0.1
_TITLE_CHARACTERS = 160
_SAMPLE_CHARACTERS = 40


class ChunkOptions(Options):
    shown = ("split_by", "chunk_tokens")

    split_by: Split = Field(
        "heading",
        description="`heading` fills each passage from one section. `paragraph` and `sentence` give each its "
        "own passage. `fixed` cuts between any two words.",
    )
    chunk_tokens: int = Field(
        100,
        ge=20,
        le=2000,
        description="The size of a passage. Lists, code and tables stay whole up to three times this size.",
    )
    overlap_tokens: int = Field(
        0, ge=0, le=500, description="Text that a passage repeats from the one before, up to half its size."
    )


@stage("Chunk Builder", ChunkOptions, needs="pages")
async def build_chunks(run: Run, options: ChunkOptions, context: Context) -> Run:
    """Cuts pages into passages that know their headings."""
    if matches_of(run):
        run = await asyncio.to_thread(_with_matches_in_place, run, options)
    return run.replace(passages=await asyncio.to_thread(_passages, run, options))


def passages_of(
    page: Page, options: ChunkOptions | None = None, *, from_snippet: bool = False
) -> list[Passage]:
    """All of a page's passages, in order.

    >>> page = Page(url="https://example.com/", text="# Tides\\n\\nThe moon pulls the sea.")
    >>> passages_of(page)[0].heading_path
    ['Tides']
    """
    options = options or ChunkOptions()
    title = shorten(page.title, _TITLE_CHARACTERS)
    overlap = min(options.overlap_tokens, options.chunk_tokens // 2)
    pieces = [
        (section, piece)
        for section in sections_of(page)
        for piece in cut(section.blocks, options.split_by, options.chunk_tokens, overlap)
        if piece.text.strip("|-: \n")
    ]
    characters = sum(len(piece.text) for _, piece in pieces)
    return [
        Passage(
            url=page.url,
            title=title,
            text=piece.text,
            token_estimate=estimate_tokens(piece.text),
            heading_path=section.heading_path,
            position=position,
            continues=piece.continues,
            is_reference=section.is_reference,
            anchor=section.anchor,
            published_date=page.published_date,
            from_snippet=from_snippet,
            share=len(piece.text) / characters,
        )
        for position, (section, piece) in enumerate(pieces)
    ]


def _passages(run: Run, options: ChunkOptions) -> list[Passage]:
    by_page = [
        _of_abridged(_dated(page, run), options, run.intent) for page in run.pages if page.scrape_successful
    ]
    by_page += [passages_of(page, options, from_snippet=True) for page in _snippet_pages(run)]
    # People do ask what their own document cites.
    given = run.intent.documents
    by_page = [
        [one for one in passages if not one.is_reference or is_local(one.url) or one.url in given]
        for passages in by_page
    ]
    most = max(fair_share([len(passages) for passages in by_page], MOST_PASSAGES), 2)
    fresh = [passage for passages in by_page for passage in _thinned(passages, most, run)]
    known = {(passage.url, passage.text) for passage in fresh}
    return fresh + [
        each.replace(note="", share=0) for each in run.earlier_evidence if (each.url, each.text) not in known
    ]


def _with_matches_in_place(run: Run, options: ChunkOptions) -> Run:
    """Renumber the index's matches, which refer to the passages of a whole page in the default cut."""
    matches = matches_of(run)
    for page in run.pages:
        if page.url in matches and abridged(page, run.intent) is not page:
            matches[page.url] = {}
        elif page.url in matches and options != ChunkOptions():
            matches[page.url] = _moved(matches[page.url], passages_of(page), passages_of(page, options))
    return run.replace(results=[each.replace(matches=matches.get(each.url, {})) for each in run.results])


def _moved(matches: dict[int, float], indexed: list[Passage], recut: list[Passage]) -> dict[int, float]:
    """Give each recut passage the best score of the indexed passages that it overlaps."""
    matched = [(_sample(each), matches[each.position]) for each in indexed if each.position in matches]
    found = {}
    for passage in recut:
        line, middle = _sample(passage)
        if scores := [score for (text, its), score in matched if middle in text or its in line]:
            found[passage.position] = max(scores)
    return found


def _sample(passage: Passage) -> tuple[str, str]:
    """Its text on one line, and enough of the middle of that to tell it from other passages."""
    line = " ".join(passage.text.split())
    return line, line[max(len(line) - _SAMPLE_CHARACTERS, 0) // 2 :][:_SAMPLE_CHARACTERS]


def _dated(page: Page, run: Run) -> Page:
    """A provider's extract of a page may open with its date, as a snippet does."""
    day, text = split_leading_date(page.text, run.today)
    if not day or page.anchors or is_local(page.url):
        return page
    return page.replace(text=text, published_date=page.published_date or day)


def _of_abridged(page: Page, options: ChunkOptions, asked: Intent) -> list[Passage]:
    shorter = abridged(page, asked)
    passages, kept = passages_of(shorter, options), len(shorter.text) / max(len(page.text), 1)
    return passages if shorter is page else [each.replace(share=each.share * kept) for each in passages]


def _snippet_pages(run: Run) -> list[Page]:
    """Results whose snippet stands in for a page. One that a filter turned away has no stand-in."""
    reasons = {page.url: page.failure_reason for page in run.pages}
    # A page that was merely late adds its snippet to the pages that came. Alone, snippets are no answer.
    any_came = None in reasons.values()
    late = {url for url, reason in reasons.items() if reason == "not_waited_for" and any_came}
    filtered = ("blocked_domain", "outside_dates", "other_language")
    settled = {url for url, reason in reasons.items() if reason is None or reason in filtered}
    return [
        Page(url=result.url, title=result.title, text=result.snippet, published_date=result.published_date)
        for result in run.results
        if result.url in late or (result.snippet_is_evidence and result.url not in settled)
    ]


def _thinned(passages: list[Passage], most: int, run: Run) -> list[Passage]:
    asked = run.intent
    if len(passages) <= most or (asked.whole and passages[0].url in asked.documents):
        return passages
    index = WordIndex([" ".join([*passage.heading_path[-1:], passage.text]) for passage in passages])
    scores = index.scores(" ".join(asked.queries))
    opening, matches = most * _OPENING_SHARE, matches_of(run).get(passages[0].url, {})
    best = sorted(
        range(len(passages)),
        key=lambda place: (place >= opening, -matches.get(passages[place].position, 0), -scores[place]),
    )
    return [passages[place] for place in sorted(best[:most])]
