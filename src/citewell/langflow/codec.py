"""A Run as the plain JSON that travels between nodes.

LangFlow logs and copies all that a node returns, so between two Citewell nodes bulk stays in this process and
travels as a key. Any other node gets the whole text, so that it can read and edit it.
"""

import re
from bisect import bisect
from contextlib import suppress
from typing import Any, get_args
from uuid import uuid4

from cachetools import TTLCache
from pydantic import ValidationError

from citewell.errors import BadSetup
from citewell.records import Anchor, Page, Passage, Product, Run

PREVIEW_CHARACTERS = 200
MOST_VISIBLE_TOKENS = 2000
_PREVIEW_PASSAGES = 5
_BINARY_FIELDS = {"uploads": "content", "downloads": "body"}

# A frozen node replays its output in later runs. Each value is kept with its size in bytes.
_recent: TTLCache[str, tuple[Any, int]] = TTLCache(64 * 2**20, ttl=3600, getsizeof=lambda entry: entry[1])


class RunCodec:
    """Holds the bulk of one run of a flow."""

    def __init__(self, *, may_be_replayed: bool = False) -> None:
        self._bulk: dict[str, Any] = {}
        self._may_be_replayed = may_be_replayed

    def pack(self, run: Run, *, whole_pages: bool = False, whole_passages: bool = False) -> dict[str, Any]:
        hidden: dict[str, Any] = {name: {"__all__": {field}} for name, field in _BINARY_FIELDS.items()}
        hidden |= {"pages": {"__all__": {"text", "anchors"}}, "passages": True}
        made = {product for product in get_args(Product) if run.has(product)}
        unset = {
            name: True
            for name, field in Run.model_fields.items()
            if getattr(run, name) == field.default and name not in made
        }
        data = run.model_dump(mode="json", exclude=hidden | unset)
        data["request"] = run.request.model_dump(mode="json", exclude_defaults=True)
        for name, field in _BINARY_FIELDS.items():
            for record, shown in zip(getattr(run, name), data.get(name, []), strict=True):
                content = getattr(record, field)
                shown |= {
                    "bytes": len(content),
                    "key": self._keep(f"{hash(content):x}", content, len(content)),
                }
        for page, shown in zip(run.pages, data.get("pages", []), strict=True):
            key = self._keep(f"{hash((page.url, page.text)):x}", page, 2 * len(page.text))
            text = page.text if whole_pages else page.text[:PREVIEW_CHARACTERS]
            shown |= {"text": text, "characters": len(page.text), "key": key}
            if text != page.text:
                shown["is_preview"] = True
        if run.has("passages"):
            data |= self._pack_passages(run.passages, whole_passages)
        return data

    def unpack(self, data: dict[str, Any], node: str, *, may_be_edited: bool = False) -> Run:
        try:
            data = dict(data)
            if may_be_edited and _has_previews(data):
                raise BadSetup(
                    f"The node before {node} saw only previews of the text, so its edits would be lost. "
                    "Unfreeze the nodes before it, and run the flow again."
                )
            for name, field in _BINARY_FIELDS.items():
                if name in data:
                    data[name] = [{**shown, field: self._find(shown["key"])} for shown in data[name]]
            if "pages" in data:
                data["pages"] = [self._unpack_page(shown) for shown in data["pages"]]
            if "passages_key" in data:
                data["passages"] = self._find(data["passages_key"])
            return Run.model_validate(data)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        except (KeyError, TypeError, AttributeError) as error:
            cause = repr(error)
        raise BadSetup(
            f"{node} got data that is not a Citewell run ({cause}). Connect Request Parser or a later "
            "Citewell node, and let any node in between pass the other keys on."
        )

    def _pack_passages(self, passages: list[Passage], whole: bool) -> dict[str, Any]:
        if whole or sum(passage.token_estimate for passage in passages) <= MOST_VISIBLE_TOKENS:
            return {"passages": [passage.model_dump(mode="json") for passage in passages]}
        size = sum(2 * len(passage.text) + 1000 for passage in passages)
        return {
            "passages_key": self._keep(uuid4().hex, passages, size),
            "passage_count": len(passages),
            "passages_preview": [
                passage.replace(text=passage.text[:PREVIEW_CHARACTERS]).model_dump(mode="json")
                for passage in passages[:_PREVIEW_PASSAGES]
            ],
        }

    def _unpack_page(self, shown: dict[str, Any]) -> dict[str, Any]:
        if "key" not in shown:
            return shown
        page: Page = self._find(shown["key"])
        text = page.text if shown.get("is_preview") else shown["text"]
        return {**shown, "text": text, "anchors": _anchors_in(text, page)}

    def _keep(self, key: str, value: Any, size: int) -> str:
        self._bulk[key] = value
        if self._may_be_replayed:
            # A value larger than the whole cache is refused.
            with suppress(ValueError):
                _recent[key] = (value, size + 500)
        return key

    def _find(self, key: str) -> Any:
        if key in self._bulk:
            return self._bulk[key]
        if self._may_be_replayed and (entry := _recent.get(key)):
            return entry[0]
        raise BadSetup("The text of an earlier node has expired. Unfreeze that node, and run the flow again.")


def _has_previews(data: dict[str, Any]) -> bool:
    return "passages_key" in data or any(page.get("is_preview") for page in data.get("pages", []))


def _anchors_in(text: str, page: Page) -> list[Anchor]:
    """The page's anchors, in its text as a node has edited it. If lines came or went, the places are lost."""
    if text == page.text:
        return page.anchors
    if text.count("\n") != page.text.count("\n"):
        return []
    before, after = ([0, *(end.end() for end in re.finditer("\n", one))] for one in (page.text, text))
    return [anchor.replace(offset=after[bisect(before, anchor.offset) - 1]) for anchor in page.anchors]
