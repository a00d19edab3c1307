"""Evidence Ranker: the passages that the model will see."""

import asyncio
import math
import re
from dataclasses import replace
from pathlib import PurePosixPath
from statistics import median
from urllib.parse import unquote

from pydantic import Field

from citewell.evidence.breadth import breadth, scores_for_many_points
from citewell.evidence.budget import most_tokens, needed_tokens, set_tokens
from citewell.evidence.documents.whole import with_documents
from citewell.evidence.gap import CALIBRATED_FOR, NO_MATCH, is_weak
from citewell.evidence.lexical import LexicalRanker, freshness, worded_for
from citewell.evidence.selection import Lane, fill
from citewell.models.relevance import Ranking, Relevance, relevance
from citewell.records import Intent, Part, Passage, Run
from citewell.stage import Context, Options, stage
from citewell.urls import FOLDER_PREFIX, is_local

# Beside the lexical score, whose word matching runs from 0 to 6.
MODEL_WEIGHT = 1.4
# A model scores the same kind of event from another year as highly as this week's.
FRESHNESS_WEIGHT, FRESHNESS_WEIGHT_WHEN_ASKED = 5.0, 11.0
# The log-odds of a page's best passage count for all of its passages.
PAGE_WEIGHT = 0.3
# A passage that the model did not read is taken to be this much less likely than the best of its page.
UNREAD = 3.0
# The folder's index picks a good shortlist, but orders it worse than the model, so its scores then shrink.
FOLDER_LEXICAL_WEIGHT = 0.25
# A passage that scores this far below the best of its section supports that section a third as much.
_SUPPORT_SCALE, _SUPPORTING = 3.0, 32
# A page that is about a part, by its title or address, outranks one that mentions it, and its opening
# says what the part is.
_ABOUT_THE_PART = 2.0
_ITS_INTRODUCTION = 2.0
# Among few passages, word matching seldom buries the answer deep, so the model reads fewer.
_SHORTLISTED_ONE_IN, _FEWEST = 4, 16
# From this budget on, a question that is worded like a fact is ranked and answered as an open one.
_OPEN_TOKENS = 2400


class RankOptions(Options):
    shown = ("evidence_tokens", "ranking")

    evidence_tokens: int = Field(
        0,
        ge=0,
        le=100_000,
        description="The most page text to send to the model. Titles and URLs add up to half as much. With 0 "
        "it follows the question's need and the model's window.",
    )
    ranking: Ranking = Field(
        "local",
        description="What judges the shortlist: the local cross-encoder, the hosted reranker of the "
        "settings, a wired embedding model, or word matching alone.",
    )
    shortlist: int = Field(32, ge=1, le=200, description="The most passages that the ranking model reads.")


@stage("Evidence Ranker", RankOptions, needs="passages", wires=("embeddings",))
async def rank_evidence(run: Run, options: RankOptions, context: Context) -> Run:
    """Keeps the best passages that fit the token budget."""
    if not run.passages:
        return run.replace(weak_evidence=True)
    if run.intent.needs == "last_answer":
        # The answer to rework rests on all of these, whatever words the request for it has.
        return run.replace(passages=[passage.replace(score=1) for passage in run.passages])
    most = await most_tokens(run, context, options.evidence_tokens)
    return await with_documents(run, context, most, lambda: _choose_best(run, options, context, most))


