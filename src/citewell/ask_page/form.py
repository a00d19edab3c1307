"""The question box: what it offers, and the request that its choices stand for."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from citewell.ask_page.threads import Depth
from citewell.pipelines import BASIC, MAIN, RESEARCH


class DepthChoice(NamedTuple):
    flow: str
    hint: str


DEPTHS: dict[Depth, DepthChoice] = {
    "quick": DepthChoice(BASIC.endpoint, "One search. Claims are not checked."),
    "thorough": DepthChoice(MAIN.endpoint, "Plans its searches, and checks each claim against its source."),
    "research": DepthChoice(RESEARCH.endpoint, "A report in sections, from many searches. It takes longer."),
}
# The values of request fields, each with its words. The first is the default.
MENUS = {
    "search_scope": {"both": "Web and documents", "web": "Web", "documents": "Documents"},
    "search_mode": {
        "web": "Everything",
        "academic": "Academic",
        "news": "News",
        "reddit": "Reddit",
        "youtube": "YouTube",
        "images": "Pictures",
    },
    "search_recency_filter": {
        "": "Any time",
        "day": "Past day",
        "week": "Past week",
        "month": "Past month",
        "year": "Past year",
    },
}
_TYPED = {"search_after_date_filter": "From", "search_before_date_filter": "Until", "subfolder": "In"}


def request_fields(form: Mapping[str, Any]) -> dict[str, Any]:
    """The choices that differ from the defaults. Request Parser's rules judge them."""
    fields = {name: form.get(name) for name in (*MENUS, *_TYPED, "return_images")}
    fields["search_domain_filter"] = re.findall(r"[^\s,]+", str(form.get("search_domain_filter", "")))
    defaults = {name: next(iter(menu)) for name, menu in MENUS.items()}
    return {name: value for name, value in fields.items() if value and value != defaults.get(name)}


def described(fields: Mapping[str, Any]) -> list[str]:
    return [
        *(MENUS[name].get(fields[name], fields[name]) for name in MENUS if name in fields),
        *(f"{words} {fields[name]}" for name, words in _TYPED.items() if name in fields),
        *fields.get("search_domain_filter", []),
    ]
