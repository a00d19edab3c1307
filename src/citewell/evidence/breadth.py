"""Whether a question has many points, and where in a page those tend to stand."""

import re
from collections.abc import Sequence

from citewell.evidence.lexical import freshness
from citewell.records import Intent, Passage, Run
from citewell.text import terms

# A fact is settled by a passage of these log-odds. So much lower, and it is treated as an open question.
_SETTLED_ODDS, _DOUBTFUL_RANGE = 10.0, 2.0
# A topic's few words are in many passages. Each further word that one passage matches points to a detail.
TOPIC_WORDS, _ODDS_PER_WORD = 3, 2.0
_UNJUDGED = 0.2

# Beside a passage's score.
OPENING = 5.0
ON_TOPIC_OPENING = 8.0
LIST = 4.0
ROWS_IN_RANGE = 25.0
# A passage is lifted this far towards the score of the one before it, which may introduce it.
FOLLOWS = 0.5
_OPENING_PASSAGES, _LEAD_PASSAGES = 3, 8
_ON_TOPIC_SECTION = 0.5
_NEWS_FIRST = 1.5
_SHORTEST_RANGE = 3
_LINE_IN_A_BLOCK = re.compile(r"[^\n]\n(?!\n)")
_YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")


def breadth(intent: Intent, best_odds: float | None, matched_words: int) -> float:
    """From 0 for one fact that a passage plainly states, to 1 for a question with many points.

    "What is the history of Warsaw?" is worded like a fact, but no passage settles it. `best_odds` is None
    where no cross-encoder has judged, and `matched_words` is the most of the question's that one passage has.
    """
    if intent.kind == "open":
        return 1
    if best_odds is None:
        return _UNJUDGED
    confidence = best_odds + _ODDS_PER_WORD * max(matched_words - TOPIC_WORDS, 0)
    return min(max((_SETTLED_ODDS - confidence) / _DOUBTFUL_RANGE, 0), 1)


def scores_for_many_points(passages: Sequence[Passage], question: str, run: Run) -> list[float]:
    """A topic's main points seldom repeat the question's words. They stand in openings and in lists."""
    asked = set(terms(question))
    names = {name for passage in passages for name in (passage.title, "".join(passage.heading_path[-1:]))}
    on_topic = {name: len(asked.intersection(terms(name))) / (len(asked) or 1) for name in names}
    by_place = {(passage.url, passage.position): passage.score for passage in passages}
    places = _places(passages)

    def bonus(passage: Passage, fresh: float) -> float:
        if (place := places.get((passage.url, passage.position))) is None:
            # A list that says nothing of the question is a box of facts or a menu.
            beyond_title = asked.difference(terms(passage.title))
            said = terms(" ".join([*passage.heading_path, passage.text]))
            return LIST * bool(beyond_title.intersection(said)) + ROWS_IN_RANGE * _share_in_range(
                passage, run.intent.years
            )
        (at, in_section), share, weight = place, on_topic[passage.title], 1.0
        if run.intent.freshness != "any":
            # A current page opens with its news, and an old one with an old story.
            weight = _NEWS_FIRST * fresh
        elif (own := on_topic["".join(passage.heading_path[-1:])]) > max(share, _ON_TOPIC_SECTION):
            share, at = own, in_section
        lead = ON_TOPIC_OPENING * share**2 / (1 + at / _LEAD_PASSAGES)
        return weight * (OPENING / (1 + at / _OPENING_PASSAGES) + lead)

    return [
        passage.score
        + bonus(passage, fresh)
        + FOLLOWS * max(by_place.get((passage.url, passage.position - 1), passage.score) - passage.score, 0)
        for passage, fresh in zip(passages, freshness(passages, run), strict=True)
    ]


def _places(passages: Sequence[Passage]) -> dict[tuple[str, int], tuple[int, int]]:
    """How far each passage of prose is from the first prose of its page, and of its section."""
    places: dict[tuple[str, int], tuple[int, int]] = {}
    starts: dict[tuple[str, ...], int] = {}
    for passage in sorted(passages, key=lambda passage: passage.position):
        if not _is_a_list_or_table(passage.text):
            url, at = passage.url, passage.position
            page, section = (
                starts.setdefault((url,), at),
                starts.setdefault((url, "", *passage.heading_path), at),
            )
            places[url, at] = at - page, at - section
    return places


def _is_a_list_or_table(text: str) -> bool:
    return text.endswith("|") or ("```" not in text and len(_LINE_IN_A_BLOCK.findall(text)) > 1)


def _share_in_range(passage: Passage, years: Sequence[int]) -> float:
    """Of a table's years, the share within a range. Its rows have few of the question's words."""
    if len(years) < _SHORTEST_RANGE:
        return 0
    rows = (line for line in passage.text.splitlines() if line.endswith("|"))
    found = [int(year) for row in rows for year in _YEAR.findall(row)]
    return sum(year in years for year in found) / (len(found) or 1)
