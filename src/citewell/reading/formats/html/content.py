"""Choose the blocks that are a page's own content. No rule here knows any site."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from operator import mul

from citewell.reading.formats.html.flatten import Box, FlatPage, TextBlock
from citewell.reading.formats.html.metadata import Genre
from citewell.reading.formats.html.roles import BoxRole, role_of
from citewell.urls import site_of

# Bytes of prose: less than the first says nothing about where the content is, and the second is an article.
_LITTLE_PROSE = 300
_AMPLE_PROSE = 1000
_LONGEST_TEASER = 1000
_LONGEST_NAME = 30


class _Sums:
    """The sum of a measure over any box's blocks, in constant time."""

    def __init__(self, values: Iterable[float]) -> None:
        self._running = [0, *accumulate(values)]
        self.total = self._running[-1]

    def __getitem__(self, box: Box) -> float:
        return self._running[box.end] - self._running[box.start]


class _Selection:
    """The blocks that have not been dropped yet."""

    def __init__(self, blocks: list[TextBlock], kept: list[bool]) -> None:
        self.blocks, self.kept = blocks, kept

    def without(self, boxes: Iterable[Box]) -> "_Selection":
        kept = self.kept.copy()
        for box in boxes:
            kept[box.start : box.end] = [False] * (box.end - box.start)
        return self if kept == self.kept else _Selection(self.blocks, kept)

    def sums(self, values: list[float]) -> _Sums:
        return _Sums(map(mul, values, self.kept))

    @cached_property
    def size(self) -> _Sums:
        return self.sums([block.size for block in self.blocks])

    @cached_property
    def linked(self) -> _Sums:
        return self.sums([block.linked for block in self.blocks])

    @cached_property
    def prose(self) -> _Sums:
        return self.sums([block.prose for block in self.blocks])

    def between(self, start: int, end: int) -> list[TextBlock]:
        return [self.blocks[place] for place in range(start, end) if self.kept[place]]


def main_content(flat: FlatPage, genre: Genre, url: str) -> list[TextBlock]:
    blocks, boxes = flat.blocks, flat.boxes
    if not blocks:
        return []
    roles: defaultdict[BoxRole | None, list[Box]] = defaultdict(list)
    for box in boxes:
        roles[role_of(box, blocks[box.start])].append(box)
    # Outside a discussion, a signature is that of a function.
    if genre == "discussion":
        roles["suspect"] += roles["signature"]
    titles = _Sums(block.is_title and not block.linked for block in blocks)

    page = _Selection(blocks, [True] * len(blocks))
    # Some pages hide all of themselves until their scripts have run.
    page = page.without(box for box in roles["hidden"] if page.prose[box] <= 0.75 * page.prose.total)
    page = _without_boilerplate(page, roles, titles)
    if genre != "discussion":
        # However short a story is, the comments and teasers outside it are not the page.
        stories = [box for box in boxes if box.tag == "article" and titles[box]] + roles["body"]
        story = max(stories, key=page.prose.__getitem__, default=None)
        rest = page.without(box for box in roles["comments"] if not titles[box])
        has_story = story and story.tag == "article" and rest.prose[story] > _LITTLE_PROSE
        if has_story or rest.prose.total > (_LITTLE_PROSE if genre == "article" else _AMPLE_PROSE):
            page = rest
        teasers = _teasers(page, boxes, roles["body"], site_of(url))
        rest = page.without(teasers)
        if rest.prose.total > max(_AMPLE_PROSE, page.prose.total * (0.2 if genre == "article" else 0.8)):
            page = rest
        elif story and rest.prose[story] > _LITTLE_PROSE:
            page = page.without(box for box in teasers if not story.holds(box))

    page = page.without(block.box for block in blocks if block.kind == "table" and _is_pager(block))
    root = _container(page, boxes, [] if genre == "discussion" else roles["body"])
    if genre != "discussion":
        root = _with_split_parts(page, root, boxes, titles)
    # Where prose is scarce, as in a catalogue or an index, the links are the content.
    if page.prose[root] >= 0.35 * page.size[root]:
        page = page.without(box for box in boxes if root.holds(box) and _is_link_list(page, box))
    content = _from_title(page.between(root.start, root.end))
    if not any(block.is_title for block in content[:1]):
        content = _opening(page.between(0, root.start)) + content
    # What stood under a last heading, such as "More stories", is gone.
    while genre == "article" and len(content) > 1 and content[-1].kind == "heading":
        content.pop()
    return _without_repeats(content, genre)


