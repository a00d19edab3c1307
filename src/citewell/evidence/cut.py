"""Cuts a section into texts of a given size, at the best boundary that it has."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from textwrap import dedent
from typing import Literal, NamedTuple

from citewell.evidence.blocks import Block, blocks_of, ends_with_colon, with_code_marked
from citewell.markdown import TABLE_RULE
from citewell.text import UNSPACED, sentence_spans, token_weight

Split = Literal["heading", "paragraph", "sentence", "fixed"]

# Lists, code and tables lose more by a cut than prose does, so they stay whole up to this many sizes.
WHOLE_BLOCK_SIZES = 3


class Piece(NamedTuple):
    text: str
    # It goes on with the list, steps, table or short section of the piece before.
    continues: bool = False


def _sentences(text: str) -> list[str]:
    starts = [start for start, _ in sentence_spans(text)]
    return [text[start:end] for start, end in pairwise([0, *starts[1:], len(text)])]


# Each of these returns pieces that join to the text that it was given.
_lines: Callable[[str], list[str]] = re.compile(r"(?<=\n)").split
_items: Callable[[str], list[str]] = re.compile(r"(?<=\n)(?=\S)").split
_clauses: Callable[[str], list[str]] = re.compile(r"(?<=[,;:] )|(?<=[，；、])").split
_words: Callable[[str], list[str]] = re.compile(rf"[^\s{UNSPACED}]{{1,60}} ?|.", re.S).findall
_FINER = (_sentences, _lines, _clauses, _words)


def cut(blocks: Sequence[Block], split: Split, size: int, overlap: int = 0) -> list[Piece]:
    """Pieces of `size` tokens, plus their heading or lead-in. Neighbours in prose share `overlap` tokens."""
    headings = [block.text for block in takewhile(lambda block: block.is_heading, blocks)]
    if token_weight("\n\n".join(headings)) > size:
        headings = []
    lead = "".join(f"{heading}\n\n" for heading in headings)
    pieces: list[Piece] = []
    last_step = None
    for is_prose, group in groupby(blocks[len(headings) :], lambda block: block.is_prose_or_heading):
        if is_prose:
            first, *rest = _prose([block.text + "\n\n" for block in group], split, size, overlap) or [""]
            pieces += [Piece(lead + first), *map(Piece, rest)]
            last = pieces[-1].text
            introduces = token_weight(last) <= size / 3 or ends_with_colon(last)
            lead = pieces.pop().text + "\n\n" if introduces else ""
            continue
        for block in group:
            first, *rest = _laid_out(block, size)
            pieces += [Piece(lead + first), *(Piece(text, continues=block.kind != "code") for text in rest)]
            lead = ""
            if block.kind == "list" and block.number:
                # Text and commands may stand between one step and the next.
                if block.number > 1 and last_step is not None:
                    pieces[last_step:] = _continuing(pieces[last_step:])
                last_step = len(pieces)
    if lead.strip():
        pieces.append(Piece(lead.strip()))
    if split == "heading" and not overlap:
        pieces = _merged(pieces, size)
    if headings and sum(token_weight(piece.text) for piece in pieces) <= size * WHOLE_BLOCK_SIZES:
        pieces[1:] = _continuing(pieces[1:])
    return pieces


def _merged(pieces: list[Piece], size: int) -> list[Piece]:
    """Small lists and tables share a piece with their neighbours."""
    merged = pieces[:1]
    for piece in pieces[1:]:
        if token_weight(joined := f"{merged[-1].text}\n\n{piece.text}") <= size:
            merged[-1] = Piece(joined, merged[-1].continues)
        else:
            merged.append(piece)
    return merged


def _continuing(pieces: list[Piece]) -> list[Piece]:
    return [Piece(piece.text, continues=True) for piece in pieces]


def _prose(paragraphs: list[str], split: Split, size: int, overlap: int) -> list[str]:
    if split == "heading":
        groups = [paragraphs]
    elif split == "paragraph":
        groups = [[paragraph] for paragraph in paragraphs]
    elif split == "sentence":
        groups = [[sentence] for paragraph in paragraphs for sentence in _sentences(paragraph)]
    else:
        groups = [_words("".join(paragraphs))]
    return [text.strip() for group in groups for text in _pack(_pieces(group, size), size, overlap)]


def _laid_out(block: Block, size: int) -> list[str]:
    """A list, code or a table. Each part of a long one repeats its fences or its header."""
    largest = size * WHOLE_BLOCK_SIZES
    if token_weight(block.text) <= largest:
        return [block.text]
    if block.kind == "list":
        return list(_list_parts(block.text, size))
    lines = _lines(block.text + "\n")[:-1]
    if block.kind == "code":
        head, rows, foot = lines[:1], lines[1:-1], "\n" + lines[-1].strip()
    else:
        header_lines = 2 if len(lines) > 2 and TABLE_RULE.match(lines[1]) else 0
        head, rows, foot = lines[:header_lines], lines[header_lines:], ""
    header = "".join(head)
    if token_weight(header + foot) > largest / 2:
        header, rows, foot = "", lines, ""
    room = largest - token_weight(header + foot)
    return [header + text.rstrip() + foot for text in _pack(_pieces(rows, room), size * 1.5, 0)] or [""]


def _list_parts(text: str, size: int) -> Iterator[str]:
    """Cut between items, and around the code that they hold."""
    for is_code, marked in groupby(with_code_marked(_lines(text)), lambda pair: pair[1]):
        part = "".join(line for line, _ in marked)
        if is_code:
            for block in blocks_of(dedent(part)):
                yield from _laid_out(block._replace(kind="code"), size)
        else:
            packed = _pack(_pieces(_items(part), size * WHOLE_BLOCK_SIZES), size * 1.5, 0)
            yield from (items.strip("\n") for items in packed)


def _pieces(texts: Iterable[str], size: float, depth: int = 0) -> Iterator[tuple[str, float]]:
    """The texts with their weights, each broken only as finely as it takes to fit."""
    for text in texts:
        weight = token_weight(text)
        if weight <= size or depth == len(_FINER):
            yield text, weight
        else:
            yield from _pieces(_FINER[depth](text), size, depth + 1)


def _pack(pieces: Iterable[tuple[str, float]], size: float, overlap: int) -> list[str]:
    packed: list[list[tuple[str, float]]] = [[]]
    used = 0.0
    for text, weight in pieces:
        if used + weight > size and text.strip():
            shared = []
            used = 0.0
            for piece in reversed(packed[-1]):
                if used + piece[1] > min(overlap, size - weight):
                    break
                shared.append(piece)
                used += piece[1]
            packed.append(shared[::-1])
        packed[-1].append((text, weight))
        used += weight
    joined = ("".join(text for text, _ in group) for group in packed)
    return [text for text in joined if text.strip()]
