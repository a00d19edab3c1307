"""From Markdown to the page's HTML, with no server."""

import asyncio
import json
import uuid
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.ask_page.citing import CitedAnswer
from citewell.ask_page.live import frames
from citewell.ask_page.prose import Prose
from citewell.ask_page.threads import Answer, Question, ThreadTurn
from citewell.ask_page.views import part
from citewell.records import Chunk, Claim, Repair, Source

URL = "http://127.0.0.1/tides"
CHUNKS = [
    Chunk(url=URL, title="Tides", text=text, token_estimate=5, source_id=int(chunk_id[0]), chunk_id=chunk_id)
    for chunk_id, text in {"1.1": "Tides are high.", "1.2": "Tides are low.", "2.1": "Winds blow."}.items()
]
PIECES = [
    "\n", "\n\n", " ", "word", "2", ". ", "- ", "# ", "> ", "**", "`", "```", "|", "| a | b |\n| - | -: |\n",
    "$", "$$", "[1.1]", "[2.1]", "<b>", "&lt;", '"', "![a](b)", "[a](javascript:b)", f"[a]({URL})",
    "\\href{a}{b}", "\\text{<b>}", "\\style{a}{b}", "\\(", "\\)", "===",
]  # fmt: skip
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def turn_of(text, doubted="", **more):
    ids = dict.fromkeys(["thread_id", "flow_id", "first_flow_id", "id"], uuid.UUID(int=2))
    start = text.rfind(doubted)
    claim = Claim(
        text=doubted, chunk_ids=["1.1"], status="unsupported", start=start, end=start + len(doubted)
    )
    sources = [Source(source_id=number, title="Tides", url=URL) for number in (1, 2)]
    answer = Answer(answer=text, chunks=CHUNKS, sources=sources, **{"claims": [claim] * bool(doubted)} | more)
    return ThreadTurn(question=Question(text="Why?", title="Why?", depth="quick", **ids), answer=answer)


class Drawn(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.underlined, self._open = [], "", "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._open += [] if tag in ("br", "hr") else [(tag, dict(attributes).get("class") or "")]

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        self.text += data
        self.underlined += data * any(kind.startswith("doubt") for _, kind in self._open)


def drawn(text, doubted="", **more):
    return Drawn(CitedAnswer(turn_of(text, doubted, **more), text).prose.html())


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("High [1.1][1.2].", "High[1]."),
        ("High [2.1] [1.1].", "High[1][2]."),
        ("Code `[1.1]` and \\[1.1\\] and [7.7].", "Code [1.1] and [1.1] and [7.7]."),
        ("From $5 to $10, or $3-$4, in $HOME/$USER.", "From $5 to $10, or $3-$4, in $HOME/$USER."),
        ("Bad $\\left( x$ TeX.", "Bad \\left( x TeX."),
    ],
)
def test_what_a_reader_sees(written, seen):
    assert drawn(written).text.strip() == seen


@pytest.mark.parametrize(
    ("text", "doubted", "underlined"),
    [
        ("**Bold. It is** `low` [1.1]. Next.", "It is** `low` [1.1].", "It is low"),
        ("| a | b |\n| - | - |\n| x | 11 |\n| x | 1 [1.1] |", "| x | 1 [1.1] |", "x1"),
        ("潮水很高。风很大[1.1]。", "风很大[1.1]。", "风很大"),
    ],
)
def test_only_a_doubted_claims_words_are_underlined(text, doubted, underlined):
    assert drawn(text, doubted).underlined == underlined


def test_the_second_of_two_equal_sentences_is_the_one_underlined():
    html = CitedAnswer(
        turn := turn_of("It is low.\n\nIt is low.", "It is low."), turn.answer.answer
    ).prose.html()
    assert html.startswith("<p>It is low.</p>")
    assert "doubt" in html


def test_an_unconfirmed_claim_is_explained_but_not_underlined_and_a_repair_is_told():
    claim = Claim(text="Low.", chunk_ids=["1.1"], status="uncertain", reason="It names no depth.", end=10)
    turn = turn_of("Low [1.1].", state="done", claims=[claim], repairs=[Repair(before="Dry.", after="")])
    html = part("turn", turn)
    for words in ("0 of 1 claim confirmed", "It names no depth.", "<q>Dry.</q> was removed."):
        assert words in html
    assert 'class="doubt ' not in html


@given(MARKDOWN, MARKDOWN)
def test_any_markdown_gives_nested_tags_with_no_script_style_or_picture(before, doubted):
    document = Prose(before + doubted)
    document.mark(doubted)
    for tag, attributes in drawn(before + doubted, doubted).tags + Drawn(document.html()).tags:
        assert tag not in ("b", "img", "script", "style")
        assert not any(name == "style" or name.startswith("on") for name in attributes)
        assert attributes.get("href", URL).startswith(URL)


@given(st.lists(MARKDOWN, max_size=6))
def test_a_streamed_answer_looks_as_it_does_when_drawn_at_once(pieces):
    async def changes():
        for count in range(len(pieces) + 1):
            yield turn_of("".join(pieces[:count]))

    async def patches():
        return [
            patch async for frame in frames(changes()) for patch in json.loads(frame.removeprefix("data: "))
        ]

    whole = CitedAnswer(turn := turn_of("".join(pieces)), turn.answer.answer).prose.blocks()
    if sent := [patch for patch in asyncio.run(patches()) if patch["slot"] == "answer"]:
        assert sent[-1]["html"] == "".join(whole[sent[-1]["keep"] :])
