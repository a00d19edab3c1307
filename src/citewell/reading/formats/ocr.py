"""The lines of text in pictures, as Tesseract reads them."""

import csv
import io
import os
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, NamedTuple

from citewell.reading.formats.layout.lines import JOINS_WITHOUT_SPACE, Line, Span

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

MAX_SECONDS = 600
# The longer side of a picture, in pixels: A4 at 300 dpi.
MAX_SIDE = 3500
PAGE_HEIGHT = 842

_PAGE_SECONDS = 120
_AT_ONCE = min(os.cpu_count() or 1, 4)
_MOST_LANGUAGES = 4
# Out of 100. Print scores over 85, and writing that is upside down or in another script under 60.
_LEGIBLE = 65
_STRAY_LETTERS = 25
_DARK = 180
# In sizes of type.
_PROSE_WIDTH = 15
_INSTALL = {"darwin": "brew install tesseract", "win32": "winget install UB-Mannheim.TesseractOCR"}.get(
    sys.platform, "apt install tesseract-ocr"
)


class Recognized(NamedTuple):
    """A picture's lines, placed as on a page of PAGE_HEIGHT points, or the reason why there are none."""

    lines: list[Line] = []  # noqa: RUF012
    reason: str = ""


class _Word(NamedTuple):
    block: str
    line: tuple[str, ...]
    text: str
    confidence: float
    left: float
    top: float
    width: float
    height: float


def find_tesseract() -> str | None:
    return shutil.which("tesseract") or shutil.which(r"C:\Program Files\Tesseract-OCR\tesseract.exe")


def recognize(pictures: Iterable[Callable[[], "Image"]], languages: str) -> Iterator[Recognized]:
    """Pictures are made one at a time, in this thread, and read several at once."""
    program, is_off = find_tesseract(), languages.lower() == "off"
    if is_off or not program:
        lacking = "OCR, and CITEWELL_OCR_LANGUAGES is off" if is_off else f"Tesseract for OCR ({_INSTALL})"
        yield from (Recognized(reason=f"Text in pictures needs {lacking}.") for _ in pictures)
        return
    chosen = "+".join(languages.replace(",", " ").split()) or _installed(program)
    command = [program, "stdin", "stdout", "-l", chosen]
    too_late = partial(Recognized, reason=f"OCR stops after {MAX_SECONDS} s. Split the file.")
    deadline = time.monotonic() + MAX_SECONDS
    running: deque[Future[Recognized]] = deque()
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for make in pictures:
            read = too_late if time.monotonic() > deadline else partial(_read, command, make())
            running.append(threads.submit(read))
            if len(running) > _AT_ONCE:
                yield running.popleft().result()
        yield from (reading.result() for reading in running)


def _installed(program: str) -> str:
    """Each language costs time, so where many are installed the operator has to choose."""
    listed = subprocess.run([program, "--list-langs"], capture_output=True, text=True, input="").stdout
    names = sorted(set(listed.splitlines()[1:]) - {"osd", "snum", "equ"})
    names.sort(key=lambda name: name == "eng")
    return "+".join(names) if 0 < len(names) <= _MOST_LANGUAGES else "eng"


def _read(command: list[str], picture: "Image") -> Recognized:
    picture = _without_rules(picture.convert("L"))
    try:
        words = _words(command, picture)
        if not _is_legible(words):
            turn = _turn(command[0], picture)
            words = _words(command, picture.rotate(-turn, expand=True)) if turn else words
    except subprocess.TimeoutExpired:
        return Recognized(reason="OCR took too long.")
    except subprocess.CalledProcessError:
        return Recognized(
            reason="Tesseract failed. Check that it has the languages of CITEWELL_OCR_LANGUAGES."
        )
    if _is_legible(words):
        return Recognized(_lines(words))
    if sum(len(word.text) for word in words) < _STRAY_LETTERS:  # A photograph, or a blank page.
        return Recognized()
    return Recognized(reason="OCR found no legible text. For another language, set CITEWELL_OCR_LANGUAGES.")


