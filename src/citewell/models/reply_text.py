"""Reading a model's reply: its text without reasoning or unprintable characters, and its JSON."""

import re
from contextlib import suppress
from typing import Any

from json_repair import repair_json
from pydantic_core import from_json

from citewell.markdown import CONTROL
from citewell.markers import code_spans

_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think")
# What opens and closes the reasoning, which only ever comes first.
_BLOCKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "◁think▷": "◁/think▷",  # Kimi
    "[THINK]": "[/THINK]",  # Magistral
    "<|channel>thought": "<channel|>",  # Gemma
    # gpt-oss, whose answer has a heading of its own.
    "<|channel|>analysis": "<|end|>",
    "<|channel|>commentary": "<|end|>",
    "<|start|>assistant": "",
    "<|channel|>final": "<|message|>",
}
_END = "|".join(map(re.escape, [*(f"</{tag}>" for tag in _TAGS), "◁/think▷", "[/THINK]", "<channel|>"]))
# Some chat templates open the reasoning themselves. A model then ends it on a line of its own or hard against
# a sentence, where text that is about the tag has a space, a quote or a colon before it.
_LONE_END = re.compile(rf"(?:\A\s*+|(?<=[.!?。！？])|(?<=[^\s:：])[ \t]*+\n\s*+(?<=\n))(?P<tag>{_END})")
_ABOUT_THE_TAG = re.compile(" [a-z]")
_JSON_START = re.compile(r"[{\[]")


class ReplyText:
    """Feed it the pieces of a reply, and it returns what the reader may see of each."""

    def __init__(self) -> None:
        self.thought = 0
        self._half = ""
        self._opening: str | None = ""

    def feed(self, text: str) -> str:
        # A server that counts in UTF-16 may split a character between two pieces.
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        text = printable(text)
        return text if self._opening is None else self._after_reasoning(self._opening + text)

    def finish(self) -> str:
        """What was held back as the possible start of a tag."""
        held, self._opening = self._opening or "", None
        return "" if held.startswith(tuple(_BLOCKS)) else held

    def _after_reasoning(self, text: str) -> str:
        self._opening = text = text.lstrip()
        for opener, closer in _BLOCKS.items():
            inside = text.removeprefix(opener)
            if inside != text and not _ABOUT_THE_TAG.match(inside):
                if (end := inside.find(closer)) >= 0:
                    self.thought += end
                    return self._after_reasoning(inside[end + len(closer) :])
                self._opening = opener + (inside if len(inside) < 40 else "\n" + inside[-len(closer) :])
                self.thought += len(text) - len(self._opening)
                return ""
        if any(opener.startswith(text) for opener in _BLOCKS):
            return ""
        self._opening = None
        return text


def printable(text: str) -> str:
    return CONTROL.sub("", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def repaired_json(text: str) -> Any:
    """The JSON in a whole reply, whatever stands around it and however sloppy it is. None if too deep.

    >>> repaired_json("Here: {queries: ['tides',]}")
    {'queries': ['tides']}
    """
    with suppress(ValueError, RecursionError):
        return repair_json(text, return_objects=True)
    return None


def partial_json(text: str) -> Any:
    """The JSON in a reply that is still being written, less any string that is not closed. None if none.

    >>> partial_json('Sure: {"queries": ["tides", "moo')
    {'queries': ['tides']}
    """
    if start := _JSON_START.search(text):
        with suppress(ValueError):
            return from_json(text[start.start() :], allow_partial=True)
    return None


def without_reasoning(text: str, topic: str = "") -> str:
    """A whole reply's own words. A tag that `topic` holds, such as the evidence, is one that it is about."""
    reply = ReplyText()
    text = reply.feed(text) + reply.finish()
    return (text if reply.thought else text[end_of_unopened_reasoning(text, topic) :]).strip()


def end_of_unopened_reasoning(text: str, topic: str) -> int:
    """Where the reply starts, if the prompt's template opened the reasoning. Else 0."""
    end = _LONE_END.search(text)
    if not end or end["tag"] in topic or not text[end.end() :].strip():
        return 0
    is_paired = any(
        closer == end["tag"] and opener in text[: end.end()] for opener, closer in _BLOCKS.items()
    )
    is_code = any(start <= end.start("tag") < stop for start, stop in code_spans(text))
    return 0 if is_paired or is_code else end.end()
