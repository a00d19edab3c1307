"""Flatten an HTML tree into Markdown blocks, each of which knows the boxes that hold it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from turbohtml import Document, Element, Node, Text

from citewell import markdown
from citewell.reading.formats.html import inline
from citewell.reading.formats.html.data_tables import Cell, data_table

# A block of this many bytes outside links is running text. Bytes give Chinese and Japanese a fair weight.
PROSE_BYTES = 50

_LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_UNREAD = frozenset(
    {"head", "title", "script", "style", "template", "svg", "canvas", "iframe", "object", "embed", "video"}
    | {"audio", "map", "img", "picture", "input", "select", "textarea", "datalist"}
    | {"rt", "rp", "meta", "link", "noframes"}
)
_INLINE = frozenset(
    {"a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font"}
    | {"i", "ins", "kbd", "label", "mark", "math", "nobr", "q", "ruby", "s", "samp", "small", "span"}
    | {"strike", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr", "button"}
)
HEADINGS = {f"h{level}": level for level in range(1, 7)}
_NOT_TEXT = re.compile(
    r"sr-only|screen-?reader|visually-?hidden|headerlink|editsection|material-(?:icons|symbols)|katex-html"
)
_is_not_text = lru_cache(5000)(_NOT_TEXT.search)
_MAY_BE_HIDDEN = "[hidden], [style*=none i], [style*=hidden i]"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FOLDS = re.compile(
    r"\btabs?\b|accordion|collaps|expand|toggle|panel|faq|answer|more|full|spoiler|slide", re.I
)
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight-source|highlight)-([\w+#]+)")
_WORD = re.compile(r"\w")
# Style sheets often set neighbouring spans apart, so a capital after a span's end starts a new word.
_SPAN_END, _LINE_END, _SPAN_START = "\0", "\1", "\2"
_GLUED = re.compile("\0(?<=[a-z0-9:,]\0)\0*(?=[A-Z])")
# Outside a paragraph, spans side by side are fields: "Berths", "4", "12 m". Single letters are an effect.
_FIELDS = re.compile(r"\0(?:(?<=\w\w\0)|(?<=[\d%)]\0))\0*\x02+(?=[A-Za-z]{2}|[\d$€£])")
_SETS_APART = re.compile(r"\b(?:flex|grid)\b")


@dataclass(slots=True, eq=False)
class Box:
    """An element that starts a new line. Its blocks are `blocks[start:end]`."""

    element: Element
    tag: str
    parent: "Box | None" = None
    start: int = 0
    end: int = 0
    heading: int = 0
    indent: str = ""
    # Within a list's item: its marker, until the item's first block has taken it.
    marker: list[str] | None = None
    # Within a table: the cells so far.
    rows: list[list["Box"]] | None = None
    count: int = 0

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(slots=True, eq=False)
class TextBlock:
    """A paragraph or the like. Its sizes are in bytes of UTF-8."""

    kind: Literal["text", "heading", "item", "code", "table"]
    text: str
    box: Box
    size: int
    linked: int = 0
    prefix: str = ""
    prose: int = field(init=False)

    def __post_init__(self) -> None:
        own = self.size - self.linked
        self.prose = own if own >= PROSE_BYTES or self.kind == "code" else 0

    @property
    def is_sentence(self) -> bool:
        return self.text[-1] in ".!?。！？"

    @property
    def is_title(self) -> bool:
        return self.prefix == "# "


@dataclass
class FlatPage:
    """The blocks in reading order, and the boxes that hold any, each after those inside it."""

    blocks: list[TextBlock] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)


def is_hidden(element: Element) -> bool:
    return element.matches(_MAY_BE_HIDDEN) and (
        element.attr("hidden") is not None or bool(_HIDING_STYLE.search(element.attr("style") or ""))
    )


def can_be_opened(element: Element) -> bool:
    """A tab, an accordion or the rest of a shortened text. A script needs some handle to show it by."""
    if element.attr("hidden") == "until-found" or any(map(element.attr, ("id", "role", "aria-labelledby"))):
        return True
    around = (one.attr("class") or "" for one in (element, element.parent) if isinstance(one, Element))
    return bool(_FOLDS.search(" ".join(around)))


def remove_hidden(within: Element | Document) -> None:
    for element in filter(is_hidden, within.select(f":is({_MAY_BE_HIDDEN}):not(html, body)")):
        element.replace_with(Text(""))


def flatten(document: Document) -> FlatPage:
    return _Walk(document.root).run() if document.root else FlatPage()


def render(blocks: Iterable[TextBlock]) -> str:
    parts, previous = [], ""
    for block in blocks:
        parts.append("\n" if block.kind == previous == "item" else "\n\n")
        text = block.text
        if block.kind in ("text", "item"):
            text = markdown.paragraph(text).replace("\n", "\n" + block.box.indent)
        elif block.kind == "code" and block.box.marker == [] and parts[1:]:
            text = markdown.indented(text, block.box.indent, block.box.indent)
        parts.append(block.prefix + text)
        previous = block.kind
    return markdown.visible("".join(parts)).strip()


class _Walk:
    def __init__(self, root: Element) -> None:
        self.flat = FlatPage()
        self.box = Box(root, root.tag)
        self.parts: list[str] = []
        self.link_parts: list[str] = []
        self.open_links = 0

    def run(self) -> FlatPage:
        parts = self.parts
        stack: list[tuple[Iterator[Node], str]] = [(iter(self.box.element.children), "box")]
        while stack:
            for node in stack[-1][0]:
                if type(node) is Text:
                    text = node.data
                    if parts or not text.isspace():
                        parts.append(text)
                        if self.open_links:
                            self.link_parts.append(text)
                elif type(node) is Element and (role := self._open(node)):
                    stack.append((iter(node.children), role))
                    break
            else:
                role = stack.pop()[1]
                if role == "box":
                    self._close_box()
                elif role != "inline":
                    self.open_links -= role == "link"
                    if parts:
                        parts.append(_SPAN_END)
        return self.flat

    def _open(self, element: Element) -> str | None:
        """Take in an element. Gives its role if its children are still to be read."""
        tag = element.tag
        if tag in _UNREAD:
            return None
        if tag == "br":
            if "".join(self.parts[-2:]).rstrip().endswith(_LINE_END):
                self._flush()
            elif self.parts:
                self.parts.append(_LINE_END)
            return None
        if tag in _INLINE:
            return self._open_inline(element, tag)
        # Menus are half of many a page's elements. A menu left unclosed, though, holds the page.
        if element.matches("nav, [role=navigation]") and not element.select_one("h1, p + p"):
            self._flush()
            return None
        # Nothing can be dropped from a table later. Its hidden rows stay: they wait behind "Show all".
        if self.box.tag in ("td", "th") and is_hidden(element) and not can_be_opened(element):
            return None
        self._open_box(element, tag)
        if tag == "pre":
            self._add_code(element)
            self._close_box()
            return None
        return "box"

    def _open_inline(self, element: Element, tag: str) -> str | None:
        if ((names := element.attr("class")) and _is_not_text(names[:200])) or is_hidden(element):
            # A formula that is shown as a picture keeps its text out of sight.
            if formula := element.select_one("math"):
                self.parts.append(inline.text_of(formula))
            return None
        if tag == "a":
            # A link within the page, as on a heading, leads nowhere else.
            target = element.attr("href")
            if target is None or (self.box.heading and "#" in target):
                return "inline" if _WORD.search(element.text) else None
            if target.startswith("#") and inline.is_footnote_mark(element):
                return None
            self.open_links += 1
            return "link"
        if tag == "button":
            in_sentence = self.box.tag == "p" and self.parts
            return "span" if self.box.heading or in_sentence or element.attr("aria-expanded") else None
        if tag in inline.WRITTEN_HERE and not element.select_one("pre, br, div, p"):
            if tag != "math":  # A formula's source may be hidden.
                remove_hidden(element)
            self.parts.append(inline.text_of(element))
            if self.open_links:
                self.link_parts.append(self.parts[-1])
            return None
        if tag not in ("span", "time", "label"):
            return "inline"
        if self.parts and self.parts[-1] == _SPAN_END:
            self.parts.append(_SPAN_START)
        return "span"

    def _open_box(self, element: Element, tag: str) -> None:
        if self.parts:
            self._flush()
        parent = self.box
        box = self.box = Box(
            element, tag, parent, len(self.flat.blocks), 0, HEADINGS.get(tag, parent.heading),
            parent.indent, parent.marker, parent.rows,
        )  # fmt: skip
        if tag == "li":
            parent.count += 1 if parent.element.attr("reversed") is None else -1
            if (value := element.attr("value") or "").isdecimal():
                parent.count = int(value[:9])
            marker = label = f"{parent.count}. " if parent.tag == "ol" else "- "
            if parent.tag == "ol" and (style := _LIST_STYLES.get(parent.element.attr("type") or "")):
                marker, label = "- ", f"- {markdown.list_label(style, parent.count)} "
            box.marker = [parent.indent + label]
            box.indent = _deeper(parent.indent, " " * len(marker))
        elif tag == "ol":
            box.count = _before_first(element)
        elif tag == "blockquote":
            box.indent = _deeper(parent.indent, "> ")
        elif tag == "table":
            box.rows = []
        elif tag == "tr" and box.rows is not None:
            box.rows.append([])
        elif tag in ("td", "th") and box.rows:
            box.rows[-1].append(box)

    def _close_box(self) -> None:
        if self.parts:
            self._flush()
        box, blocks = self.box, self.flat.blocks
        if box.tag == "table" and box.rows:
            if len(blocks) > box.start:
                self._merge_table(box)
            box.rows.clear()  # With no cycle among the boxes, the page is freed at once.
        box.end = len(blocks)
        if box.end > box.start:
            self.flat.boxes.append(box)
        self.box = box.parent or box

    def _flush(self) -> None:
        if not self.parts:
            return
        text = "".join(self.parts)
        self.parts.clear()
        linked = 0
        if self.link_parts:
            linked = len(" ".join("".join(self.link_parts).split()).encode())
            self.link_parts.clear()
        box = self.box
        if _SPAN_END in text:
            if _SPAN_START in text and _holds_fields(box):
                text = _FIELDS.sub(" ", text)
            text = _GLUED.sub(" ", text.replace(_SPAN_START, "")).replace(_SPAN_END, "")
        text = " ".join(text.split())
        if _LINE_END in text:
            text = (" " if box.heading else "\n").join(filter(None, map(str.strip, text.split(_LINE_END))))
        if not (_WORD.search(text) or (text and box.rows)):
            return
        size = len(text.encode())
        block = TextBlock("text", text, box, size, min(linked, size), box.indent)
        if box.heading and size < 400:
            block.kind, block.prefix = "heading", "#" * box.heading + " "
        elif box.marker:
            block.kind, block.prefix = "item", box.marker.pop()
        self.flat.blocks.append(block)

    def _add_code(self, element: Element) -> None:
        for hidden in filter(is_hidden, element.select(_MAY_BE_HIDDEN)):
            if can_be_opened(hidden):
                hidden.insert_before(Text("\n"))
            else:
                hidden.replace_with(Text(""))
        element.remove("button, script, style, .linenos, .lineno, .line-number, .line-numbers-rows")
        for line_end in element.select("br"):
            line_end.replace_with(Text("\n"))
        for line in element.select("div, p, li"):
            if not line.text.endswith("\n"):
                line.append(Text("\n"))
        code = element.text.rstrip().lstrip("\n").replace("\xa0", " ")
        if not code or ("\n" in code and "".join(code.split()).isdigit() and self.box.rows):
            return  # Nothing, or the line numbers in the cell beside a listing.
        holders = [
            element.select_one("code"),
            element,
            element.parent,
            element.parent and element.parent.parent,
        ]
        classes = " ".join(holder.attr("class") or "" for holder in holders if isinstance(holder, Element))
        language = _LANGUAGE.search(classes)
        text = markdown.fenced(code, language[1] if language else "")
        self.flat.blocks.append(TextBlock("code", text, self.box, len(code.encode())))

    def _merge_table(self, box: Box) -> None:
        """Replace a table's blocks with one, unless the table only lays out the page."""
        blocks, boxes = self.flat.blocks, self.flat.boxes
        rows = [row for row in box.rows or [] if row]
        if not rows:
            return
        first = rows[0][0].start  # What comes before is the caption.
        inside = blocks[first:]
        if any(block.kind in ("code", "table") for block in inside):
            return
        cells = [[Cell(cell.element, [block.text for block in blocks[cell.start : cell.end]]) for cell in row]
                 for row in rows]  # fmt: skip
        if text := data_table(box.element, cells):
            size, linked = sum(block.size for block in inside), sum(block.linked for block in inside)
            blocks[first:] = [TextBlock("table", text, box, size, linked)]
            while boxes and boxes[-1].start >= first:
                boxes.pop()


def _holds_fields(box: Box) -> bool:
    """A word processor's export cuts the words of a paragraph into spans anywhere."""
    looks = f"{box.element.attr('class')} {box.element.attr('style')}"
    return (box.tag != "p" and not box.heading) or bool(_SETS_APART.search(looks))


def _before_first(numbered: Element) -> int:
    """The number from which a list counts on, which is downward in a countdown."""
    start, counts_down = numbered.attr("start") or "", numbered.attr("reversed") is not None
    items = sum(isinstance(child, Element) for child in numbered.children) if counts_down else 1
    return (int(start[:9]) if start.isdecimal() else items) + (1 if counts_down else -1)


def _deeper(indent: str, step: str) -> str:
    return indent + step if len(indent) < 24 else indent