def _without_rules(picture: "Image") -> "Image":
    """Tesseract drops text that rules box in. A rule is a dark run, long one way and thin the other."""
    import numpy
    from PIL.Image import fromarray

    def in_runs(dark: "NDArray[Any]", length: int) -> "NDArray[Any]":
        """The pixels that lie in a level run of this length. Doubling the step takes a few passes only."""
        steps = [2**power for power in range(length.bit_length() - 1)]
        runs = dark.copy()
        for step in steps:
            runs[:, :-step] &= runs[:, step:]
            runs[:, -step:] = False
        for step in steps:
            runs[:, step:] |= runs[:, :-step]
        return runs

    pixels = numpy.array(picture)
    long = max(128, min(picture.size) // 20)
    for view in (pixels, pixels.T):
        dark = view < _DARK
        view[in_runs(dark, long) & ~in_runs(dark.T, long // 8).T] = 255
    return fromarray(pixels)


def _run(command: list[str], picture: "Image") -> str:
    # Tesseract gets only bare pixels: it would take anything but a picture for a list of files to open.
    pixels = io.BytesIO()
    picture.save(pixels, "PPM")
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    return subprocess.check_output(
        command, input=pixels.getvalue(), stderr=subprocess.DEVNULL, timeout=_PAGE_SECONDS, env=environment
    ).decode(errors="replace")


def _turn(program: str, picture: "Image") -> int:
    """The degrees, clockwise, that would set the writing upright."""
    try:
        report = _run([program, "stdin", "stdout", "--psm", "0", "-c", "min_characters_to_try=10"], picture)
    except subprocess.CalledProcessError:  # It saw too few letters to tell.
        return 0
    return next((int(line.split()[1]) for line in report.splitlines() if line.startswith("Rotate:")), 0)


def _words(command: list[str], picture: "Image") -> list[_Word]:
    table = _run([*command, "-c", "tessedit_create_tsv=1"], picture)
    return [
        _Word(
            row["block_num"],
            (row["block_num"], row["par_num"], row["line_num"]),
            row["text"].strip(),
            float(row["conf"]),
            *(PAGE_HEIGHT * int(row[side]) / picture.height for side in ("left", "top", "width", "height")),
        )
        for row in csv.DictReader(io.StringIO(table), delimiter="\t", quoting=csv.QUOTE_NONE)
        # A table's rules come out as bars.
        if (row["text"] or "").strip(" |")
    ]


def _is_legible(words: list[_Word]) -> bool:
    lengths = [len(word.text) for word in words]
    return sum(lengths) > 2 and fmean([word.confidence for word in words], lengths) >= _LEGIBLE


def _lines(words: list[_Word]) -> list[Line]:
    """Tesseract reads column by column, which is right for prose. A table's columns are put back in rows."""
    usual = median(max(word.height for word in line) for _, line in groupby(words, attrgetter("line")))
    blocks = [
        [_line(list(line), usual) for _, line in groupby(block, attrgetter("line"))]
        for _, block in groupby(words, attrgetter("block"))
    ]
    lines: list[Line] = []
    rows: list[Line] = []
    for block, following in pairwise([*blocks, []]):
        opens_prose = _is_prose(following) and 0 < block[0].bottom - following[0].bottom < 3 * usual
        if _is_prose(block) or opens_prose:
            lines += block
            continue
        for line in block:
            if not any(row.take_beside(line) for row in rows):
                lower = (
                    place for place, other in enumerate(lines) if other.bottom < line.bottom and other in rows
                )
                lines.insert(next(lower, len(lines)), line)
                rows.append(line)
    return lines


def _is_prose(block: list[Line]) -> bool:
    full = [line for line in block if line.words[-1].right - line.words[0].left > _PROSE_WIDTH * line.size]
    capitals = sum(line.words[0].text[0].isupper() for line in block[1:])
    return len(full) > max(1, 0.6 * len(block)) and capitals < 0.6 * len(block)


def _line(words: list[_Word], usual: float) -> Line:
    spans: list[Span] = []
    for word in words:
        span = Span(word.text, word.left, word.left + word.width)
        is_unspaced = (
            spans and JOINS_WITHOUT_SPACE.match(spans[-1].text[-1]) and JOINS_WITHOUT_SPACE.match(word.text)
        )
        if is_unspaced and span.left - spans[-1].right < usual:
            span = Span(spans[-1].text + span.text, spans.pop().left, span.right)
        spans.append(span)
    if spans[-1].text.endswith("-") and spans[-1].text[:-1].isalpha():
        spans[-1] = spans[-1]._replace(text=spans[-1].text[:-1] + "\ufffe")
    # Heights depend on the letters, so only a clear difference counts as another size.
    height = median(word.height for word in words)
    bottom = PAGE_HEIGHT - min(word.top + word.height for word in words if word.height >= height)
    return Line(spans, bottom, 1.15 * (height if height > 1.4 * usual else usual))
