"""A claim's evidence as sentences, from which the few that bear on the claim are chosen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from citewell.claims.details import MONTHS, Details
from citewell.claims.tables import CELL, labelled, read_row
from citewell.markdown import TABLE_RULE
from citewell.records import Chunk
from citewell.text import estimate_tokens, sentence_spans, shorten, terms

_CAPTION_CHARACTERS = 160
_LINE = re.compile(r"[^\n]+(?:\n[a-z][^\n]*)*")
# Pages often lose the space between two paragraphs, and lists have no full stops at all.
_GLUED = re.compile(r"(?<=[a-z]{2}[.!?])(?=[A-Z][a-z ])")
_INTRODUCES = re.compile(r"#{1,6} |\*\*[^*]+\*\*$|.*[:：][*_]*$", re.DOTALL)
_MARKUP = re.compile(r"\*\*|`+|\]\([^\s()]*\)|\[\d{1,3}\]")
_LONGEST_ROW = 1000
_PIECE = re.compile(r"\S(?:.{0,450}(?:\Z|[,;，；]|(?=\s))|.{450})", re.DOTALL)


def stems(text: str) -> frozenset[str]:
    """The first letters of each content word, which "Portugal" shares with "Portuguese"."""
    return frozenset(term if term.isdigit() else term[:4] for term in terms(text))


def name_stems(text: str) -> frozenset[str]:
    return stems(" ".join(re.findall(r"\b[A-ZÀ-Þ]\w+", text)))


@dataclass(frozen=True, eq=False)
class Sentence:
    evidence: "Evidence"
    position: int
    text: str
    # The text as the model reads it, which for a table row names the columns.
    reading: str
    stems: frozenset[str]
    tokens: int
    # The heading or lead-in that it stands under, such as "These claims are false:".
    introduction: "Sentence | None"

    @property
    def is_statement(self) -> bool:
        return not (self.text.rstrip('*_"”’').endswith(("?", "？")) or self.text.startswith("#"))


class Evidence:
    """One passage. Its caption says what it is about, which its own sentences often leave out."""

    def __init__(self, text: str, caption: str = "", chunk_id: str = "", source_id: int = 0) -> None:
        self.text, self.caption, self.chunk_id, self.source_id = text, caption, chunk_id, source_id

    @classmethod
    def of_chunk(cls, chunk: Chunk) -> "Evidence":
        # The title and the nearest headings say most.
        names = list(dict.fromkeys(filter(None, [chunk.title, *chunk.heading_path[-2:]])))
        caption = ": ".join(shorten(name, _CAPTION_CHARACTERS // len(names)) for name in names)
        if day := chunk.published_date:
            caption += f" ({day.day} {MONTHS[day.month - 1]} {day.year})"
        return cls(chunk.text, caption.strip(), chunk.chunk_id, chunk.source_id)

    @cached_property
    def details(self) -> Details:
        return Details(f"{self.caption}\n{self.text}")

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems(self.caption).union(*(sentence.stems for sentence in self.sentences))

    @cached_property
    def sentences(self) -> list[Sentence]:
        found: list[Sentence] = []
        introduction = None
        for text, reading in _readings(self.text):
            if re.search(r"\w", reading := _MARKUP.sub("", reading)):
                introduces = _INTRODUCES.match(text)
                size = stems(reading), estimate_tokens(reading)
                found.append(Sentence(self, len(found), text, reading, *size, introduction))
                introduction = found[-1] if introduces else introduction
        return found


def _readings(text: str) -> Iterator[tuple[str, str]]:
    columns: list[str] = []
    for line, next_line in pairwise([*_LINE.findall(text), ""]):
        is_row = line.startswith("|") and len(line) <= _LONGEST_ROW
        cells = CELL.findall(line.strip()) if is_row else []
        if is_row and TABLE_RULE.match(next_line):
            columns = cells
        elif is_row and columns:
            yield line.strip(), f"{read_row(labelled(columns, cells))}."
        else:
            columns = columns if line.startswith("|") else []
            yield from ((sentence, sentence) for sentence in _sentences_of(line))


def _sentences_of(line: str) -> Iterator[str]:
    for start, end in sentence_spans(line.replace("\n", " ")):
        for sentence in _GLUED.split(line[start:end]):
            yield from _PIECE.findall(sentence)


def full_sentences(passages: Sequence[Evidence]) -> Iterator[Sentence]:
    """All but scraps of one word, such as the numbers of a list."""
    return (sentence for passage in passages for sentence in passage.sentences if len(sentence.stems) > 1)


def nearest_sentence(text: str, passages: Sequence[Evidence]) -> Sentence | None:
    """The one that shares most words with the text, or else the first. Headings and questions come last."""
    wanted = stems(text)
    sentences = (sentence for passage in passages for sentence in passage.sentences)
    return max(
        sentences, key=lambda sentence: (sentence.is_statement, len(sentence.stems & wanted)), default=None
    )


def covering_sentences(
    wanted: frozenset[str], topic: frozenset[str], passages: Sequence[Evidence], room: int
) -> list[Sentence]:
    """The fewest sentences that hold most of the wanted stems, the best first, in about `room` tokens.

    Of two that are as good, the one whose passage is more about the claim and its topic wins.
    """
    about = {passage: (len(passage.stems & wanted), len(passage.stems & topic)) for passage in passages}
    left = [sentence for passage in passages for sentence in passage.sentences if sentence.stems & wanted]
    chosen: list[Sentence] = []
    uncovered = wanted
    while left:
        best = max(left, key=lambda s: (len(s.stems & uncovered), len(s.stems & wanted), about[s.evidence]))
        chosen.append(best)
        uncovered -= best.stems | stems(best.evidence.caption)
        room -= best.tokens
        left = [sentence for sentence in left if sentence.stems & uncovered and sentence.tokens <= room]
    return chosen


def with_context(
    covering: Sequence[Sentence], wanted: frozenset[str], passages: Sequence[Evidence], room: int
) -> list[Sentence]:
    """Adds what can turn the best sentence's sense, and then what else bears on the claim and fits."""
    chosen = list(covering)
    around: list[Sentence] = []
    if covering:
        best = covering[0]
        around = best.evidence.sentences[max(best.position - 1, 0) : best.position + 2]
        chosen += [best.introduction] if best.introduction and best.introduction not in chosen else []
    near = {(sentence.evidence, sentence.position + step) for sentence in covering for step in (-1, 1)}
    used = {sentence.evidence for sentence in covering}
    rest = sorted(
        full_sentences(passages),
        key=lambda s: -len(s.stems & wanted) - ((s.evidence, s.position) in near) - (s.evidence in used),
    )
    room -= sum(sentence.tokens for sentence in chosen)
    for sentence in (*around, *rest):
        if (sentence.tokens <= room or not chosen) and sentence not in chosen:
            chosen.append(sentence)
            room -= sentence.tokens
    return chosen


def excerpt(sentences: Sequence[Sentence]) -> str:
    """The sentences as the model reads them: in the page's order, under their captions, with gaps shown."""
    passages = list(dict.fromkeys(sentence.evidence for sentence in sentences))
    ordered = sorted(sentences, key=lambda sentence: (passages.index(sentence.evidence), sentence.position))
    parts: list[str] = []
    caption = ""
    for passage, own in groupby(ordered, lambda sentence: sentence.evidence):
        parts += ["|"] * bool(parts) + [f"{passage.caption}."] * (passage.caption not in ("", caption))
        caption, last = passage.caption, None
        for sentence in own:
            parts += ["..."] * (last is not None and sentence.position > last + 1) + [sentence.reading]
            last = sentence.position
    return " ".join(" ".join(parts).split())