def _without_boilerplate(
    page: _Selection, roles: dict[BoxRole | None, list[Box]], titles: _Sums
) -> _Selection:
    """Drop the boxes that are named as something else than content, unless they hold most of it."""
    prose = page.prose
    page = page.without(
        box
        for box in roles["boilerplate"]
        if prose[box] < (0.4 * prose.total if titles[box] else max(0.9 * prose.total, _AMPLE_PROSE))
    )
    listings = _Sums(block.kind in ("code", "table") and block.prose > block.linked for block in page.blocks)
    text = page.prose if page.prose.total > _LITTLE_PROSE else page.size
    menus = [box for box in roles["folded"] if page.prose[box] < 0.5 * page.size[box]]
    return page.without(
        box for box in roles["suspect"] + menus if text[box] <= 0.4 * text.total and not listings[box]
    )


def _is_pager(block: TextBlock) -> bool:
    """A manual's table of Prev, Up and Next."""
    return block.size < 400 and bool(block.box.element.select_one("a[accesskey], a[rel=next], a[rel=prev]"))


def _teasers(page: _Selection, boxes: list[Box], declared_bodies: list[Box], site: str) -> list[Box]:
    """Three or more small boxes side by side, each with a headline that links to another page."""
    headlines = _Sums(
        block.linked > 0.8 * block.size and (block.kind == "heading" or block.size > 25)
        for block in page.blocks
    )
    siblings = defaultdict(list)
    for box in boxes:
        if box.end - box.start > 1 and headlines[box] and page.size[box] < _LONGEST_TEASER:
            siblings[box.parent, box.tag].append(box)
    # Within an article's body, or with links to other sites, they are the entries of a "ten best" list.
    body = max(declared_bodies, key=page.prose.__getitem__, default=None)
    return [
        box
        for group in siblings.values()
        if len(group) >= 3 and not (body and body.holds(group[0])) and not _leaves_site(group[0], site)
        for box in group
    ]


def _leaves_site(box: Box, site: str) -> bool:
    targets = (link.attr("href") or "" for link in box.element.select("a[href^=http]"))
    return any(site_of(target) != site for target in targets)


def _container(page: _Selection, boxes: list[Box], declared_bodies: list[Box]) -> Box:
    """The box that holds the most prose with the least else."""
    prose = page.prose
    if prose.total < _LITTLE_PROSE:
        return next((box for box in boxes if box.tag == "main" and prose[box] >= prose.total / 2), boxes[-1])
    scores = page.sums([_score(block) for block in page.blocks])
    root = max((box for box in reversed(boxes) if prose[box] >= prose.total / 2), key=scores.__getitem__)
    bodies = (box for box in declared_bodies if root.holds(box) and prose[box] > 0.7 * prose[root])
    return next(bodies, root)


def _with_split_parts(page: _Selection, root: Box, boxes: list[Box], titles: _Sums) -> Box:
    """Adverts and pictures cut a story into boxes of one class. Gives a box that spans them all."""
    wrappers = [box for box in boxes if box.holds(root) and page.prose[box] == page.prose[root]]
    looks = {(box.tag, box.element.attr("class")) for box in wrappers if box.element.attr("class")}
    around = wrappers[-1].parent
    if not around or not looks:
        return root
    parts = [
        box
        for box in boxes
        if around.holds(box)
        and not (root.holds(box) or box.holds(root) or titles[box])
        and page.prose[box] > 0.7 * page.size[box]
        and (box.tag, box.element.attr("class")) in looks
    ]
    if not parts:
        return root
    start, end = min(box.start for box in [root, *parts]), max(box.end for box in [root, *parts])
    return Box(around.element, around.tag, around.parent, start, end)


