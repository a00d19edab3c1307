"""Rules that detect a follow-up and rewrite it to stand alone, for use without a chat model."""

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
# How many of the conversation's words join a search of the folder, and how those words are weighted.
_RECENT_WORDS, _DECAY_PER_TURN, _USER_WEIGHT = 4, 0.8, 1.5
# "What about Spain?", "And in 2021?"
_ELLIPSIS = re.compile(
    r"(?:(?:(?:ok|so|then),? )?(?:and )?(?:what|how) about |(?:and|und|et|¿y|y(?=.*\?)|а) "
    r"|(?=in \S+\?$))(.{1,60}?)[?. ]*",
    re.IGNORECASE,
)
_ASKING = known.QUESTION | known.COMPARISON | known.FORM | known.LANGUAGE | known.FILE | known.TEXT
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


def is_follow_up(message: str) -> bool:
    """Whether the message refers to something that it does not name.

    >>> is_follow_up("Who wrote its manual?"), is_follow_up("Why do cats lick their paws?")
    (True, False)
    """
    text = search_text(message)
    said, own = words(text), subject(text)
    if not own:
        # "json vs csv" and "Who are The Who?" name their subjects in common words.
        return "vs" not in said and not any(word.istitle() and word[1:] for word in written_words(text)[1:])
    corrects = "i" in said[:2] and {"mean", "meant"}.intersection(said[:3])
    chooses = said[0] == "which" and not is_subject(said[1]) and not names(text)
    if (_ELLIPSIS.fullmatch(text) or said[0] in known.CONNECTIVE or corrects or chooses) and len(own) <= 2:
        return True
    place = _first_reference(said)
    if place is None:
        return said[-1] == "there" and said[-2] not in known.AUXILIARY
    if _is_dummy_it(said, place, own):
        return False
    before = list(dropwhile(lambda word: not is_subject(word), said[:place]))
    # In "What is Rust and why is it fast?" and "a bird that sings", it refers to the message's own words.
    if known.QUESTION.intersection(before) or (before and said[place] == "that" and said[place + 1 :]):
        return False
    is_an_object = said[place] in known.PRONOUN and len(own) < 5 and said[0] != "which"
    return is_an_object or sum(map(is_subject, before)) < 2


def _first_reference(said: list[str]) -> int | None:
    """The place of the first word such as "it", "their" or "the article". "This week" is none."""
    for place, (before, word, after) in enumerate(zip(["", *said], said, [*said[1:], ""], strict=False)):
        is_pronoun = word in known.PRONOUN | known.DETERMINER and after not in known.PERIOD
        if is_pronoun or (before == "the" and word in known.TEXT):
            return place
    return None


def _is_dummy_it(said: list[str], place: int, own: list[str]) -> bool:
    """As in "Is it safe to eat raw eggs?" and "What time is it in Tokyo?"."""
    leads_to_a_verb = "to" in said[place + 2 :][:2] and len(own) > 1
    is_ambient = known.AMBIENT & {*said} and {*own} - known.AMBIENT
    return said[place] == "it" and bool(leads_to_a_verb or is_ambient)


def standalone(messages: Sequence[str]) -> str:
    """The last of the user's messages, with the topic of the latest one that stands alone.

    >>> standalone(["What is Exa?", "thanks", "Is it free?"])
    'Is it free? (Exa)'
    """
    topic = result = ""
    for asked in messages:
        has_content = subject(asked) or _ASKING.intersection(words(asked))
        # "Thanks", "shorter" and "tell me more" leave the question as it was.
        if topic and (move_of(asked, topic) != "ask" or not has_content):
            continue
        if not topic or find_urls(asked) or not is_follow_up(asked):
            topic = result = asked
        elif varied := _substituted(asked, topic):
            topic = result = varied
        else:
            result = _with_topic(asked, topic)
    return result


def other_reading(run: Run, settings: Settings) -> str:
    """A second query in case the rules misjudged whether the message is a follow-up, or an empty string."""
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
    may_follow = is_short or settings.folder or set(terms(" ".join(said))).intersection(last_exchange)
    return _with_topic(message, standalone(asked)) if may_follow and not run.uploads else ""


def _with_recent_words(message: str, history: Sequence[Turn]) -> str:
    """The message with the conversation's most frequent recent words."""
    weights: defaultdict[str, float] = defaultdict(float)
    for age, turn in enumerate(reversed(history)):
        for word in set(subject(turn.content)):
            weights[word] += (_USER_WEIGHT if turn.role == "user" else 1) * _DECAY_PER_TURN**age
    said = set(terms(message))
    recent = sorted(
        (word for word in weights if not said.issuperset(terms(word))),
        key=lambda word: (-weights[word], word),
    )
    return _with_topic(message, " ".join(recent[:_RECENT_WORDS]))


def _with_topic(message: str, topic: str) -> str:
    said = set(terms(message))
    added = [word for word in keywords(search_text(topic)) if not said.issuperset(terms(word))]
    return f"{message} ({' '.join(added[:_TOPIC_WORDS])})" if added and subject(topic) else message


def _substituted(message: str, topic: str) -> str | None:
    """The topic with one name or year replaced.

    "And Spain?" after "What is the population of France?" asks the same of Spain.
    """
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
