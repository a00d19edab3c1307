"""The sides of a plain comparison, and the questions of a message that asks several."""

import re

from citewell.question.standalone import is_follow_up
from citewell.question.vocabulary import ASK, COMPARISON, QUESTION
from citewell.question.wording import clauses, keywords, names, subject, words
from citewell.records import Part
from citewell.text import sentences

_SIDE_WORDS = 5
_ASPECT_WORDS = 4
# A longer sentence is pasted text, and would make the pattern slow.
_SENTENCE_CHARACTERS = 400
_COMPARISON = re.compile(
    r"(?:^compare(?:[^:]{0,20}:)? |\b(?:differences? between|comparison of|unterschiede? zwischen) "
    r"|^(?:帮我)?(?:比较|对比)(?:一下)? ?"
    r"|^should (?:i|we) \w+ (?=.* or )|^(?:which|who) \w+ [^,:]+[,:] (?=.* or ))(.+)"
    r"|^how (?:do|does) (.+ (?:compare|differ)\b.*)|^(?!(?:wh\w+|how|did|is)\b)(.+ (?:vs\.?|versus) .+)"
    r"|^(?:is|are) (.+ (?!other)\w+er than .+)|^(.+?)(?:的|有什么)(?:区别|不同)",
    re.IGNORECASE,
)
_VERSUS = re.compile(r" (?:vs\.?|versus|compare (?:to|with)|differ from|\w+er than) ", re.IGNORECASE)
_LISTED = re.compile(r",? (?:and|or|und) |, (?!and )|[、和与]|还是")
_ASPECT = re.compile(
    r"[:;(，]| ?哪[个些]?| - |,? (?:\w+ally )?(?:for|in|on|as|when|with|compare|differ)\b"
    r"|,? and (?=wh|how |tell )"
)


def parts_of(question: str) -> list[Part]:
    """Two or more parts, or none. The whole question is searched in any case.

    >>> [part.queries[0] for part in parts_of("Compare Exa and Brave for pricing")]
    ['Exa pricing', 'Brave pricing']
    """
    short = [sentence for sentence in sentences(question) if len(sentence) <= _SENTENCE_CHARACTERS]
    for sentence in short:
        match = _COMPARISON.search(sentence.rstrip(".?!。？！ "))
        if match and (sides := _sides(match[match.lastindex or 0])):
            return sides
    return _questions(short)


def _sides(listed: str) -> list[Part]:
    """Split a text such as "Exa and Brave for pricing", and add the shared aspect to each side's query."""
    # "The prices of Exa and Brave" shares its first words among the sides.
    about, _, rest = listed.partition(" of ")
    is_shared = (
        rest and about.islower() and (about.endswith("cons") or rest.removeprefix("the ")[0].isupper())
    )
    about, listed = (about, rest) if is_shared else ("", listed)
    # Beside "vs", an "and" is part of a name.
    if not _LISTED.search(listed) and not _VERSUS.search(listed):
        listed = listed.replace(" with ", " and ", 1).replace(" to ", " and ", " with " not in listed)
    separator = _VERSUS if _VERSUS.search(listed) else _LISTED
    if not (first := separator.search(listed)):
        return []
    if tail := _ASPECT.search(listed, first.end()):
        about += "" if " and " in tail[0] else f" {listed[tail.end() :]}"
        listed = listed[: tail.start()]
    sides = list(dict.fromkeys(side.strip(" ,") for side in separator.split(listed)))
    if words(sides[0])[:1] and words(sides[0])[0] in ASK and " " in sides[0]:
        sides[0] = sides[0].partition(" ")[2]
    # "P vs NP" and "Roe vs. Wade" each name one thing.
    is_a_title = first[0] == " vs. " and len(sides) == 2 and all(side[:1].isupper() for side in sides)
    if is_a_title or (separator is _VERSUS and min(map(len, sides)) == 1):
        return []
    # The "16" of "iPhone 15 and 16" is nothing by itself.
    searchable = (keywords(side) and not side.isdigit() for side in sides)
    if len(sides) < 2 or not all(searchable) or any(len(side.split()) > _SIDE_WORDS for side in sides):
        return []
    # Another name would draw a side's search to pages about that. The whole question still carries it.
    left_out = {word for name in names(f"for {about}") for word in name.split()} | COMPARISON | {"terms"}
    shared = [word for word in keywords(about) if word not in left_out][:_ASPECT_WORDS]
    return [Part(label=side, queries=[" ".join([side, *shared])]) for side in sides]


def _questions(found: list[str]) -> list[Part]:
    """The questions among these sentences that have a subject of their own, if there are several."""
    asked: list[str] = []
    for sentence in (sentence for sentence in found if sentence.endswith(("?", "？"))):
        asked.append("")
        for clause in clauses(sentence):
            opens = clause.startswith(" and ") and QUESTION.intersection(clause.split()[1:2])
            asked += [clause.removeprefix(" and ")] if opens else [asked.pop() + clause]
    # "…, and why does it matter?" has the same pages as what it follows.
    own = [
        text.strip(" ,")
        for text in asked
        if (len(subject(text)) > 1 or names(text)) and not is_follow_up(text)
    ]
    return [Part(label=text, queries=[text]) for text in dict.fromkeys(own)] if len(set(own)) > 1 else []