def _score(block: TextBlock) -> float:
    if block.prose:
        return block.prose - block.linked / 2
    if not block.linked and (block.kind in ("item", "table") or block.is_sentence):
        return block.size / 2
    return -block.linked - (0.15 * (block.size - block.linked) if block.kind == "text" else 0)


def _is_link_list(page: _Selection, box: Box) -> bool:
    size = page.size[box]
    is_mostly_links = page.linked[box] > 0.5 * size and page.prose[box] < 0.3 * size
    if not is_mostly_links or _is_introduced(page, box):
        return False
    if box.end - box.start > 1:
        return True
    # A table full of links is still a table, and a linked heading still heads the prose below it.
    kind = page.blocks[box.start].kind
    heads_prose = kind == "heading" and any(block.prose for block in page.blocks[box.end : box.end + 3])
    return kind != "table" and not heads_prose


def _is_introduced(page: _Selection, box: Box) -> bool:
    """Whether a box is, or lies in, a list that completes a sentence, or of names under a heading."""
    while box.marker is not None and box.parent:
        box = box.parent
    lead = page.blocks[box.start - 1]
    is_list = box.start > 0 and page.blocks[box.start].kind == "item"
    if not (is_list and page.kept[box.start - 1]):
        return False
    if lead.kind != "heading":
        return lead.prose > 0 and lead.text.endswith((":", "："))
    # Headlines would be teasers, and links within the page its table of contents.
    are_names = page.size[box] < _LONGEST_NAME * (box.end - box.start)
    follows_prose = any(block.prose for block in page.between(max(box.start - 4, 0), box.start - 1))
    return are_names and follows_prose and not box.element.select_one("a[href^='#']")


def _from_title(blocks: list[TextBlock]) -> list[TextBlock]:
    """What stands above the main heading is the site's, unless there is much of it."""
    title = next((place for place, block in enumerate(blocks) if block.is_title), 0)
    above, below = (sum(block.prose for block in part) for part in (blocks[:title], blocks[title:]))
    return blocks[title:] if above < min(0.2 * below, _LITTLE_PROSE) else blocks


def _opening(before: list[TextBlock]) -> list[TextBlock]:
    """The headline and the lead paragraph, which often stand just outside an article's body."""
    for place in reversed(range(max(len(before) - 12, 0), len(before))):
        if before[place].is_title and not before[place].linked:
            return [before[place], *(block for block in before[place + 1 :] if block.prose > 100)]
    return []


def _without_repeats(blocks: list[TextBlock], genre: Genre) -> list[TextBlock]:
    """Drop second copies (for small screens, or quoted in a reply) and the labels on a thread's posts."""
    copies = Counter(block.text for block in blocks)
    is_thread = genre == "discussion"
    seen = set()
    repeats = []
    entry = ""
    for block in blocks:
        # A reference or a menu says the same of many of its entries.
        if not is_thread and (block.kind == "heading" or block.box.tag == "dt"):
            entry = block.text
        repeats.append((entry, block.text) in seen)
        seen.add((entry, block.text))

    def is_copy(place: int, block: TextBlock) -> bool:
        if block.kind not in ("text", "item"):
            return False
        if not block.prose:
            return is_thread and copies[block.text] > 2
        # Alone among new text, a paragraph is said again of something else, such as another dish.
        is_in_run = repeats[place - 1] or any(repeats[place + 1 : place + 2])
        return repeats[place] and (is_thread or is_in_run or blocks[place - 1].text == block.text)

    return [block for place, block in enumerate(blocks) if not is_copy(place, block)]
