"""Streams an answer to the listener, without the model's reasoning and with its markers checked."""

import json
import re
from contextlib import suppress

from citewell.answer.phrases import phrases_for
from citewell.answer.scanner import GAP_MARKER, Scanner
from citewell.errors import ModelFailed
from citewell.events import Listener, Token
from citewell.markers import MARKER
from citewell.models.reply_text import ReplyText, end_of_unopened_reasoning
from citewell.records import Run
from citewell.text import sentence_spans, shorten

_JSON_START = re.compile(r"\{|^[ \t]*\[", re.MULTILINE)
_SOURCES = (
    r"(?:\b(?:the|these) sources|^sources|search results|\b(?:excerpts|chunks)|^the context"
    r"|\b(?:provided|given|available|retrieved|supplied) (?:sources?|context|documents?|text|information)"
    r"|\b(?:context|documents?|text|information) (?:provided|given))"
)
# Not every model uses the marker that the prompt asks for.
_SAYS_GAP = re.compile(
    rf"{_SOURCES}(?: \w+){{0,4}}(?:(?: not|n['’]t) (?:\w+ly )?"
    r"(?:answer|contain|provide|mention|say|include|cover|address|specify|state|give|discuss)"
    r"| insufficient| no (?:information|mention))"
    rf"|\b(?:no|not|none|nothing)\b.{{0,80}}\b(?:in|of) (?:the )?{_SOURCES}"
    r"|\b(?:insufficient|not enough) (?:evidence|information) to answer"
    r"|\bI(?: cannot| can['’]t| could not| couldn['’]t| am unable to|['’]m unable to) (?:answer|find)"
    r"|(?:来源|资料|搜索结果|提供的信息)[中里]?[均都并]?(?:没有|未|无法|不足)|无法回答",
    re.IGNORECASE,
)


class AnswerStream:
    def __init__(self, run: Run, emit: Listener) -> None:
        self._emit = emit
        self._scanner = Scanner(run)
        self._no_answer = phrases_for(run).no_answer
        # In JSON, `[1, 2]` is an array.
        self._is_json = run.request.generation.wants_json
        self._visible = ReplyText()
        self._written: list[str] = []
        self._shown: list[str] = []
        self._space = ""

    @property
    def admits_gap(self) -> bool:
        return self._scanner.admits_gap

    def write(self, text: str) -> None:
        self._pass_on(self._visible.feed(text))

    def admit_gap(self) -> None:
        self._scanner.feed(GAP_MARKER)

    def finish(self, run: Run) -> Run:
        scanner = self._scanner
        self._pass_on(self._visible.finish())
        self._show(scanner.finish())
        written = "".join(self._written)
        if not self._visible.thought and (end := end_of_unopened_reasoning(written, scanner.topic)):
            # That reasoning has been streamed, but the answer need not keep it.
            run = with_answer(run, written[end:])
            self._show("" if self._shown else run.answer)
            return run
        if self._is_json:
            return self._finish_json(run, written.strip())
        if scanner.admits_gap and not self._shown:
            self._show(self._no_answer)
        answer = "".join(self._shown)
        warnings = [
            *(f"Removed the citation [{cited}]: it names no source chunk." for cited in scanner.invalid),
            *(
                f"The answer names {url}, which was never opened. It is not linked."
                for url in scanner.unopened_urls
            ),
        ]
        return _with_claims_moved(run, answer).replace(
            evidence_gap=run.evidence_gap or _is_a_gap(answer, is_marked=scanner.admits_gap),
            invalid_citations=run.invalid_citations + scanner.invalid,
            detected_urls=list(dict.fromkeys(run.detected_urls + scanner.urls)),
            citation_warnings=list(dict.fromkeys(run.citation_warnings + warnings)),
        )

    def _pass_on(self, text: str) -> None:
        self._written += filter(None, [text])
        if not self._is_json:
            self._show(self._scanner.feed(text))
        # Any other start may be a fence or a remark around the JSON.
        elif text and self._written[0].startswith("{"):
            self._show(text)

    def _finish_json(self, run: Run, written: str) -> Run:
        is_gap = self._scanner.admits_gap or written.startswith(GAP_MARKER)
        answer = json.dumps({"error": self._no_answer}, ensure_ascii=False) if is_gap else _json_in(written)
        if written and not answer and run.finish_reason == "stop":
            raise ModelFailed(
                f'The model wrote "{shorten(written, 100)}" and not the JSON that response_format asks for. '
                "Try again, or use a model whose server enforces a schema."
            )
        answer = answer or written
        self._show("" if self._shown else answer)
        return run.replace(answer=answer, evidence_gap=run.evidence_gap or is_gap)

    def _show(self, text: str) -> None:
        """Emit text, keeping back the white space that would start or end the answer."""
        text = self._space + text if self._shown else text.lstrip()
        shown = text.rstrip()
        self._space = text[len(shown) :]
        if shown:
            self._shown.append(shown)
            self._emit(Token(shown))


def with_answer(run: Run, text: str) -> Run:
    """Take an answer that was written elsewhere, such as by a stock model node."""
    stream = AnswerStream(run, lambda event: None)
    stream.write(text)
    return stream.finish(run)


def _with_claims_moved(run: Run, answer: str) -> Run:
    """The run with another answer. Each claim gets its new offsets, or is dropped if its text is gone."""
    if answer == run.answer:
        return run
    claims, done = [], 0
    for claim in run.claims:
        words = run.answer[claim.start : claim.end]
        if (start := answer.find(words, done)) >= 0:
            done = start + len(words)
            claims.append(claim.replace(start=start, end=done))
    return run.replace(answer=answer, claims=claims)


def _json_in(text: str) -> str:
    """The JSON value without what a model put around it, or nothing."""
    opening = _JSON_START.search(text)
    value = text[opening.end() - 1 :] if opening else text
    with suppress(ValueError, RecursionError):
        end = json.JSONDecoder(strict=False).raw_decode(value)[1]
        return value[:end] if opening or end == len(value) else ""
    return ""


def _is_a_gap(answer: str, *, is_marked: bool) -> bool:
    """Whether the answer reports a gap. Beside citations the marker is not enough: small models add it."""
    end = next((end for _, end in sentence_spans(answer[:1000])), 0)
    says_so = bool(_SAYS_GAP.search(answer, 0, end))
    if is_marked:
        return says_so or not MARKER.search(answer)
    return says_so and not MARKER.search(answer, 0, end + len(" [10.10]"))
