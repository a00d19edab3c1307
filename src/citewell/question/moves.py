"""Rules that classify a message: a question, a request to rework or repeat the answer, or thanks."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import Literal

from citewell.question import vocabulary as known
from citewell.question.wording import clauses, names, subject, words
from citewell.records import Turn
from citewell.text import sentences, terms
from citewell.urls import find_urls

Move = Literal["ask", "rework", "repeat", "acknowledge"]

_LEAD_IN = known.FILLER | known.APPROVAL | known.THANKS | {"and", "can", "you", "i", "now", "just"}
_THE_ANSWER = frozenset(["it", "that", "this", "them", "above", "answer"])
_MANNER = frozenset(["as", "in", "into", "to", "for", "like"])
_RETELLING = known.REWORD | known.SUMMARY | {"explain"}
_SHAPES = known.FORM | known.LANGUAGE | known.SUMMARY
_ACKNOWLEDGING = known.THANKS | known.GREETING | known.APPROVAL
_GOING_ON = known.AUXILIARY | known.CONNECTIVE | {"now"}
_WISH = re.compile(r"\W*(?:and )?have an? ", re.IGNORECASE)


def move_of(message: str, last_exchange: str = "") -> Move:
    """Classify a message. `last_exchange` is the question and the answer before it.

    >>> move_of("as a table"), move_of("try again"), move_of("table salt")
    ('rework', 'repeat', 'ask')
    """
    said = words(message)
    if find_urls(message):
        return "ask"
    if _reworks(message, last_exchange):
        return "rework"
    order = "".join(clauses(message)[-1:]) if "try" in said else message
    once_more = {("once", "more"), ("more", "time")}.intersection(pairwise(said))
    if (known.AGAIN.intersection(said) or once_more) and not subject(order):
        return "repeat"
    if "?" in message or "？" in message or (known.ASK | {"more", "go", "continue"}).intersection(said):
        return "ask"
    is_remark = not subject(message) and (not said or _ACKNOWLEDGING.intersection(said))
    return "acknowledge" if is_remark or _only_thanks(message) else "ask"


def _only_thanks(message: str) -> bool:
    """True for "Cheers mate" or "Thanks for the recipe", but not for "thank you note examples"."""
    for clause in clauses(message):
        # A question often comes without its mark: "Thanks. Is it loud", "Thanks, and in Spain".
        if subject(clause) and _GOING_ON.intersection(words(clause)[:1]) and not _WISH.match(clause):
            return False
    said, new = words(message), []
    for sentence in sentences(message):
        # What the thanks are for is no new subject.
        is_thanks = known.THANKS.intersection(words(sentence))
        new += subject(sentence.partition(" for ")[0] if is_thanks else sentence)
    return bool(known.THANKS.intersection(said)) and len(new) < 2 and not known.QUESTION.intersection(said)


def has_evidence_to_rework(history: Sequence[Turn]) -> bool:
    """Whether the last answer's citations are known. The reply to thanks does not count as an answer."""
    exchanges = [pair for pair in pairwise(history) if pair[1].role == "assistant"]
    answers = [
        answer for asked, answer in exchanges if answer.cited or move_of(asked.content) != "acknowledge"
    ]
    return bool(answers and answers[-1].cited)


def _reworks(message: str, last_exchange: str) -> bool:
    said = words(message)
    opening = list(dropwhile(_LEAD_IN.__contains__, said[2:] if said[1:2] == ["about"] else said))
    verb, target, link = [*opening, "", "", ""][:3]
    is_question = verb in known.QUESTION | known.AUXILIARY - {"do", "have"}
    if is_question or known.COMPARISON.intersection(said):
        return False
    # "Rewrite it as a limerick", "Rephrase for a child", "Make it snappier", but not "Make it work on Linux".
    rewords = verb in known.REWORD & known.FORM
    if (rewords and target in _MANNER) or (verb in _RETELLING and target in _THE_ANSWER and link in _MANNER):
        return "the" not in opening[2:4] and (rewords or not subject(" ".join(names(message))))
    new = set(terms(" ".join(word for word in subject(message) if not word.isdigit())))
    is_a_degree = said[-2:-1] in (["less"], ["too"]) and said[-1] != "bad"
    if len(new) < 2 and (
        is_a_degree or (verb in known.REWORD and target in ("it", "that") and not _MANNER & {*opening[3:]})
    ):
        return True
    if not new:
        named = [word for before, word in pairwise(["", *said]) if word in _SHAPES and before != "the"]
        return bool(named) and named != ["list"][: verb == "list"]
    # "Give me the prices in a table" adds nothing to the conversation.
    plain = (word for word in said if word not in known.FILLER | {"a", "an"} and not word.isdigit())
    is_shaped = any(first in _MANNER and second in _SHAPES for first, second in pairwise(plain))
    return is_shaped and new <= set(terms(last_exchange))
