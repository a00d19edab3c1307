"""The code blocks and tables of an answer, followed line by line.

The scanner leaves code alone, which is safe only if a renderer takes the same text for code. A list or a
quotation can cut a code block short, and a table can cut inline code at a bar. Both are repaired here.
"""

import re

from citewell.markers import FENCE

# Up to here, a fence opens code whatever stands above it. Renderers disagree on deeper ones.
_DEEPEST_MARGIN = 3
_FENCE = re.compile(FENCE)
_TABLE_RULE = re.compile(r"[\s>|:-]*")
_BAR = re.compile(r"(\\.)|\|")


class _CodeBlock:
    """Every line is shown at the margin of the opening fence, so that none leaves the block."""

    def __init__(self, opener: re.Match[str]) -> None:
        start, rest = opener.string[: opener.start("fence")], opener.string[opener.start("fence") :]
        self._fence = opener["fence"]
        self._written_margin = re.sub(r"[^\s>]", " ", start)
        self._margin = " " * min(len(start.partition(">")[0].expandtabs(4)), _DEEPEST_MARGIN)
        self._is_outdented = False
        self.is_closed = False
        bullet = f"\n{start.rstrip()}\n" if start.strip(" \t>") else ""
        self.opening = bullet + self._margin + rest

    def place(self, line: str) -> str:
        width = len(self._written_margin)
        text = line[:width].lstrip(" \t>" if ">" in self._written_margin else " \t") + line[width:]
        if not text.strip(" \t"):
            return ""
        if re.fullmatch(rf"(?: {{0,3}}| *\t\s*){self._fence}[`~]*\s*", text):
            self.is_closed = True
            return self._margin + self._fence
        # Code that was written at the left edge is moved as a whole, to keep its own indentation.
        self._is_outdented |= not line.startswith(self._written_margin) and ">" not in self._written_margin
        return self._margin + (line if self._is_outdented else text)


class OpenBlocks:
    def __init__(self) -> None:
        self._code: _CodeBlock | None = None
        self._in_table = self._had_bar = False
        self._has_bar_in_code = self._had_bar_in_code = False

    @property
    def in_code(self) -> bool:
        return self._code is not None and not self._code.is_closed

    def as_code(self, line: str) -> str | None:
        """The line as it is to be shown, if it opens, continues or closes a code block."""
        if self._code and self.in_code:
            return self._code.place(line)
        if opener := _FENCE.match(line):
            self._code = _CodeBlock(opener)
            return self._code.opening
        return None

    def inline_code(self, code: str, *, in_row: bool) -> str:
        escaped = _BAR.sub(lambda found: found[1] or r"\|", code)
        if self._in_table or in_row:
            return escaped
        self._has_bar_in_code |= escaped != code
        return code

    def must_wait(self, line: str) -> bool:
        """Whether this start of a line may yet make a table of the line above, and so cut its code."""
        return self._had_bar_in_code and bool(_TABLE_RULE.fullmatch(line))

    def end_prose(self, line: str) -> str:
        if self.must_wait(line):
            line = line.replace("-", r"\-", 1)
        is_rule = self._had_bar and "-" in line and bool(_TABLE_RULE.fullmatch(line))
        self._in_table = is_rule or (self._in_table and bool(line.strip(" \t")))
        self._had_bar = "|" in line
        self._had_bar_in_code, self._has_bar_in_code = self._has_bar_in_code, False
        return line
