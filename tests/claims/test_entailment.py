"""What is decided with the real entailment models."""

import asyncio
from datetime import date

import pytest

from citewell.models.local import LocalModels
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.stage import Context

BRIDGE = (
    "The Harlow bridge opened in 1932 after 4 years of work. It is made of steel and carries 6 lanes of "
    "traffic. Tolls were not charged until 1950. Traffic has increased every year since."
)
FERRY = "The ferry leaves Norwick at dawn and reaches Skarra two hours later. Tickets are sold on board."


@pytest.fixture(scope="module")
def english_only(model_context, model_home):
    runtime = Runtime(Settings(home=model_home, multilingual_verifier_model="off"))
    models = runtime.get(LocalModels)
    models.load(roles=("verifier",))
    yield Context(runtime)
    asyncio.run(models.aclose())


@pytest.mark.parametrize(
    ("claim", "status", "quoted"),
    [
        ("The Harlow bridge, a steel structure, has been open since 1932.", "supported", "opened in 1932"),
        ("The bridge carries six traffic lanes.", "supported", "6 lanes"),
        ("The Harlow bridge opened in 1933 after 4 years of work.", "unsupported", "opened in 1932"),
        ("Traffic has decreased every year since.", "unsupported", "increased"),
        ("The bridge was designed by Ana Ruiz and painted red.", "unsupported", "bridge"),
        ("Penguins huddle for warmth.", "unsupported", ""),
    ],
)
async def test_a_claim_gets_a_status_and_the_sentence_that_bears_on_it(
    check, model_context, claim, status, quoted
):
    verdict = await check(claim, BRIDGE, model_context)
    assert verdict.status == status
    assert (verdict.score > 0.5) == (status == "supported")
    assert quoted in verdict.quote in BRIDGE


@pytest.mark.parametrize(
    "claim",
    [
        "The Harlow bridge opened in 1932 after 6 years of work.",
        "It is not made of steel and carries 6 lanes of traffic.",
        "It isn't made of steel and carries 6 lanes of traffic.",
        "Tolls were charged until 1950.",
        "It is false that traffic has increased every year since.",
    ],
)
async def test_a_copy_with_another_number_or_sense_is_unsupported(check, model_context, claim):
    assert (await check(claim, BRIDGE, model_context)).status == "unsupported"


@pytest.mark.parametrize(
    ("source", "claim", "supported"),
    [
        ("Sales rose to $4 billion in May.", "Sales rose to €4 billion in May.", False),
        ("Sales rose to $4 billion (€3 billion) in May.", "Sales rose to €3 billion in May.", True),
        ("Leeds beat York 3-1 at home on Saturday.", "Leeds beat York 1-3 at home on Saturday.", False),
        ("The dam opened on 3 May 1931 near York.", "The dam opened on May 3, 1931 near York.", True),
        ("If the vote passes, the tax will rise to 20%.", "The tax will rise to 20%.", False),
        (
            "If the vote passes, the tax will rise to 20%.",
            "The tax will rise to 20% if the vote passes.",
            True,
        ),
    ],
)
async def test_a_near_copy_must_keep_its_currency_order_and_condition(
    check, model_context, source, claim, supported
):
    assert ((await check(claim, source, model_context)).status != "unsupported") == supported


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("Middle men recruited young men.", "The middle men had recruited young men for the shop."),
        ("Closing August 22 (per union, per staff, via Leeds radio).", "It closes on August 22."),
        ("Berries have 150 calories per portion", "Berries: 150 kcal"),
        ("Vincent van Gogh was born in 1853", "Vincent van Gogh (1853-1890), painter"),
        (
            "Add kangkong, sili and sinigang mix.",
            "Then add the kangkong, the sili and a pack of sinigang mix.",
        ),
        ("Xi Jinping (习近平) spoke.", "Xi Jinping (习近平) gave a speech on the economy in the hall."),
        ("Run uv venv first.", "```\nuv venv\nuv pip install orla\n```"),
    ],
)
async def test_english_never_needs_the_multilingual_model(check, english_only, claim, source):
    assert (await check(claim, source, english_only)).status != "unchecked"


@pytest.mark.parametrize(
    "claim",
    ["ბილეთები გემზე იყიდება", "Tiket dijual di atas kapal feri", "Die Fähre legt im Morgengrauen ab."],
)
async def test_other_languages_are_not_left_to_the_english_model(check, english_only, claim):
    assert (await check(claim, FERRY, english_only)).status == "unchecked"


