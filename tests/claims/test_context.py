"""Claims that share their source's words and differ from it in context, and the forms that answers take."""

import pytest

VISAS = [
    {"text": "The Netherlands asks for at least 1,500 euros a month in income.", "title": "Visa rules"},
    {"text": "South Korea asks for at least 3,000 euros a month in income.", "title": "Visa rules"},
]


@pytest.fixture
def statuses(verify, model_context):
    async def of(answer, *chunks):
        return [claim.status for claim in (await verify(answer, *chunks, context=model_context)).claims]

    return of


@pytest.mark.parametrize(
    "source",
    [
        "These claims are all false:\n\n- The moon is hollow.\n- Vaccines cause autism.",
        "Vaccines cause autism. That is what the leaflet said, and it is wrong.",
        {"text": "Vaccines cause autism.", "heading_path": ["Five myths about health"]},
        "No study has shown that vaccines cause autism.",
    ],
)
async def test_a_copy_that_its_source_disowns_is_not_supported(statuses, source):
    assert await statuses("Vaccines cause autism [1.1].", source) == ["unsupported"]


async def test_a_copy_about_another_company_earns_no_citation(verify, model_context):
    chunks = (
        "Acme makes anvils. The company is thriving.",
        "Globex made lasers. The company went bankrupt in 2019.",
    )
    answer = "Acme makes anvils [1.1]. The company went bankrupt in 2019 [1.1]."
    run = await verify(answer, *chunks, context=model_context)
    assert (run.answer, [claim.status for claim in run.claims]) == (answer, ["supported", "unsupported"])


@pytest.mark.parametrize("source_id", [1, 2])
async def test_a_value_from_a_chunk_about_something_else_rescues_nothing(verify, model_context, source_id):
    answer = "| Country | Income |\n|---|---|\n| Netherlands | At least 3,000 euros [1.1] |"
    run = await verify(answer, VISAS[0], VISAS[1] | {"source_id": source_id}, context=model_context)
    assert (run.answer, run.claims[0].status) == (answer, "unsupported")
    assert "Income: At least 3,000 euros" in run.claims[0].reason


async def test_details_are_looked_for_in_the_sources_other_chunks(verify, model_context):
    chunks = (
        "The Harlow bridge is made of steel.",
        {"text": "It opened in 1932.", "source_id": 1, "chunk_id": "1.2"},
    )
    run = await verify(
        "The Harlow bridge is made of steel and opened in 1932 [1.1].", *chunks, context=model_context
    )
    assert [(c.status, c.chunk_ids, c.not_in_source) for c in run.claims] == [
        ("supported", ["1.1", "1.2"], [])
    ]


@pytest.mark.parametrize(
    ("source", "right", "swapped"),
    [
        (
            "In the 2024 final the Chiefs beat the 49ers 25-22.",
            "| Year | Winner | Loser |\n|-|-|-|\n| 2024 | Chiefs | 49ers [1.1] |",
            "| Year | Winner | Loser |\n|-|-|-|\n| 2024 | 49ers | Chiefs [1.1] |",
        ),
        (
            "Langflow is a visual builder for AI workflows. "
            "Firecrawl is a service that turns sites into Markdown.",
            "- **Firecrawl**: a service that turns sites into Markdown [1.1]",
            "- **Langflow**: a service that turns sites into Markdown [1.1]",
        ),
        (
            "For money, use `numeric`, not `real`.",
            "Use `numeric` rather than `real` for money [1.1].",
            "For money, use `real`, not `numeric` [1.1].",
        ),
    ],
)
async def test_swapped_roles_are_not_supported(statuses, source, right, swapped):
    assert await statuses(right, source) + await statuses(swapped, source) == ["supported", "unsupported"]


async def test_a_rank_column_is_the_writers_own(statuses):
    table = "| Rank | Country | Monthly income |\n|-|-|-|\n"
    table += "| 1 | South Korea | 3,000 euros [2.1] |\n| 2 | Netherlands | 1,500 euros [1.1] |"
    assert await statuses(table, *VISAS) == ["supported"] * 2


@pytest.mark.parametrize(
    "gap",
    [
        "The sources do not say what the visa costs.",
        "I found nothing on how long the application takes.",
        "The fee is not stated in these documents.",
        "The sources do not say.",
        "Neither page covers visas for family members.",
        "Nothing I was given tells whether the rule applies to students.",
    ],
)
@pytest.mark.parametrize("before", ["", "South Korea requires 3,000 euros a month [2.1]. "])
async def test_an_admitted_gap_is_no_claim_and_gains_no_citation(verify, model_context, gap, before):
    answer = f"{before}{gap} The Netherlands requires 1,500 euros a month [1.1]."
    run = await verify(answer, *VISAS, context=model_context)
    assert (run.answer, [claim.status for claim in run.claims]) == (answer, ["supported"] * answer.count("["))


async def test_a_claim_is_not_blamed_for_the_error_before_it(statuses):
    answer = "The Netherlands requires 9,000 euros a month [1.1]. South Korea requires 3,000 euros [2.1]."
    assert await statuses(answer, *VISAS) == ["unsupported", "supported"]


@pytest.mark.parametrize(
    "claim",
    ["Renewable energy sources do not provide baseload power", "Open source licences do not cover patents"],
)
@pytest.mark.parametrize("marker", [" [1.1]", ""])
async def test_a_claim_that_only_sounds_like_a_gap_is_checked(statuses, claim, marker):
    assert await statuses(f"{claim}{marker}.", *VISAS) == ["unsupported"]


async def test_a_gap_that_cites_is_kept_and_not_marked(statuses):
    assert await statuses("The sources do not say what the visa costs [1.1].", *VISAS) == ["uncertain"]


async def test_what_may_be_a_gap_or_a_claim_is_not_dropped(statuses):
    answer = "The Netherlands requires 1,500 euros a month [1.1]. The ministry did not say why it rose."
    assert await statuses(answer, *VISAS) in (["supported", "uncertain"], ["supported", "unsupported"])
