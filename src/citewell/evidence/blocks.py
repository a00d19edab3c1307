"""Reads Markdown or plain text as blocks: headings, paragraphs, lists, tables and code."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from citewell.evidence.markup import without_markup
from citewell.text import STOP_WORDS, token_weight

# A label is a short line that heads what follows it, with no markup to say so: a term, a step, a dish.
BlockKind = Literal["heading", "label", "prose", "list", "table", "code"]

# Only the blocks' extents are needed. In plain text, an indent or a tag does not make code.
_PARSER = MarkdownIt("commonmark").disable(["inline", "code", "html_block", "reference"])
_LINE_END = re.compile(r"\r\n?|[\n\f\v\x85\u2028\u2029]")
# Comments, images and the directives of reStructuredText, but for those that hold a remark.
_NOT_TEXT = re.compile(r"\s*(?:\.\. (?!note|tip|hint|important|attention|warning)|<img\n|<!--[^>]*-->$)")
# A question is left out, since one that stands alone heads its answer.
_SENTENCE_END = re.compile(r"[.!:;,…—。！：；，।][\"'”’)）」_]*(?:\[\d+\])*$")
# An indented line, a rule, or a line that makes its own statement, such as "Main article: Rome".
_NOT_A_LABEL = re.compile(r"\s|\W+$|[^(`]*:")
_EXCLAIMED_TITLE = re.compile(r".{1,30}![\"'”’]?")
_CALL_OUTS = ("Note", "Tip", "Important", "Caution", "Warning")
_LONGEST_HEADING = 200
_LABEL_TOKENS = 25
_ITEM_TOKENS = 100
_MOST_LABELS = 3


class Block(NamedTuple):
    kind: BlockKind
    text: str
    # A heading's level, or the number that a numbered list starts from.
    number: int = 0

    @property
    def is_heading(self) -> bool:
        return self.kind in ("heading", "label")

    @property
    def is_prose_or_heading(self) -> bool:
        return self.is_heading or self.kind == "prose"


def blocks_of(text: str) -> list[Block]:
    lines = _LINE_END.split(text)
    blocks: list[Block] = []
    for token in _PARSER.parse("\n".join(lines)):
        if token.map and not token.level:
            if token.type == "fence" and blocks and _is_lead_in(blocks[-1]):
                blocks[-1] = Block("prose", blocks[-1].text)
            blocks += _read(token, lines[slice(*token.map)], follows=blocks[-1].text if blocks else "")
    return list(_with_loose_lists(blocks))


def ends_with_colon(text: str) -> bool:
    return text.endswith((":", "："))


def with_code_marked(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each line of a list or a quotation, and whether it belongs to fenced code."""
    in_code = False
    for line in lines:
        is_fence = line.lstrip("> ").startswith(("```", "~~~"))
        yield line, in_code or is_fence
        in_code ^= is_fence


def _is_lead_in(block: Block) -> bool:
    """Before code, "or" and "The same query can be written as" are parts of a sentence, and no labels."""
    return block.kind == "label" and block.text.split()[-1] in STOP_WORDS


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("|") or line.endswith(" |")


def _read(token: Token, lines: list[str], follows: str) -> Iterator[Block]:
    if token.type == "fence":
        yield Block("code", f"{token.markup}{token.info}\n{token.content.rstrip()}\n{token.markup}")
    elif token.type.endswith("list_open"):
        start = int(token.attrs.get("start", token.tag == "ol"))
        yield Block("list", "\n".join(_outside_code_as_read(lines)).strip("\n"), start)
    elif token.type != "hr":
        lines = [line for line in _outside_code_as_read(lines) if line]
        if token.type == "heading_open" and not token.markup.startswith("#"):
            lines = [f"{'#' * int(token.tag[1])} {lines[0].strip()}"] if len(lines) == 2 else lines[:-1]
        if len(lines) == 1 and (name := lines[0].strip("# ")) in _CALL_OUTS:
            # It heads one paragraph, and would otherwise head the rest of the section.
            yield Block("prose", f"{name}:")
        elif token.type == "heading_open" and len(lines) == 1 and len(lines[0]) <= _LONGEST_HEADING:
            yield Block("heading", lines[0].strip(), int(token.tag[1]))
        elif not _NOT_TEXT.match("\n".join(lines)):
            for are_rows, group in groupby(lines, _is_row):
                if not _NOT_TEXT.match(text := "\n".join(own := list(group))):
                    yield Block("table" if are_rows else _kind_of(own, follows), text)


def _outside_code_as_read(lines: list[str]) -> Iterator[str]:
    return ((line if is_code else without_markup(line)).rstrip() for line, is_code in with_code_marked(lines))


def _kind_of(lines: list[str], follows: str) -> BlockKind:
    """Plain text has lists without bullets. Wrapped prose differs by lines that start in mid-sentence."""
    size = token_weight("".join(lines)) / len(lines)
    if len(lines) == 1:
        return "label" if size <= _LABEL_TOKENS and not _SENTENCE_END.search(lines[0]) else "prose"
    are_items = ends_with_colon(follows) or size <= _ITEM_TOKENS
    return "list" if are_items and not any(line.lstrip()[0].islower() for line in lines[1:]) else "prose"


def _may_be_an_item(block: Block) -> bool:
    """A title in a list may end in a mark, as "Help!" does."""
    return block.kind == "label" or (block.kind == "prose" and bool(_EXCLAIMED_TITLE.fullmatch(block.text)))


def _with_loose_lists(blocks: Sequence[Block]) -> Iterator[Block]:
    """Many short lines in a row are a list whose bullets were lost."""
    before = ""
    for are_short, group in groupby(blocks, _may_be_an_item):
        run = list(group)
        if not are_short:
            yield from run
        elif len(run) > (1 if ends_with_colon(before) else _MOST_LABELS):
            yield Block("list", "\n".join(block.text for block in run))
        else:
            yield from (Block("prose", one.text) if _NOT_A_LABEL.match(one.text) else one for one in run)
        before = run[-1].text
