"""Powers in Word's old binary format, which anydoc would run into their numbers. Offsets are from [MS-DOC].

The text can only be changed in place, and may have one byte for each letter. So raised digits become
letters that the document does not use, and are changed back once it is read.
"""

import io
import re
import struct
from collections.abc import Iterator

from olefile import OleFileIO

from citewell import markdown

_DIGITS = b"0123456789-"
_POWER = re.compile(rb"[\d\-\0 ]+")
_RAISED = b"\x48\x2a\x01"  # sprmCIss
_PAGE = 512


def with_powers_disguised(body: bytes, used: str) -> tuple[bytes, dict[int, int]]:
    """The file, and the translation that turns the disguises in its text into raised digits."""
    spare = bytes(code for code in range(0xC0, 0x100) if chr(code) not in used)[: len(_DIGITS)]
    if len(spare) < len(_DIGITS):
        return body, {}
    copy = io.BytesIO(body)
    with OleFileIO(copy, write_mode=True) as streams:
        text = bytearray(streams.openstream("WordDocument").read())
        table = streams.openstream("1Table" if text[0x0B] & 0x02 else "0Table").read()
        for start, end in list(_raised_runs(bytes(text), table)):
            if _POWER.fullmatch(text, start, end):
                text[start:end] = text[start:end].translate(bytes.maketrans(_DIGITS, spare))
        streams.write_stream("WordDocument", bytes(text))
        return copy.getvalue(), str.maketrans(spare.decode("latin-1"), markdown.superscript(_DIGITS.decode()))


def _raised_runs(text: bytes, table: bytes) -> Iterator[tuple[int, int]]:
    start, size = struct.unpack_from("<II", text, 0xFA)  # PlcBteChpx, which lists the pages of formats.
    count = (size - 4) // 8
    for number in struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1)):
        page = text[number * _PAGE : (number + 1) * _PAGE]
        runs = page[-1]
        bounds = struct.unpack_from(f"<{runs + 1}I", page)
        for run, place in enumerate(page[4 * (runs + 1) :][:runs]):
            if place and _RAISED in page[2 * place + 1 :][: page[2 * place]]:
                yield bounds[run], bounds[run + 1]
