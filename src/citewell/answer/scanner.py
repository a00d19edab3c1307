"""The one pass that a model's text takes before anyone sees it, whole or token by token.

It brings every style of citation marker to `[1.1]`, removes those that name no chunk, unlinks URLs that were
never opened and disarms images and HTML. Code is left alone, and so are the brackets of a formula.
"""

import re
from collections.abc import Iterable

from citewell.answer.marker_styles import (
    MARKERS,
    MATHS,
    OPENER,
    TARGET,
    UNFINISHED_MATHS,
    address_of,
    opening_data,
    read_markers,
)
from citewell.answer.open_blocks import OpenBlocks
from citewell.markers import INLINE_CODE
from citewell.records import Run
from citewell.text import UNSPACED
from citewell.urls import URL_IN_TEXT, parse_web_url

GAP_MARKER = "[no answer]"

_LONGEST_CODE = 410
_LONGEST_LINK = 2500
_CONTEXT = 40
_KINDS = {
    "escaped": r"\\[!-/:-@\[-`{-~]",
    "code": INLINE_CODE,
    "gap": r"(?:\*\*\[no answer\]:?\*\*|\[no answer\])(?: [–—-]|[.:。：])? ?",
    "markers": rf" ?{MARKERS}(?:(?!{OPENER})\()?",
    "link": rf"!?\[(?P<label>(?:[^\[\]`\\<]|\\.){{0,200}}+)\](?P<target>{TARGET})",
    "url": rf"<?(?P<address>{URL_IN_TEXT.pattern}|(?<![a-z\d])www\.(?a:[\w/.?=&%-]*\w))>?",
    "line_break": r"<br ?/?>",
    "wrapper": r"</?(?:answer|final_answer|response)>|<\|(?:return|end|im_end|eot_id|end_of_text)\|>",
    # In `$x<y$` there is no tag, and a backslash would spoil the formula.
    "html": r"<(?=[a-z/!?])(?![a-z]\w{0,9}[$}^])",
    "loose_link": r"\]\(",
    "bracket": OPENER,
    "tick": "`+",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()), re.IGNORECASE)
# What quotations and lists put at the start of a line.
_MARGIN = r"[ \t>*+\d.)-]"
_MAY_BECOME_FENCE = re.compile(_MARGIN + r"*(?:[`~]{0,2}$|```|~~~)")
# "[label]: address" would turn every "[label]" into a link. The label may have begun on an earlier line.
_DEFINITION = rf"(?:{_MARGIN}{{0,99}}+\[)?(?:\\.|[^\[\]\\]){{0,999}}+\](?=:)"
_STRAY_FENCE = _MARGIN + r"{0,99}+~~(?=~)"
_STARTS_A_BLOCK = re.compile(f"^(?:{_STRAY_FENCE}|{_DEFINITION})")
_UNFINISHED_BRACKET = re.compile(r"\([^)]{0,300}$|[^(][^\]]{0,400}(?:\]?$|\]\()")
_STOPS = "，。；：！？、"
_LAST_CUT = re.compile(rf".*(?:(?<! )(?= )|(?<=[{_STOPS}{UNSPACED}]))", re.DOTALL)
_ONLY_NUMBERS = re.compile(r"[\d\[\].,; -]+\(?")
_DISPLAY_ENDS = {"$$": "$$", "\\[": "\\]"}
_LINE_MARGIN = re.compile(r"[ \t>]*(?:(?:[-*+]|\d{1,3}[.)]) *)?")
_ENDS_A_SENTENCE = re.compile(r"[.!?。！？][\"”)]? ?$")
_NEXT_WORD = re.compile(rf"[ {_STOPS}][^ ,]")


