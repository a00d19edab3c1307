"""Hidden text, powers and indices in Word's old binary format, which anydoc reads as plain text.

The text can only be changed in place, and may have one byte for each letter. So shifted digits become
letters that the document does not use, and are changed back once it is read. Offsets are from [MS-DOC].
"""

import io
import re
import struct
from collections.abc import Iterator

from olefile import OleFileIO

from citewell import markdown

_DIGITS = "0123456789-"
_NUMBER = re.compile(r"[\d\- ]+", re.ASCII)
_RAISED, _LOWERED = b"\x48\x2a\x01", b"\x48\x2a\x02"  # sprmCIss
_HIDDEN = re.compile(b"\x3c\x08[\x01\x81]")  # sprmCFVanish
# All but the marks of paragraphs, cells and fields becomes an optional hyphen, which shows nothing.
_LETTER, _NOTHING = re.compile("[^\0-\x1f]"), "\x1f"
_PAGE = 512


def with_placeholders(body: bytes, used: str) -> tuple[bytes, dict[int, int]]:
    """The edited file, and the translation that turns the placeholders in its text into shifted digits."""
    spare = "".join(letter for letter in map(chr, range(0xC0, 0x100)) if letter not in used)
    raised, lowered = spare[: len(_DIGITS)], spare[len(_DIGITS) :][: len(_DIGITS)]
    copy = io.BytesIO(body)
    with OleFileIO(copy, write_mode=True) as streams:
        text = bytearray(original := streams.openstream("WordDocument").read())
        table = streams.openstream("1Table" if text[0x0B] & 0x02 else "0Table").read()
        wide = list(_wide_pieces(original, table))
        for start, end, looks in _runs(original, table):
            encoding = "utf-16-le" if any(start in piece for piece in wide) else "latin-1"
            run = text[start:end].decode(encoding, "replace")
            if _HIDDEN.search(looks):
                run = _LETTER.sub(lambda letter: _NOTHING * (1 + (letter[0] > "\uffff")), run)
            elif (_RAISED in looks or _LOWERED in looks) and _NUMBER.fullmatch(run):
                run = run.translate(_swapping(_DIGITS, raised if _RAISED in looks else lowered))
            else:
                continue
            text[start:end] = run.encode(encoding)
        streams.write_stream("WordDocument", bytes(text))
        back = _swapping(raised + lowered, markdown.superscript(_DIGITS) + markdown.subscript(_DIGITS))
        return copy.getvalue(), back


def _swapping(old: str, new: str) -> dict[int, int]:
    return dict(zip(map(ord, old), map(ord, new), strict=False))


def _runs(text: bytes, table: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Where each formatted run starts and ends, and its properties."""
    start, size = struct.unpack_from("<II", text, 0xFA)  # PlcBteChpx, which lists the pages of formats.
    count = (size - 4) // 8
    for number in struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1)):
        page = text[number * _PAGE : (number + 1) * _PAGE]
        runs = page[-1]
        bounds = struct.unpack_from(f"<{runs + 1}I", page)
        for run, place in enumerate(page[4 * (runs + 1) :][:runs]):
            if place:
                yield bounds[run], bounds[run + 1], page[2 * place + 1 :][: page[2 * place]]


def _wide_pieces(text: bytes, table: bytes) -> Iterator[range]:
    """The stretches that have two bytes for each letter."""
    [start] = struct.unpack_from("<I", text, 0x1A2)  # Clx, whose table of pieces follows any properties.
    while table[start] == 1:
        start += 3 + struct.unpack_from("<H", table, start + 1)[0]
    count = (struct.unpack_from("<I", table, start + 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, start + 5)
    for piece, place in enumerate(struct.unpack_from("<" + "2xI2x" * count, table, start + 9 + 4 * count)):
        if not place & 1 << 30:
            yield range(place, place + 2 * (bounds[piece + 1] - bounds[piece]))
