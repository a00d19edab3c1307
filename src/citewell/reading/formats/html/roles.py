"""What a box's tag, ARIA role, class and id say that it is for."""

import re
from functools import lru_cache
from itertools import filterfalse
from typing import Literal

from citewell.reading.formats.html.flatten import Box, TextBlock, can_be_opened, is_hidden

# A visitor can open a folded box, but not a hidden one. Boilerplate is hardly ever content.
# A suspect box has a name, such as `sidebar`, that sites also give to the content's wrapper.
BoxRole = Literal["boilerplate", "suspect", "signature", "comments", "hidden", "folded", "body"]

_BOILERPLATE_TAGS = frozenset({"nav", "footer", "aside", "dialog", "menu"})
_SUSPECT_TAGS = frozenset({"figcaption", "noscript", "form"})
_BOILERPLATE_ARIA = frozenset(
    {"navigation", "banner", "contentinfo", "complementary", "dialog", "alertdialog", "menu", "menubar"}
    | {"search", "toolbar", "tooltip"}
)
_WORDS: dict[BoxRole, str] = {
    "boilerplate": "cookie cookies consent gdpr modal popup footer",
    "suspect": """
        nav navbar navigation menu megamenu submenu breadcrumb breadcrumbs sidebar masthead topbar toolbar
        overlay drawer newsletter subscribe subscription signup login share sharing social related
        relatedposts recommended recommendations trending popular ad ads advert advertisement advertising
        sponsor sponsored promo cta pagination pager toc tags byline meta bio author caption credit credits
        skip dropdown respond feedback copyright disclaimer filter filters facets actions tooltip
        nocontent noprint""",
    "signature": "signature",
    "comments": "comment comments commentlist reviews",
}
_WORDS_OF_ROLE = {role: frozenset(words.split()) for role, words in _WORDS.items()}
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
# Classes that give a state, a subject or a style rule, and not a purpose: `has-sidebar`, `tag-cookies`.
_NOT_A_PURPOSE = re.compile(r"(?:has|with|no|is|tag|category|topic)[-_]|.*[:\[.]")
_BODY = re.compile(r"(?:article|entry|post|story|blog)[-_]*(?:body|content|text)\b", re.IGNORECASE)
_SECTION = re.compile(r"(?:(?:(?:ref|simple)?sect(?:ion|\d)?|chapter|appendix|level\d) ?)+")
_NOTE = re.compile("note|warning|caution|callout|admonition|quote")
_HIDING_CLASSES = frozenset({"hidden", "hide", "sr-only", "visually-hidden", "screen-reader-text"})


def role_of(box: Box, first_block: TextBlock) -> BoxRole | None:
    element, tag = box.element, box.tag
    if tag in ("html", "body", "main"):
        return None
    names, is_folded = element.attr("class") or "", is_hidden(element)
    if (is_folded or element.matches("[aria-hidden=true]")) and not can_be_opened(element):
        return "hidden"
    if box.heading:
        return None
    if tag in _BOILERPLATE_TAGS:
        return None if tag == "aside" and _NOTE.search(names) else "boilerplate"
    if element.matches("[role], [itemprop]"):
        if element.attr("role") in _BOILERPLATE_ARIA:
            return "boilerplate"
        if element.attr("itemprop") == "articleBody":
            return "body"
    # A manual names each section after its heading, which may well be "Cookies" or "Pagination".
    is_section = first_block.kind == "heading" and (_SECTION.fullmatch(names) if names else tag == "section")
    if (identifier := element.attr("id")) and not (is_section or tag in ("dt", "dd")):
        names += " " + identifier
    role = _role_named(names[:300])
    if tag == "figcaption" and _captions_a_table(box):
        return None
    if tag in _SUSPECT_TAGS and role != "boilerplate":
        return "suspect"
    return role or ("folded" if is_folded else None)


def _captions_a_table(caption: Box) -> bool:
    """Unlike a picture's caption, a table's is needed to read it: it may give the unit."""
    figure = caption.parent
    if figure is None or (caption.start != figure.start and caption.end != figure.end):
        return False
    return figure.element.select_one("table") is not None


@lru_cache(20_000)
def _role_named(names: str) -> BoxRole | None:
    """The first role, in order of precedence, that any of these class names and ids suggests."""
    own = names.split()
    words = set(map(str.lower, _WORD.findall(" ".join(filterfalse(_NOT_A_PURPOSE.match, own)))))
    if role := next((role for role, known in _WORDS_OF_ROLE.items() if not known.isdisjoint(words)), None):
        return role
    return "body" if _BODY.search(names) else None if _HIDING_CLASSES.isdisjoint(own) else "folded"
