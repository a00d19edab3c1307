import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.evidence.blocks import Block, blocks_of
from citewell.evidence.chunk import MOST_PASSAGES, build_chunks
from citewell.evidence.cut import WHOLE_BLOCK_SIZES, cut
from citewell.records import Anchor, Result
from citewell.text import estimate_tokens
from tests.evidence.samples import filler, page, run_of

SPLITS = ["heading", "paragraph", "sentence", "fixed"]


@pytest.fixture
def chunk(make_context):
    async def build(*pages, results=None, request=None, **options):
        run = run_of("anything", *pages, results=results, request=request)
        return (await build_chunks(run, make_context(), **options)).passages

    return build


@pytest.mark.parametrize(
    "between", ["```\na\n```\n\nor\n\n```\nb\n```", "| a | b |\n| - | - |\n| 1 | 2 |\n<!-- end -->"]
)
async def test_a_word_between_examples_or_a_comment_after_a_table_is_no_heading(chunk, between):
    passages = await chunk(page("a", f"# Keys\n\n{between}\n\n{filler(4)}"))
    assert {tuple(passage.heading_path) for passage in passages} == {("Keys",)}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_passages_know_their_headings(chunk, line_end):
    text = "# Guide\n\nIntro.\n\n## Install\n\n### C#\nUse dotnet.\n\nRun\n---\nPress go.\n\n# End #\nBye."
    passages = await chunk(page("a", text.replace("\n", line_end)))
    assert [(passage.heading_path, passage.text.splitlines()[-1]) for passage in passages] == [
        (["Guide"], "Intro."),
        (["Guide", "Install", "C#"], "Use dotnet."),
        (["Guide", "Run"], "Press go."),
        (["End"], "Bye."),
    ]
    assert [passage.position for passage in passages] == [0, 1, 2, 3]


async def test_a_heading_with_nothing_under_it_is_not_lost(chunk):
    passages = await chunk(page("a", "## Pro costs $20\n\n## Team\n\nAsk us.\n\n## Closed on Sundays"))
    assert [passage.text for passage in passages] == [
        "## Pro costs $20\n\n## Team\n\nAsk us.",
        "## Closed on Sundays",
    ]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("heading", ["Dr. Ames came. She sat.\n\nIt rained."]),
        ("paragraph", ["Dr. Ames came. She sat.", "It rained."]),
        ("sentence", ["Dr. Ames came.", "She sat.", "It rained."]),
    ],
)
async def test_each_way_of_splitting(chunk, split, expected):
    passages = await chunk(page("a", "Dr. Ames came. She sat.\n\nIt rained."), split_by=split)
    assert [passage.text for passage in passages] == expected


async def test_fixed_passages_overlap(chunk):
    words = [f"w{number:02}" for number in range(50)]
    passages = await chunk(page("a", " ".join(words)), split_by="fixed", chunk_tokens=20, overlap_tokens=5)
    assert [passage.text.split() for passage in passages] == [words[:20], words[15:35], words[30:]]


async def test_hard_wrapped_text_is_cut_between_sentences(chunk):
    text = filler(5).replace("\n\n", " ").replace(" had ", "\nhad ")
    passages = await chunk(page("a", text))
    assert len(passages) > 2
    assert all(passage.text.startswith("The") and passage.text.endswith(".") for passage in passages)


async def test_code_stays_whole_with_its_lead_and_its_comments_are_no_headings(chunk):
    code = "```python\n# set up\n\n" + "\n".join(f"value_{n} = table[{n}](x)" for n in range(30)) + "\n```"
    [passage] = await chunk(page("a", f"For example:\n\n{code}"))
    assert (passage.text, passage.heading_path) == (f"For example:\n\n{code}", [])


