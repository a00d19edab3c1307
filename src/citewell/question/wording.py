"""Splits a message into words, and tells those that name its subject from those of the vocabulary."""

import re
from itertools import takewhile

from citewell.question import vocabulary as known
from citewell.text import STOP_WORDS, UNSPACED, sentences, terms
from citewell.urls import URL_IN_TEXT

# Search services refuse much more than this, and it leaves a cross-encoder room for the passage.
QUERY_CHARACTERS = 380
_LONG_QUERY_WORDS = 30

# Where a script has no spaces, the known words serve as separators.
_UNSPACED_TALK = filter(re.compile(f"[{UNSPACED}]").match, known.TALK | known.WEB)
_KNOWN = "|".join(sorted(_UNSPACED_TALK, key=lambda word: (-len(word), word)))
_WORD = re.compile(
    rf"{_KNOWN}|(?:(?!{_KNOWN})[{UNSPACED}])+|[^\W{UNSPACED}](?:[^\W{UNSPACED}]|[+#]|[.'’/-](?=\w))*"
)
_CLAUSE_START = re.compile(r"(?<=[.?!:])(?= )|(?<=[。？！])|(?=[,;] |[，；]| [-–—(]| and )")
_ENDING = re.compile("['’](?:s|d|m|ll|re|ve)$")


def written_words(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in _WORD.findall(text)]


def words(text: str) -> list[str]:
    """In lower case, except for what is spelled like "IT" or "WHO"."""
    shouted = text.isupper()
    return [
        word if word.isupper() and word.lower() in STOP_WORDS and word[1:] and not shouted else word.lower()
        for word in written_words(text)
    ]


def is_subject(word: str) -> bool:
    return word not in known.TALK and bool(terms(word))


def subject(text: str) -> list[str]:
    """The words that say what a message is about.

    >>> subject("Please explain neap tides in a table")
    ['neap', 'tides']
    """
    return list(filter(is_subject, words(URL_IN_TEXT.sub(" ", text))))


def keywords(text: str) -> list[str]:
    """The words worth searching for, as they were written."""
    idle = known.QUESTION | known.AUXILIARY | {"much", "many", "please", "的", "吗", "呢", "是", "有"}
    return list(
        dict.fromkeys(word for word in written_words(text) if terms(word) and word.lower() not in idle)
    )


def names(text: str) -> list[str]:
    """Runs of capitalised words. The capital that merely opens a sentence makes no name."""
    spans: list[tuple[int, int]] = []
    for match in _WORD.finditer(text):
        word, start = _ENDING.sub("", match[0]), match.start()
        telling = word[1:] if not start or text[max(start - 2, 0)] in ".?!" else word
        if telling != telling.lower() and terms(word) and word.lower() not in known.LANGUAGE:
            joined = spans and text[spans[-1][1] : start] == " "
            spans.append((spans.pop()[0] if joined else start, start + len(word)))
    return [text[start:end] for start, end in spans]


def clauses(text: str) -> list[str]:
    """The text split at punctuation and before "and". The pieces join to the text."""
    return list(filter(None, _CLAUSE_START.split(text)))


def search_text(message: str) -> str:
    """The message on one line, without its URLs and its instructions about the answer.

    >>> search_text("Tell me about neap tides. Answer with citations.")
    'neap tides.'
    """
    line = " ".join(URL_IN_TEXT.sub(" ", message).split())
    kept = "".join(clause for clause in clauses(line) if not _is_instruction(clause)).strip(" ,，")
    return _after_request(kept) if subject(kept) else line


def as_query(text: str) -> str:
    """The text itself if a search service takes it, else its keywords, those of its questions first."""
    if len(text) <= QUERY_CHARACTERS:
        return text
    ordered = sorted(sentences(text), key=lambda sentence: not sentence.endswith(("?", "？")))
    return (" ".join(keywords(" ".join(ordered))[:_LONG_QUERY_WORDS]) or text)[:QUERY_CHARACTERS]


def _is_instruction(clause: str) -> bool:
    said = {word for word in words(clause) if not word.isdigit()}
    orders = said & (known.ASK | known.THANKS | {"please", "be"})
    shapes = said & known.FORM and said & {"in", "as", "with"}
    return bool(orders or shapes) and not said & known.QUESTION and not any(map(is_subject, said - known.WEB))


def _after_request(text: str) -> str:
    """Drop an opening such as "Tell me about". One that is the subject, as in "List comprehension", stays."""
    tokens = text.split()
    opening = [tokens[0].lower(), *tokens[1:]]
    idle = (known.TALK | known.WEB | STOP_WORDS) - known.QUESTION - known.LANGUAGE
    run = list(takewhile(idle.__contains__, opening))
    while run and run[-1] not in ("me", "of", "on", "about", "for", "please", "explain", "describe"):
        run.pop()
    asks = known.ASK.intersection(run) or (run == ["please"] and tokens[1].islower())
    return (
        " ".join(tokens[len(run) :]) if asks and run[0] in known.ASK | known.FILLER | {"can", "i"} else text
    )
