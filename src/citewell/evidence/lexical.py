"""The first ranking, without a model: BM25, plus priors such as the page's rank and date."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from citewell.languages import detect_language
from citewell.records import Intent, Passage, Run
from citewell.text import WordIndex, shorten, terms

# Each signal runs from 0 to 1, except the page's rank, which counts by its logarithm.
WORDS = 3.0
WORDS_WITH_HEADINGS = 3.0
PAGE_RANK = 0.45
ON_TOPIC_OPENING = 3.0
ON_TOPIC_HEADING = 2.0
# A neighbouring entry that mentions the term often reads more like an answer than the term's own entry does.
NAMED_ENTRY = 6.0
SNIPPET = 1.0
SUBSTANCE = 1.5
FRESHNESS = 1.5
FRESHNESS_WHEN_ASKED = 3.0
REFERENCE = 3.0
# The folder's index knows meaning too. A passage loses this much for each point below its best match.
INDEX_MATCH = 40.0

_IDENTIFIER = re.compile(r"\W*(?:\w+\.)*?([^\W\d]\w*[_.]\w+)(?:[`(\s]|$)")
# BM25 favours short texts, but one of fewer tokens than this is a stray label more often than a statement.
_SUBSTANTIAL_TOKENS = 40
_FRESH_DAYS = 30
_OPENING_PASSAGES = 15


class LexicalRanker:
    """Scores one list of passages against any wording of the question."""

    def __init__(self, run: Run, asked: Intent, passages: Sequence[Passage]) -> None:
        words = [terms(passage.text) for passage in passages]
        above = [" ".join([passage.title, *passage.heading_path]) for passage in passages]
        words_above = {text: terms(text) for text in set(above)}
        self._texts = WordIndex([Counter(own) for own in words])
        # A passage seldom repeats its page's subject. Titles lengthen it, hence the low penalty.
        headed = [Counter(words_above[text] + own) for text, own in zip(above, words, strict=True)]
        self._headed = WordIndex(headed, length_penalty=0.3)
        self._priors = self._priors_of(run, asked, passages)

    def scores(self, queries: Sequence[str]) -> list[float]:
        words, headed = _bm25(self._texts, queries), _bm25(self._headed, queries)
        signals = zip(words, headed, self._priors, strict=True)
        return [WORDS * own + WORDS_WITH_HEADINGS * above + prior for own, above, prior in signals]

    def matched_words(self, query: str) -> int:
        """The most of the query's words that one passage holds, with its headings."""
        asked = set(terms(query))
        return max(len(counts.keys() & asked) for counts in self._headed.counts)

    def coverage(self, query: str) -> float:
        return self.matched_words(query) / (len(set(terms(query))) or 1)

    def _priors_of(self, run: Run, asked: Intent, passages: Sequence[Passage]) -> list[float]:
        results = run.results
        urls = dict.fromkeys(passage.url for passage in passages)
        ranks = {url: place for place, url in enumerate(urls, 1)}
        ranks |= {result.url: place for place, result in enumerate(results, 1)}
        snippets = {result.url: set(terms(result.snippet)) for result in results}
        freshness_weight = FRESHNESS_WHEN_ASKED if asked.freshness != "any" else FRESHNESS
        on_topic = self._title_matches(asked, {name for passage in passages for name in _names(passage)})
        matches, priors = matches_of(run), []
        best_match = max((score for own in matches.values() for score in own.values()), default=0)
        named = {name for name in on_topic if _is_named(name, asked.text)}
        signals = zip(passages, self._texts.counts, freshness(passages, run), strict=True)
        for passage, counts, fresh in signals:
            title, heading = _names(passage)
            snippet = snippets.get(passage.url, set())
            matched = matches[passage.url].get(passage.position, 0) if passage.url in matches else best_match
            priors.append(
                ON_TOPIC_OPENING * on_topic[title] / (1 + passage.position / _OPENING_PASSAGES)
                + ON_TOPIC_HEADING * on_topic[heading]
                + NAMED_ENTRY * (heading in named)
                - PAGE_RANK * math.log(1 if passage.url in asked.documents else ranks[passage.url])
                + SNIPPET * (len(counts.keys() & snippet) / (len(snippet) or 1)) ** 2
                + SUBSTANCE * min(passage.token_estimate / _SUBSTANTIAL_TOKENS, 1)
                + freshness_weight * fresh
                - REFERENCE * passage.is_reference
                - INDEX_MATCH * (best_match - matched)
            )
        return priors

    def _title_matches(self, asked: Intent, titles: set[str]) -> dict[str, float]:
        """Each title's share of the question's words, weighted by rarity.

        A page on the question's very topic gives the main facts early, and often in other words.
        """
        present = {term for term in set(terms(asked.text)) if self._headed.postings(term)}
        weights = {term: self._headed.idf(term) for term in present}
        total = math.fsum(weights.values()) or 1
        return {
            title: math.fsum(weights[term] for term in present & set(terms(title))) / total
            for title in titles
        }


def _names(passage: Passage) -> tuple[str, str]:
    """Its title, and its own heading or term."""
    heading = "".join(passage.heading_path[-1:])
    return passage.title, "" if heading in passage.title else heading


def _is_named(heading: str, question: str) -> bool:
    """Whether the question holds the identifier that a heading opens with, as `max_users` (integer) does."""
    identifier = _IDENTIFIER.match(heading)
    return bool(identifier and re.search(rf"\b{re.escape(identifier[1])}\b", question, re.IGNORECASE))


def matches_of(run: Run) -> dict[str, dict[int, float]]:
    """The scores that the folder's index gave, by a passage's URL and position."""
    return {result.url: result.matches for result in run.results if result.matches}


def freshness(passages: Sequence[Passage], run: Run) -> list[float]:
    """From 1 for the newest page towards 0. An undated page is as fresh as the average one."""
    days = {passage.url: passage.published_date for passage in passages}
    # Of an event that recurs, the last is meant, however long ago it was.
    today = (
        run.today if run.intent.years else min(max(filter(None, days.values()), default=run.today), run.today)
    )
    known = {url: 1 / (1 + max((today - day).days, 0) / _FRESH_DAYS) for url, day in days.items() if day}
    usual = sum(known.values()) / (len(known) or 1)
    return [known.get(passage.url, usual) for passage in passages]


def worded_for(texts: list[str], queries: list[str]) -> str:
    """The first query that is in the texts' language, or else the first."""
    if len(queries) == 1:
        return queries[0]
    language = detect_language(" ".join(shorten(text, 150) for text in texts[:10]))
    return next((query for query in queries if detect_language(query) == language), queries[0])


def _scaled(scores: Sequence[float]) -> list[float]:
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _bm25(index: WordIndex, queries: Sequence[str]) -> list[float]:
    """From 0 to 1. The best query counts most, since only a translation matches a page in its language."""
    by_query = [_scaled(index.scores(query)) for query in queries]
    return _scaled([max(scores) + sum(scores) / len(scores) for scores in zip(*by_query, strict=True)])
