"""Whether a message leans on the conversation, and its standalone form, where no chat model says so."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile

from citewell.question import vocabulary as known
from citewell.question.conversation import searches_only_the_folder
from citewell.question.moves import move_of
from citewell.question.wording import (
    is_subject,
    keywords,
    names,
    search_text,
    subject,
    words,
    written_words,
)
from citewell.records import Run, Turn
from citewell.settings import Settings
from citewell.text import terms
from citewell.urls import find_urls

_TOPIC_WORDS = 12
_RECENT_WORDS, _FADING, _ASKED_WEIGHT = 4, 0.8, 1.5
_ELLIPSIS = re.compile(
    r"(?:(?:(?:ok|so|then),? )?(?:and )?(?:what|how) about |(?:and|und|et|¿y|y(?=.*\?)|а) "
    r"|(?=in \S+\?$))(.{1,60}?)[?. ]*",
    re.IGNORECASE,
)
_ASKING = known.QUESTION | known.COMPARISON | known.FORM | known.LANGUAGE | known.FILE | known.TEXT
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


def is_follow_up(message: str) -> bool:
    """Whether the message points to something that it does not name."""
    text = search_text(message)
    said, own = words(text), subject(text)
    if not own:
        return "vs" not in said and not any(word.istitle() and word[1:] for word in written_words(text)[1:])
    corrects = "i" in said[:2] and {"mean", "meant"}.intersection(said[:3])
    chooses = said[0] == "which" and not is_subject(said[1]) and not names(text)
    if (_ELLIPSIS.fullmatch(text) or said[0] in known.CONNECTIVE or corrects or chooses) and len(own) <= 2:
        return True
    pointers = (
        place
        for place, (before, word, after) in enumerate(zip(["", *said], said, [*said[1:], ""], strict=False))
        if (word in known.PRONOUN | known.DETERMINER and after not in known.PERIOD)
        or (before == "the" and word in known.TEXT)
    )
    if (place := next(pointers, None)) is None:
        return said[-1] == "there"
    # "Is it safe to eat raw eggs?", "What time is it in Tokyo?"
    is_dummy = ("to" in said[place + 2 :][:2] and len(own) > 1) or (
        known.AMBIENT & {*said} and {*own} - known.AMBIENT
    )
    if said[place] == "it" and is_dummy:
        return False
    # A pronoun points outside where little stands before it: "Who wrote its manual?", "Does Docker run it?"
    earlier = list(dropwhile(lambda word: not is_subject(word), said[:place]))
    if known.QUESTION.intersection(earlier) or (earlier and said[place] == "that" and said[place + 1 :]):
        return False
    is_an_object = said[place] in known.PRONOUN and len(own) < 5 and said[0] != "which"
    return is_an_object or sum(map(is_subject, earlier)) < 2


def standalone(messages: Sequence[str]) -> str:
    """The user's last message with the topic that it leans on: that of the last one to stand alone."""
    topic = result = ""
    for asked in messages:
        said = words(asked)
        # "Thanks", "shorter" and "tell me more" leave the question as it was.
        if topic and (move_of(asked, topic) != "ask" or not (subject(asked) or _ASKING.intersection(said))):
            continue
        if not topic or find_urls(asked) or not is_follow_up(asked):
            topic = result = asked
        elif varied := _varied(asked, topic):
            topic = result = varied
        else:
            result = with_topic(asked, topic)
    return result


def other_reading(run: Run, settings: Settings) -> str:
    """A second search where the rules may have misjudged whether the message stands alone, or else none."""
    request = run.request
    message, said = search_text(request.query), subject(request.query)
    # An answer may quote a file or the folder, so its words join only a search that stays on this machine.
    if searches_only_the_folder(request, settings):
        return _with_recent_words(message, request.history)
    if run.question != request.query:
        return message if len(said) > 1 and not _ELLIPSIS.fullmatch(message) else ""
    asked = [turn.content for turn in request.history if turn.role == "user" and subject(turn.content)]
    is_short = len(said) <= 2 and "the" in words(message)
    last_exchange = terms(" ".join(turn.content for turn in request.history[-2:]))
    may_lean = is_short or settings.folder or set(terms(" ".join(said))).intersection(last_exchange)
    return with_topic(message, standalone(asked)) if may_lean and not run.uploads else ""


def _with_recent_words(message: str, history: Sequence[Turn]) -> str:
    """The message with the words that the conversation has lately kept returning to."""
    weights: defaultdict[str, float] = defaultdict(float)
    for age, turn in enumerate(reversed(history)):
        for word in set(subject(turn.content)):
            weights[word] += (_ASKED_WEIGHT if turn.role == "user" else 1) * _FADING**age
    said = set(terms(message))
    recent = sorted(
        (word for word in weights if not said.issuperset(terms(word))),
        key=lambda word: (-weights[word], word),
    )
    return with_topic(message, " ".join(recent[:_RECENT_WORDS]))


def with_topic(message: str, topic: str) -> str:
    said = set(terms(message))
    added = [word for word in keywords(search_text(topic)) if not said.issuperset(terms(word))]
    return f"{message} ({' '.join(added[:_TOPIC_WORDS])})" if added and subject(topic) else message


def _varied(message: str, topic: str) -> str | None:
    """ "And Spain?" after "What is the population of France?" asks the same of Spain."""
    if not (match := _ELLIPSIS.fullmatch(message)):
        return None
    first, _, rest = match[1].partition(" ")
    preposition, new = (f"{first} ", rest) if first in ("in", "for", "at", "on", "of") else ("", match[1])
    alike = (
        _YEAR.findall(topic) if _YEAR.fullmatch(new) else names(topic) if names(f"a {new}") == [new] else []
    )
    old = [name for name in alike if f"{preposition}{name}" in topic]
    if len(old) == 1:
        return topic.replace(old[0], new)
    return f"{search_text(topic).rstrip('?. ')} {match[1]}?" if preposition else None
