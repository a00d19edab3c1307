"""Web pages: their metadata, and their main content as Markdown."""

import re
import time

import turbohtml

from citewell.reading.failures import NotRead
from citewell.reading.formats.html.blocked_pages import refuse_if_blocked
from citewell.reading.formats.html.content import main_content
from citewell.reading.formats.html.flatten import (
    FlatPage,
    TextBlock,
    flatten,
    is_hidden,
    remove_hidden,
    render,
)
from citewell.reading.formats.html.metadata import canonical_url, metadata_of
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page

MAX_TAGS = 500_000
# However they are nested, so few take at most 0.2 s. Parsing at one go is twice as quick.
_FEW_TAGS = 20_000
_PIECE = 32_000
_SUSPICIOUSLY_SHORT = 500
_SELF_CLOSED = re.compile(r"<(?!br\b)(\w+)(\s[^<>]*)?/>")


def read(file: RawFile) -> Page:
    document = _parse(file.decode())
    # A saved page still links to the site that it came from.
    address = file.url if file.is_on_web else canonical_url(document) or file.url
    page, genre = metadata_of(document, address)
    flat = flatten(document)
    content = main_content(flat, genre, address)
    if not content and not file.is_on_web:
        content = flat.blocks
    try:
        refuse_if_blocked(document, page.title, content, flat.blocks, file.is_on_web)
    except NotRead as refusal:
        return refusal.mark_failed(page)
    text = render(content)
    if len(text) < _SUSPICIOUSLY_SHORT < sum(block.prose for block in flat.blocks) / 4:
        other = _readability_blocks(document, flat)
        # One that lacks our text has found something else, such as the teasers under a short story.
        if set(content[-1:]) <= set(other) and len(fuller := render(other)) > 2 * _SUSPICIOUSLY_SHORT:
            text = fuller
    return page.replace(text=text)


def whole_text(markup: str, *, is_xml: bool = False) -> str:
    """All that a mail or a book's chapter shows. Neither has menus to drop."""
    # In HTML, `<title/>` would stay open to the end.
    document = _parse(_SELF_CLOSED.sub(r"<\1\2></\1>", markup) if is_xml else markup)
    remove_hidden(document)
    return render(flatten(document).blocks)


def _readability_blocks(document: turbohtml.Document, flat: FlatPage) -> list[TextBlock]:
    """The content by Readability's method, which fails on other pages than our rules do."""
    chosen = document.main_content()
    box = next((box for box in flat.boxes if box.element is chosen), None)
    blocks = flat.blocks[box.start : box.end] if box else []
    return [block for block in blocks if not _lies_hidden(block.box.element)]


def _lies_hidden(element: turbohtml.Element) -> bool:
    return any(is_hidden(one) for one in (element, *element.ancestors) if isinstance(one, turbohtml.Element))


def _parse(markup: str) -> turbohtml.Document:
    if (tags := markup.count("<")) < _FEW_TAGS:
        return turbohtml.parse(markup, positions=False, allow_declarative_shadow_roots=False)
    if tags > MAX_TAGS:
        raise NotRead("too_large", f"It has more than {MAX_TAGS:,} tags.")
    # Past its depth limit the parser flattens, as browsers do, but takes quadratic time and holds the GIL.
    # Feeding it in pieces lets other threads run, and lets us stop at some twenty times the usual cost.
    parser = turbohtml.IncrementalParser(positions=False)
    deadline = time.thread_time() + 0.5 + len(markup) / 10_000_000
    for start in range(0, len(markup), _PIECE):
        parser.feed(markup[start : start + _PIECE])
        if time.thread_time() > deadline:
            raise NotRead("too_large", "Its elements are nested too deeply to parse: more than 512 levels.")
    return parser.close()
