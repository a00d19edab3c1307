"""Whether the best evidence is too weak to answer the question."""

from collections.abc import Sequence
from operator import itemgetter

from citewell.evidence.breadth import TOPIC_WORDS
from citewell.languages import detect_language
from citewell.records import Passage, Run
from citewell.text import terms
from citewell.urls import is_local

# The confidences below are on this family's scale. Another model's would turn good evidence away.
CALIBRATED_FOR = "ms-marco-MiniLM"
NO_MATCH = -6.5
# The least confidence, and without a model the least coverage, that will do. A search of the web that has
# found a fact has found it stated plainly. An open question matches less well even when it is answered, and
# a user's own terse notes and tables least of all.
FOR_A_FACT, FOR_THE_WEB, FOR_DOCUMENTS = (4.0, 0.45), (0.5, 0.1), (NO_MATCH, 0.1)
_FOR_A_TOPIC = 3.0
# Confidence is the model's log-odds, plus this for holding all of the question's words.
_COVERAGE_WEIGHT = 3.0
# The same kind of event from another year matches as well as this week's.
_STALE_PENALTY = 8.0
_STALE_DAYS = 45


def is_weak(run: Run, coverage: float, odds: Sequence[tuple[Passage, float]]) -> bool:
    """`coverage` is the best passage's share of the question's words, and `odds` are a cross-encoder's."""
    least_confidence, least_coverage = _bar(run)
    if not odds:
        return coverage < least_coverage
    best, passage = max(
        ((score - _STALE_PENALTY * _is_stale(passage, run), passage) for passage, score in odds),
        key=itemgetter(0),
    )
    asked = set(terms(run.intent.text))
    is_bare_topic = len(asked) <= TOPIC_WORDS and not run.intent.parts and not run.request.history
    if is_bare_topic and (least_confidence, least_coverage) == FOR_THE_WEB:
        # Any passing mention holds all of its words. A page that is about it has them in a heading.
        above = terms(" ".join([passage.title, *passage.heading_path]))
        coverage, least_confidence = len(asked.intersection(above)) / (len(asked) or 1), _FOR_A_TOPIC
    return best + _COVERAGE_WEIGHT * coverage < least_confidence


def _bar(run: Run) -> tuple[float, float]:
    intent = run.intent
    if intent.documents or any(is_local(passage.url) for passage in run.passages):
        return FOR_DOCUMENTS
    # Other languages keep their stop words among their terms, so a passage holds a smaller share of those.
    is_fact = intent.kind == "fact" and not intent.parts and detect_language(intent.text) == "en"
    return FOR_A_FACT if is_fact else FOR_THE_WEB


def _is_stale(passage: Passage, run: Run) -> bool:
    day = passage.published_date
    return run.intent.freshness == "now" and day is not None and (run.today - day).days > _STALE_DAYS