class Scanner:
    """Feed it text, and it returns what is safe to show. It holds back only what may still change.

    >>> from citewell.question.parse import parse_request
    >>> scanner = Scanner(parse_request("Why?"))
    >>> scanner.feed("It is so [9.9].") + scanner.finish(), scanner.invalid
    ('It is so.', ['9.9'])
    """

    def __init__(self, run: Run) -> None:
        self.invalid: list[str] = []
        self.urls: list[str] = []
        self.unopened_urls: list[str] = []
        self.admits_gap = False
        # A tag that the question or the evidence holds is one that the answer may be about.
        self.topic = "\n".join([run.request.query, *(chunk.text for chunk in run.chunks)])
        chunks = sorted(run.chunks, key=lambda chunk: chunk.score)
        # A bare source number stands for that source's best chunk.
        self._chunk_ids = {chunk.chunk_id: chunk.chunk_id for chunk in chunks}
        self._chunk_ids |= {str(chunk.source_id): chunk.chunk_id for chunk in chunks}
        self._opened = {_page_of(url) for url in _opened_urls(run)}
        self._blocks = OpenBlocks()
        self._sent = self._next_look = 0
        # What ends the formula that stands on lines of its own, while one is open.
        self._display_end = ""
        self._in_echo = False
        self._start_line()

    def feed(self, text: str) -> str:
        *lines, rest = text.replace("\r", "").split("\n")
        shown = []
        for line in lines:
            self._held += line
            shown.append(self.finish() + "\n")
        self._held += rest
        if len(self._held) >= self._next_look and self._is_prose() and not self._in_echo:
            self._advance(_final_length(self._held))
            if not self._blocks.must_wait(self._line):
                shown.append(self._line[self._sent :])
                self._sent = len(self._line)
            # Looking at a long undecided stretch after every token would take quadratic time.
            self._next_look = len(self._held) * 9 // 8 if len(self._held) > 200 else 0
        return "".join(shown)

    def finish(self) -> str:
        """End the current line, and return what was held back of it."""
        if self._is_echo():
            self._held = ""
        line = None if self._is_begun else self._blocks.as_code(self._held)
        if line is None:
            self._advance(len(self._held))
            self._follow_display(self._line.strip())
            line = self._blocks.end_prose(self._line + self._carried_markers(self._line))[self._sent :]
        self._start_line()
        return line

    def _start_line(self) -> None:
        self._held = self._line = self._before = self._opening = ""
        self._is_begun = self._in_maths = self._skips_space = False
        self._sent = self._next_look = 0
        # The ids that stood before the current sentence, and are shown after it.
        self._carried: list[str] = []

    def _is_echo(self) -> bool:
        """Whether the line is of a block like the prompt's evidence, which small models copy or make up."""
        opens = self._held == "<sources>" and not (self._is_begun or self._blocks.in_code)
        is_echo = self._in_echo or (opens and self._held not in self.topic)
        self._in_echo = is_echo and "</sources>" not in self._held
        return is_echo

    def _follow_display(self, line: str) -> None:
        if not self._display_end:
            self._display_end = _DISPLAY_ENDS.get(line, "")
        elif not line or self._display_end in line:
            self._display_end = ""

    def _carried_markers(self, before: str) -> str:
        carried, self._carried = self._carried, []
        return " " * (not before.endswith(" ")) + _written(carried) if carried else ""

    def _is_prose(self) -> bool:
        return not self._blocks.in_code and (self._is_begun or not _MAY_BECOME_FENCE.match(self._held))

    def _advance(self, end: int) -> None:
        self._opening = self._opening or self._held[:end].lstrip(" \t>")[:1]
        self._line = _STARTS_A_BLOCK.sub(r"\g<0>\\", self._line + self._scan(self._held, end))
        self._held = self._held[end:]
        self._is_begun |= end > 0

    def _scan(self, text: str, end: int) -> str:
        pieces, done = [], 0
        maths = [formula.span() for formula in MATHS.finditer(text)]
        for token in _TOKEN.finditer(text):
            if token.start() >= end:
                break
            plain = text[done : token.start()]
            # Tokens are judged by what is shown before them, so that a second scan judges them the same.
            self._before = before = (self._before + plain)[-_CONTEXT:]
            self._skips_space = False
            self._in_maths = bool(self._display_end) or any(a < token.end() < b for a, b in maths)
            pieces += [plain, self._rewrite(token)]
            self._before, done = before + pieces[-1], token.end() + self._skips_space
        self._before = (self._before + text[done:end])[-_CONTEXT:]
        return "".join(pieces) + text[done:end]

    def _rewrite(self, token: re.Match[str]) -> str:
        after = token.string[token.end() : token.end() + 2]
        match token.lastgroup:
            case "gap":
                self.admits_gap = True
                return " " if self._before[-1:].strip() else ""
            case "code":
                return self._blocks.inline_code(token[0], in_row=self._opening == "|")
            case "markers" if self._in_maths and _ONLY_NUMBERS.fullmatch(token[0]):
                return token[0].replace("](", "] (")
            case "markers":
                return self._markers(token[0], after)
            case "link":
                return self._link(token, after)
            case "url":
                address = token["address"]
                if self._was_opened(address):
                    return self._space_after("\\") + address
                return self._space_after("`\\") + f"`{address}`" + " " * after.startswith("`")
            case "line_break" if not re.search(r"[^\W\d]|\|", self._before):
                # Alone on its line it would open a block of HTML, in which no backslash counts.
                return f"\\{token[0]}"
            case "wrapper":
                is_meant = token[0].replace("/", "") in self.topic
                return f"\\{token[0]}" if is_meant else self._in_place_of_nothing(after)
            case "html" | "tick":
                return "".join(f"\\{character}" for character in token[0])
            case "loose_link":
                return "] ("
        return token[0]

    def _markers(self, written: str, after: str) -> str:
        if data := opening_data(written, self._before, after, self._chunk_ids):
            self._before += data
            return data + self._markers(written[len(data) :], after)
        ids, addresses = read_markers(written)
        for address in filter(parse_web_url, addresses):
            self._was_opened(address)
        self.invalid += [cited for cited in ids if cited not in self._chunk_ids]
        valid = [self._chunk_ids[cited] for cited in ids if cited in self._chunk_ids]
        rest = " (" if written.endswith("(") else ""
        if valid and not rest and self._leads_a_sentence(after):
            earlier, self._carried = self._carried_markers(self._before), valid
            self._skips_space = not earlier
            return earlier or " " * written.startswith(" ")
        if valid:
            markers, self._carried = _written(self._carried + valid), []
            return (" " if written[0] in " (" and self._before[-1:] != " " else "") + markers + rest
        return rest if rest or not written else self._in_place_of_nothing(after)

    def _leads_a_sentence(self, after: str) -> bool:
        """Whether a marker stands before its sentence, where small models put it."""
        is_first = len(self._before) < _CONTEXT and bool(_LINE_MARGIN.fullmatch(self._before))
        opens = after[:1] == " " and (after[1:].isalnum() or after[1:] in ('"', "“")) and not after.islower()
        return opens and (is_first or bool(self._carried and _ENDS_A_SENTENCE.search(self._before)))

    def _in_place_of_nothing(self, after: str) -> str:
        """What replaces a removed token, so that its two sides do not join into a word, address or tag."""
        if after[:1] in ("", " ") or not self._before:
            return ""
        return " " if after[0].isascii() and after[0] not in ".,;:!?)*|" else self._space_after("<\\")

    def _link(self, token: re.Match[str], after: str) -> str:
        address, is_image = address_of(token["target"]), token[0].startswith("!")
        apart = self._space_after("<]!`")
        label = self._scan(token["label"], len(token["label"]))
        if parse_web_url(address) and self._was_opened(address) and not is_image:
            return f"{apart}[{label}]({address})"
        return apart + label + (" " if after.startswith(tuple("([`")) else "")

    def _space_after(self, characters: str) -> str:
        """A space, if the text so far ends with one of these."""
        return " " if self._before.endswith(tuple(characters)) else ""

    def _was_opened(self, url: str) -> bool:
        opened = _page_of(url) in self._opened
        self.urls.append(url)
        if not opened:
            self.unopened_urls.append(url)
        return opened


