"""Finds the statements in a Markdown answer: its sentences, list items and table rows."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt

from citewell.claims.tables import CELL, labelled, read_row
from citewell.markdown import TABLE_RULE, plain_text
from citewell.markers import code_spans, find_markers
from citewell.text import sentence_spans, terms

# Each stands in for a character while the answer is cut, so that offsets stay those of the answer.
_MARKER, _CODE = "\x01", "\x02"
_LINE = re.compile(r"[^\n]+(?:\n[ \t]*(?![a-z][.)] )[a-z\x01][^\n|]*(?![^\n]))*")
_BULLET = re.compile(r"(?P<indent>[ \t>]*)(?P<item>(?P<dash>[-*+•])[ \t]+|\d{1,3}(?:[.)][ \t]+|、))?")
# A quote's code stands outside its block quotation.
_QUOTE = re.compile(r"^(?P<quote>(?:>|```)[^\x01]*\n)?.*\x01", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}\s|(?=(\*\*|__)[^*_\x01]*[^*_.!。！\x01]\1\s*$)")
_TRAILING = re.compile(r"[*_]*(?:\s*\x01+[.。]?)*")
_SPACED_MARKERS = re.compile(r"(?<!\s)\s*\x01+")
_URL = re.compile(r"https?://\S+")
_STOPS, _COLONS = ".!。！;；", (":", "：")
_FRAGMENT_TERMS = 3
_INLINE = MarkdownIt("commonmark", {"html": False})

Span = tuple[int, int]


class Marker(NamedTuple):
    start: int
    end: int
    # Empty if it names no source.
    chunk_id: str


@dataclass(frozen=True)
class Statement:
    """A claim before its check. Offsets are in the answer, and `start` to `end` includes its markers."""

    text: str
    start: int
    end: int
    # Where another marker would go.
    cite_at: int
    markers: list[Marker]
    # Its own markers' ids, or else those of the next marker in its paragraph or of its list's lead-in.
    cited: list[str] = field(default_factory=list)
    # What a reader has in mind: the sentence before it, or the line that its list or table stands under.
    before: str = ""
    # What a list item of a few words completes, such as "The treaty was signed by".
    lead_in: str = ""
    # A table row's facts, each of which names the row's subject and one more cell.
    cells: list[str] = field(default_factory=list)

    @property
    def own(self) -> list[str]:
        return list(dict.fromkeys(marker.chunk_id for marker in self.markers if marker.chunk_id))

    @property
    def assertions(self) -> list[str]:
        """What must each hold for the statement to hold."""
        return self.cells or [f"{self.lead_in} {self.text}".strip()]


def split_statements(answer: str, chunk_ids: Container[str]) -> list[Statement]:
    """The answer's claims, in order. Headings, lead-ins and questions are claims only if they cite."""
    return split_at(answer, _markers_in(answer, chunk_ids))


def split_at(answer: str, markers: Iterable[Marker]) -> list[Statement]:
    """The same, for an answer that cites in a style of its own."""
    return list(_Splitter(answer, markers).statements())


def split_quotes(answer: str, chunk_ids: Container[str]) -> list[Statement]:
    """In an answer made of quotes, each quote is one claim whatever it holds."""
    return list(_Splitter(answer, _markers_in(answer, chunk_ids)).quotes())


def _markers_in(answer: str, chunk_ids: Container[str]) -> list[Marker]:
    return [Marker(*marker.span(), marker[1]) for marker in find_markers(answer, chunk_ids)]


def inline_text(markdown: str) -> str:
    tokens = _INLINE.parseInline(markdown)[0].children or []
    return " ".join("".join(" " if "break" in token.type else token.content for token in tokens).split())


