"""The text of elements whose letters alone would mislead: powers, formulas, struck words and icons."""

import re

from turbohtml import Element, Node, Text

from citewell import markdown

WRITTEN_HERE = frozenset({"code", "math", "sup", "sub", "del", "s", "strike"})

_FOOTNOTE = re.compile(r"\[[^\]]{1,30}\]")
# Other raised letters are endings, as in "1st".
_VARIABLE = re.compile(r"[-−]?\d*[ijkmnpxyN](?: ?[-−+/] ?\d+)?")
_FORMULAS = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}
_LONGEST_LABEL = 30


def text_of(element: Element) -> str:
    """What one of the elements in WRITTEN_HERE says."""
    tag, text = element.tag, element.text
    if not text.strip():
        return text
    if tag == "code":
        return f"`` {text} ``" if "`" in text else f"`{text}`"
    if tag in ("del", "s", "strike"):
        return markdown.struck(text)
    if tag == "math":
        tex = element.select_one("annotation[encoding*=tex]")
        source = tex.text if tex else element.attr("alttext")
        return f"${source.strip()}$" if source else _formula(element)
    # Run into the text, an index, a power or a footnote's number would change the number beside it.
    if tag == "sub":
        touching = _text(element.previous_sibling)[-1:] + _text(element.next_sibling)[:1]
        return markdown.subscript(text) if any(map(str.isdigit, touching)) else text
    if _FOOTNOTE.fullmatch(text.strip()) or (len(text) < 8 and element.select_one("a[href*='#']")):
        return ""
    if _VARIABLE.fullmatch(text):
        return f"^{_grouped(text)}"
    return markdown.shifted(text, up=True)


def is_footnote_mark(link: Element) -> bool:
    """A number that links within the page and clings to the word before it."""
    before = _text(link.previous_sibling)[-1:]
    return (before.isalnum() or before == ".") and link.text.isdecimal()


def icon_label(cell: Element) -> str:
    """What the icon in a cell without text stands for, such as "Yes" or "Not included"."""
    icons = cell.select("[alt], [aria-label], [title], svg title, [class*=sr-only], [class*=visually]")
    labels = (
        icon.attr("alt") or icon.attr("aria-label") or icon.attr("title") or icon.text for icon in icons
    )
    return next((label.strip() for label in labels if 0 < len(label.strip()) <= _LONGEST_LABEL), "")


def _formula(element: Element) -> str:
    """MathML on one line."""
    parts = [_formula(child) for child in element.children if isinstance(child, Element)]
    if element.tag.startswith("annotation"):
        return ""
    if (form := _FORMULAS.get(element.tag)) and form.count("{}") == len(parts):
        # The space keeps the 1 of "1½" from the fraction.
        return " " * (element.tag == "mfrac") + form.format(*map(_grouped, parts))
    text = "".join(parts) if parts else element.text.strip()
    return f"√{_grouped(text)}" if element.tag == "msqrt" else text


def _grouped(term: str) -> str:
    return term if len(term) == 1 or term.isdigit() else f"({term.strip()})"


def _text(node: Node | None) -> str:
    return node.data if isinstance(node, Text) else ""
