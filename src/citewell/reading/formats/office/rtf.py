"""RTF, edited so that anydoc gives what a word processor shows."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from citewell import markdown

_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_TOKEN = re.compile(rb"\\(?P<word>[a-z]+)(?P<number>-?\d+)? ?|\\'..|\\.?|[{}]|[^\\{}]+", re.DOTALL)
_NUMBER = re.compile(rb"\s*-?\d+\s*")


def as_shown(body: bytes) -> bytes:
    """With no hidden text, and with powers and indices apart from their numbers."""
    # RTF should be ASCII, but scripts write UTF-8 into it.
    with suppress(UnicodeError):
        body = _NOT_ASCII.sub(lambda letters: _escaped(letters[0].decode()), body)
    return b"".join(_shown_tokens(body[body.find(b"{") :]))


def _shown_tokens(body: bytes) -> Iterator[bytes]:
    is_hidden, shift = False, b""
    outer: list[tuple[bool, bytes]] = []
    for token in _TOKEN.finditer(body):
        text, word = token[0], token["word"]
        if text == b"{":
            outer.append((is_hidden, shift))
        elif text == b"}":
            is_hidden, shift = outer.pop() if outer else (False, b"")
        elif word == b"plain":
            is_hidden, shift = False, b""
        elif word == b"v":
            is_hidden = token["number"] != b"0"
        elif word in (b"super", b"sub", b"nosupersub"):
            shift = word
        elif is_hidden and word in (None, b"u") and text != rb"\*":
            continue
        elif shift in (b"super", b"sub") and _NUMBER.fullmatch(text):
            text = _escaped(markdown.shifted(text.decode().strip("\r\n"), up=shift == b"super"))
        yield text


def _escaped(text: str) -> bytes:
    units = struct.iter_unpack("<h", text.encode("utf-16-le"))
    return b"{\\uc1" + b"".join(b"\\u%d?" % unit for (unit,) in units) + b"}"
