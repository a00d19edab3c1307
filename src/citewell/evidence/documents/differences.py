"""Aligns versions of a document sentence by sentence, and gives both sides of each difference."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from citewell.records import Passage
from citewell.text import estimate_tokens, sentences, terms

# Documents that share less of their wording than this are not versions of each other.
_LEAST_SHARED = 0.4
_HIGHEST_COST = 4_000_000
# A new clause renumbers all those after it, and that is no change to them.
_NUMBERING = re.compile(
    r"^(?:#+ |[-*+] )?(?:\d+(?:\.\d+)*[.)] |(\d+(?:\.\d+)+) (?![A-Z]{2,3}\b)(?=[A-Z])|\(\w{1,4}\) )?"
)


@dataclass(frozen=True)
class _Segment:
    """A sentence, a list's item, a row or a heading."""

    text: str
    passage: Passage
    # The text without its numbering.
    key: str


def differences(documents: list[list[Passage]]) -> list[list[Passage]] | None:
    """For each difference between a document and the next, its sides. None unless all are versions of one."""
    found = []
    for old, new in pairwise(list(_segments(passages)) for passages in documents):
        if _shared(old, new) < _LEAST_SHARED:
            return None
        keys = [segment.key for segment in old], [segment.key for segment in new]
        matcher = SequenceMatcher(None, *keys, autojunk=len(old) * len(new) > _HIGHEST_COST)
        for change, start, end, new_start, new_end in matcher.get_opcodes():
            if change != "equal":
                found += _paired(old[start:end], new[new_start:new_end])
    return [
        list(_sides(old + new, f"Difference {number}" + ("" if old and new else ", only in this document")))
        for number, (old, new) in enumerate(found, 1)
    ]


def _segments(passages: list[Passage]) -> Iterator[_Segment]:
    header: list[str] = []
    openings = (_NUMBERING.match(line.strip()) for one in passages for line in one.text.splitlines())
    decimals = {opening[1] for opening in openings if opening}
    for passage in passages:
        lines = passage.text.splitlines()
        # A table's header is repeated in each of its passages, wherever those happen to start.
        if passage.continues and lines[:2] == header:
            lines = lines[2:]
        header = _header(passage)
        for line in filter(None, map(str.strip, lines)):
            label = _numbering(line, decimals)
            text = line.removeprefix(label)
            for sentence in [text] if line[0] in "|#" or not text else sentences(text):
                yield _Segment(label + sentence, passage, " ".join(sentence.split()))
                label = ""


def _numbering(line: str, decimals: set[str]) -> str:
    """A line's bullet and number. In "2.5 GB are free", 2.5 is an amount, unless 2.4 or 2.6 starts a line."""
    found = _NUMBERING.match(line)
    assert found  # It matches an empty text too.
    if not found[1]:
        return found[0]
    section, _, last = found[1].rpartition(".")
    neighbours = {f"{section}.{int(last[:9]) + step}" for step in (-1, 1)}
    return found[0] if neighbours & decimals else line[: found.start(1)]


def _shared(old: list[_Segment], new: list[_Segment]) -> float:
    """The share of the shorter document's pairs of words that the other has too."""
    first, second = (set(pairwise(terms(" ".join(one.text for one in side)))) for side in (old, new))
    return len(first & second) / max(min(len(first), len(second)), 1)


def _paired(old: list[_Segment], new: list[_Segment]) -> list[tuple[list[_Segment], list[_Segment]]]:
    """Neighbouring changes that stand in different sections are different differences."""
    sections = [
        [list(own) for _, own in groupby(segments, lambda segment: segment.passage.heading_path)]
        for segments in (old, new)
    ]
    return list(zip(*sections, strict=True)) if len(sections[0]) == len(sections[1]) else [(old, new)]


def _sides(segments: list[_Segment], name: str) -> Iterator[Passage]:
    for passage, own in groupby(segments, lambda segment: segment.passage):
        lines = [segment.text for segment in own]
        # A row means nothing without its header.
        header = _header(passage) if lines[0].startswith("|") else []
        text = "\n".join([*header, *(line for line in lines if line not in header)])
        label = ": ".join([name, *passage.heading_path[-1:]])
        yield passage.replace(text=text, token_estimate=estimate_tokens(text), heading_path=[label])


def _header(passage: Passage) -> list[str]:
    pairs = pairwise(passage.text.splitlines())
    return next(([above, line] for above, line in pairs if line.startswith("| ---")), [])