async def _choose_best(run: Run, options: RankOptions, context: Context, most: int) -> Run:
    asked = _naming_files_by_title(run)
    lexical = await asyncio.to_thread(LexicalRanker, run, asked, run.passages)
    lanes = await asyncio.to_thread(lanes_of, run.passages, asked, lexical)
    shares = sum(lane.share for lane in lanes if lane.query) or 1
    shortlist = min(options.shortlist, max(len(run.passages) // _SHORTLISTED_ONE_IN, _FEWEST * len(lanes)))
    judged = await asyncio.gather(
        *(_judge(lane, round(shortlist * lane.share / shares), options.ranking, context) for lane in lanes)
    )
    odds = [
        pair
        for lane, verdict in zip(lanes, judged, strict=True)
        if verdict.log_odds and CALIBRATED_FOR in context.settings.reranker_model
        for pair in zip(lane.passages, verdict.scores or [], strict=False)
    ]
    weak = is_weak(run, max(map(lexical.coverage, asked.queries)), odds)
    lanes = [_reordered(lane, verdict, run) for lane, verdict in zip(lanes, judged, strict=True)]
    lanes = _without_empty_origin(lanes, judged)
    best_odds = max((score for _, score in odds), default=None)
    width = breadth(asked, best_odds, lexical.matched_words(asked.text))
    needed = needed_tokens(width)
    tokens = set_tokens(run, context, options.evidence_tokens) or min(needed, most)
    if asked.kind == "open" or min(needed, tokens) >= _OPEN_TOKENS:
        lanes = [await asyncio.to_thread(_for_many_points, lane, run) for lane in lanes]
        run = run.replace(intent=run.intent.replace(kind="open"))
    passages = await asyncio.to_thread(fill, lanes, tokens)
    run = run.warn(*(verdict.warning for verdict in judged if verdict.warning))
    if unmet := [lane.part.rstrip("?？") for lane in lanes if lane.part and not lane.passages]:
        run = run.warn(f"The pages that were read say nothing about: {'; '.join(unmet)}.")
    return run.replace(passages=passages, weak_evidence=weak)


def _naming_files_by_title(run: Run) -> Intent:
    """A file's name is seldom in its text, so a ranker reads "in minutes-04.md" as "in Board meeting"."""
    asked = run.intent
    titles = {each.url: each.title for each in run.passages if each.url in asked.documents}
    queries = asked.queries
    for url in filter(is_local, titles):
        file = PurePosixPath(unquote(url))
        name = re.compile(rf"\b{re.escape(file.stem)}(?:{re.escape(file.suffix)})?\b", re.IGNORECASE)
        # "Lease" is a word of the question as well as the name of lease.pdf.
        if not file.stem.isalpha():
            queries = [titles[url].join(name.split(query)) for query in queries]
    return asked.replace(text=queries[0], queries=queries)


def lanes_of(passages: list[Passage], asked: Intent, lexical: LexicalRanker) -> list[Lane]:
    """One ranking for the whole question, one for each part, and one for each document that the user gave.

    Where both the folder and the web were read, each has its own for the whole question.
    """
    best = _best_first(passages, lexical.scores(asked.queries))
    parts = [_part_lane(part, passages, asked, lexical) for part in asked.parts]
    on_a_part = {passage.text for lane in parts for passage in lane.passages}
    best.sort(key=lambda passage: passage.text not in on_a_part)
    query = worded_for([passage.text for passage in best], asked.queries)
    given: dict[str, list[Passage]] = {}
    for passage in best:
        if passage.url in asked.documents:
            given.setdefault(passage.url, []).append(passage)
    from_folder = [passage for passage in best if passage.url.startswith(FOLDER_PREFIX)]
    others = [passage for passage in best if not passage.url.startswith(FOLDER_PREFIX)]
    if from_folder and others:
        lanes = [Lane(own, query, share=0.5, is_origin=True) for own in (others, from_folder)] + parts
    else:
        lanes = [Lane(best, query), *parts]
    if any(len(own) < len(best) for own in given.values()):
        lanes += [Lane(own, query, share=1 / len(given)) for own in given.values()]
    return lanes


def _part_lane(part: Part, passages: list[Passage], asked: Intent, lexical: LexicalRanker) -> Lane:
    titles = {passage.url: passage.title for passage in passages}
    about = {url: part.is_named_in(f"{title} {url}") for url, title in titles.items()}
    boosted = [
        score + about[passage.url] * (_ABOUT_THE_PART + _ITS_INTRODUCTION / (1 + passage.position))
        for passage, score in zip(passages, lexical.scores([part.queries[0], asked.text]), strict=True)
    ]
    named = [
        passage
        for passage in _best_first(passages, boosted)
        if about[passage.url] or part.is_named_in(" ".join([*passage.heading_path, passage.text]))
    ]
    return Lane(named, worded_for([passage.text for passage in named], part.queries), part=part.label)


async def _judge(lane: Lane, count: int, ranking: Ranking, context: Context) -> Relevance:
    shortlist = lane.passages[: max(count, 1)] if lane.query else []
    return await relevance(lane.query, [_with_headings(passage) for passage in shortlist], ranking, context)


def _with_headings(passage: Passage) -> str:
    above = [heading for heading in passage.heading_path[-1:] if heading not in passage.title + passage.text]
    return ": ".join(filter(None, [passage.title, *above, passage.text]))


def _without_empty_origin(lanes: list[Lane], judged: list[Relevance]) -> list[Lane]:
    """Of the folder and the web, one in which the model finds nothing leaves its share to the other."""
    empty = [
        lane
        for lane, verdict in zip(lanes, judged, strict=True)
        if lane.is_origin and verdict.log_odds and max(verdict.scores or [0]) < NO_MATCH
    ]
    return [lane for lane in lanes if lane is not empty[0]] if len(empty) == 1 else lanes


def _reordered(lane: Lane, verdict: Relevance, run: Run) -> Lane:
    """The lane in the order of both scores together."""
    if verdict.scores is None:
        return lane
    read = verdict.on_one_scale()
    of_page: dict[str, float] = {}
    for passage, odds in zip(lane.passages, read, strict=False):
        of_page[passage.url] = max(odds, of_page.get(passage.url, odds))
    least, middle = min(read), median(read)
    pages = [of_page.get(passage.url, least) for passage in lane.passages]
    guessed = [min(page - UNREAD, middle) for page in pages[len(read) :]]
    if run.intent.freshness != "any":
        freshness_weight = FRESHNESS_WEIGHT_WHEN_ASKED
    else:
        # The user's own documents do not age as the web does.
        freshness_weight = 0 if any(map(is_local, of_page)) else FRESHNESS_WEIGHT
    lexical_weight = FOLDER_LEXICAL_WEIGHT if _is_from_folder(lane) else 1
    signals = zip(lane.passages, read + guessed, pages, freshness(lane.passages, run), strict=True)
    scores = [
        lexical_weight * passage.score + MODEL_WEIGHT * odds + PAGE_WEIGHT * page + freshness_weight * fresh
        for passage, odds, page, fresh in signals
    ]
    passages = _best_first(lane.passages, scores)
    return replace(lane, passages=_with_section_support(passages) if _is_from_folder(lane) else passages)


def _is_from_folder(lane: Lane) -> bool:
    return all(passage.url.startswith(FOLDER_PREFIX) for passage in lane.passages)


def _with_section_support(passages: list[Passage]) -> list[Passage]:
    """In a manual, a section with several good passages answers more often than a lone mention does."""
    sections: dict[tuple[str, ...], list[float]] = {}
    for passage in passages[:_SUPPORTING]:
        sections.setdefault((passage.url, *passage.heading_path), []).append(passage.score)
    support = {
        section: _SUPPORT_SCALE * math.log(sum(math.exp((score - own[0]) / _SUPPORT_SCALE) for score in own))
        for section, own in sections.items()
    }
    scores = [each.score + support.get((each.url, *each.heading_path), 0) for each in passages]
    return _best_first(passages, scores)


def _for_many_points(lane: Lane, run: Run) -> Lane:
    scores = scores_for_many_points(lane.passages, lane.part or run.intent.text, run)
    if scores and (run.intent.kind == "fact" or _is_from_folder(lane)):
        # It may be one fact after all, and a manual's answer is seldom at the top of a page.
        scores[0] = max(scores)
    return replace(lane, passages=_best_first(lane.passages, scores))


def _best_first(passages: list[Passage], scores: list[float]) -> list[Passage]:
    scored = [passage.replace(score=round(score, 3)) for passage, score in zip(passages, scores, strict=True)]
    return sorted(scored, key=lambda passage: -passage.score)
