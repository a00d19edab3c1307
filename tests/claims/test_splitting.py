import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from citewell.claims.split import split_statements
from citewell.markdown import escape
from citewell.markers import MARKER
from citewell.records import Generation, Request

BRIDGE = "The Harlow bridge opened in 1932. It carries six lanes of traffic."
FERRY = "The ferry leaves Norwick at dawn. Tickets are sold on board."


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        (
            "Dr. Lee paid $3.50 [1.1]. Prices rose later.[2.1] They fell again.",
            ["Dr. Lee paid $3.50.", "Prices rose later.", "They fell again."],
        ),
        (
            "## Big bridges\n\n**Main facts**\n\nKey points are:\n- Steel is *strong* [1.1]\n2. Stone lasts.",
            ["Steel is strong", "Stone lasts."],
        ),
        (
            "**The bridge is old.** It is [still used](https://a.example/b.c) [1.1].",
            ["The bridge is old.", "It is still used."],
        ),
        (
            "| City | People | Source |\n|---|--:|---|\n| Oslo | 700,000 | [1.1] |\n| Bergen | 290,000 | |",
            ["City: Oslo; People: 700,000", "City: Bergen; People: 290,000"],
        ),
        (
            "大桥于1932年通车[1.1]。它有六条车道。[2.1]渡轮黎明出发！",
            ["大桥于1932年通车。", "它有六条车道。", "渡轮黎明出发！"],
        ),
        (
            "Call `a.b(). Then[1.1]` first [1.1].\n```py\nThe code says things.\n```\nLoops run twice.",
            ["Call a.b(). Then[1.1] first.", "Loops run twice."],
        ),
        ("Loops run twice.\n```\nAn unfinished fence hides the rest.", ["Loops run twice."]),
        (
            "A long sentence is wrapped\nacross two lines [1.1].\r\nAnother line follows.",
            ["A long sentence is wrapped across two lines.", "Another line follows."],
        ),
        ("Want more details?", []),
        (
            "# Big bridges [1.1]\nWhy so tall [1.1]?\nThe ferry stops at [2.1]:\n\n`orla up` [1.1]",
            ["Big bridges", "Why so tall?", "The ferry stops at:", "orla up"],
        ),
        (
            "| Rank | Dam | Open |\n|-|-|-|\n| 1 | Orla | ✅ |\n| 2 | Tern | ✗ |\nBoth dams are old.",
            ["Dam: Orla; Open: yes", "Dam: Tern; Open: no", "Both dams are old."],
        ),
        (
            "The sources do not give a day, but it opened in 1932 [1.1].",
            ["The sources do not give a day, but it opened in 1932."],
        ),
        ("Yes. 1932 [1.1].", ["1932."]),
        ("Sources:\n- https://example.com/long/path\n---", []),
    ],
)
async def test_claims_are_the_statements_of_an_answer(verify, answer, claims):
    run = await verify(answer, "Unrelated words.", "Other words.")
    assert [claim.text for claim in run.claims] == claims


@pytest.mark.parametrize(
    ("answer", "corrected"),
    [
        (
            "- The ferry leaves Norwick at dawn\n- Tickets are sold on board.",
            "- The ferry leaves Norwick at dawn [2.1]\n- Tickets are sold on board [2.1].",
        ),
        ("The ferry leaves Norwick at dawn [1.1][2.1].", "The ferry leaves Norwick at dawn [1.1][2.1]."),
        (
            "| Ferry | Leaves |\n|-|-|\n| Norwick | at dawn |",
            "| Ferry | Leaves |\n|-|-|\n| Norwick | at dawn [2.1] |",
        ),
        ("大桥于1932年通车。", "大桥于1932年通车[3.1]。"),
    ],
)
async def test_without_a_model_an_uncited_claim_gets_the_chunk_that_has_its_words(verify, answer, corrected):
    run = await verify(answer, BRIDGE, FERRY, "大桥于1932年通车。它有六条车道。")
    assert run.answer == corrected


