"""The lines of a PDF's page, as PDFium finds them."""

import ctypes
import math
import re
from collections.abc import Iterator
from itertools import groupby
from statistics import median_low

import pypdfium2
from pypdfium2 import raw

from citewell import markdown
from citewell.reading.formats.layout.lines import Line, Span

# PDFium marks a hyphen at a line's end with U+FFFE or U+0002, and starts no new line there.
_LINE = re.compile("[^\r\n\ufffe\x02]+[\ufffe\x02]?")
_WORD = re.compile(r"\S+")
_SMALL_WORD = re.compile(" [a-z]")
_ALL = re.compile(".+")
_BOLD = re.compile(rb"bold|black|demi|medi\b|cmbx|sfbx", re.IGNORECASE)
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3]")
_ARABIC_WORD = re.compile("[\u0620-\u064a\u066e-\u06d3]{2,}")


class Glyphs:
    """The characters of one page, with their places turned so that most of the text runs left to right."""

    def __init__(self, text_page: pypdfium2.PdfTextPage) -> None:
        self._handle = text_page.raw
        self._rect, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._font = ctypes.create_string_buffer(128)
        count = text_page.count_chars()
        self.text: str = text_page.get_text_range()
        if len(self.text) != count:  # Places are asked for by index, so each glyph must be one character.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.text = "".join(chr(code) if 0 < code <= 0x10FFFF else "\xad" for code in codes)
        middle = _WORD.search(self.text, count // 2)
        angle = raw.FPDFText_GetCharAngle(self._handle, middle.start()) if middle else 0
        self._quarter_turns = round(max(angle, 0) / (math.pi / 2)) % 4
        self._is_mirrored = False
        if _RIGHT_TO_LEFT.search(self.text):
            self._is_mirrored = 2 * len(_RIGHT_TO_LEFT.findall(self.text)) > sum(map(str.isalpha, self.text))
            self.text = self._with_ligatures_in_order()

    def oriented(
        self, left: float, bottom: float, right: float, top: float
    ) -> tuple[float, float, float, float]:
        """A box of the page, rotated and mirrored as the text is: its left, right, bottom and top."""
        left, right, bottom, top = (
            (left, right, bottom, top),
            (-top, -bottom, left, right),
            (-right, -left, -top, -bottom),
            (bottom, top, -right, -left),
        )[self._quarter_turns]
        return (-right, -left, bottom, top) if self._is_mirrored else (left, right, bottom, top)

    def lines(self) -> list[Line]:
        lines: list[Line] = []
        for match in _LINE.finditer(self.text):
            for line in self._lines_in(self._words(*match.span())):
                if not (lines and lines[-1].absorb(line)):
                    lines.append(line)
        return lines

    def _words(self, start: int, end: int) -> list[re.Match[str]]:
        """Placing every word is most of the cost, so the middle of a line of plain prose counts as one."""
        words = list(_WORD.finditer(self.text, start, end))
        is_prose = len(words) > 7 and len(_SMALL_WORD.findall(self.text, start, end)) > 0.7 * len(words)
        if is_prose and raw.FPDFText_CountRects(self._handle, start, end - start) == 1:
            words[2:-1] = _ALL.finditer(self.text, words[2].start(), words[-2].end())
        return words

    def _lines_in(self, words: list[re.Match[str]]) -> Iterator[Line]:
        """Usually one, but PDFium misses a line's end on pages that it takes for vertical writing."""
        if not words:
            return
        typical = max(words, key=lambda word: len(word[0])).end() - 1
        raw.FPDFText_GetMatrix(self._handle, typical, self._matrix)
        scale = math.hypot(self._matrix.c, self._matrix.d)
        size = round(abs(raw.FPDFText_GetFontSize(self._handle, typical)) * scale, 1) or 1
        is_bold = self._is_bold(words[0].start()) and self._is_bold(words[-1].end() - 1)
        spans: list[Span] = []
        bottoms: list[float] = []
        waiting = words[::-1]
        while waiting:
            word = waiting.pop()
            text, (start, end) = word[0], word.span()
            left, right, bottom = self._box(start)
            if spans and left < spans[-1].right and bottom < bottoms[-1] - 0.8 * size:
                yield Line(spans, median_low(bottoms), size, is_bold)
                spans, bottoms = [], []
            if end - start > 1:
                last_left, last_right, last_bottom = self._box(end - 1)
                if last_bottom < bottom - 0.8 * size and text.isascii():
                    # Numbers one above the other, which PDFium has run together.
                    cut = next(at for at in range(start, end) if self._box(at)[2] < bottom - 0.8 * size)
                    waiting += [*_ALL.finditer(self.text, cut, end), *_ALL.finditer(self.text, start, cut)]
                    continue
                left, right = min(left, last_left), max(right, last_right)
                if text[-1].isdigit() and last_bottom > bottom + 0.25 * size:
                    text = self._with_power(text, start, bottom + 0.25 * size)
            spans.append(Span(text, left, right))
            bottoms.append(bottom)
        yield Line(spans, median_low(bottoms), size, is_bold)

    def _with_power(self, word: str, start: int, raised: float) -> str:
        """Keep a power or a footnote's number from running into the number before it."""
        cut = len(word) - 1
        while cut > 1 and word[cut - 1].isdigit() and self._box(start + cut - 1)[2] > raised:
            cut -= 1
        return word[:cut] + markdown.superscript(word[cut:])

    def _box(self, index: int) -> tuple[float, float, float]:
        """The left, right and bottom of a glyph."""
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        if self._quarter_turns or self._is_mirrored:
            return self.oriented(rect.left, rect.bottom, rect.right, rect.top)[:3]
        return rect.left, rect.right, rect.bottom

    def _with_ligatures_in_order(self) -> str:
        """Turning an Arabic line round, PDFium also turns the letters of one glyph, so لا becomes ال.

        It does not where the font names the ligature by a code of its own, which shows in that same pair.
        """
        glyphs = [
            (places[0], places[-1] + 1)
            for word in _ARABIC_WORD.finditer(self.text)
            for _, group in groupby(range(*word.span()), self._box)
            if 1 < len(places := list(group)) <= 4
        ]
        spellings = [self.text[start:end] for start, end in glyphs]
        if sum(map(spellings.count, ("لا", "لأ", "لإ"))) > sum(map(spellings.count, ("ال", "أل", "إل"))):
            return self.text
        letters = list(self.text)
        for start, end in glyphs:
            letters[start:end] = reversed(letters[start:end])
        return "".join(letters)

    def _is_bold(self, index: int) -> bool:
        found = raw.FPDFText_GetFontInfo(self._handle, index, self._font, len(self._font), None)
        return bool(found and _BOLD.search(self._font.value))
