"""Groups a page's blocks under their headings, and tells its text from its contents and references."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from citewell.evidence.blocks import Block, blocks_of, ends_with_colon
from citewell.records import Anchor, Page
from citewell.text import shorten

_HEADING_CHARACTERS = 80
_LABEL_LEVEL = 7
_BACK_MATTER = frozenset({"references", "bibliography", "further reading", "external links", "see also"})
_CITATION = re.compile(
    r"^[\s\d.*-]{0,8}[\^↑] |^Jump up|\bRetrieved (?:on )?(?:\d|[A-Z]\w+ \d)|\bISBN \d|\b(?:doi|arXiv): ?\d"
    r"|\bArchived from the original"
)
_ENTRY_NUMBER = re.compile(r"\s*(?:[-*+] )?[\d.]*\s*")
_LONGEST_CITATION = 600
_SHORTEST_PROSE = 60
_LEAST_LISTED = 0.8


@dataclass(frozen=True)
class PageSection:
    """Blocks that share their headings and their anchor."""

    heading_path: list[str]
    anchor: str
    is_reference: bool = False
    blocks: list[Block] = field(default_factory=list)

    @property
    def has_body(self) -> bool:
        return bool(self.blocks) and not self.blocks[-1].is_heading


def sections_of(page: Page) -> list[PageSection]:
    anchors = [Anchor(offset=0, suffix=""), *sorted(page.anchors, key=lambda anchor: anchor.offset)]
    placed = [
        (anchor.suffix, block)
        for anchor, following in pairwise([*anchors, Anchor(offset=len(page.text), suffix="")])
        for block in blocks_of(page.text[anchor.offset : following.offset])
    ]
    placed = list(_without_contents(placed))
    headings: dict[int, str] = {}
    sections: list[PageSection] = []
    for (anchor, block), is_reference in zip(placed, _are_references(placed), strict=True):
        last = sections[-1] if sections else None
        if last and last.anchor != anchor:
            # The last line of a PDF's page is its number more often than a label for the next page.
            headings = _above(_LABEL_LEVEL, headings)
        if block.is_heading:
            follows_label = last and last.blocks[-1].kind == "label"
            level = block.number or (max([*headings, _LABEL_LEVEL]) + 1 if follows_label else _LABEL_LEVEL)
            headings = _above(level, headings)
            headings[level] = shorten(_words_of(block), _HEADING_CHARACTERS)
        goes_on = last and (last.anchor, last.is_reference) == (anchor, is_reference)
        if block.is_heading or not goes_on:
            # A heading with nothing under it may itself be a fact, so it stays with the next.
            carried = sections.pop().blocks if last and goes_on and not last.has_body else []
            sections.append(PageSection(list(headings.values()), anchor, is_reference, carried))
        sections[-1].blocks.append(block)
    return sections


def _above(level: int, headings: dict[int, str]) -> dict[int, str]:
    return {own: words for own, words in headings.items() if own < level}


def _words_of(heading: Block) -> str:
    words = heading.text.lstrip("# ") if heading.kind == "heading" else heading.text
    return words.rstrip("# ") if words.endswith(" #") else words


def _name(line: str) -> str:
    """A heading or an entry of a table of contents, without its number and a remark such as "(edit)"."""
    return _ENTRY_NUMBER.sub("", line.lstrip("#"), count=1).partition(" (")[0].casefold()


def _without_contents(placed: list[tuple[str, Block]]) -> Iterator[tuple[str, Block]]:
    """A table of contents is a list of later headings that no sentence introduces."""
    last_places = {_name(block.text): place for place, (_, block) in enumerate(placed) if block.is_heading}
    before = ""
    for place, (anchor, block) in enumerate(placed):
        is_list = block.kind == "list" and not ends_with_colon(before)
        entries = block.text.splitlines() if is_list else []
        listed = sum(last_places.get(_name(entry), 0) > place for entry in entries)
        if listed < max(len(entries) * _LEAST_LISTED, 2):
            yield anchor, block
        before = block.text


def _are_references(placed: list[tuple[str, Block]]) -> Iterator[bool]:
    """Citations, and the lists of links that follow a heading such as "See also" until the text resumes."""
    in_back_matter = False
    for _, block in placed:
        lines = block.text.splitlines()
        cites = block.kind in ("prose", "list") and 2 * sum(map(_is_citation, lines)) > len(lines)
        if block.is_heading and _name(block.text) in _BACK_MATTER:
            in_back_matter = True
        elif block.kind in ("heading", "code") or (_is_running_text(block) and not cites):
            in_back_matter = False
        yield in_back_matter or cites


def _is_citation(line: str) -> bool:
    return len(line) < _LONGEST_CITATION and bool(_CITATION.search(line))


def _is_running_text(block: Block) -> bool:
    return block.kind == "prose" and len(block.text) >= _SHORTEST_PROSE