@pytest.mark.parametrize(
    ("answer", "corrected"),
    [
        ("The ferry leaves Norwick at dawn.[1.1] ", "The ferry leaves Norwick at dawn.[2.1] "),
        ("The ferry [1.1] leaves Norwick at dawn [1.1].", "The ferry leaves Norwick at dawn [2.1]."),
    ],
)
async def test_a_wrong_citation_is_moved_and_reported(verify, model_context, answer, corrected):
    run = await verify(answer, BRIDGE, FERRY, context=model_context)
    assert (run.answer, run.claims[0].cited_chunk_ids) == (corrected, ["1.1"])
    assert run.citation_warnings == ["A citation was moved from [1.1] to [2.1], which fits its claim better."]


async def test_paraphrases_get_the_chunks_that_support_them(verify, model_context):
    answer = (
        "You can buy ferry tickets on board [1.1]. The bridge is built of steel.\n"
        "The Harlow bridge opened in 1932, and the ferry leaves Norwick at dawn. "
        "Penguins huddle for warmth [1.1]."
    )
    run = await verify(answer, BRIDGE, FERRY, context=model_context)
    assert [(claim.status, sorted(claim.chunk_ids)) for claim in run.claims] == [
        ("supported", ["2.1"]),
        ("supported", ["1.1"]),
        ("supported", ["1.1", "2.1"]),
        ("unsupported", ["1.1"]),
    ]


async def test_a_table_in_the_source_is_read_row_by_row(check, model_context):
    table = "| Plan | Price | Seats |\n|---|---|---|\n| Pro | $20 | 5 |\n| Team | $99 | 50 |"
    right = await check("The Pro plan costs $20.", table, model_context)
    assert (right.status, right.quote) == ("supported", "| Pro | $20 | 5 |")
    assert (await check("The Pro plan costs $99.", table, model_context)).status != "supported"


async def test_title_headings_and_date_are_evidence(verify, model_context):
    chunk = {"text": "The council approved the new tram line today.", "title": "Norwick news"}
    chunk |= {"heading_path": ["Transport"], "published_date": date(2024, 3, 5)}
    run = await verify(
        "Norwick council approved a tram line in March 2024 [1.1].", chunk, context=model_context
    )
    assert [(claim.status, claim.not_in_source) for claim in run.claims] == [("supported", [])]


async def test_table_rows_and_short_list_items_are_read_in_their_context(verify, model_context):
    answer = (
        "| Bridge | Opened | Material |\n|---|---|---|\n| Harlow | 1932 | steel [1.1] |\n"
        "| Harlow | 1940 | wood [1.1] |\n\n"
        "The ferry leaves from:\n- Norwick [2.1]\n- Oslo [2.1]"
    )
    run = await verify(answer, BRIDGE, FERRY, context=model_context)
    assert [claim.status for claim in run.claims] == ["supported", "unsupported"] * 2


@pytest.mark.parametrize(
    ("answer", "gap"), [("Penguins huddle for warmth.", True), ("Tickets are sold on board.", False)]
)
async def test_weak_evidence_that_supports_nothing_is_a_gap(verify, model_context, answer, gap):
    assert (await verify(answer, FERRY, context=model_context, weak_evidence=True)).evidence_gap == gap


async def test_chinese_claims_are_checked_against_english_sources(verify, model_context, require):
    models = model_context.runtime.get(LocalModels)
    require(await models.multilingual_verifier(), models.why_missing("multilingual_verifier"))
    answer = "船票在船上出售[2.1]。这座桥是木头做的[1.1]。这座桥有6条车道。"
    run = await verify(answer, BRIDGE, FERRY, context=model_context)
    assert [(claim.status, claim.chunk_ids) for claim in run.claims] == [
        ("supported", ["2.1"]),
        ("unsupported", ["1.1"]),
        ("supported", ["1.1"]),
    ]
    assert run.claims[0].quote == "Tickets are sold on board."


async def test_a_refusal_in_chinese_is_a_gap_and_no_claims(verify, model_context, require):
    models = model_context.runtime.get(LocalModels)
    require(await models.multilingual_verifier(), models.why_missing("multilingual_verifier"))
    answer = "抱歉，提供的资料中没有关于票价的信息。这些资料主要介绍了渡轮的时刻。建议您查阅官方网站。"
    run = await verify(answer, FERRY, context=model_context)
    assert (run.answer, run.claims, run.evidence_gap) == (answer, [], True)


async def test_a_missing_model_leaves_claims_unchecked_and_says_so(verify, make_context, tmp_path):
    context = make_context(local_models=True, reranker_model="off", verifier_model=str(tmp_path))
    context.runtime.get(LocalModels).load()
    run = await verify("You can buy tickets on board [1.1].", FERRY, context=context, weak_evidence=True)
    assert [claim.status for claim in run.claims] == ["unchecked"]
    assert "CITEWELL_VERIFIER_MODEL" in run.warnings[0]
    assert not run.evidence_gap
