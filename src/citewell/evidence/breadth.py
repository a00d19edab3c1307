"""Whether a question has many points, and where in a page those tend to stand."""

import re
from collections.abc import Sequence

from citewell.evidence.lexical import freshness
from citewell.records import Intent, Passage, Run
from citewell.text import terms

# A passage with these log-odds settles a fact. This range below them, the question counts as open.
_SETTLED_ODDS, _DOUBTFUL_RANGE = 10.0, 2.0
# A topic's few words are in many passages. Each further word that one passage matches points to a detail.
TOPIC_WORDS, _ODDS_PER_WORD = 3, 2.0
_BREADTH_WITHOUT_A_MODEL = 0.2

# Added to the score of: the opening of a page on the topic, a matching list, rows within the years asked for.
LEAD, LIST, ROWS_IN_RANGE = 8.0, 4.0, 25.0
_LEAD_PASSAGES = 8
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
        return _BREADTH_WITHOUT_A_MODEL
    confidence = best_odds + _ODDS_PER_WORD * max(matched_words - TOPIC_WORDS, 0)
    return min(max((_SETTLED_ODDS - confidence) / _DOUBTFUL_RANGE, 0), 1)


def scores_for_many_points(passages: Sequence[Passage], question: str, run: Run) -> list[float]:
    """Scores for an open question, whose points seldom repeat its words but stand in openings and lists."""
    asked = set(terms(question))
    on_topic = {title: len(asked.intersection(terms(title))) for title in {each.title for each in passages}}
    first_prose: dict[str, int] = {}
    for passage in sorted(passages, key=lambda passage: passage.position):
        if not _is_a_list_or_table(passage.text):
            first_prose.setdefault(passage.url, passage.position)

    def bonus(passage: Passage, fresh: float) -> float:
        if _is_a_list_or_table(passage.text):
            # A list that says nothing of the question is a box of facts or a menu.
            said = terms(" ".join([*passage.heading_path, passage.text]))
            matches = bool(asked.difference(terms(passage.title)).intersection(said))
            return LIST * matches + ROWS_IN_RANGE * _share_in_range(passage, run.intent.years)
        # A current page opens with its news, and an old one with an old story.
        weight = 1 if run.intent.freshness == "any" else _NEWS_FIRST * fresh
        share, depth = (
            on_topic[passage.title] / (len(asked) or 1),
            passage.position - first_prose[passage.url],
        )
        return weight * LEAD * share**2 / (1 + depth / _LEAD_PASSAGES)

    return [
        passage.score + bonus(passage, fresh)
        for passage, fresh in zip(passages, freshness(passages, run), strict=True)
    ]


def _is_a_list_or_table(text: str) -> bool:
    return text.endswith("|") or ("```" not in text and len(_LINE_IN_A_BLOCK.findall(text)) > 1)


def _share_in_range(passage: Passage, years: Sequence[int]) -> float:
    """The share of a table's years that the question asks for. Its rows have few of the question's words."""
    if len(years) < _SHORTEST_RANGE:
        return 0
    rows = (line for line in passage.text.splitlines() if line.endswith("|"))
    found = [int(year) for row in rows for year in _YEAR.findall(row)]
    return sum(year in years for year in found) / (len(found) or 1)
