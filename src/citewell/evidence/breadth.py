"""Whether a question has many points, and where in a page those tend to stand."""

import re
from collections.abc import Sequence

from citewell.records import Intent, Passage
from citewell.text import terms

# A fact is settled by a passage of these log-odds. So much lower, and it is treated as an open question.
_SETTLED_ODDS, _DOUBTFUL_RANGE = 10.0, 3.0
# A topic's few words are in many passages. Each further word that one passage matches points to a detail.
_TOPIC_WORDS, _ODDS_PER_WORD = 3, 2.0
_UNJUDGED = 0.2

# Beside a passage's score.
OPENING = 5.0
ON_TOPIC_OPENING = 8.0
LIST = 4.0
# A passage is lifted this far towards the score of the one before it, which may introduce it.
FOLLOWS = 0.5
_OPENING_PASSAGES, _LEAD_PASSAGES = 3, 8
_LINE_IN_A_BLOCK = re.compile(r"[^\n]\n(?!\n)")


def breadth(intent: Intent, best_odds: float | None, matched_words: int) -> float:
    """From 0 for one fact that a passage plainly states, to 1 for a question with many points.

    "What is the history of Warsaw?" is worded like a fact, but no passage settles it. `best_odds` is None
    where no cross-encoder has judged, and `matched_words` is the most of the question's that one passage has.
    """
    if intent.kind == "open":
        return 1
    if best_odds is None:
        return _UNJUDGED
    confidence = best_odds + _ODDS_PER_WORD * max(matched_words - _TOPIC_WORDS, 0)
    return min(max((_SETTLED_ODDS - confidence) / _DOUBTFUL_RANGE, 0), 1)


def scores_for_many_points(passages: Sequence[Passage], question: str) -> list[float]:
    """A topic's main points seldom repeat the question's words. They stand in openings and in lists."""
    asked = set(terms(question))
    titles = {passage.title for passage in passages}
    on_topic = {title: len(asked.intersection(terms(title))) / (len(asked) or 1) for title in titles}
    by_place = {(passage.url, passage.position): passage.score for passage in passages}
    return [
        passage.score
        + OPENING / (1 + passage.position / _OPENING_PASSAGES)
        + ON_TOPIC_OPENING * on_topic[passage.title] / (1 + passage.position / _LEAD_PASSAGES)
        + LIST * (len(_LINE_IN_A_BLOCK.findall(passage.text)) > 1)
        + FOLLOWS * max(by_place.get((passage.url, passage.position - 1), passage.score) - passage.score, 0)
        for passage in passages
    ]
