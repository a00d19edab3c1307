"""Tell a page from what a site shows in its place: a challenge, a wall, an error or an empty shell.

Wording alone never marks a page as blocked, since an article may be about CAPTCHAs. A wall is short, and
most of it is addressed to the visitor.
"""

import re

from turbohtml import Document

from citewell.reading.failures import NotRead
from citewell.reading.formats.html.flatten import TextBlock
from citewell.reading.formats.html.wall_signs import WALLS, Wall, any_of
from citewell.text import sentences

# Bytes of prose: the most that a wall has, and the most that it says besides its demand.
_LONGEST_WALL = 2500
_LONGEST_OTHER_TEXT = 600

_TITLE_PARTS = re.compile(r" [-|–—·•] ")
_QUOTED = re.compile(r'"[^"]{1,200}"|“[^”]{1,200}”|`[^`]{1,200}`')
_PLACEHOLDER = any_of("""
    ^\\W*(?:loading|please wait|redirecting)\\b.{0,30}$
    (?:enable|turn on|activate) javascript|(?:requires?|needs?|without) javascript
    javascript (?:is|must be|seems to be) (?:required|disabled|enabled|not)""")
_APP_ROOTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, app-root, [data-reactroot], [ng-view]"
_APOLOGY = re.compile(r"\b(?:sorry|please|try|go back|home ?page|moved|removed|deleted)\b", re.IGNORECASE)
_IN_SIGHT = ":not(:is(aside, nav, header, footer, dialog, [hidden], [class*=modal], [style*=none]) *)"
_SCRIPTS = "script:not([type*=json])"


def refuse_if_blocked(
    document: Document, title: str, content: list[TextBlock], whole: list[TextBlock], on_web: bool
) -> None:
    """Raise NotRead unless `content`, chosen from the `whole` page, is worth reading."""
    if sum(block.prose for block in content) > _LONGEST_WALL or len(content) > 100:
        return
    body = [block for block in content if block.kind != "heading" and block.linked < block.size]
    said = [text for block in body for text in sentences(block.text) if not _PLACEHOLDER.search(text.lower())]
    size = _size(said)
    has_scripts = on_web and document.select_one(_SCRIPTS) is not None
    is_shell = has_scripts and size < 100 and _has_empty_root(document)

    names = [title, *(block.text for block in content[:3] if block.kind == "heading")]
    # With no content, a banner or a form that was set aside is all that the page shows.
    shown = body or [block for block in whole[:100] if block.kind != "heading" and block.prose]
    # An application's shell may carry a cookie banner or a login box, and still have a page to render.
    split = {block: sentences(block.text[:_LONGEST_WALL].replace("’", "'")) for block in shown}
    for wall in WALLS[:1] if is_shell else WALLS:
        if _is_wall(wall, document, names, split):
            raise NotRead(wall.reason, wall.detail)
    is_index = sum(block.linked for block in content) > 200
    is_fragment = size < 50 and not any(block.is_sentence for block in body)
    is_scripted = not said or (is_fragment and len(document.select("script[src]")) >= 3)
    if is_shell or (has_scripts and is_scripted and not is_index):
        raise NotRead("needs_browser", "The page has no text until its scripts run.")
    if on_web and not said and (body or [block.text for block in content] == [title]):
        raise NotRead("empty", "The page holds only its title or a placeholder.")


def _has_empty_root(document: Document) -> bool:
    return any(len(root.text.strip()) < 15 for root in document.select(_APP_ROOTS)[:5])


def _is_wall(wall: Wall, document: Document, names: list[str], blocks: dict[TextBlock, list[str]]) -> bool:
    """`blocks` has the sentences of each block."""
    parts = (part for name in names for part in _TITLE_PARTS.split(name.replace("’", "'")))
    is_named = any(wall.title.fullmatch(part.strip(" .…!?").lower()) for part in parts)
    demands: list[str] = []
    others: list[str] = []
    for block, own in blocks.items():
        for sentence in own:
            if block.kind != "code" and wall.demand.search(_QUOTED.sub("", sentence).lower()):
                demands.append(sentence)
            elif block.prose or block.kind == "table":
                others.append(sentence)
    demanded, besides = _size(demands), _size(others)
    # Some sites wrap every page in a form, so a form with anything to say is no wall.
    is_only_a_form = all(
        block.box.element.closest("form") and not (block.prose or block.is_sentence) for block in blocks
    )
    if not (demands or is_named or is_only_a_form):
        return False
    has_markup = document.select_one(f":is({wall.markup}){_IN_SIGHT}") is not None
    if not demands:
        apologizes = any(map(_APOLOGY.search, others))
        is_bare = is_named and besides < (250 if has_markup or apologizes else 60)
        return is_bare or (is_only_a_form and has_markup)
    if is_named:
        return besides < max(_LONGEST_OTHER_TEXT * (1 + has_markup), 2 * demanded)
    return besides < demanded * (2 if has_markup else 1)


def _size(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)