async def test_a_writer_that_cites_nothing_is_reported(verify):
    run = await verify("Tickets are sold on board. Pigs can fly.", BRIDGE, FERRY)
    assert [claim.chunk_ids for claim in run.claims] == [["2.1"], []]
    assert run.citation_warnings == ["The model cited nothing. Sources were found for 1 of its 2 claims."]


@pytest.mark.parametrize(
    "quote",
    [
        "Use a*b <or> [x] & _y_ | `z`.",
        "See https://example.com/a_b. Why not?",
        "1. Old [3] rule:",
        "a part of it",
        "3,5",
    ],
)
async def test_each_quote_of_a_quoted_answer_is_supported(verify, quote):
    answer = f"From the sources:\n\n- {escape(quote)} [1.1]"
    run = await verify(answer, f"Before it {quote} and after.", answer_is_quoted=True)
    assert [claim.status for claim in run.claims] == ["supported"]
    assert run.answer == answer


async def test_json_answers_gaps_and_answers_without_sources_have_no_claims(verify):
    as_json = Request(query="?", generation=Generation(response_format={"type": "json_object"}))
    assert not (await verify('{"a": "Tickets are sold on board."}', FERRY, request=as_json)).claims
    assert not (await verify("Die Quellen geben darauf keine Antwort.", FERRY, evidence_gap=True)).claims
    assert not (await verify("Tickets are sold on board.")).claims


async def test_claims_past_the_limit_are_unchecked_and_each_cell_counts(verify):
    table = "| Ferry | Leaves | Tickets |\n|-|-|-|\n" + "| Norwick | at dawn | on board |\n" * 300
    run = await verify(table, FERRY, options={"max_claims": 5})
    assert [bool(claim.quote) for claim in run.claims] == [True] * 2 + [False] * 298
    assert "first 5 claims" in run.warnings[0]


PIECES = [
    "Tickets are sold on board",
    "It carries six lanes of traffic",
    "大桥",
    "[1.1]",
    "[2.1]",
    "[9.9]",
    "\n|-|-|\n",
]
PIECES += [*" .。:|*`\n\r\\#?\x01😀", ". ", "\n- ", "```", "\n\n"]


@given(answer=st.lists(st.sampled_from(PIECES), min_size=1, max_size=25).map("".join))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
async def test_only_markers_change_and_claims_point_into_the_answer(verify, answer):
    def prose(text):
        return MARKER.sub("", text.replace("\\", "")).replace(" ", "")

    run = await verify(answer, BRIDGE, FERRY)
    assert prose(run.answer) == prose(answer)
    done = 0
    for claim in run.claims:
        assert done <= claim.start < claim.end <= len(run.answer)
        assert all(f"[{chunk_id}]" in run.answer[claim.start : claim.end] for chunk_id in claim.chunk_ids)
        assert claim.quote in {"1.1": BRIDGE, "2.1": FERRY, None: ""}[claim.quote_chunk_id]
        done = claim.end


def test_a_row_of_dashes_is_no_claim():
    table = "| Tool | Licence |\n| --- | --- |\n| Alder | MIT [1.1] |\n| Birch | – |"

    assert [one.text for one in split_statements(table, {"1.1"})] == ["Tool: Alder; Licence: MIT"]


async def test_an_uncited_sentence_in_doubt_is_lent_no_citation(verify, model_context):
    sentences = [
        "Both tools contribute to a rapidly evolving landscape, each with its strengths.",
        "Its clear documentation and wide abilities make it a valuable asset for developers.",
        "The crawler is a handy way to gather data.",
        "The crawler turns pages into clean text.",
    ]
    chunk = "The crawler turns pages into clean text. Developers use both tools to gather data for models."
    run = await verify("\n\n".join(sentences), chunk, context=model_context)
    assert "uncertain" in [claim.status for claim in run.claims]
    assert [bool(claim.chunk_ids) for claim in run.claims] == [c.status == "supported" for c in run.claims]