async def test_parts_of_long_tables_and_code_repeat_their_header_and_fences(chunk):
    header = "| City | People |\n| --- | --- |\n"
    rows = [f"| Town {number} | {number * 7} |" for number in range(300)]
    table = await chunk(page("a", header + "\n".join(rows)))
    code = await chunk(page("a", "```text\n" + "\n".join(rows) + "\n```"))
    assert min(len(table), len(code)) > 3
    assert all(passage.text.startswith(header) for passage in table)
    assert [row for passage in table for row in passage.text.splitlines()[2:]] == rows
    assert all(re.fullmatch(r"```text\n[^`]+\n```", passage.text) for passage in code)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("[![ci](https://b.example/c.svg)](https://c.example) See [**it**](/a_(b)).", "See it."),
        ('<p align="center">Fast <b>search</b></p>', "Fast search"),
        (".. image:: https://b.example/c.svg\n   :alt: Badge\n\nText.", "Text."),
        ("Call `[a](b)` or calls[0](x), with 2**3**2 and f(**kwargs).", None),
        ("<p> starts a paragraph, and <br> breaks a line.", None),
    ],
)
async def test_markup_goes_and_what_resembles_it_stays(chunk, written, kept):
    assert [passage.text for passage in await chunk(page("a", written))] == [kept or written]


@pytest.mark.parametrize("split", SPLITS)
async def test_an_anchor_is_right_for_all_of_its_passage(chunk, split):
    sheets = [f"sheet{number} words " * 40 for number in (1, 2, 3)]
    anchors = [Anchor(offset=len(sheets[0]) * place, suffix=f"#page={place + 1}") for place in range(3)]
    passages = await chunk(page("a", "".join(sheets), anchors=anchors), split_by=split, overlap_tokens=20)
    pairs = {(passage.anchor, number) for passage in passages for number in re.findall(r"\d", passage.text)}
    assert pairs == {("#page=1", "1"), ("#page=2", "2"), ("#page=3", "3")}


async def test_only_a_flagged_snippet_stands_in_for_a_page_that_was_not_read(chunk):
    def result(name, flagged=True):
        url = f"https://{name}.example/"
        return Result(rank=1, title=name, url=url, snippet=name, provider="p", snippet_is_evidence=flagged)

    def failed(name, reason="challenge"):
        return page(name, "Prove that you are human.", scrape_successful=False, failure_reason=reason)

    pages = page("read", "The page."), failed("failed"), failed("plain"), failed("old", "outside_dates")
    results = [result("read"), result("failed"), result("unread"), result("plain", False), result("old")]
    passages = await chunk(*pages, results=results)
    assert [(passage.text, passage.from_snippet) for passage in passages] == [
        ("The page.", False),
        ("failed", True),
        ("unread", True),
    ]


async def test_one_huge_page_does_not_crowd_out_the_others(chunk):
    passages = await chunk(page("huge", filler(3000)), page("small", filler(5, seed=1)))
    assert len(passages) == MOST_PASSAGES
    assert sum(passage.title == "Small" for passage in passages) == 5
    assert passages[0].position == 0


async def test_a_definition_keeps_its_term(chunk):
    text = f"## Settings\n\n`max_users` (integer)\n\n{filler(2)}\n\n`spare_users`\n\nThe default is three."
    first, second, third = await chunk(page("a", text))
    assert first.text.startswith("## Settings\n\n`max_users` (integer)\n\nThe ")
    assert (second.heading_path, second.continues) == (["Settings", "`max_users` (integer)"], True)
    assert (third.text, third.continues) == ("`spare_users`\n\nThe default is three.", False)


@pytest.mark.parametrize(("bullet", "between"), [("- ", "\n"), ("1. ", "\n\n"), ("", "\n"), ("", "\n\n")])
async def test_a_list_stays_whole_with_the_sentence_that_introduces_it(chunk, bullet, between):
    items = [f"{bullet}The harbour club number {number}" for number in range(25)]
    text = f"{filler(1)} These clubs have never won:\n\n{between.join(items)}\n\n{filler(1, 1)}"
    [passage] = [one for one in await chunk(page("a", text)) if "harbour club" in one.text]
    assert "have never won:" in passage.text
    assert [line for line in passage.text.splitlines() if "harbour club" in line] == items