class _Splitter:
    def __init__(self, answer: str, markers: Iterable[Marker]) -> None:
        self.markers = {marker.start: marker for marker in markers}
        characters = list(re.sub("[\r\x01\x02]", " ", answer))
        for marker in self.markers.values():
            characters[marker.start : marker.end] = _MARKER * (marker.end - marker.start)
        self.with_code = "".join(characters)
        for start, end in code_spans(answer):
            characters[start:end] = _CODE * (end - start)
        self.masked = "".join(characters)

    def quotes(self) -> Iterator[Statement]:
        for found in _QUOTE.finditer(self.with_code):
            text = plain_text(_SPACED_MARKERS.sub("", found["quote"] or found[0]))
            yield self.statement(text, *found.span())

    def statements(self) -> Iterator[Statement]:
        lines = list(_LINE.finditer(self.masked))
        # The last sentence of each line that the next may stand under, with its depth.
        outline: list[tuple[int, Statement]] = []
        number = 0
        while number < len(lines):
            line, number = lines[number], number + 1
            if number < len(lines) and "|" in line[0] and TABLE_RULE.match(lines[number][0]):
                rows = list(takewhile(lambda row: "|" in row[0], lines[number + 1 :]))
                yield from self.table(line, rows, outline[-1][1] if outline else None)
                number += 1 + len(rows)
                continue
            bullet = _BULLET.match(self.masked, *line.span())
            assert bullet
            heading = _HEADING.match(self.masked, bullet.end(), line.end())
            found = list(self.sentences((heading or bullet).end(), line.end()))
            if not found:
                continue
            # Dashes under a numbered item are often not indented.
            depth = 2 * len(bullet["indent"]) + bool(bullet["dash"]) if bullet["item"] else -1
            above = [entry for entry in outline if entry[0] < depth]
            before = above if bullet["item"] else outline
            placed = _in_context(found, before[-1][1] if before else None, is_item=bool(bullet["item"]))
            yield from (one for one in placed if one.markers or (not heading and _is_claim(one)))
            outline = [*above, (depth, placed[-1])]

    def sentences(self, start: int, end: int) -> Iterator[Statement]:
        line = self.masked[start:end]
        # Emphasis and markers after a full stop would hide the end of the sentence.
        bare = re.sub("[\n\x01*_]", " ", line).replace(_CODE, "X")
        done = 0
        for first, last in sentence_spans(bare):
            first = done + len(line[done:first].rstrip("*_"))
            trailing = _TRAILING.match(line, last)
            assert trailing
            done = max(done, trailing.end())
            if re.search(r"\w|\x02 *\x01", line[first:done]):
                yield self.statement(self.text(start + first, start + done), start + first, start + done)

    def table(
        self, header: re.Match[str], rows: Sequence[re.Match[str]], lead_in: Statement | None
    ) -> Iterator[Statement]:
        names, *body = [self.cells(line) for line in (header, *rows)]
        columns = [self.text(*cell) for cell in names]
        values = [[self.text(*cell) for cell in row] for row in body]
        # A first column that only counts the rows is the writer's, not a source's.
        counts = all(row and row[0].strip("#.") == str(rank) for rank, row in enumerate(values, 1))
        inherited = self.statement("", *header.span()).own or (lead_in.cited if lead_in else [])
        for spans, row in zip(body, values, strict=True):
            if facts := list(filter(None, labelled(columns, row)[counts:])):
                found = self.statement(read_row(facts), spans[0][0], spans[-1][1])
                # A subject whose other cells are dashes asserts nothing.
                if len(facts) == 1 < len(row) - counts and not found.cited:
                    continue
                yield replace(
                    found,
                    cited=found.cited or inherited,
                    before=lead_in.text if lead_in else "",
                    cells=[read_row([facts[0], fact]) for fact in facts[1:]],
                )

    def cells(self, line: re.Match[str]) -> list[Span]:
        start, end = line.end() - len(line[0].lstrip(" \t>")), line.start() + len(line[0].rstrip())
        return [cell.span() for cell in CELL.finditer(self.masked, start, end)]

    def statement(self, text: str, start: int, end: int) -> Statement:
        span = self.masked[start:end]
        start, end = end - len(span.lstrip()), start + len(span.rstrip())
        markers = [self.markers[offset] for offset in range(start, end) if offset in self.markers]
        before_stop = start + len(self.masked[start:end].rstrip(_STOPS))
        cite_at = markers[-1].end if markers else before_stop
        statement = Statement(text, start, end, cite_at, markers)
        return replace(statement, cited=statement.own)

    def text(self, start: int, end: int) -> str:
        return inline_text(_SPACED_MARKERS.sub("", self.with_code[start:end]))


def _in_context(line: list[Statement], above: Statement | None, *, is_item: bool) -> list[Statement]:
    lead_in = above if above and is_item and above.text.endswith(_COLONS) else None
    cited, placed = lead_in.cited if lead_in else [], []
    for statement, before in reversed(list(zip(line, [above, *line], strict=False))):
        cited = statement.cited or cited
        placed.append(replace(statement, cited=cited, before=before.text if before else ""))
    if lead_in and len(placed) == 1 and len(terms(placed[0].text)) <= _FRAGMENT_TERMS:
        return [replace(placed[0], lead_in=lead_in.text[:-1], before=lead_in.before)]
    return placed[::-1]


def _is_claim(statement: Statement) -> bool:
    if statement.text.endswith(("?", "？", *_COLONS)):
        return False
    words = terms(_URL.sub("", statement.text))
    return len(words) > 1 or bool(words and (statement.lead_in or statement.text.count(" ") > 1))
