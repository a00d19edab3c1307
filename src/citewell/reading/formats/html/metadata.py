"""What a page declares about itself, in meta tags, JSON-LD and microdata. Nothing is guessed."""

import html
import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, Literal

from turbohtml import Document

from citewell.dates import parse_date
from citewell.records import Page
from citewell.text import shorten

Genre = Literal["article", "discussion", "other"]

_PUBLISHED_TAGS = (
    "article:published_time", "og:article:published_time", "og:published_time", "datepublished",
    "citation_publication_date", "citation_date", "dcterms.issued", "dc.date.issued", "dcterms.created",
    "parsely-pub-date", "sailthru.date", "pubdate", "publishdate", "publish_date", "publish-date",
    "dcterms.date", "dc.date", "date",
)  # fmt: skip
_UPDATED_TAGS = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified")
_AUTHOR_TAGS = ("citation_author", "author", "article:author", "dc.creator", "parsely-author")
_PUBLISHED_ELEMENTS = (
    "[itemprop~=datePublished], [itemprop~=dateCreated], "
    "time[pubdate], time.published, abbr.published, .dt-published, article header:has(h1) time[datetime]"
)
_AUTHOR_ELEMENTS = "[itemprop~=author] [itemprop~=name], a[rel~=author], .author .fn"
_WORK_TYPE = re.compile("Article|Posting|Report|Recipe|Review|Question|HowTo")
_DISCUSSION_URL = re.compile(
    r"\b(?:forums?|community|discuss(?:ions?)?|bbs)[./]|(?<!-)(?:thread|topic)s?[-./]"
    r"|/(?:t|questions?|comments|issues|pull)/\w*\d|/t/|[/#](?:item|post)\?id="
)
_DISCUSSION_TYPE = re.compile("discussion|qapage")
_DISCUSSION_ITEM = "[itemtype$=DiscussionForumPosting], [itemtype$=QAPage]"
_TITLE_SEPARATOR = re.compile(r" [-|–—·•»:/]{1,2} |[|_｜]|(?<![ -~])-")


def metadata_of(document: Document, url: str) -> tuple[Page, Genre]:
    """A page with its title, author, description, site name and dates but no text yet, and its genre."""
    tags: dict[str, str] = {}
    for meta in document.select("meta[content]"):
        name = meta.attr("property") or meta.attr("name") or meta.attr("itemprop") or ""
        tags.setdefault(name.lower(), meta.attr("content") or "")
    works = sorted(_works(document.json_ld()), key=lambda work: not _WORK_TYPE.search(str(work["@type"])))

    def tagged(*names: str) -> list[str]:
        return [tags[name] for name in names if name in tags]

    def linked(key: str) -> list[str]:
        return [_names(work.get(key)) for work in works]

    def marked(selector: str) -> Iterator[str]:
        if element := document.select_one(selector):
            yield element.attr("datetime") or element.attr("content") or element.text

    site_name = _first([*tagged("og:site_name"), *linked("publisher"), *tagged("application-name")])
    titles = [*tagged("citation_title", "og:title"), *marked("title:not(svg *)"), *linked("headline")]
    authors = (name for name in [*linked("author"), *tagged(*_AUTHOR_TAGS)] if "://" not in name)
    page = Page(
        url=url,
        title=_without_site(_first(titles) or _first(marked("h1")) or "", site_name, document),
        author=_first(authors) or _first(marked(_AUTHOR_ELEMENTS)),
        description=_first([*tagged("description", "og:description"), *linked("description")], 500),
        site_name=site_name,
        published_date=_first_date([*tagged(_PUBLISHED_TAGS[0]), *linked("datePublished")])
        or _first_date(tagged(*_PUBLISHED_TAGS))
        or _first_date(marked(_PUBLISHED_ELEMENTS)),
        last_updated=_first_date([*linked("dateModified"), *tagged(*_UPDATED_TAGS)]),
    )
    types = " ".join([*(str(work["@type"]) for work in works), *tagged("og:type")]).lower()
    if _DISCUSSION_URL.search(url) or _DISCUSSION_TYPE.search(types) or document.select_one(_DISCUSSION_ITEM):
        return page, "discussion"
    return page, "article" if "article" in types or "posting" in types else "other"


def canonical_url(document: Document) -> str | None:
    declared = document.select_one("link[rel=canonical][href^=http], meta[property='og:url'][content^=http]")
    return (declared.attr("href") or declared.attr("content")) if declared is not None else None


def _works(blocks: list[Any]) -> Iterator[dict[str, Any]]:
    """The JSON-LD records that describe the page itself, and not its site or the things it lists."""
    for block in blocks:
        for record in _listed(block):
            if isinstance(record, dict):
                for item in [record, *_listed(record.get("@graph")), *_listed(record.get("mainEntity"))]:
                    kind = str(item.get("@type")) if isinstance(item, dict) else ""
                    if _WORK_TYPE.search(kind) or "Page" in kind:
                        yield item


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> str:
    names = (item.get("name") if isinstance(item, dict) else item for item in _listed(value))
    return ", ".join(name for name in names if isinstance(name, str))


def _first(values: Iterable[str], length: int = 300) -> str | None:
    return next(filter(None, (shorten(html.unescape(value.strip()), length) for value in values)), None)


def _first_date(values: Iterable[str]) -> date | None:
    return next(filter(None, map(parse_date, filter(None, values))), None)


def _without_site(title: str, site_name: str | None, document: Document) -> str:
    """Cut a title where what follows is the site's name, or what precedes is the page's main heading."""
    headings = {_first([heading.text]) for heading in document.select("h1")[:5]} - {site_name}
    for separator in _TITLE_SEPARATOR.finditer(title):
        before, after = title[: separator.start()].strip(), title[separator.end() :].strip()
        if before and (before in headings or after.casefold() == (site_name or "").casefold()):
            return before
    return title
