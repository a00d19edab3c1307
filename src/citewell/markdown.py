"""Write Markdown: documents as the reader gives them, and untrusted text so that it stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count, islice
from string import ascii_lowercase
from typing import TYPE_CHECKING
from urllib.parse import quote

from citewell.text import shorten

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# The line under a table's header.
TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+$")

_LONGEST_REPEATED_CELL = 60
_WIDEST_PADDED = 30
_ROWS_AT_ONCE = 2000

# Control characters, soft hyphens, zero-width spaces, icon-font glyphs, and marks that hide or reorder text.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u202a-\u202e\u2060\u2066-\u2069"
    "\ue000-\uf8ff\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
_COLOUR_CODE = re.compile("\x1b\\[[0-9;]{0,20}m")  # As in a saved log.
_OPENS_A_BLOCK = re.compile(r"^(?=#{1,6} |```|~~~|[-=]+$)", re.MULTILINE)
_OPENING_HEADING = re.compile(r"\s*# +(.+)")
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_POWER = re.compile(r"\s*[-−+]?\d[\d.,–\- ]*")
# Control characters that no document holds.
_CELL_END, _ROW_END = "\x03", "\x04"
_BLANK = _CELL_END + " \t\n\xa0"
_INVISIBLE_ASCII = bytes([*range(9), *range(14, 32), 127])
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SYNTAX = re.compile(
    # Inline code is text already. Renderers link addresses by themselves, whatever is escaped around them.
    r"(?P<code>(?<!`)`[^`|]{1,200}`(?![`a-z\d]))"
    r"|(?P<address>(?:https?://|www\.)[^\s`|]*[^\s`|.,;:!?)]|(?a:\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+))"
    r"|[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>=+-]",
    re.IGNORECASE,
)
# With these a page could move the cursor of a terminal that shows the text.
CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def visible(text: str) -> str:
    """The text as a reader sees it, with one spelling for each accented letter."""
    if text.isascii() and len(text.encode().translate(None, _INVISIBLE_ASCII)) == len(text):
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", _COLOUR_CODE.sub("", text)))


def paragraph(text: str) -> str:
    """Escape only what would turn a line into a heading or open a code block."""
    return _OPENS_A_BLOCK.sub(r"\\", text) if "\n" in text or text[:1] in "#`~-=" else text


def superscript(number: str) -> str:
    return number.translate(_RAISED)


def subscript(number: str) -> str:
    return number.translate(_LOWERED)


def shifted(text: str, *, up: bool) -> str:
    """Superscript or subscript text, in which digits must not run into the number before them.

    >>> "10" + shifted("3", up=True)
    '10³'
    """
    return (superscript if up else subscript)(text) if _POWER.fullmatch(text) else text


def struck(text: str) -> str:
    """Struck-through text, marked so that an old price or date is not taken for a current one."""
    return text.replace(text.strip(), f"~~{text.strip()}~~") if text.strip() else text


def comment(author: str, text: str) -> str:
    return f"Comment by {author}: {text}" if author else f"Comment: {text}"


def opening_heading(text: str) -> str:
    heading = _OPENING_HEADING.match(text)
    return shorten(heading[1].strip(" #"), 300) if heading else ""


def is_number(cell: str) -> bool:
    """An amount, a share, a date or a time: digits and marks, with no letters."""
    return bool(_NUMBER.fullmatch(cell))


def list_label(style: str, number: int) -> str:
    """An item's label in a style such as `bullet`, `decimal`, `lower_alpha` or `upper_roman`."""
    if style == "bullet":
        return "-"
    label = str(number)
    if style.endswith("alpha") and 0 < number < 1000:
        label = ascii_lowercase[(number - 1) % 26] * (1 + (number - 1) // 26)
    elif style.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            label += letters * count
    return f"{label.upper() if style.startswith('upper') else label}."


def repeatable(merged_cell: str) -> str:
    """The text to repeat in each row that a merged cell spans: a short label, but no paragraph."""
    return merged_cell if len(merged_cell) <= _LONGEST_REPEATED_CELL else ""


def table(rows: Iterable[Sequence[str]]) -> str:
    """A table whose first row is its header.

    >>> table([["port", "ships"], ["Oslo"]]).splitlines()
    ['| port | ships |', '| --- | --- |', '| Oslo |  |']
    """
    filled = (line for row in rows if (line := _CELL_END.join(row).rstrip(_BLANK)))
    header, body = next(filled, ""), []
    gaps = header.count(_CELL_END)
    # A table may have a million rows, so each step works on the text of many at once.
    while lines := list(islice(filled, _ROWS_AT_ONCE)):
        counts = [line.count(_CELL_END) for line in lines]
        gaps = max(gaps, *counts)
        # Padding every row of a very wide table would multiply its size.
        if min(counts) < gaps < _WIDEST_PADDED:
            lines = [line + _CELL_END * (gaps - own) for line, own in zip(lines, counts, strict=True)]
        body.append(_table_rows(lines))
    head = [header + _CELL_END * (gaps - header.count(_CELL_END)), _CELL_END.join(["---"] * (gaps + 1))]
    return "\n".join([_table_rows(head), *body]) if header else ""


def _table_rows(lines: list[str]) -> str:
    text = _ROW_END.join(lines)
    for space in "\n\r\t\v\f\xa0\u2028\u2029":
        text = text.replace(space, " ")
    while "  " in text:
        text = text.replace("  ", " ")
    for mark in (_CELL_END, _ROW_END):
        text = text.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    text = text.strip(" ").replace("|", r"\|")
    return "| " + text.replace(_CELL_END, " | ").replace(_ROW_END, " |\n| ") + " |"


def escape(text: str) -> str:
    r"""One line of Markdown that shows `text` and does nothing else.

    >>> print(escape("*New* [offer]"))
    \*New\* \[offer\]
    """

    def as_text(found: re.Match[str]) -> str:
        return found["code"] or (f"`{found[0]}`" if found["address"] else f"\\{found[0]}")

    return _LIST_NUMBER.sub(r"\1\\\2", _SYNTAX.sub(as_text, CONTROL.sub("", " ".join(text.split()))))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def indented(text: str, first: str, others: str) -> str:
    return first + text.replace("\n", f"\n{others}") if text else ""


def link(label: str, url: str) -> str:
    """A link whose label is Markdown already."""
    return f"[{label}]({quote(url, safe=':/?#@!$&*+,;=%~[]')})"


def quotation(text: str) -> str:
    """A page's Markdown as a block quotation that keeps its lists, tables and code, and loads nothing."""
    return indented(_blocks(_parsed(text)), "> ", "> ") or ">"


def plain_text(text: str) -> str:
    """The words of Markdown, for a place that renders none.

    >>> plain_text("**Tides** [rise](https://example.com)")
    'Tides rise'
    """
    leaves = (node for node in _parsed(text).walk() if node.type in ("inline", "fence", "code_block"))
    return " · ".join(filter(None, (_words(node) or node.content for node in leaves)))


def _parsed(text: str) -> "SyntaxTreeNode":
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    return SyntaxTreeNode(
        MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference").parse(text)
    )


def _blocks(parent: "SyntaxTreeNode") -> str:
    return "\n\n".join(filter(None, map(_block, parent.children)))


def _block(node: "SyntaxTreeNode") -> str:
    match node.type:
        case "heading":
            return f"**{words}**" if (words := escape(_words(node))) else ""
        case "paragraph":
            return "  \n".join(filter(None, map(escape, _words(node).split("\n"))))
        case "fence" | "code_block":
            return fenced(node.content.rstrip("\n"), node.info if node.info.isalnum() else "")
        case "bullet_list" | "ordered_list":
            start = int(node.attrs.get("start", 1))
            marks = ("- " if node.tag == "ul" else f"{number}. " for number in count(start))
            items = zip(map(_blocks, node.children), marks, strict=False)
            return "\n".join(indented(item, mark, " " * len(mark)) for item, mark in items if item)
        case "table":
            rows = [row for part in node.children for row in part.children]
            cells = [[escape(_words(cell)) for cell in row.children] for row in rows]
            cells.insert(1, ["---"] * len(cells[0]))
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case _:
            return _blocks(node)


def _words(node: "SyntaxTreeNode") -> str:
    if node.children:
        return "".join(map(_words, node.children))
    if node.type == "code_inline":
        return f"`{node.content}`"
    return "\n" if node.type.endswith("break") else node.content if node.type == "text" else ""