def _written(chunk_ids: list[str]) -> str:
    return "".join(f"[{chunk_id}]" for chunk_id in dict.fromkeys(chunk_ids))


def _final_length(text: str) -> int:
    """The length of the line's start that later text cannot change. A token is final once a word follows."""
    tokens = list(_TOKEN.finditer(text))
    growing = [*filter(_may_grow, tokens), *filter(None, [UNFINISHED_MATHS.search(text)])]
    end = _cut_before(text, min((token.start() for token in growing), default=len(text)))
    # A formula counts as a token, and what ends last is looked at first.
    for token in sorted([*tokens, *MATHS.finditer(text)], key=re.Match.end, reverse=True):
        if token.start() < end:
            if _NEXT_WORD.search(text, token.end(), end):
                break
            end = _cut_before(text, token.start())
    return end


def _cut_before(text: str, position: int) -> int:
    cut = _LAST_CUT.match(text, 0, position + text.startswith(" ", position))
    return cut.end() if cut else 0


def _may_grow(token: re.Match[str]) -> bool:
    rest = len(token.string) - token.start()
    if token["tick"]:
        return rest < _LONGEST_CODE + 2 * len(token[0])
    if token["bracket"]:
        return rest < _LONGEST_LINK and bool(_UNFINISHED_BRACKET.match(token.string, token.start()))
    return rest < _LONGEST_LINK + len(token[0]) and token[0].endswith("(") and not token["escaped"]


def _opened_urls(run: Run) -> Iterable[str]:
    yield from (source.url for source in run.sources)
    for page in run.pages:
        if page.scrape_successful:
            yield from (page.url, page.final_url or page.url)


def _page_of(url: str) -> str:
    parsed = parse_web_url(url)
    return str(parsed.href if parsed else url).partition("#")[0].removesuffix("/")