@pytest.mark.parametrize("indent", ["", "   "])
async def test_long_steps_are_cut_around_their_commands_and_go_on_from_each_other(chunk, indent):
    code = f"{indent}```\n{indent}make *all*\n{indent}```"
    steps = [f"{number}. Step\n\n   {filler(1, number)}\n\n{code}" for number in range(1, 9)]
    passages = await chunk(page("a", "\n\n".join(steps)))
    assert len(passages) > 3
    assert all(passage.continues for passage in passages[1:-1])
    assert sum(passage.text.count("```\nmake *all*\n```") for passage in passages) == 8


async def test_a_question_that_stands_alone_heads_its_answer(chunk):
    _, answer = await chunk(page("a", "It opened in May.\n\nIs parking free?\n\nOnly on Sundays."))
    assert (answer.text, answer.heading_path) == (
        "Is parking free?\n\nOnly on Sundays.",
        ["Is parking free?"],
    )


BACK_MATTER = [
    "## References\n\n1. Valko, I. Bridges. 1931.\n2. Osei, A. Rivers. 1950.",
    "See also\n\nList of bridges\nList of rivers\n\nPortals\n\n| Bridges | Tunnels |",
    '^ "The bridge opens". Harbour News. May 2, 1931. Retrieved November 22, 2016.',
]


@pytest.mark.parametrize("references", BACK_MATTER)
async def test_references_are_evidence_only_in_the_users_own_document(chunk, references):
    text = f"{filler(1)}\n\n{references}"
    assert [passage.text for passage in await chunk(page("a", text))] == [filler(1)]
    assert (await chunk(page("a", text, url="upload:///a.md")))[-1].is_reference


async def test_a_section_about_references_is_text(chunk):
    [passage] = await chunk(page("a", f"## References\n\n{filler(1)}"))
    assert filler(1) in passage.text


@pytest.mark.parametrize(("before", "kept"), [("Contents", False), ("It has two parts:", True)])
async def test_a_table_of_contents_goes_unless_a_sentence_introduces_it(chunk, before, kept):
    text = f"{before}\n\n1. Deck\n2. Piers\n\n## Deck\n\nIt is oak.\n\n## Piers\n\nThey are stone."
    assert any("2. Piers" in passage.text for passage in await chunk(page("a", text))) is kept


PIECES = ["word ", "Stop. ", "\n", "\n\n", "你好。", "，", "x" * 90, ", ", "é😀", "\t"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=200).map("".join)
SIZES = st.integers(20, 80)


@given(TEXTS, st.sampled_from(SPLITS), SIZES)
def test_cutting_prose_loses_nothing_and_keeps_to_the_size(text, split, size):
    texts = [piece.text for piece in cut([Block("prose", text)], split, size)]
    assert "".join("".join(texts).split()) == "".join(text.split())
    assert all(0 < estimate_tokens(piece) <= size for piece in texts)


@given(
    st.lists(
        st.sampled_from([*PIECES, "\n```\n", "\n# ", "\n| a |", "\n|---|", "\n===\n", "\n- ", "\n2. ", ":"])
    ),
    SIZES,
)
def test_no_markdown_gives_an_oversized_passage(pieces, size):
    texts = [piece.text for piece in cut(blocks_of("".join(pieces * 5)), "heading", size, size // 2)]
    assert all(estimate_tokens(text) <= size * (WHOLE_BLOCK_SIZES + 2) + 1 for text in texts)


async def test_a_late_pages_snippet_joins_the_pages_that_came_but_never_stands_alone(chunk):
    late = page("late", "", scrape_successful=False, failure_reason="not_waited_for")
    results = [Result(rank=1, title="Late", url=late.url, snippet="Its snippet.", provider="p")]
    passages = await chunk(page("read", "The page."), late, results=results)
    assert [(each.text, each.from_snippet) for each in passages] == [
        ("The page.", False),
        ("Its snippet.", True),
    ]
    assert await chunk(late, results=results) == []
